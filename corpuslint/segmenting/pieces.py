"""From one recording and its text to segments, and to what is left out of them, each with its reason."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.segmenting import CueTiming, Durations, Outcome, Piece, Reason, Recording
from corpuslint.segmenting.alignment import Alignment, align
from corpuslint.segmenting.anchors import Reading, anchors_of
from corpuslint.segmenting.cuts import Cutter
from corpuslint.segmenting.learning import LEARNT_FRAMES, model_of
from corpuslint.segmenting.model import Model
from corpuslint.segmenting.speech import Speech
from corpuslint.segmenting.transcript import Transcript
from corpuslint.text.characters import on_one_line

_DOUBT, _PRICE = 3.0, 0.0
_ENOUGH_FOUND = 0.7
_FEWEST_CUES_FOR_A_DRIFT = 6


def segment(model: bytes, recording: Recording, durations: Durations, beat: Callable[[], None]) -> Outcome:
    reading = Reading(Speech.load(recording.features), Transcript(recording.passages), recording.passages)
    outcome = outcome_of(Model.unpacked(model), reading, durations, beat)
    if _share_found(outcome) >= _ENOUGH_FOUND:
        return outcome
    # It may be in another language than those that the model learnt from, or sound quite different.
    own = model_of([reading._replace(speech=reading.speech.first(LEARNT_FRAMES))], beat)
    return max(outcome, outcome_of(own, reading, durations, beat), key=_share_found)


def _share_found(outcome: Outcome) -> float:
    """Gives the share of the text or of the speech that was aligned, whichever is larger."""
    sizes = np.array(
        [(len(each.text), (each.end or 0) - (each.start or 0)) for each in outcome.pieces]
    ).reshape(-1, 2)
    is_found = np.array(
        [each.reason in (None, Reason.NO_PAUSE, Reason.TOO_SHORT) for each in outcome.pieces], bool
    )
    return float((sizes[is_found].sum(axis=0) / sizes.sum(axis=0)).max()) if sizes.sum(axis=0).all() else 1.0


def outcome_of(model: Model, reading: Reading, durations: Durations, beat: Callable[[], None]) -> Outcome:
    if not (anchors := anchors_of(model.gaussians, reading, _DOUBT, beat)):
        return Outcome(list(_unaligned(reading)))
    alignment = align(model.gaussians, reading, anchors, _PRICE, beat)
    cutter, transcript = Cutter(reading, alignment), reading.transcript
    placed: list[tuple[int, Piece]] = []  # by their first characters

    def add(
        first: int, last: int, frames: tuple[int, int] | None, mismatch: float | None, reason: Reason | None
    ) -> None:
        start, end = cutter.seconds(np.array(frames)).tolist() if frames else (None, None)
        place = int(transcript.words[first, 0]) if first < last else int(transcript.splits[first])
        passage = transcript.passage_at(place) if first < last else None
        placed.append((place, Piece(start, end, transcript.quoted(first, last), passage, mismatch, reason)))

    done = 0
    for first, last in [*cutter.segments(durations), (len(transcript), len(transcript))]:
        for own in _left_out(cutter, alignment, done, first, durations):
            add(*own[:3], None, own[3])
        if first < last:
            misfit = alignment.misfit(alignment.starts[first], alignment.ends[last - 1])
            mismatch = round(model.scale.of_misfit(misfit), 2)
            reason = Reason.DOUBTFUL if mismatch > THRESHOLD else None
            add(first, last, (cutter.firsts[first], cutter.lasts[last - 1]), mismatch, reason)
        done = last
    for start, end in transcript.asides.tolist():
        text = on_one_line(transcript.text[start:end])
        placed.append((start, Piece(None, None, text, transcript.passage_at(start), reason=Reason.UNSPOKEN)))
    placed.sort(key=lambda each: each[0])
    return Outcome([piece for _, piece in placed], _cue_timing(reading, alignment, cutter))


def _unaligned(reading: Reading) -> Iterator[Piece]:
    speech, text = reading.speech, on_one_line(reading.transcript.text)
    if speech.loud.any():
        reason = (
            Reason.WRONG_TEXT if len(reading.transcript) else Reason.MISMATCHED if text else Reason.UNWRITTEN
        )
        yield Piece(0.0, speech.seconds, text, 0 if text else None, reason=reason)
    elif text:
        yield Piece(None, None, text, 0, reason=Reason.UNSPOKEN)


def _left_out(
    cutter: Cutter, alignment: Alignment, first: int, last: int, durations: Durations
) -> Iterator[tuple[int, int, tuple[int, int] | None, Reason]]:
    """Yields the boundaries, the frames and the reason of all that lies between two segments."""
    starts, ends = alignment.starts, alignment.ends
    spoken = first + np.flatnonzero(cutter.is_spoken[first:last])
    is_apart = (np.diff(spoken) > 1) | cutter.has_sound[spoken[1:]]
    runs = [
        (int(each[0]), int(each[-1]) + 1)
        for each in np.split(spoken, np.flatnonzero(is_apart) + 1)
        if len(each)
    ]
    for (_, left), (right, end) in itertools.pairwise([(first, first), *runs, (last, last)]):
        frames = None
        if cutter.has_sound[right]:
            start = ends[left - 1] if left else 0
            sounds = start + np.flatnonzero(
                cutter.is_sound[start : starts[right] if right < len(starts) else None]
            )
            frames = sounds[0], sounds[-1] + 1
        if frames or left < right:
            yield (
                left,
                right,
                frames,
                Reason.UNSPOKEN if not frames else Reason.MISMATCHED if left < right else Reason.UNWRITTEN,
            )
        if right < end:
            frames = cutter.firsts[right], cutter.lasts[end - 1]
            seconds = float(np.diff(cutter.seconds(np.array(frames)))[0])
            has_cuts = cutter.start_costs[right] + cutter.end_costs[end - 1] < np.inf
            if has_cuts and seconds < durations.shortest:
                reason = Reason.TOO_SHORT
            elif (
                has_cuts and cutter.is_sure[right:end].all() and not cutter.is_barrier[right + 1 : end].any()
            ):
                reason = Reason.NO_PAUSE
            else:
                reason = Reason.DOUBTFUL
            yield right, end, frames, reason


def _cue_timing(reading: Reading, alignment: Alignment, cutter: Cutter) -> CueTiming | None:
    """Fits a line through the medians, so that a few cues with odd times do not move it."""
    transcript = reading.transcript
    bounds = transcript.boundary_at(transcript.passage_starts)
    stated = np.array([each.start for each in reading.passages], float)
    cues = np.flatnonzero((np.diff(bounds) > 0) & np.isfinite(stated))
    if not len(cues := cues[cutter.is_sure[bounds[cues]]]):
        return None
    spoken = cutter.seconds(alignment.starts[bounds[cues]])
    late, half, drift = stated[cues] - spoken, len(cues) // 2, 0.0
    if len(cues) >= _FEWEST_CUES_FOR_A_DRIFT:
        drift = float(np.median((late[half:] - late[:-half]) / (spoken[half:] - spoken[:-half])))
    return CueTiming(float(np.median(late - drift * spoken)), drift)
