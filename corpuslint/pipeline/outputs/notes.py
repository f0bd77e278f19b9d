"""What a summary says beyond its counts, such as the likely cause of a mass failure."""

from collections import Counter
from collections.abc import Iterator

from corpuslint.engine.context import Context
from corpuslint.engine.norms import commonest
from corpuslint.formats.paths import spread
from corpuslint.formats.reading import Input
from corpuslint.formats.relocate import suggest_flag
from corpuslint.pipeline.outputs.tally import InputTally
from corpuslint.schema.wording import count

_NEARLY_ALL = 0.8


def mass_failures(context: Context, tally: InputTally) -> Iterator[tuple[str, str]]:
    """Each rule that drops nearly every row of an input, with the likely cause."""
    total = tally.rows.total.utterances
    for name, dropped in tally.dropped_by.items():
        if name == "missing-audio" and 2 * dropped > total and tally.missing_paths:
            flag = suggest_flag(
                context.input, spread(tally.missing_paths), 2 * tally.missing_relative > dropped
            )
            yield (
                name,
                (
                    f"The files are elsewhere. Pass {flag}"
                    if flag
                    else "The root is probably wrong: pass --audio-root DIR or --map-path OLD=NEW."
                ),
            )
        elif dropped >= _NEARLY_ALL * total and total > 1:
            yield name, _cause(name, context, tally)


def _cause(name: str, context: Context, tally: InputTally) -> str:
    if name == "wrong-sample-rate":
        rate = commonest(tally.sample_rates) or 0
        return (
            f"{'--fix' if rate > context.profile.audio.sample_rate else '--unsafe-fixes'} converts the audio."
            f" Only if your model is made for this corpus's rate, pass --sample-rate {rate}."
        )
    if name == "out-of-alphabet" and any(fault.fatal for fault in context.labels.faults):
        return "The alphabet file has a fault that hides a label: see faulty-alphabet."
    return context.policy.rules[name].if_nearly_all


def alerts(contexts: list[Context], tallies: list[InputTally]) -> list[str]:
    """Said once, however many inputs fail alike."""
    grouped: dict[tuple[str, str], list[int]] = {}
    for index, (context, tally) in enumerate(zip(contexts, tallies, strict=True)):
        for failure in mass_failures(context, tally):
            grouped.setdefault(failure, []).append(index)
    lines = []
    for (name, cause), inputs in grouped.items():
        dropped, total = (
            sum(tallies[i].dropped_by[name] for i in inputs),
            sum(tallies[i].rows.total.utterances for i in inputs),
        )
        names = (
            ", ".join(contexts[i].input.given for i in inputs)
            if len(inputs) <= 3
            else f"{len(inputs)} inputs"
        )
        lines.append(
            f"{name} drops {'all' if dropped == total else f'{dropped:,} of the'} {total:,} rows of {names}."
            f" {cause}"
        )
    for context, tally in zip(contexts, tallies, strict=True):
        lines += _about_held_out(context.input, tally.held_out)
    return lines


def _about_held_out(input: Input, rows: Counter[str]) -> Iterator[str]:
    if rows["dropped"] or rows["edited"]:
        subject = f"Part of {input.given}" if input.roles_by_split else input.given
        yield (
            f"{subject} is held out, and its clean copy has {count(rows['dropped'], 'row')} dropped and"
            f" {rows['edited']:,} edited. Scores on it do not compare with those on the original."
        )


def format_note(context: Context) -> Iterator[str]:
    wanted = context.profile.manifest
    # With --to, a profile that came from the input's format names no trainer that the user has in mind.
    is_meant = context.options.trainer.profile or not context.options.reading.to
    if wanted not in ("any", context.copy_format.name) and context.input.rows and is_meant:
        yield (
            f"{context.input.given}: {context.profile.name} does not read this format. --to {wanted} writes"
            " a copy that it does."
        )


def unread_columns(context: Context) -> Iterator[str]:
    if (input := context.input).unread and context.policy.runs("unread-column"):
        yield f"{', '.join(input.unread)} in {input.given} may select audio, and went unused"
