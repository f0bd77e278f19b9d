"""Rules about the decoded samples."""

from collections.abc import Iterator

import numpy as np

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.fixes.audio import Terms, conversion_terms
from corpuslint.engine.hits import Hits, comparing, hits
from corpuslint.engine.rule import Family, rule
from corpuslint.schema.arrays import Mask, map_distinct, mask
from corpuslint.schema.findings import ERROR, WARNING

SIGNAL = Family("signal", position=40, about="audio")

_NEEDS = (needs.signal,)
# Floats may hold unscaled integers. Within their range, a peak is wild only if few samples pass full scale.
_WILD_PEAK, _FEW_SAMPLES, _LARGEST_INTEGER = 100, 0.1, 2.0**31
_UNSCALED_PEAK = 30  # which no gain that was merely too high reaches


def _has_wild_samples(batch: Batch) -> Mask:
    peak = batch.number("peak")
    is_stray = (peak > _WILD_PEAK) & (batch.number("clipped_fraction") < _FEW_SAMPLES)
    return (peak > _LARGEST_INTEGER) | is_stray


def has_integer_scale(batch: Batch) -> Mask:
    """Marks float audio that holds integers which nobody has divided by their full scale."""
    is_loud = (batch.number("peak") > _UNSCALED_PEAK) & (batch.number("clipped_fraction") >= _FEW_SAMPLES)
    return is_loud & batch.equals("codec", "pcm_f32", "pcm_f64") & ~is_unusable(batch)


def _is_silence_dropped(batch: Batch) -> Mask:
    return mask(batch["constant"]) & batch.policy.drops("silent-audio")


def is_unusable(batch: Batch) -> Mask:
    """Marks the rows that no conversion touches, for what their samples are."""
    return (batch.number("non_finite") > 0) | _has_wild_samples(batch) | _is_silence_dropped(batch)


@rule(SIGNAL, ERROR, needs=_NEEDS)
def non_finite_audio(batch: Batch) -> Iterator[Hits]:
    """Samples are NaN, infinite or absurdly large.

    One is enough to make the loss NaN, and every weight after it. A stray sample of over 100 times
    full scale overflows when it is squared, or leaves nothing of the speech once the clip is normalised.

    Find the processing step that divided by zero, often a normaliser on silence, and export again.
    """
    count = batch.number("non_finite")
    yield hits(count > 0, "{found} of its samples are NaN or infinite. Export it again.", found=count)
    if (wild := _has_wild_samples(batch) & (count == 0)).any():
        peak = map_distinct(np.where(wild, batch.number("peak"), 0), "{:.3g}".format)
        yield hits(wild, "Its largest sample is {found} times full scale. Export it again.", found=peak)


@conversion_terms(non_finite_audio)
def _convert_only_finite_audio(batch: Batch, terms: Terms) -> None:
    terms.forbid(batch.number("non_finite") > 0, "some of its samples are NaN or infinite")
    terms.forbid(_has_wild_samples(batch), "scaling its largest samples down would lose the speech")


@rule(SIGNAL, ERROR, needs=_NEEDS, badness=lambda column: column("duration"))
def silent_audio(batch: Batch) -> Iterator[Hits]:
    """Every sample has the same value.

    The model learns to produce the transcript from nothing, and normalising by the variance
    divides by zero.

    Check the microphone, the channel or the segment times.
    """
    constant = mask(batch["constant"])
    silent = constant & (batch.number("samples") > 1) & ~batch.failed("non-finite-audio", "invalid-segment")
    message = "All {seconds:2} s of it have one value, so nothing can be heard. Check the recording."
    yield hits(silent, message, seconds=batch.number("duration"))
    if batch.profile.audio.channels == "first":
        unheard = mask(batch["first_channel_constant"]) & ~constant & (batch.number("channels") > 1)
        message = "Its first channel is silent, and {trainer} uses only that one. Select the other."
        yield hits(unheard, message, trainer=batch.profile.name)


@conversion_terms(silent_audio)
def _disguise_no_silence(batch: Batch, terms: Terms) -> None:
    terms.forbid(_is_silence_dropped(batch), "it is silent")


