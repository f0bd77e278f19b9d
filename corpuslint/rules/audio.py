"""Rules about whether audio can be read at all, and whether the trainer can load it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.fixes.audio import Terms, audio_fix, conversion_terms, format_names
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.lengths import resampled_by_trainer
from corpuslint.engine.norms import commonest
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.rules.signal import has_distinct_channels, has_integer_scale, is_unusable
from corpuslint.schema.arrays import Array, Mask, Numbers, fill, integers, map_distinct, mask, present
from corpuslint.schema.facts import QUIRK_NAMES, Fault, Quirk
from corpuslint.schema.findings import ERROR, WARNING

AUDIO = Family("audio", position=30, about="audio")
_UNFINISHED = {
    Quirk.STALE_DATA_SIZE: "declares only a part of the audio that follows",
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
    Quirk.LEADING_TAG: "an ID3 tag before its header",
    Quirk.STRAY_BYTES: "a tag or other bytes between or after its frames",
    Quirk.SHORT_CHUNK: "a bext or LIST chunk that is too short",
    Quirk.PARTIAL_SAMPLE: "a part of a sample at its end",
    Quirk.CUT_SAMPLE: "a part of a sample at its end",
    Quirk.CUT_FRAME: "a part of a frame at its end",
    Quirk.SHORT_END: "a few milliseconds less than its header says",
}
_SOUNDFILE_CONTAINERS = ("wav", "rf64", "flac", "ogg", "mp3", "sphere", "aiff", "au", "caf", "w64", "voc")
_UNSEEKABLE_CODECS = ("gsm610", "g721_32", "g723_24", "g723_40", *(f"nms_adpcm_{n}" for n in (16, 24, 32)))
# FFmpeg lacks the first of these, and torchcodec loses most of each packet of ADPCM.
_NOT_BY_TORCHCODEC = r"^(htk|mat[45]|mpc2k|xi|sd2)/|/(pcm_s(40|48|56)|nms_adpcm_\d+)$|^wav/(ima|ms)_adpcm$"
_FEWEST_SAID_ONCE = 3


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

    Most decoders silently return what is there, and the model learns text that was never heard. Segments that
    end before the cut are kept. Some recorders leave out their last buffer, so it is only a warning if at
    most 75 ms are missing and the file does not end in speech.

    Copy or download the file again. A warning needs no action. If the trainer would refuse such a file, it
    also gets a `wrong-audio-format` error, which --fix repairs.
    """
    yield _faulty(batch, Fault.TRUNCATED, "{found}: {detail}. Fetch it again.")
    message = "It is a few milliseconds shorter than its header says, which is too little to hold a word."
    yield hits(_has_short_end(batch) & batch.intact & ~_before_short_end(batch), message, WARNING)


def _has_short_end(batch: Batch) -> Mask:
    return integers(batch["quirks"]) & Quirk.SHORT_END.value > 0


def _before_short_end(batch: Batch) -> Mask:
    """Marks the spans that stop before the end of a file which lacks a few milliseconds."""
    return _has_short_end(batch) & (batch.number("end") < batch.number("recording_duration"))


@rule(AUDIO, WARNING)
def unchecked_audio(batch: Batch) -> Iterator[Hits]:
    """The audio could not be checked, and may well be valid.

    No decoder supports it, it is behind a URL, or its command is one that only a shell can interpret. The
    rules about length use its declared duration instead.

    Convert the file, or pass --allow-remote or --run-commands if you trust the corpus.
    """
    yield _faulty(batch, Fault.UNCHECKED, "{found}: {detail}.")
    if not batch.options.reading.run_commands:
        message = "Its command was not run, so its audio is unchecked. Pass --run-commands if you trust it."
        yield hits(batch.has("command") & ~batch.has("audio"), message, found=batch["command"])


def _to_report(batch: Batch) -> Mask:
    """Marks the rows to report on. Under --fix, one that another error drops gets only that error."""
    return batch.intact & ~batch.has("foregone_rate")


