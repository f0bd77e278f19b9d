"""Rules about whether audio can be read at all."""

from collections.abc import Iterator

import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.rule import Family, rule
from corpuslint.schema.arrays import Mask, integers
from corpuslint.schema.facts import Fault, Quirk
from corpuslint.schema.findings import ERROR, WARNING

AUDIO = Family("audio", position=30, about="audio")


def _faulty(batch: Batch, fault: Fault, template: str) -> Hits:
    file = pc.coalesce(batch["audio"], batch["command"], batch["id"])
    if batch.has("member").any():
        file = pc.coalesce(batch["member"], file)
    is_faulty = batch.equals("fault", fault)
    return hits(is_faulty, template, found=file, detail=batch["detail"], at=batch["fault_seconds"])


@rule(AUDIO, ERROR, needs=(needs.existence,))
def missing_audio(batch: Batch) -> Iterator[Hits]:
    """The audio file does not exist.

    The trainer stops when it reaches the row, which may be hours in.

    If the corpus has moved, pass --audio-root or --map-path; the summary suggests which.
    """
    yield _faulty(batch, Fault.MISSING, "{found}: {detail}.")


@rule(AUDIO, ERROR, needs=(needs.existence,))
def empty_audio(batch: Batch) -> Iterator[Hits]:
    """The file has no bytes, or a header and no samples.

    DeepSpeech sorts by size, so such files fill its first batch and it segfaults at step 0.

    Download or export the clip again.
    """
    yield _faulty(batch, Fault.EMPTY, "{found}: {detail}. Fetch it again.")


@rule(
    AUDIO,
    ERROR,
    needs=(needs.decoding,),
    if_nearly_all="The files are probably not the audio itself: see what the example says they are.",
)
def unreadable_audio(batch: Batch) -> Iterator[Hits]:
    """The file is not audio, is damaged inside, or cannot be opened.

    A web page saved under a clip's name stops the trainer. A hole in an mp3 or Ogg file does not:
    the decoder skips it, and words go missing.

    Download or export the clip again.
    """
    yield _faulty(batch, Fault.UNREADABLE, "{found}: {detail}.")


@rule(AUDIO, ERROR, needs=(needs.decoding,))
def truncated_audio(batch: Batch) -> Iterator[Hits]:
    """The file ends before its audio does.

    Most decoders return what is there without a word, and the model learns text that was never
    heard. Segments that end before the cut are kept. It is only a warning if up to 75 ms are lacking
    and the file does not end in speech. Some recorders leave out their last buffer.

    Copy or download the file again. A warning needs no action, and a file that the trainer refuses
    for its end gets a `wrong-audio-format` error, which --fix mends.
    """
    yield _faulty(batch, Fault.TRUNCATED, "{found}: {detail}. Fetch it again.")
    message = "It is a few milliseconds shorter than its header says, which is too little to hold a word."
    yield hits(_has_short_end(batch) & batch.intact & ~before_short_end(batch), message, WARNING)


def _has_short_end(batch: Batch) -> Mask:
    return integers(batch["quirks"]) & Quirk.SHORT_END.value > 0


def before_short_end(batch: Batch) -> Mask:
    """Marks the spans that stop before the end of a file which lacks a few milliseconds."""
    return _has_short_end(batch) & (batch.number("end") < batch.number("recording_duration"))


@rule(AUDIO, WARNING)
def unchecked_audio(batch: Batch) -> Iterator[Hits]:
    """The audio may be sound, but nothing here can tell.

    No decoder supports it, it is behind a URL, or its command is one that only a shell can interpret.
    Declared durations stand in for the length rules.

    Convert the file, or pass --allow-remote or --run-commands if you trust the corpus.
    """
    yield _faulty(batch, Fault.UNCHECKED, "{found}: {detail}.")
    if not batch.options.reading.run_commands:
        message = "Its command was not run, so its audio is unchecked. Pass --run-commands if you trust it."
        yield hits(batch.has("command") & ~batch.has("audio"), message, found=batch["command"])
