"""From one recording and its text to segments, and to what is left out of them, each with its reason."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.analyses.alignment.calibration import Scale
from corpuslint.segmenting import CueTiming, Durations, Outcome, Piece, Reason, Recording
from corpuslint.segmenting.alignment import Alignment, align
from corpuslint.segmenting.anchors import anchors_of
from corpuslint.segmenting.cuts import Cutter
from corpuslint.segmenting.layout import unwrapped
from corpuslint.segmenting.model import Model, model_of
from corpuslint.segmenting.transcript import Reading

_DOUBT, _PRICE = 3.0, 0.0  # stricter than in any round of learning
_ENOUGH_FOUND = 0.7
_FRAMES_OF_A_STATE = (0.5, 4)  # beyond these, some speech is no attempt at some text
_FEWEST_CUES_FOR_A_DRIFT = 6


def segment(
    model: bytes, recording: Recording, durations: Durations, beat: Callable[[], None], is_own: bool = False
) -> Outcome:
    """`is_own` says that the model has learnt from this recording alone."""
    outcome = _outcome(Model.unpacked(model), reading := Reading.of(recording), durations, beat)
    if is_own or _share_found(outcome) >= _ENOUGH_FOUND:
        return outcome
    # It may be in another language than those that the model learnt from, or sound quite different.
    own = model_of([reading], beat)
    return max(outcome, _outcome(own, reading, durations, beat), key=_share_found)


def _share_found(outcome: Outcome) -> float:
    """Gives the share of the text or of the speech that was aligned, whichever is larger."""
    total, found = np.zeros(2), np.zeros(2)
    for each in outcome.pieces:
        total += (size := np.array([len(each.text), (each.end or 0) - (each.start or 0)]))
        found += size * (each.reason in (None, Reason.NO_PAUSE, Reason.TOO_SHORT))
    return float((found / total).max()) if total.all() else 1.0


def _outcome(model: Model, reading: Reading, durations: Durations, beat: Callable[[], None]) -> Outcome:
    if not (anchors := anchors_of(model.gaussians, reading, _DOUBT, beat)):
        return Outcome(list(_unaligned(reading)))
    alignment, (speech, transcript) = align(model.gaussians, reading, anchors, _PRICE, beat), reading
    cutter = Cutter(reading, alignment)
    divider = _Divider(reading, alignment, cutter, durations)
    placed = []  # with the character at which each stands
    for first, last, frames, mismatch, reason in divider.parts(model.scale):
        start, end = speech.time_of(frames).tolist() if frames else (None, None)
        place = int(transcript.words[first, 0] if first < last else transcript.splits[first])
        passage = transcript.passage_at(place) if first < last else None
        placed.append((place, Piece(start, end, transcript.quoted(first, last), passage, mismatch, reason)))
    for first, last in transcript.asides.tolist():
        text = unwrapped(transcript.text[first:last])
        placed.append((first, Piece(None, None, text, transcript.passage_at(first), reason=Reason.UNSPOKEN)))
    placed.sort(key=lambda each: each[0])
    return Outcome([piece for _, piece in placed], _cue_timing(reading, alignment, cutter))


def _unaligned(reading: Reading) -> Iterator[Piece]:
    speech, text = reading.speech, unwrapped(reading.transcript.text)
    if speech.loud.any() and len(reading.transcript):
        yield Piece(0.0, speech.seconds, text, 0, reason=Reason.WRONG_TEXT)
        return
    if speech.loud.any():
        yield Piece(0.0, speech.seconds, "", None, reason=Reason.UNWRITTEN)
    if text:
        yield Piece(None, None, text, 0, reason=Reason.UNSPOKEN)


class _Part(NamedTuple):
    first: int  # boundaries
    last: int
    frames: tuple[int, int] | None
    mismatch: float | None = None
    reason: Reason | None = None


class _Divider(NamedTuple):
    reading: Reading
    alignment: Alignment
    cutter: Cutter
    durations: Durations

    def parts(self, scale: Scale) -> Iterator[_Part]:
        """Yields the segments, and all that lies between them."""
        alignment, done = self.alignment, 0
        for first, last in self.cutter.segments(self.durations):
            yield from self._left_out(done, first)
            mismatch = scale.of_misfit(alignment.misfit(alignment.starts[first], alignment.ends[last - 1]))
            reason = Reason.DOUBTFUL if mismatch > THRESHOLD else None
            yield _Part(first, last, self._frames(first, last), round(mismatch, 2), reason)
            done = last
        yield from self._left_out(done, len(self.reading.transcript))

    def _frames(self, first: int, last: int) -> tuple[int, int]:
        return self.cutter.starts.frames[first], self.cutter.ends.frames[last - 1]

    def _left_out(self, first: int, last: int) -> Iterator[_Part]:
        spoken = first + np.flatnonzero(self.cutter.is_spoken[first:last])
        is_apart = (np.diff(spoken) > 1) | self.cutter.has_sound[spoken[1:]]
        runs = [
            (each[0], each[-1] + 1) for each in np.split(spoken, np.flatnonzero(is_apart) + 1) if len(each)
        ]
        for (_, left), (right, end) in itertools.pairwise([(first, first), *runs, (last, last)]):
            yield from self._gap(left, right)
            if right < end:
                yield _Part(right, end, self._frames(right, end), reason=self._why_not_cut(right, end))

    def _gap(self, first: int, last: int) -> Iterator[_Part]:
        alignment, pauses = self.alignment, self.reading.transcript.pauses
        if self.cutter.has_sound[last]:
            start = alignment.ends[first - 1] if first else 0
            end = alignment.starts[last] if last < len(alignment.starts) else None
            sounds = start + np.flatnonzero(self.cutter.is_unwritten[start:end])
            fewest, most = np.multiply(_FRAMES_OF_A_STATE, pauses[last] - pauses[first])
            if fewest <= len(sounds) <= most:
                yield _Part(first, last, (sounds[0], sounds[-1] + 1), reason=Reason.MISMATCHED)
                return
            yield _Part(first, first, (sounds[0], sounds[-1] + 1), reason=Reason.UNWRITTEN)
        if first < last:
            yield _Part(first, last, None, reason=Reason.UNSPOKEN)

    def _why_not_cut(self, first: int, last: int) -> Reason:
        cutter, (start, end) = self.cutter, self.reading.speech.time_of(self._frames(first, last))
        has_cuts = cutter.starts.costs[first] + cutter.ends.costs[last - 1] < np.inf
        if not has_cuts or cutter.is_barrier[first + 1 : last].any():
            return Reason.DOUBTFUL
        if end - start < self.durations.shortest:
            return Reason.TOO_SHORT
        return Reason.NO_PAUSE if end - start > self.durations.longest else Reason.DOUBTFUL


def _cue_timing(reading: Reading, alignment: Alignment, cutter: Cutter) -> CueTiming | None:
    """Fits a line through medians, so that a few cues with odd times do not move it."""
    bounds, stated = reading.transcript.passage_bounds, reading.transcript.passage_times
    cues = np.flatnonzero((np.diff(bounds) > 0) & np.isfinite(stated))
    if not len(cues := cues[cutter.is_sure[bounds[cues]]]):
        return None
    spoken = reading.speech.time_of(alignment.starts[bounds[cues]])
    late, half, drift = stated[cues] - spoken, len(cues) // 2, 0.0
    if len(cues) >= _FEWEST_CUES_FOR_A_DRIFT:
        drift = float(np.median((late[half:] - late[:-half]) / (spoken[half:] - spoken[:-half])))
    return CueTiming(float(np.median(late - drift * spoken)), drift)