def _must_be_upsampled(batch: Batch) -> Mask:
    audio, policy, rate = batch.profile.audio, batch.policy, batch.number("sample_rate")
    if audio.compare_with_corpus or not policy.runs("wrong-sample-rate"):
        return batch.none()
    severity = policy.severity("wrong-sample-rate", WARNING if audio.resample in ("always", "up") else ERROR)
    return (rate < audio.sample_rate) & (severity == ERROR)


def _with_advice(batch: Batch, rows: Mask, template: str, action: str, **values: Any) -> Hits:
    """Makes errors that end with what would really fix each row. `action` is what a flag does to it."""
    if not rows.any():
        return hits(rows, template)
    flag = "--fix" if batch.options.reading.decodes else "--fix at --depth decode"
    advice: Any = f"{flag} {action}."
    for blocked, other in (
        (_must_be_upsampled(batch), f"{flag.replace('--fix', '--unsafe-fixes')} {action}, by upsampling."),
        (has_distinct_channels(batch), "No fix mixes its channels: name one in a 'channel' column."),
        (is_unusable(batch), "Converting would not help, as its samples are unusable."),
        (batch.equals("fault", "unchecked"), "It cannot be decoded here, so convert it with another tool."),
        (batch.has("obstacle"), fill("It was not converted, because {why}.", why=batch["obstacle"])),
    ):
        advice = pc.if_else(blocked, other, advice)
    is_by_format = not batch.options.trainer.profile and batch.profile.audio.decoder == "torchcodec"
    trainer = "datasets" if is_by_format else batch.profile.name
    return hits(rows, template + " {advice}", ERROR, advice=advice, trainer=trainer, **values)


def _first_quirk(batch: Batch, texts: dict[Quirk, str], among: int) -> Array:
    def text_of(flags: int) -> str | None:
        return next((text for quirk, text in texts.items() if flags & quirk), None)

    return map_distinct(integers(batch["quirks"]) & among, text_of)


def _refused(batch: Batch) -> int:
    """No trainer's decoder takes a part of a frame."""
    return sum({Quirk.CUT_FRAME.value, *(QUIRK_NAMES[name].value for name in batch.profile.audio.refuses)})


@rule(AUDIO, BY_PROFILE, needs=(needs.header,))
def unfinished_header(batch: Batch) -> Iterator[Hits]:
    """A WAV header's sizes were never filled in.

    Writing to a pipe, or a crash while recording, leaves 0, a placeholder or an early size there.
    Some trainers read to the end anyway; others get nothing or a part, and for them it is an error.

    Where it is an error, --fix rewrites the file with all its audio.
    """
    # What a command writes to a pipe never has its sizes.
    checked = _to_report(batch) & ~(batch.has("command") & ~batch.has("audio"))
    fatal = _first_quirk(batch, _UNFINISHED, _refused(batch))
    message = "Its WAV header {found}, so {trainer} loses audio."
    yield _with_advice(batch, checked & present(fatal), message, "rewrites the file", found=fatal)
    harmless = _first_quirk(batch, _UNFINISHED, -1)
    message = (
        "Its WAV header {found}. The bytes that are there were used, but some tools will misread its length."
    )
    yield hits(checked & present(harmless) & ~present(fatal), message, WARNING, found=harmless)


audio_fix(unfinished_header)


def _share_loaded(batch: Batch, kinds: Array) -> Numbers:
    """Returns the share that the trainer's decoder reads. In old evidence, only the container can tell."""
    decoder, stated = batch.profile.audio.decoder, batch.number("soundfile_share")
    if decoder == "any":
        return np.ones(len(batch))
    # Our own FFmpeg has failed on these. It is not asked about compressed SPHERE.
    fails_in_ffmpeg = batch.equals("fault", "unchecked") & (stated == 0)
    fails_in_ffmpeg &= ~batch.equals("container", "sphere")
    if decoder == "torchcodec":
        is_refused = map_distinct(kinds, lambda kind: kind if re.search(_NOT_BY_TORCHCODEC, kind) else None)
        return np.where(fails_in_ffmpeg | present(is_refused), 0.0, 1.0)
    share = np.where(np.isnan(stated), batch.equals("container", *_SOUNDFILE_CONTAINERS), stated)
    if decoder == "librosa":
        # It turns to FFmpeg for what soundfile cannot open, but raises where that has no length or no seek.
        is_stray = integers(batch["quirks"]) & Quirk.STRAY_BYTES > 0
        falls_back = (share == 0) & ~fails_in_ffmpeg & ~is_stray & ~batch.equals("container", "flac")
        return np.select([batch.equals("codec", *_UNSEEKABLE_CODECS), falls_back], [0.0, 1.0], share)
    return share


