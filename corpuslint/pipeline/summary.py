"""summary.json: its counts, what to train on, and the exit status."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from corpuslint.engine.context import Context
from corpuslint.engine.norms import Counts
from corpuslint.engine.step import all_steps
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.writers.base import Written
from corpuslint.outputs.names import CLEAN
from corpuslint.pipeline.alerts import alerts
from corpuslint.pipeline.judge import FIX_LEVELS, Judgement, Words
from corpuslint.pipeline.tally import InputTally, RuleTally, Tally
from corpuslint.schema.decisions import ACTIONS
from corpuslint.schema.wording import count
from corpuslint.settings.options import Options, Running
from corpuslint.text.characters import character_name, code_point
from corpuslint.version import FORMAT_VERSION, __version__

Summary = dict[str, Any]

_WORDS_LISTED = 100


def summarize(
    contexts: list[Context],
    judgement: Judgement,
    counts: Counts,
    tally: Tally,
    copies: list[Written],
    files: dict[str, int],
) -> Summary:
    options, policy = contexts[0].options, contexts[0].policy
    of_inputs = [tally.inputs[number] for number in range(len(contexts))]
    training = _Training(contexts, of_inputs, copies)
    inputs = zip(contexts, of_inputs, copies, training.by_input, strict=True)
    ranked = sorted(
        tally.rules.items(),
        key=lambda item: (
            not item[1].findings["error"],
            not item[1].findings["warning"],
            -item[1].findings.total(),
            item[0],
        ),
    )
    summary = {
        "format_version": FORMAT_VERSION,
        "corpuslint_version": __version__,
        **tally.rows.as_json(),
        **{
            plural: sum(each.findings[kind] for _, each in ranked)
            for plural, kind in (("errors", "error"), ("warnings", "warning"), ("fixed", "fixed"))
        },
        "by_rule": {name: _rule_entry(contexts[0], name, each) for name, each in ranked},
        "by_input": {
            context.input.given: _input_entry(context, own, copy, path) for context, own, copy, path in inputs
        },
        "train_on": training.paths(),
        "unchecked": [
            {"rule": name, "reason": reason, "utterances": count}
            for (name, reason), count in judgement.unchecked.items()
            if count
        ]
        + [
            {"rule": "invalid-segment", "reason": reason, "utterances": context.input.rows}
            for context in contexts
            for reason in _unread_columns(context)
        ],
        "kept_unchecked": tally.kept_unchecked.as_json(),
        "skipped_rules": [
            name for name in policy.rules if not any(context.policy.runs(name) for context in contexts)
        ],
        "fixable": {
            level: tally.savable[level].as_json()
            for level in FIX_LEVELS
            if not getattr(options.fixing, level)
        },
        "missing_characters": [
            {"character": character, "code_point": code_point(character), "name": character_name(character)}
            | entry
            for character, entry in sorted(
                tally.missing_characters.items(), key=lambda item: (-item[1]["count"], item[0])
            )
        ],
        "characters": dict(sorted(counts.characters.items(), key=lambda item: (-item[1], item[0]))),
        "sample_rates": {str(rate): count for rate, count in sorted(counts.sample_rates.items())},
        "out_of_vocabulary": _vocabulary(judgement.words) if options.trainer.lang else None,
        "decisions": _decisions(options, judgement, tally),
        "baseline": None,
        "alerts": alerts(contexts, of_inputs),
        "notes": [
            *(note for context in contexts for step in all_steps() for note in step.notes(context)),
            *training.notes(),
            *(note for context, copy in zip(contexts, copies, strict=True) for note in _notes(context, copy)),
            *judgement.corpus.notes,
        ],
        "settings": {
            name: value for name, value in options.shown().items() if name not in Running.__struct_fields__
        },
        **files,
    }
    return summary | {"exit_status": exit_status(summary, options)}


def _decisions(options: Options, judgement: Judgement, tally: Tally) -> dict[str, Any] | None:
    if judgement.unapplied is None:
        return None
    counts = {name: tally.decisions[name] for name in (*ACTIONS, "settled_warnings", "settled_errors")}
    unapplied = len(judgement.unapplied) + tally.decisions["refused"]
    return {"file": options.reviewing.decisions, **counts, "unapplied": unapplied} | {
        "other_inputs": judgement.lines_for_elsewhere
    }


def _notes(context: Context, copy: Written) -> list[str]:
    return [
        *context.input.notes,
        *_format_note(context),
        *context.format.notes(context.input, context.profile, context.options),
        *(f"{context.input.given}: {note}" for note in copy.notes),
    ]


def _rule_entry(context: Context, name: str, tally: RuleTally) -> dict[str, Any]:
    rule, counts = context.policy.rules[name], tally.findings
    worst = next(kind for kind in ("error", "warning", "fixed") if counts[kind])
    return {
        **tally.rows.total.as_json(),
        **tally.rows.as_json(),
        "errors": counts["error"],
        "warnings": counts["warning"],
        "fixed": counts["fixed"],
        "example": (examples := tally.examples_of(worst))[0],
        "further_examples": examples[1:],
        "summary": rule.summary,
        "explanation": rule.explanation,
        "remedy": rule.remedy,
    }


def _input_entry(context: Context, tally: InputTally, copy: Written, train_on: str | None) -> dict[str, Any]:
    input = context.input
    return {
        **tally.rows.as_json(),
        "edited": tally.edited,
        "dropped_by_review": tally.dropped_by_review.as_json(),
        "format": input.format,
        "role": input.role,
        "profile": context.profile.name,
        "sample_rate": context.profile.audio.sample_rate,
        "labels": context.labels.name,
        "audio_root": input.root,
        "listening": input.listening,
        "clean": f"clean/{copy.name}" if copy.usable else None,
        "train_on": train_on,
    }


def _vocabulary(words: Words) -> dict[str, Any]:
    total, unknown = words.counts["all"], words.counts["unknown"]
    listed = dict(words.unknown.most_common(_WORDS_LISTED))
    return {"words": total, "unknown": unknown, "rate": unknown / max(total, 1), "most_common": listed}


def _within_gate(summary: Summary, percent: float | None) -> bool:
    """Tells whether --max-dropped is met. It never is with a lost shard, whose rows nobody can count."""
    if any(summary["by_rule"].get(name, {}).get("errors") for name in ("damaged-shard", "missing-shard")):
        return False
    return percent is not None and all(
        (each["clean"] or summary["settings"]["no_clean"])
        and all(
            100 * (each["dropped"][unit] - each["dropped_by_review"][unit])
            <= percent * each["total"][unit] + 1e-9
            for unit in ("utterances", "hours")
        )
        for each in summary["by_input"].values()
    )


def exit_status(summary: Summary, options: Options) -> int:
    if options.outcome.fail_on_unchecked and summary["kept_unchecked"]["utterances"]:
        return 1
    settled = summary["decisions"]["settled_errors"] if summary["decisions"] else 0
    counted = summary["baseline"] or {"errors": summary["errors"] - settled, "warnings": summary["warnings"]}
    errors = counted["errors"] and not _within_gate(summary, options.outcome.max_dropped)
    failing = {"never": False, "error": errors, "warning": errors or counted["warnings"]}
    return int(bool(failing[options.outcome.fail_on]))


class _Copy(NamedTuple):
    written: Written
    training_rows: int
    other_rows: int
    loads: bool

    @property
    def path(self) -> str:
        """Returns the path to train on, which is empty for the folder of all copies."""
        return (self.written.for_training or self.written.name).strip("/")

    @property
    def is_mixed(self) -> bool:
        return bool(self.other_rows) and not self.written.has_splits_apart


class _Training:
    """This finds the paths that give their loader every kept training row, and no other."""

    def __init__(self, contexts: list[Context], tallies: list[InputTally], copies: list[Written]) -> None:
        self._contexts, self._copies = contexts, []
        has_splits = len({split for context in contexts for split in context.input.splits or [""]}) > 1
        has_others = has_splits or any(context.input.role for context in contexts)
        for context, tally, copy in zip(contexts, tallies, copies, strict=True):
            # A split whose name says nothing stays apart, unless there is nothing else.
            is_apart = context.input.splits and has_others
            rows = tally.kept_by_role[TRAIN] + (0 if is_apart else tally.kept_by_role[None])
            loads = copy.usable and copy.loads and not any(_format_note(context))
            self._copies.append(_Copy(copy, rows, tally.kept_by_role.total() - rows, loads))
        self.by_input = [
            f"{CLEAN}/{each.path}".rstrip("/") if self._is_true(each) else None for each in self._copies
        ]

    def _is_true(self, copy: _Copy) -> bool:
        """Tells whether a path gives only training rows. A loader finds every copy in its folder."""
        found = (
            each
            for each in self._copies
            if each is copy
            or (each.written.usable and f"{each.written.name}/".startswith(f"{copy.path}/".lstrip("/")))
        )
        return bool(copy.training_rows) and all(
            each.loads and each.path == copy.path and not each.is_mixed for each in found
        )

    def paths(self) -> list[str]:
        """Returns the paths to train on, or none unless they cover all training rows."""
        paths = [path for path, each in zip(self.by_input, self._copies, strict=True) if each.training_rows]
        return list(dict.fromkeys(filter(None, paths))) if all(paths) else []

    def notes(self) -> Iterator[str]:
        for context, copy, path in zip(self._contexts, self._copies, self.by_input, strict=True):
            if path or not (copy.loads and copy.training_rows):
                continue
            if copy.is_mixed:
                rows = count(copy.other_rows, "row")
                cause = f"its copy also has {rows} of other splits. --to writes each split apart"
            else:
                cause = "its loader would also find the other copies beside its own. --to writes each apart"
            yield f"{context.input.given}: {cause}."
        unknown = [split for each in self._contexts if not each.input.role for split in each.input.splits]
        if unknown and not any(each.training_rows for each in self._copies):
            names = ", ".join(list(dict.fromkeys(unknown))[:5])
            yield f"No kept row is of a training split ({names}). --train says that an input is for training."


def _format_note(context: Context) -> Iterator[str]:
    wanted = context.profile.manifest
    # With --to, a profile that came from the input's format names no trainer that the user has in mind.
    is_meant = context.options.trainer.profile or not context.options.reading.to
    if wanted != "any" and not context.trainer_reads(context.copy_format) and context.input.rows and is_meant:
        yield (
            f"{context.input.given}: {context.profile.name} does not read this format. --to {wanted} writes"
            " a copy that it does."
        )


def _unread_columns(context: Context) -> Iterator[str]:
    if (input := context.input).unread and context.policy.runs("unread-column"):
        yield f"{', '.join(input.unread)} in {input.given} may select audio, and went unused"
