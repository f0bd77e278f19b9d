"""The evidence that rules need. Each need yields the rows that lack it, with the reason."""

from collections.abc import Callable, Iterator

from corpuslint.engine.batch import Batch
from corpuslint.model.arrays import Mask

Lacks = Iterator[tuple[str, Mask]]
Need = Callable[[Batch], Lacks]


def _why_no_audio(batch: Batch, lacking: Mask) -> Lacks:
    uninterpreted = batch.has("command") & ~batch.has("audio")
    for reason, rows in (
        ("the audio is missing or damaged", ~batch.sound),
        ("there is no audio to open", ~batch.has("audio") & ~batch.has("command")),
        (
            f"--depth {batch.options.reading.depth} skips it",
            ~batch.equals("fault", "unchecked") & ~uninterpreted & (batch.options.reading.depth != "decode"),
        ),
        (
            "a command was not run; --run-commands allows it",
            uninterpreted & (not batch.options.reading.run_commands),
        ),
        ("no decoder here supports the audio", batch.equals("fault", "unchecked")),
        ("the span holds no audio", lacking),
    ):
        yield reason, lacking & rows
        lacking = lacking & ~rows


def existence(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.has("container") & ~batch.has("fault"))


def header(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.has("sample_rate"))


def decoding(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.equals("audio_checked", "decoded") & batch.sound)


def signal(batch: Batch) -> Lacks:
    return _why_no_audio(batch, ~batch.has("peak"))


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
    chosen = batch.options.trainer.bytes or batch.context.labels.path
    yield "no --alphabet was given", ~batch.none() & (not chosen)


def lexicon(batch: Batch) -> Lacks:
    yield "no --lang was given", ~batch.none() & (batch.context.words is None and batch.context.for_kaldi)


def features(batch: Batch) -> Lacks:
    if "feats.scp" in batch.context.source.columns and batch.context.source.format == "kaldi":
        yield "the features were not read", ~batch.has("feature_rows") & ~batch.has("feature_fault")


def only_if(applies: Callable[[Batch], object], *needs: Need) -> Need:
    """For a rule that some profiles have no use for."""

    def need(batch: Batch) -> Lacks:
        for each in needs if applies(batch) else ():
            yield from each(batch)

    return need