def _needs_a_seek(batch: Batch) -> Mask:
    audio, reads = batch.profile.audio, batch.context.trainer_format
    return (batch.number("start") > 0) & (audio.decoder == "soundfile" and bool(reads and reads.holds_spans))


def _soundfile_was_asked(batch: Batch) -> needs.Lacks:
    if batch.profile.audio.decoder in ("soundfile", "librosa"):
        lacking = batch.has("sample_rate") & ~batch.has("soundfile_share")
        yield "an earlier release measured it, without trying soundfile", lacking
        may_be_joined = batch.equals("container", "flac", "ogg") & (batch.number("soundfile_share") == 1)
        yield "--depth header skips it", may_be_joined & batch.equals("audio_checked", "header")


@rule(
    AUDIO,
    BY_PROFILE,
    needs=(needs.header, _soundfile_was_asked),
    if_nearly_all="The profile may be wrong (--profile generic takes any audio); or --fix converts it.",
)
def wrong_audio_format(batch: Batch) -> Iterator[Hits]:
    """The trainer cannot load this container, encoding or file name.

    DeepSpeech reads only 16- and 32-bit PCM WAV and Kaldi only 16-bit; the error that they give
    names no file. NeMo and ESPnet read with soundfile, which fails on a FLAC file without a length,
    and silently stops early in joined files and in some mp3s. Hugging Face `datasets` reads with
    torchcodec, which raises at the first thing that FFmpeg does not expect, such as a tag after FLAC.

    --fix converts it to 16-bit WAV, and scales down floats that are on the scale of integers.
    """
    audio = batch.profile.audio
    pending = batch.has("container") & _to_report(batch) & ~batch.failed("unfinished-header")
    kinds = fill("{container}/{codec}", container=batch["container"], codec=batch["codec"])
    share = _share_loaded(batch, kinds)
    refused = map_distinct(
        kinds, lambda kind: None if any(fnmatch(kind, known) for known in audio.formats) else kind
    )
    layout = _first_quirk(batch, _LAYOUTS, _refused(batch))
    # A decoder that seeks to an earlier span never meets the short end of a FLAC file.
    is_spared = _before_short_end(batch) & batch.equals("container", "flac")
    share = np.where(is_spared, 1, share)
    refuser = "every trainer" if audio.compare_with_corpus else "{trainer}"
    names = format_names(batch)
    for rows, message, values in (
        (
            present(refused) & (share != 0),
            "It is {found}, but {trainer} loads only {expected}.",
            {"found": names, "expected": ", ".join(audio.formats)},
        ),
        (
            has_integer_scale(batch),
            "Its float samples reach {found}, as on the scale of integers, and full scale is 1.",
            {"found": np.round(batch.number("peak"))},
        ),
        (present(layout) & ~is_spared, f"It has {{found}}, which {refuser} refuses.", {"found": layout}),
        (share == 0, "{trainer} reads with {decoder}, which fails on this {found} file.", {"found": names}),
        (
            share < 1,
            "{trainer} reads with {decoder}, which silently stops after {share}% of this {found} file.",
            {"found": names, "share": np.floor(100 * share)},
        ),
        (
            _needs_a_seek(batch) & batch.equals("codec", *_UNSEEKABLE_CODECS),
            "{trainer} reads with {decoder}, which cannot seek to an offset in {found}.",
            {"found": names},
        ),
    ):
        yield _with_advice(batch, pending & rows, message, "converts it", decoder=audio.decoder, **values)
        pending &= ~rows

    for kind, extensions in audio.extensions.items():
        rows = pending & mask(pc.starts_with(kinds, kind)) & ~batch.has_no_file()
        if rows.any():
            for extension in extensions:
                ending = pc.binary_slice(batch["audio"].cast("binary"), -len(extension) - 1)
                rows &= ~mask(pc.match_substring(ending, f".{extension}", ignore_case=True))
            message = "{trainer} picks the decoder by name, and {found} does not end in .{expected}."
            action = "writes a copy that does"
            yield _with_advice(batch, rows, message, action, found=batch["audio"], expected=extensions[0])
            pending &= ~rows

    if audio.member_extensions and batch.has("member").any() and not batch.context.is_converted:
        endings = "|".join(map(re.escape, audio.member_extensions))
        is_known = mask(pc.match_substring_regex(batch["member"], rf"\.({endings})$"))
        rows = pending & batch.has("byte_offset") & batch.has("member") & ~is_known
        message = "{trainer} takes only members that end in {expected} for audio, and this is {found}."
        values = {"found": batch["member"], "expected": ", ".join(audio.member_extensions)}
        yield _with_advice(batch, rows, message, "converts it", **values)
        pending &= ~rows

    uncut = batch.needs_own_clip() & ~batch.failed("invalid-segment") & (pending | ~batch.has("container"))
    if (uncut := uncut & (~batch.has("peak") | batch.has("obstacle"))).any():
        yield hits(
            uncut,
            "A {format} manifest can hold it only as a clip of its own. None was cut, because {why}.",
            format=batch.context.copy_format.name,
            why=pc.fill_null(batch["obstacle"], "its audio cannot be decoded here"),
        )


