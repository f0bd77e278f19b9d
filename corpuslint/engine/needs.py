"""The evidence that rules need. Each need yields the rows that lack it, with the reason."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator

from corpuslint.engine.batch import Batch
from corpuslint.schema.arrays import Mask
from corpuslint.schema.locations import UNOPENED

Lacks = Iterator[tuple[str, Mask]]
Need = Callable[[Batch], Lacks]

NOT_LISTENED = "--depth listen would find wrong transcripts, faulty audio and altered copies"


def _why_no_audio(batch: Batch, lacking: Mask) -> Lacks:
    reading = batch.options.reading
    uninterpreted = batch.has("command") & ~batch.has("audio")
    is_unsupported = batch.equals("fault", "unchecked")
    for reason, rows in (
        ("the audio is missing or damaged", ~batch.intact),
        ("there is no audio to open", ~batch.has("audio") & ~batch.has("command")),
        (f"--depth {reading.depth} skips it", ~is_unsupported & ~uninterpreted & (not reading.decodes)),
        ("a command was not run; --run-commands allows it", uninterpreted & (not reading.run_commands)),
        ("the audio was not opened, as unchecked-audio says", batch.equals("storage", UNOPENED)),
        ("no decoder here supports the audio", is_unsupported),
        ("the span holds no audio", lacking),
    ):
        yield reason, lacking & rows
        lacking = lacking & ~rows


def existence(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.has("container") & ~batch.has("fault"))


def header(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.has("sample_rate"))


def decoding(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.equals("audio_checked", "decoded") & batch.intact)


def signal(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.has("peak"))


def listening(batch: Batch) -> Lacks:
    yield NOT_LISTENED, batch.all_if(not batch.options.reading.listens)
    yield from signal(batch)


def length(batch: Batch) -> Lacks:
    declared = batch.equals("length_from", "declared")
    yield "only a declared duration stood in for the audio", declared
    yield from _why_no_audio(batch, ~batch.has("length_from"))


def transcript(batch: Batch) -> Lacks:
    yield "there is no transcript", ~batch.has("transcript")


def labels(batch: Batch) -> Lacks:
    counted = batch.profile.labels.ctc or batch.profile.limits.max_tokens is not None
    reason = "CTC was not fully checked: subwords cannot be counted without --tokenizer"
    if not batch.profile.labels.ctc:
        reason = "tokens cannot be counted without --tokenizer"
    yield reason, batch.has("transcript") & ~batch.has("labels") & counted


def alphabet(batch: Batch) -> Lacks:
    chosen = batch.options.trainer.bytes or batch.labels.path
    yield "no --alphabet was given", batch.all_if(not chosen)


def value(column: str) -> Need:
    """Makes the need for a probe's column. An older report, judged again, may not have it."""

    def need(batch: Batch) -> Lacks:
        yield from signal(batch)
        yield f"{column} was not measured", batch.has("peak") & ~batch.has(column)

    return need


def only_if(applies: Callable[[Batch], object], *needs: Need) -> Need:
    """Limits the needs to the batches that the rule applies to, since some profiles have no use for it."""

    def need(batch: Batch) -> Lacks:
        for each in needs if applies(batch) else ():
            yield from each(batch)

    return need


def unless(settled: Callable[[Batch], Mask], *needs: Need) -> Need:
    """Waives the needs in the rows that other evidence settles."""

    def need(batch: Batch) -> Lacks:
        pending = ~settled(batch)
        for each in needs:
            yield from ((reason, rows & pending) for reason, rows in each(batch))

    return need


def unchecked(batch: Batch) -> Counter[tuple[str, str]]:
    """Counts by rule and reason the rows that lack what a rule needs. Zeros stay, so the order is fixed."""
    counts: Counter[tuple[str, str]] = Counter()
    lacks = functools.cache(lambda need: [(reason, rows, rows.any()) for reason, rows in need(batch)])
    for name, rule in batch.policy.rules.items():
        counted = batch.none()
        for need in rule.needs if batch.policy.runs(name) else ():
            for reason, rows, are_some in lacks(need):
                counts[name, reason] += int((rows & ~counted).sum()) if are_some else 0
                if are_some:
                    counted |= rows
    return counts
