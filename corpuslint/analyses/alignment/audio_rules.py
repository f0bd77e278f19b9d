"""Rules about audio that is at fault whatever its text says, and the poor fits that they explain."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from corpuslint.analyses.alignment import (
    LONGEST_MINUTES,
    LOWEST_RATE,
    THRESHOLD,
    Misfit,
    SkipReason,
)
from corpuslint.analyses.alignment.probe import word_times
from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, comparing, hits
from corpuslint.engine.review import can_stand_in, standing_in
from corpuslint.engine.rule import Family, rule
from corpuslint.formats.timed.format import TimedText
from corpuslint.schema.arrays import Mask, Numbers, mask, present
from corpuslint.schema.findings import WARNING
from corpuslint.text.markers import between_markers, has_words, markers_in

LISTENING = Family("listening", position=65)

_NOISY_DB = 13
_FULL_SECONDS, _HEAD_START_SECONDS = 3, 0.5  # a shorter clip without a pause seems noisier than it is
_NOISIER_THAN_USUAL_DB = 10
# What the text's fit adds to `speech_odds`. One that fits proves speech, and one that does not may be wrong.
_ODDS_BY_MISMATCH = (0, 4), (6, -0.5)
_MISMATCH_BY_SNR_DB = (0, 10), (12, 4.5)  # the most that a right text gets in such noise
_AT_AN_END = 0.1  # seconds
_LOUDER_AT_THE_START_DB = 4
_ABOVE_THE_USUAL_END_DB, _SURELY_CUT_DB = 18, -2  # a trimmed clip's end must stand out from the others
# How much louder an end must be, by the seconds to the nearest word. Far from it, it is a click or a breath.
_DB_BY_MARGIN = (0.06, 0.14, 0.3), (-3, 0, 30)


class Usual(NamedTuple):
    """This is what the clips of one input are like."""

    snr_db: float = np.nan
    end_db: float = np.nan
    lead_ins: float = np.nan  # the share that starts with a pause

    @staticmethod
    def tally(batch: Batch) -> Numbers:
        columns = batch.number("snr_db"), batch.number("end_db"), mask(batch["has_lead_in"])
        return np.array(columns, np.float64)[:, batch.has("snr_db")]

    @classmethod
    def among(cls, tallies: list[Numbers]) -> "Usual":
        if not any(map(np.size, tallies)):
            return cls()
        snr, ends, lead_ins = np.hstack(tallies)
        return cls(np.median(snr), np.median(ends), lead_ins.mean())


def _usual(batch: Batch) -> Usual:
    return batch.norms.of_analyses.get("alignment", Usual())


def _measured(batch: Batch) -> needs.Lacks:
    yield from needs.listening(batch)
    lacking, seconds = ~batch.has("snr_db"), batch.number("duration")
    yield (
        f"the audio's faults are sought in clips of up to {LONGEST_MINUTES} minutes",
        lacking & (seconds > 60 * LONGEST_MINUTES),
    )
    yield (
        SkipReason.TOO_SHORT.value,
        lacking & ((seconds < 0.2) | (batch.number("sample_rate") < LOWEST_RATE)),
    )
    yield "it was not measured when the audio was decoded", lacking


def _open(batch: Batch) -> Mask:
    return ~batch.failed("invalid-segment", "non-finite-audio") & ~batch.reported("silent-audio")


def _mismatch(batch: Batch) -> Numbers:
    return np.fmax(batch.number("mismatch"), batch.number("outdated_mismatch"))


def _lacks_speech(batch: Batch) -> Mask:
    mismatch, odds = _mismatch(batch), batch.number("speech_odds")
    by_fit = np.nan_to_num(np.interp(mismatch, *_ODDS_BY_MISMATCH))
    is_drowned = (odds > 0) & (batch.number("snr_db") < _NOISY_DB)
    by_model = batch.equals("misfit", Misfit.NO_SPEECH) & (mismatch > THRESHOLD) & ~is_drowned
    return (odds + by_fit < 0) | by_model


def _judged_by(batch: Batch, name: str) -> Mask:
    """Leaves the rows without speech to no-speech, if that runs and does as much to them."""
    return _open(batch) & ~(_lacks_speech(batch) & can_stand_in(batch, name, "no-speech"))


def _says_nothing(text: str) -> bool:
    """Tells whether a transcript is only such tags as [music]."""
    markers = list(markers_in(text))
    has_speech = any(each.may_hold_speech for each in markers)
    return bool(markers) and not has_speech and not any(map(has_words, between_markers(text, markers)))


@rule(
    LISTENING,
    WARNING,
    needs=(needs.unless(_lacks_speech, _measured),),
    about="audio",
    badness=lambda column: column("duration"),
)
def no_speech(batch: Batch) -> Iterator[Hits]:
    """The audio holds noise, hum or music, and no speech.

    The model learns to invent the transcript from nothing. The rule looks for formants that glide
    at the pace of syllables, and needs --depth listen. A text that fits counts as a sign of speech.
    A row passes if its text is only a tag such as [music].

    Check the microphone, the channel or the segment times, or pass --drop no-speech.
    """
    if (rows := _open(batch) & _lacks_speech(batch)).any():
        for row, text in batch.texts(rows & batch.has("transcript")):
            rows[row] = not _says_nothing(text or "")
    message = "There is no speech in its {seconds:1} s of audio. Listen, and replace or drop the clip."
    yield hits(rows, message, seconds=batch.number("duration"))


def _least_snr_db(batch: Batch, threshold: float) -> Numbers:
    share = np.minimum((batch.number("duration") + _HEAD_START_SECONDS) / _FULL_SECONDS, 1)
    return np.where(mask(batch["has_lead_in"]), threshold, np.round(share * threshold, 1))


@rule(
    LISTENING,
    WARNING,
    needs=(_measured,),
    about="audio",
    threshold=_NOISY_DB,
    badness=lambda column: -column("snr_db"),
    if_nearly_all="If the model must recognise such audio, lower the threshold.",
)
def noisy_audio(batch: Batch) -> Iterator[Hits]:
    """The speech is less than the threshold, in decibels, above the noise or music behind it.

    Some noise makes a model robust, but speech that is drowned teaches it to guess. `snr_db` takes
    the noise from the pauses, at --depth listen. A clip of under 2.5 s may have none, so its
    threshold is lower unless it starts with one.

    Listen to the worst. Lower the threshold, or pass --drop noisy-audio.
    """
    snr, least = batch.number("snr_db"), _least_snr_db(batch, batch.threshold("noisy-audio"))
    rows = _judged_by(batch, "noisy-audio") & (snr < least)
    misfits = np.fmax(batch.number("mismatch"), batch.number("word_mismatch")) > THRESHOLD
    message = (
        "Noise, music or other voices leave a signal-to-noise ratio of {found:1} dB, under {expected:1}."
    )
    for where, advice in (
        (~misfits, " Listen, and drop it if the words are hard to make out."),
        (misfits, " Listen, and drop it unless you can make out its text, which fits badly."),
    ):
        yield comparing(rows & where, message + advice, found=snr, expected=least)


@rule(
    LISTENING,
    WARNING,
    needs=(_measured,),
    about="audio",
    threshold=5,
    badness=lambda column: column("duration"),
)
def long_silence(batch: Batch) -> Iterator[Hits]:
    """The audio has a silence of more seconds than the threshold.

    It wastes the memory of a batch, and often means that a segment has the wrong times, or that a
    recording dropped out. The silence may hold faint noise. The rule needs --depth listen.

    Trim the clip or split it there, or raise the threshold.
    """
    start, seconds = batch.number("silence_start"), batch.number("silence_seconds")
    limit = batch.threshold("long-silence")
    rows = _judged_by(batch, "long-silence") & (seconds > limit)
    is_first, is_last = start == 0, start + seconds > batch.number("duration") - _AT_AN_END
    for where, at, message in (
        (is_first, seconds, "It starts with {found:1} s of silence. Trim it up to {at:1} s."),
        (is_last & ~is_first, start, "It ends with {found:1} s of silence. Trim it from {at:1} s on."),
        (~is_first & ~is_last, start, "It has {found:1} s of silence from {at:1} s on. Split it there."),
    ):
        yield hits(rows & where, message, at=at, found=seconds, expected=limit)


def _margins(batch: Batch, among: Mask) -> Numbers:
    """Gives the seconds before the first word and after the last, where the text fits."""
    words = pc.coalesce(batch["word_frames"], batch["outdated_word_frames"])
    rows = np.flatnonzero(among & present(words) & (_mismatch(batch) <= THRESHOLD))
    times = np.full((2, len(batch)), np.nan)
    for row, frames in zip(rows, words.take(rows).to_pylist(), strict=True):
        times[:, row] = word_times(frames).ravel()[[0, -1]]
    return np.array([times[0], batch.number("duration") - times[1]])


def _drowns_ends(batch: Batch) -> Mask:
    """Marks the noisy clips, since music is as loud at the ends as anywhere."""
    return batch.number("snr_db") < _least_snr_db(batch, _NOISY_DB)


def _ends_heard(batch: Batch) -> needs.Lacks:
    yield from _measured(batch)
    yield "noise hides how the speech ends", _drowns_ends(batch) & _open(batch) & ~_lacks_speech(batch)


def _cuts(batch: Batch) -> tuple[Mask, Mask]:
    """Marks the clips that start inside a word, and those that end inside one."""
    limit, usual = -batch.threshold("cut-off-speech"), _usual(batch)
    start, end = batch.number("start_db"), batch.number("end_db")
    rows = _open(batch) & ~_lacks_speech(batch) & ~_drowns_ends(batch)
    rows &= np.fmax(start, end) > limit + min(_DB_BY_MARGIN[1])
    before, after = np.nan_to_num(np.interp(_margins(batch, rows), *_DB_BY_MARGIN))
    # A word may start at once, so a loud start proves nothing among trimmed clips.
    at_start = (start > limit + _LOUDER_AT_THE_START_DB + np.maximum(before, 0)) & (usual.lead_ins >= 0.5)
    stands_out = end > np.fmin(usual.end_db + _ABOVE_THE_USUAL_END_DB, _SURELY_CUT_DB)
    is_untrimmed = mask(batch["has_lead_in"]) & (usual.lead_ins >= 0.2)
    return rows & at_start, rows & (end > limit + after) & (stands_out | is_untrimmed)


@rule(
    LISTENING,
    WARNING,
    needs=(_ends_heard,),
    about="audio",
    threshold=15,
    if_nearly_all="The segment times may be too tight.",
)
def cut_off_speech(batch: Batch) -> Iterator[Hits]:
    """The audio ends or starts inside a word.

    The model learns to finish words that it did not hear. A word fades when it ends by itself, so
    the rule looks for an end that is less than the threshold, in decibels, below the speech. Where
    most clips are tightly trimmed, it must be louder than theirs, and starts are not judged.
    The rule needs --depth listen.

    For cues of timed text, `corpuslint segment` finds the true times. It cannot mend a clip that is cut
    already: cut that again from its recording, with a margin, or pass --drop cut-off-speech.
    """
    at_start, at_end = _cuts(batch)
    advice = " Cut it again with a margin, or make the text {verb} where the speech does."
    if isinstance(batch.context.format, TimedText):
        advice = " `corpuslint segment` finds the true times of such cues."
    seconds = batch.number("duration")
    for rows, at, message, verb in (
        (at_start & ~at_end, 0 * seconds, "It starts inside a word.", "start"),
        (at_end & ~at_start, seconds, "It ends inside a word, at {at:1} s.", "end"),
        (
            at_start & at_end,
            seconds,
            "It starts inside a word, and ends in one at {at:1} s.",
            "start and end",
        ),
    ):
        yield hits(rows, message + advice, at=at, verb=verb)


def audio_explains(batch: Batch, text_rule: str, at_start: Mask, at_end: Mask) -> Mask:
    """Marks the rows whose poor fit a finding about their audio explains, so `text_rule` leaves them.

    `at_start` and `at_end` mark the rows whose misfit lies at that end of the text. A cut explains no other.
    """
    rows = standing_in(batch, text_rule, "no-speech")
    # A model has learnt the noise that its whole corpus has, and a text that fits the next clip is wrong.
    is_unusual = batch.number("snr_db") < _usual(batch).snr_db - _NOISIER_THAN_USUAL_DB
    is_beyond = batch.number("mismatch") > np.interp(batch.number("snr_db"), *_MISMATCH_BY_SNR_DB)
    # Drowned words seem unspoken, however right they are.
    is_beyond &= ~batch.equals("misfit", Misfit.TEXT_BEFORE, Misfit.TEXT_AFTER, Misfit.NO_SPEECH)
    rows |= batch.reported("noisy-audio") & is_unusual & ~is_beyond & ~batch.has("shift")
    if (cut := standing_in(batch, text_rule, "cut-off-speech")).any():
        starts, ends = _cuts(batch)
        rows |= cut & ((starts & at_start) | (ends & at_end))
    return rows


def unexcused(excused: Callable[[Batch], Mask]) -> needs.Need:
    """Makes the need by which a text that was excused counts as unchecked, and not as passed."""

    def need(batch: Batch) -> needs.Lacks:
        yield "a fault of the audio explains why the text fits badly", excused(batch)

    return need