audio_fix(wrong_audio_format, cuts_clips=True)


def _warnings(
    batch: Batch, name: str, rows: Mask, counts: Counter[int], each: str, most: str, **values: Any
) -> Iterator[Hits]:
    """Warns of what the trainer converts. What most of an input has is said once, unless it is dropped."""
    usual, values = commonest(counts) or 0, values | {"trainer": batch.profile.name}
    is_prevalent = counts[usual] >= _FEWEST_SAID_ONCE and 2 * counts[usual] > counts.total()
    if is_prevalent and batch.policy.severity(name, WARNING) == WARNING:
        shared = rows & (values["found"] == usual)
        share = "All" if len(counts) == 1 else f"{counts[usual]:,} of"
        message = f"{share} its {counts.total():,} clips {most}"
        once = hits(np.flatnonzero(shared)[:1], message, WARNING, **values)
        yield replace(once, whole_file=True, has_line=False)
        rows = rows & ~shared
    yield hits(rows, each, WARNING, **values)


@rule(AUDIO, BY_PROFILE, needs=(needs.header,))
def wrong_sample_rate(batch: Batch) -> Iterator[Hits]:
    """The sample rate is not the trainer's.

    DeepSpeech trains on it unconverted, at the wrong speed; Kaldi skips it. Where the trainer resamples it is
    a warning, and a rate that most clips of an input share is reported only once. The profile `generic`
    compares it with the corpus's most common rate.

    A warning needs no action, and no fix applies to it. For an error, --fix downsamples and --unsafe-fixes
    also upsamples. If the trainer is set to the corpus's rate, pass that as --sample-rate.
    """
    audio, rate = batch.profile.audio, np.where(_to_report(batch), batch.number("sample_rate"), np.nan)
    if audio.compare_with_corpus:
        usual = batch.norms.sample_rate or np.nan
        message = "It is at {found} Hz, and most of the corpus at {expected} Hz."
        yield hits(abs(rate - usual) > 0, message, WARNING, found=rate, expected=usual)
        return
    values: dict[str, Any] = {"found": rate, "expected": audio.sample_rate}
    resampled = resampled_by_trainer(audio, rate)
    each = "It is at {found} Hz; {trainer} will resample it to {expected} Hz."
    most = "are at {found} Hz; {trainer} will resample them to {expected} Hz."
    yield from _warnings(batch, "wrong-sample-rate", resampled, batch.norms.own_rates, each, most, **values)
    message = "It is at {found} Hz, but {trainer} expects {expected} Hz and does not resample."
    wrong = (abs(rate - audio.sample_rate) > 0) & ~resampled
    yield _with_advice(batch, wrong, message, "converts it", **values)


audio_fix(wrong_sample_rate)


