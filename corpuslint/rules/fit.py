"""Rules about whether a transcript fits its audio, and both fit the trainer."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, comparing, hits
from corpuslint.engine.norms import FASTEST_CHARACTERS_A_SECOND, ROWS_FOR_PACE
from corpuslint.engine.review import standing_in
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.formats.reading import HELD_OUT
from corpuslint.schema.arrays import Mask, Numbers, map_distinct
from corpuslint.schema.findings import ERROR, WARNING

FIT = Family("fit", position=70)

# A text this long can be too fast for anyone, even in an input too small to have a pace of its own.
_CHARACTERS_FOR_FASTEST = 16


def _judged(batch: Batch) -> Mask:
    return batch.has("length_from") & ~batch.failed("invalid-segment", "unfinished-header")


def _origin(batch: Batch) -> Any:
    words = {"audio": "", "features": " (by its features)", "declared": " (declared, not measured)"}
    speed = pc.if_else(batch.speeds() != 1, f" at speed {batch.options.trainer.speed:g}", "")
    return pc.binary_join_element_wise(map_distinct(batch["length_from"], words.get), speed, "")


def _frames(batch: Batch) -> Numbers:
    """Returns the frames. A row dropped for its rate is too short only if it would be at the right one."""
    loaded = batch.number("length_frames")
    return np.where(
        batch.failed("wrong-sample-rate"), np.fmax(loaded, batch.number("resampled_frames")), loaded
    )


def _limit(batch: Batch, name: str) -> tuple[float | None, Mask]:
    """Returns a duration limit and the rows that it drops. Held-out rows stay, so that scores compare."""
    stated = getattr(batch.options.trainer, name)
    lenient = batch.with_role(HELD_OUT) | (stated is None and batch.profile.limits.filtered_by_trainer)
    return getattr(batch.profile.limits, name) if stated is None else stated, ~lenient


@rule(
    FIT,
    BY_PROFILE,
    needs=(needs.length,),
    badness=lambda column: -column("duration"),
    if_nearly_all="Check --min-duration and the profile.",
    about="start",
    lifted_by_fixes=True,
)
def too_short(batch: Batch) -> Iterator[Hits]:
    """The audio gives no frames, or is below a limit of the trainer or of --min-duration.

    A batch of clips with no frames segfaults TensorFlow's CTC loss. Kaldi skips segments of 0.1 s
    or less, chain training skips what is shorter than a chunk, and wav2vec2 raises below its mask
    length. On held-out rows --min-duration only warns.

    Check the export or the segment times, or join short segments.
    """
    limits, rate, geometry = batch.profile.limits, batch.profile.audio.sample_rate, batch.profile.geometry
    seconds = batch.number("length_seconds")
    samples = np.where(batch.failed("wrong-sample-rate"), seconds * rate, batch.number("length_samples"))
    shortest, strict = _limit(batch, "min_duration")
    under = seconds < (shortest or 0) - 1e-9
    step = math.prod(layer.stride for layer in geometry.subsampling)
    chunk = -(-limits.min_chunk_frames // step) * step
    features = np.where(
        batch.equals("length_from", "features"),
        batch.number("feature_rows"),
        geometry.features(samples, rate),
    )
    all_are_segments = batch.input.has_spans and batch.context.copy_format.holds_spans
    is_segment = (batch.has("start") | all_are_segments) & (limits.min_segment > 0)
    pending = _judged(batch)
    for rows, level, limit, reason in (
        (_frames(batch) == 0, ERROR, None, "gives {trainer} no frames; a batch of such clips crashes it."),
        (batch.number("feature_rows") == 0, ERROR, None, "has an empty feature matrix."),
        (
            is_segment & (seconds <= limits.min_segment + 1e-9),
            ERROR,
            limits.min_segment,
            "is not over the {expected:2} s that {trainer} needs of a segment.",
        ),
        (
            samples < limits.min_samples,
            ERROR,
            limits.min_samples / rate,
            "is under the {expected:3} s that {trainer} needs.",
        ),
        (under & strict, ERROR, shortest, "is under the minimum of {expected:2} s."),
        (under, WARNING, shortest, "is under the minimum of {expected:2} s."),
        (
            features < chunk,
            WARNING,
            chunk * geometry.hop_samples(rate) / rate,
            "is under the smallest chunk, {expected:2} s, so training skips it.",
        ),
    ):
        if (rows := rows & pending).any():
            pending &= ~rows
            values = {"found": seconds, "origin": _origin(batch), "trainer": batch.profile.name}
            values |= {"expected": limit} if limit else {}
            yield comparing(rows, "{found:3} s{origin} " + reason, level, **values)


def _has_longest(batch: Batch) -> bool:
    return _limit(batch, "max_duration")[0] is not None


@rule(
    FIT,
    BY_PROFILE,
    needs=(needs.only_if(_has_longest, needs.length),),
    badness=lambda column: column("duration"),
    if_nearly_all="Check --max-duration and the profile.",
    about="start",
)
def too_long(batch: Batch) -> Iterator[Hits]:
    """The audio is above a limit of the trainer or of --max-duration.

    One long clip can exhaust the GPU's memory in mid-epoch, and Whisper silently cuts audio at
    30 s while keeping the whole transcript. On held-out rows it only warns.

    `corpuslint segment` cuts such rows in their pauses, and passes the others through. Or raise the limit.
    """
    longest, strict = _limit(batch, "max_duration")
    if longest is not None:
        seconds = batch.number("length_seconds")
        if batch.context.format.name == "nemo":  # its Lhotse loader does not stop at the declared duration
            seconds = np.fmax(seconds, batch.number("measured_samples") / batch.number("sample_rate"))
        message = "{found:2} s{origin} is over the maximum of {expected:2} s."
        message += f" Cut it with `corpuslint segment --max-duration {longest:g}`."
        origin = pc.if_else(batch.equals("length_from", "declared"), " (declared, not measured)", "")
        over = _judged(batch) & (seconds > longest + 1e-9)
        for rows, severity in ((over & strict, ERROR), (over & ~strict, WARNING)):
            yield comparing(rows, message, severity, found=seconds, expected=longest, origin=origin)


@rule(
    FIT,
    ERROR,
    needs=(
        needs.only_if(lambda batch: batch.profile.labels.ctc, needs.length, needs.transcript, needs.labels),
    ),
    badness=lambda column: column("frames_needed") - column("frames"),
    if_nearly_all="The profile may be wrong for these labels, or the transcripts may be shifted.",
    lifted_by_fixes=True,
)
def ctc_infeasible(batch: Batch) -> Iterator[Hits]:
    """The transcript needs more frames than the audio gives.

    CTC needs a frame for each label and one more between equal neighbours. With fewer, the loss is
    infinite or the trainer stops with "Not enough time for target transition sequence".

    Check that the transcript belongs to the clip. If many correct rows fail, use subword labels or less
    subsampling.
    """
    frames, labels, needed = _frames(batch), batch.number("labels"), batch.number("frames_needed")
    rows = (frames < needed) & _judged(batch) & batch.legible() & (~batch.failed("too-short") | (frames == 0))
    if rows.any():
        yield hits(
            rows,
            "{seconds:2} s{origin} gives {found} frames; the transcript needs {expected}"
            " ({labels} labels, {repeats} repeats). Check that it belongs to this clip.",
            seconds=batch.number("length_seconds"),
            origin=_origin(batch),
            found=frames,
            expected=needed,
            labels=labels,
            repeats=needed - labels,
        )


@rule(
    FIT,
    BY_PROFILE,
    needs=(needs.only_if(lambda batch: batch.profile.limits.max_tokens, needs.transcript, needs.labels),),
    badness=lambda column: column("labels"),
)
def too_many_tokens(batch: Batch) -> Iterator[Hits]:
    """The transcript has more tokens than the trainer takes.

    Whisper raises above 448 label ids, its own special tokens included. WeNet filters out rows
    above 200, so there it is a warning.

    Check the transcript for repeated text. `corpuslint segment` cuts the clip, if you give it a
    --max-duration below the clip's length.
    """
    limits = batch.profile.limits
    if limits.max_tokens is not None:
        tokens = batch.number("labels") + limits.special_tokens
        message = "The transcript has {found} tokens, and {trainer} takes {expected}."
        message += " Cut it shorter with `corpuslint segment` and its --max-duration."
        severity = WARNING if limits.filtered_by_trainer else ERROR
        yield hits(
            (tokens > limits.max_tokens) & batch.legible(),
            message,
            severity,
            found=tokens,
            expected=limits.max_tokens,
            trainer=batch.profile.name,
        )


def _left_to(batch: Batch, *rules: str) -> Mask:
    return standing_in(batch, "implausible-speech-rate", *rules)


def _pace(batch: Batch) -> needs.Lacks:
    yield f"an input needs {ROWS_FOR_PACE} rows to have a usual pace", batch.all_if(batch.norms.pace is None)


@rule(
    FIT,
    WARNING,
    needs=(needs.length, needs.transcript, _pace),
    threshold=3.4,
    compares_text=True,
    badness=lambda column: abs(np.log(column("labels") / column("duration") / 12)),
)
def implausible_speech_rate(batch: Batch) -> Iterator[Hits]:
    """The audio is far too long or too short for its transcript, compared with the usual speech rate of its
    input.

    The transcript may be cut, doubled, or shifted by a row, or the clip may be mostly silence. The threshold
    counts robust standard deviations, so it suits Japanese and single digits alike. A clip of up to four
    words may have a few seconds of silence around them. If a rule of --depth listen names the cause, such as
    long-silence, it reports the row instead, unless only this rule would drop it.

    Listen to the worst. A run of neighbouring rows means that the transcripts are shifted.
    """
    characters, seconds = batch.number("characters"), batch.number("length_seconds")
    pending = _judged(batch) & batch.legible() & ~batch.failed("ctc-infeasible", "too-short", "silent-audio")
    pending &= ~_left_to(batch, "mismatched-transcript", "no-speech") & ~batch.has("translated_into")
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = characters / seconds
        rushed = pending & (rate > FASTEST_CHARACTERS_A_SECOND) & (characters >= _CHARACTERS_FOR_FASTEST)
        rushed &= ~_left_to(batch, "cut-off-speech")
        if pace := batch.norms.pace:
            usual, limit = pace.usual_characters(seconds), batch.threshold("implausible-speech-rate")
            odd = pending & (characters > 0) & (pace.deviations(characters, seconds, batch.words) > limit)
            odd &= ~(_left_to(batch, "cut-off-speech") & (characters > usual))
            if (silent := odd & _left_to(batch, "long-silence")).any():
                spoken = seconds - batch.number("silence_seconds")
                odd &= ~silent | (pace.deviations(characters, spoken, batch.words) > limit)
            message = (
                "It has {found:1} characters a second, where {expected:1} is usual for its length here. Check"
                " that the transcript is this clip's."
            )
            yield hits(odd, message, found=rate, expected=usual / seconds)
            rushed &= ~odd
    yield hits(
        rushed,
        "It has {found:1} characters a second, faster than anyone speaks. Check that the transcript is this"
        " clip's.",
        found=rate,
    )
