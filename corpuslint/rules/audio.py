"""Rules about whether audio can be read, and whether the trainer can load it."""

from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.fixes.audio import Terms, audio_fix, conversion_terms
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.lengths import resampled_by_trainer
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.model.arrays import fill, integers, map_distinct, mask, present
from corpuslint.model.facts import QUIRK_NAMES, Fault, Quirk
from corpuslint.model.findings import ERROR, WARNING

AUDIO = Family("audio", position=30, about="audio")

_UNFINISHED = {
    Quirk.ZERO_DATA_SIZE: "declares no data, though audio follows",
    Quirk.SMALL_RIFF_SIZE: "has a RIFF size that stops short of the audio",
    Quirk.ZERO_RIFF_SIZE: "has a RIFF size of 0",
    Quirk.PLACEHOLDER_SIZE: "has a placeholder for its size",
}
_LAYOUTS = {
    Quirk.EXTENSIBLE: "a WAVE_FORMAT_EXTENSIBLE header",
    Quirk.BIG_ENDIAN: "big-endian samples (RIFX)",
    Quirk.WRONG_BYTE_RATE: "a wrong byte rate or block align",
    Quirk.PADDED_ODD_CHUNK: "an odd-sized chunk before the data",
    Quirk.UNPADDED_ODD_CHUNK: "an odd-sized chunk without its pad byte",
    Quirk.DATA_BEFORE_FMT: "its data before its fmt chunk",
}