@conversion_terms(wrong_sample_rate)
def _at_the_trainers_rate(batch: Batch, terms: Terms) -> None:
    audio = batch.profile.audio
    rate = batch.number("sample_rate")
    is_wrong = batch.failed("wrong-sample-rate")
    lowers = (rate > audio.sample_rate) & batch.policy.runs("wrong-sample-rate")
    terms.rates = np.where((is_wrong | lowers) & (not audio.compare_with_corpus), audio.sample_rate, rate)
    upsamples = (terms.rates > rate) & (not batch.options.fixing.unsafe_fixes)
    terms.forbid(upsamples, "it needs upsampling, which only --unsafe-fixes does")
    terms.forbid(
        is_wrong & (terms.rates == rate), "the profile has no rate to convert to: pass --sample-rate"
    )


@rule(
    AUDIO,
    BY_PROFILE,
    needs=(needs.header,),
    if_nearly_all="The profile may be wrong; or --fix makes the audio mono.",
)
def wrong_channel_count(batch: Batch) -> Iterator[Hits]:
    """The audio is not mono.

    A few stereo clips in a mono corpus stop the trainer with an error that mentions neither channels nor a
    file. Where the trainer mixes down or takes the first channel it is a warning, and a count that most clips
    of an input share is reported only once. It stays an error if the channels are of opposite sign, so that
    their average is silence or hiss. A row that selects a channel passes, unless the loader of its format
    ignores the selection.

    Where it is an error, --fix makes the audio mono. If the channels cancel each other, it keeps only one. It
    never mixes channels that hold different speech.
    """
    audio, reads = batch.profile.audio, batch.context.trainer_format
    channels = np.where(_to_report(batch) & ~batch.has("channel"), batch.number("channels"), np.nan)
    values: dict[str, Any] = {"found": channels, "expected": 1}
    is_segment = batch.has("start") | (batch.input.has_spans and batch.context.copy_format.cuts_only_mono)
    needs_mono = (audio.channels == "mono") | (is_segment & bool(reads and reads.cuts_only_mono))
    fatal = (channels > 1) & needs_mono
    message = "It has {found} channels, but {trainer} needs {expected}."
    yield _with_advice(batch, fatal, message, "makes it mono", **values)

    if batch.context.format.ignores_channel and batch.has("source_channel").any():
        unheeded = batch.has("source_channel") & (batch.number("channels") > 1) & _to_report(batch)
        unheeded &= batch.has("channel") & ~batch.needs_own_clip()
        message = "It selects channel {found}, but the loader of this format gives all of them."
        chosen = batch.number("channel")
        if audio.compare_with_corpus:
            yield hits(unheeded, f"{message} With a --profile, --fix extracts it.", WARNING, found=chosen)
        else:
            yield _with_advice(batch, unheeded, message, "extracts it", found=chosen)

    cancels = mask(batch["channels_cancel"]) & _to_report(batch) & ~fatal
    by_command = cancels & (batch.number("channels") == 1)
    message = "Its channels cancel each other, and its command averages them, which loses the speech."
    yield _with_advice(batch, by_command, message, "keeps one of them", **values)
    averaged = cancels & (channels > 1) & (audio.channels == "mix")
    pending = ~fatal & ~averaged & ~by_command
    if audio.compare_with_corpus:
        message = "Its {found} channels cancel each other, so a trainer that averages them loses the speech."
        yield hits(averaged, message, WARNING, **values)
        usual = batch.norms.channels or np.nan
        message = "Its channel count is {found}, and that of most of the corpus {expected}."
        yield hits((abs(channels - usual) > 0) & pending, message, WARNING, found=channels, expected=usual)
    else:
        message = (
            "Its {found} channels cancel each other, and {trainer} averages them, which loses the speech."
        )
        yield _with_advice(batch, averaged, message, "keeps one of them", **values)
        action = "average them" if audio.channels == "mix" else "use only the first"
        each, most = (f"{has} {{found}} channels; {{trainer}} will {action}." for has in ("It has", "have"))
        rows, counts = (channels > 1) & pending, batch.norms.own_channels
        yield from _warnings(batch, "wrong-channel-count", rows, counts, each, most, **values)


audio_fix(wrong_channel_count)