def _has_one_channel(batch: Batch) -> Mask:
    """Marks the rows known to be one channel. A command or an earlier conversion may have mixed several."""
    is_mono = (batch.number("channels") == 1) & ~batch.has("effects") & ~batch.has("original_audio")
    return is_mono | batch.has("source_channel")


def has_distinct_channels(batch: Batch) -> Mask:
    return batch.number("channel_difference") > batch.threshold("distinct-channels")


@rule(
    SIGNAL,
    WARNING,
    needs=(needs.unless(_has_one_channel, needs.value("channel_difference")),),
    threshold=0.55,
)
def distinct_channels(batch: Batch) -> Iterator[Hits]:
    """The channels hold different speech, so their mix does not fit one transcript.

    A call has one speaker on each channel. Their mix has words that the text lacks, and the first channel
    alone may be the wrong one. The threshold applies to the difference between the channels' spectrograms,
    which runs from 0 to 1. A channel that is silent, or holds only steady noise, does not count.

    Name each row's channel in a `channel` column, counted from 0. No fix mixes such channels. If the
    text covers all of them, pass --threshold distinct-channels=1.
    """
    message = (
        "Its channels hold different speech, so their mix does not fit one transcript. Name the one that"
        " does in a 'channel' column, counted from 0."
    )
    rows = has_distinct_channels(batch) & ~batch.has("channel")
    yield hits(rows, message, found=np.round(batch.number("channel_difference"), 2))


@conversion_terms(distinct_channels)
def _mix_only_the_same_speech(batch: Batch, terms: Terms) -> None:
    terms.forbid(has_distinct_channels(batch), "its channels hold different speech, and it selects none")


@rule(SIGNAL, WARNING, needs=_NEEDS, threshold=0.01, badness=lambda column: -column("peak"))
def quiet_audio(batch: Batch) -> Iterator[Hits]:
    """The peak is below the threshold, as a share of full scale.

    It may be a muted microphone or the wrong channel, but quiet speech is often fine.

    Listen to a few. If they hold no speech, pass --drop quiet-audio.
    """
    peak, limit = batch.number("peak"), batch.threshold("quiet-audio")
    message = "Its peak is {found:4} of full scale, below {expected:4}. Listen for speech."
    yield comparing((peak < limit) & ~mask(batch["constant"]), message, found=peak, expected=limit)


@rule(SIGNAL, WARNING, needs=_NEEDS, threshold=0.001, badness=lambda column: column("clipped_fraction"))
def clipped_audio(batch: Batch) -> Iterator[Hits]:
    """The share of samples at full scale is above the threshold.

    Clipping adds distortion that the speech never had. A little is harmless.

    Listen to the worst. Raise the threshold, or pass --drop clipped-audio.
    """
    share, limit = batch.number("clipped_fraction"), batch.threshold("clipped-audio")
    message = "{found:2}% of its samples are at full scale, above {expected:2}%. Listen for distortion."
    clipped = (share > limit) & ~mask(batch["constant"]) & ~has_integer_scale(batch)
    yield comparing(clipped, message, found=100 * share, expected=100 * limit)


@rule(SIGNAL, WARNING, needs=_NEEDS, threshold=0.625, badness=lambda column: -column("bandwidth_hz"))
def upsampled_audio(batch: Batch) -> Iterator[Hits]:
    """The spectrum is cut off below the threshold, as a share of the band that the trainer uses.

    Telephone speech stored as 16 kHz has the right header and half the bandwidth. The rule looks for a sharp
    drop in the spectrum, so a dull microphone passes, as does an mp3's low-pass above the trainer's band.

    Keep such audio only if the model must recognise it; otherwise pass --drop upsampled-audio.
    """
    band = np.minimum(batch.number("sample_rate"), batch.profile.audio.sample_rate) / 2
    edge = batch.number("bandwidth_hz")
    # An edge at the source's own Nyquist frequency counts when a command upsamples it.
    message = (
        "Its spectrum ends at {found} Hz, though the trainer listens up to {expected} Hz. It was probably"
        " upsampled."
    )
    yield hits(edge < band * batch.threshold("upsampled-audio"), message, found=edge, expected=band)