def _faulty(batch: Batch, fault: Fault, template: str) -> Hits:
    file = pc.coalesce(batch["audio"], batch["command"])
    return hits(batch.equals("fault", fault), template, found=file, detail=batch["detail"])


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
    heard. Segments that end before the cut are kept.

    Copy or download the file again.
    """
    yield _faulty(batch, Fault.TRUNCATED, "{found}: {detail}. Fetch it again.")


def _first_quirk(batch: Batch, texts: dict[Quirk, str], among: int) -> object:
    quirks = integers(batch["quirks"]) & among
    return map_distinct(
        quirks, lambda flags: next((text for quirk, text in texts.items() if flags & quirk), None)
    )


def _refused(batch: Batch) -> int:
    return sum({QUIRK_NAMES[name].value for name in batch.profile.audio.refuses})


@rule(AUDIO, BY_PROFILE, needs=(needs.header,))
def unfinished_header(batch: Batch) -> Iterator[Hits]:
    """A WAV header's sizes were never filled in.

    Writing to a pipe, or a crash while recording, leaves 0 or a placeholder there. Some trainers
    read to the end anyway; others get nothing or a part, and for them it is an error.

    --fix rewrites the file where the trainer needs it.
    """
    # What a command writes to a pipe never has its sizes.
    checked = batch.sound & ~(batch.has("command") & ~batch.has("audio"))
    fatal = _first_quirk(batch, _UNFINISHED, _refused(batch))
    message = "Its WAV header {found}, so {trainer} loses the audio. --fix rewrites the file."
    yield hits(checked & present(fatal), message, ERROR, found=fatal, trainer=batch.profile.name)
    harmless = _first_quirk(batch, _UNFINISHED, -1)
    message = (
        "Its WAV header {found}. The bytes that are there were used, but some tools will misread its length."
    )
    yield hits(checked & present(harmless) & ~present(fatal), message, WARNING, found=harmless)


audio_fix(unfinished_header)


@rule(AUDIO, WARNING)
def unchecked_audio(batch: Batch) -> Iterator[Hits]:
    """The audio may be sound, but nothing here can tell.

    No decoder supports it, or its wav.scp command is one that only a shell can interpret. Declared
    durations stand in for the length rules.

    Convert the file, or pass --run-commands if you trust the data dir.
    """
    yield _faulty(batch, Fault.UNCHECKED, "{found}: {detail}.")
    if not batch.options.reading.run_commands:
        message = "Its command was not run, so its audio is unchecked. Pass --run-commands if you trust it."
        yield hits(batch.has("command") & ~batch.has("audio"), message, found=batch["command"])


@rule(
    AUDIO,
    BY_PROFILE,
    needs=(needs.header,),
    if_nearly_all="The profile may be wrong (--profile generic takes any audio); or --fix converts it.",
)
def wrong_audio_format(batch: Batch) -> Iterator[Hits]:
    """The trainer cannot load this container, encoding or file name.

    DeepSpeech reads only 16- and 32-bit PCM WAV and Kaldi only 16-bit; the error that they give
    names no file.

    --fix converts it to 16-bit WAV.
    """
    audio, trainer = batch.profile.audio, batch.profile.name
    pending = batch.has("container") & batch.sound
    kinds = fill("{container}/{codec}", container=batch["container"], codec=batch["codec"])
    refused = map_distinct(
        kinds, lambda kind: None if any(fnmatch(kind, known) for known in audio.formats) else kind
    )
    message = "It is {found}, but {trainer} loads only {expected}. --fix converts it."
    yield hits(
        pending & present(refused),
        message,
        found=kinds,
        trainer=trainer,
        expected=", ".join(audio.formats),
    )
    pending &= ~present(refused)

    layout = _first_quirk(batch, _LAYOUTS, _refused(batch))
    message = "It is a WAV file with {found}, which {trainer} refuses. --fix rewrites it."
    yield hits(pending & present(layout), message, found=layout, trainer=trainer)
    pending &= ~present(layout)

    for kind, extensions in audio.extensions.items():
        rows = pending & mask(pc.starts_with(kinds, kind)) & ~batch.has_no_file()
        if rows.any():
            for extension in extensions:
                ending = pc.binary_slice(batch["audio"].cast("binary"), -len(extension) - 1)
                rows &= ~mask(pc.match_substring(ending, f".{extension}", ignore_case=True))
            message = (
                "{trainer} picks the decoder by name, and {found} does not end in .{expected}. --fix writes a"
                " copy that does."
            )
            yield hits(rows, message, found=batch["audio"], trainer=trainer, expected=extensions[0])
            pending &= ~rows

    message = (
        "A {format} manifest can hold it only as a clip of its own, and its audio cannot be decoded here."
    )
    yield hits(
        batch.needs_own_clip()
        & ~batch.has("peak")
        & ~batch.failed("invalid-segment")
        & (pending | ~batch.has("container")),
        message,
        format=batch.context.copy_format.name,
    )


audio_fix(wrong_audio_format, cuts_clips=True)


@rule(AUDIO, BY_PROFILE, needs=(needs.header,))
def wrong_sample_rate(batch: Batch) -> Iterator[Hits]:
    """The sample rate is not the trainer's.

    DeepSpeech trains on it unconverted, at the wrong speed; Kaldi skips it. Where the trainer
    resamples it is a warning, and `generic` compares it with the corpus's most common rate.

    --fix resamples down, and --unsafe-fixes up. If the whole corpus has this rate, pass --sample-rate.
    """
    audio, rate = batch.profile.audio, np.where(batch.sound, batch.number("sample_rate"), np.nan)
    if audio.compare_with_corpus:
        usual = batch.norms.sample_rate or np.nan
        yield hits(
            abs(rate - usual) > 0,
            "It is at {found} Hz, and most of the corpus at {expected} Hz.",
            WARNING,
            found=rate,
            expected=usual,
        )
        return
    values: dict[str, Any] = {"found": rate, "expected": audio.sample_rate, "trainer": batch.profile.name}
    resampled = resampled_by_trainer(audio, rate)
    yield hits(
        resampled,
        "It is at {found} Hz; {trainer} will resample it to {expected} Hz.",
        WARNING,
        **values,
    )
    message = (
        "It is at {found} Hz, but {trainer} expects {expected} Hz and does not resample. {flag} converts it."
    )
    flag = pc.if_else(rate > audio.sample_rate, "--fix", "--unsafe-fixes")
    yield hits((abs(rate - audio.sample_rate) > 0) & ~resampled, message, ERROR, flag=flag, **values)


audio_fix(wrong_sample_rate)


@conversion_terms(wrong_sample_rate)
def _at_the_trainers_rate(batch: Batch, terms: Terms) -> None:
    audio, rate, is_wrong = (
        batch.profile.audio,
        batch.number("sample_rate"),
        batch.failed("wrong-sample-rate"),
    )
    lowers = (rate > audio.sample_rate) & batch.policy.runs("wrong-sample-rate")
    terms.rates = np.where((is_wrong | lowers) & (not audio.compare_with_corpus), audio.sample_rate, rate)
    terms.possible &= (terms.rates <= rate) | batch.options.fixing.unsafe_fixes
    terms.possible &= ~(is_wrong & (terms.rates == rate))


@rule(
    AUDIO,
    BY_PROFILE,
    needs=(needs.header,),
    if_nearly_all="The profile may be wrong; or --fix makes the audio mono.",
)
def wrong_channel_count(batch: Batch) -> Iterator[Hits]:
    """The audio is not mono.

    A few stereo clips in a mono corpus stop the trainer with an error that mentions neither
    channels nor a file. Where the trainer mixes down or takes the first channel it is a warning.

    --fix mixes it down where the trainer needs it.
    """
    audio = batch.profile.audio
    channels = np.where(batch.sound & ~batch.has("channel"), batch.number("channels"), np.nan)
    values: dict[str, Any] = {"found": channels, "expected": 1, "trainer": batch.profile.name}
    reads = batch.context.trainer_format
    fatal = (channels > 1) & (
        (audio.channels == "mono") | (batch.has("start") & bool(reads and reads.cuts_only_mono))
    )
    yield hits(
        fatal,
        "It has {found} channels, but {trainer} needs {expected}. --fix makes it mono.",
        ERROR,
        **values,
    )
    if audio.compare_with_corpus:
        usual = batch.norms.channels or np.nan
        message = "Its channel count is {found}, and that of most of the corpus {expected}."
        yield hits(abs(channels - usual) > 0, message, WARNING, found=channels, expected=usual)
    else:
        action = "average them" if audio.channels == "mix" else "use only the first"
        yield hits(
            (channels > 1) & ~fatal,
            f"It has {{found}} channels; {{trainer}} will {action}.",
            WARNING,
            **values,
        )


audio_fix(wrong_channel_count)
