"""Viterbi with gaps. At any pause a path may leave the text, let speech go by, and come back at a later one.

Leaving and coming back each cost the toll of their boundary, however many words lie between the two.
"""

import functools
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment.aligner import fits_of
from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.hmm import (
    IMPOSSIBLE,
    REACH,
    Transitions,
    advance_frame,
    start_scores,
    state_before,
)
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices
from corpuslint.audio.kernels import kernel
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting.transcript import Break, Transcript

GAP = -1  # in a path
_MATRIX, _FLOATS = "float32[:, ::1]", "float32[::1]"
_WEIGHT = 1.0  # of the transitions
_WORST_PAUSE = -2.0  # a breath or a click is no silence, and no reason to move a word
_SILENCE_IN_A_GAP = -0.01  # so that the silence around a gap goes to the pauses
_STAY = 0.05


class Habit(NamedTuple):
    toll: float
    pause: float  # how often a speaker pauses there


HABITS = {
    Break.NONE: Habit(1000, 0.05),
    Break.SYLLABLE: Habit(20, 0.05),
    Break.WORD: Habit(20, 0.1),
    Break.CLAUSE: Habit(15, 0.5),
    Break.LINE: Habit(10, 0.5),
    Break.SENTENCE: Habit(8, 0.9),
    Break.PARAGRAPH: Habit(5, 0.9),
    Break.PAGE_NUMBER: Habit(4, 0.5),
    Break.TURN: Habit(4, 0.9),
}


class _Pass(NamedTuple):
    scores: Floats  # of the best path to each frame and state, after REACH empty columns
    gaps: Floats  # of the best one that is in a gap at each frame, and left the text by each boundary
    steps: Floats


class GappedLattice:
    """This has the fit of some words, in any order, to some frames."""

    def __init__(
        self, model: Gaussians, heard: Floats, transcript: Transcript, words: Positions, price: float
    ) -> None:
        """`price` is that of each frame of speech in a gap."""
        self.states = transcript.states_in(words)
        states = transcript.states.take(self.states)
        self.pauses = np.flatnonzero(states.is_pause).astype(np.int32)
        self.fits, transitions, self.is_speech = fits_of(model, heard, states)
        self._passing = np.maximum(self.fits[:, 0], np.float32(-price)) + np.float32(_SILENCE_IN_A_GAP)
        self.fits[:, states.is_unknown] = self._passing[:, None]
        self.fits[:, self.pauses] = np.maximum(self.fits[:, :1], _WORST_PAUSE)
        breaks = transcript.breaks[np.append(words, words[-1] + 1)]
        self.tolls, pausing = np.array(list(HABITS.values()), np.float32)[breaks].T.copy()
        transitions.visit[self.pauses] = np.log(0.15 * pausing)
        transitions.skip[self.pauses] = np.log(1 - pausing)
        if (breaks[1:-1] >= Break.SENTENCE).any():
            transitions.stay[self.pauses[breaks <= Break.WORD]] = -_STAY
        self._transitions = Transitions(*(np.float32(_WEIGHT) * each for each in transitions))

    def _pass(self, direction: int) -> _Pass:
        order = slice(None, None, direction)
        pauses = self.pauses if direction > 0 else len(self.states) - 1 - self.pauses[order]
        own = _Pass(
            np.empty((len(self.fits), len(self.states) + REACH), np.float32),
            np.empty((len(self.fits), len(pauses)), np.float32),
            self._transitions.of(order).steps(),
        )
        fits, passing, tolls = map(
            np.ascontiguousarray, (self.fits[order, order], self._passing[order], self.tolls[order])
        )
        _advance(fits, passing, pauses, tolls, *own)
        return own

    @functools.cached_property
    def _forward(self) -> _Pass:
        return self._pass(1)

    @functools.cached_property
    def _backward(self) -> _Pass:
        return self._pass(-1)

    @property
    def score(self) -> float:
        return float(self._forward.scores[-1, -REACH:].max())

    @functools.cached_property
    def best(self) -> tuple[Indices, Floats]:
        """Gives the best path's state or GAP at each frame, and what each frame adds to its score."""
        path, scores = np.empty(len(self.fits), np.int32), np.empty(len(self.fits), np.float32)
        path[-1] = len(self.states) - REACH + self._forward.scores[-1, -REACH:].argmax()
        _trace_back(self.pauses, self.tolls, *self._forward, path, scores)
        return path, np.diff(scores, prepend=np.float32(0))

    def word_margins(self) -> Floats:
        """Says for each word how much worse the best path is that skips it."""
        through = self._forward.gaps[:, :-1] + self._backward.gaps[::-1, -2::-1] - self._passing[:, None]
        return self.score - through.max(axis=0)

    def pause_margins(self) -> Floats:
        """Says for each frame of a pause how much worse the best path is that is elsewhere in the text."""
        path = self.best[0]
        frames = np.flatnonzero(np.isin(path, self.pauses))
        through = self._forward.scores[frames, REACH:] + self._backward.scores[-1 - frames, : REACH - 1 : -1]
        through -= self.fits[frames] + self._transitions.visit
        # The two sides of a gap are the same place.
        leaving = np.flatnonzero((path[:-1] != GAP) & (path[1:] == GAP))
        landing = np.flatnonzero((path[:-1] == GAP) & (path[1:] != GAP)) + 1
        other_side = np.arange(len(self.states))
        other_side[path[leaving]], other_side[path[landing]] = path[landing], path[leaving]
        for own in (path[frames], other_side[path[frames]]):
            near = (own[:, None] + np.arange(1 - REACH, REACH)).clip(0, len(self.states) - 1)
            np.put_along_axis(through, near, IMPOSSIBLE, axis=1)
        margins = np.full(len(path), np.nan, np.float32)
        margins[frames] = self.score - through.max(axis=1)
        return margins


@kernel(f"void({_MATRIX}, {_FLOATS}, int32[::1], {_FLOATS}, {_MATRIX}, {_MATRIX}, {_MATRIX})")
def _advance(
    fits: Floats, passing: Floats, pauses: Indices, tolls: Floats, scores: Floats, gaps: Floats, steps: Floats
) -> None:
    start_scores(fits, scores)
    for boundary in range(len(pauses)):
        gaps[0, boundary] = IMPOSSIBLE
    for frame in range(1, len(fits)):
        row, now, fit, gap, earlier = (
            scores[frame - 1],
            scores[frame],
            fits[frame],
            gaps[frame],
            gaps[frame - 1],
        )
        advance_frame(row, fit, steps, now)
        left, price, silence = IMPOSSIBLE, passing[frame], fit[0]
        for boundary in range(len(pauses)):
            column = np.uint32(pauses[boundary] + REACH)
            left = max(left, row[column] - tolls[boundary])
            gap[boundary] = max(left, earlier[boundary]) + price
            now[column] = max(now[column], earlier[boundary] - tolls[boundary] + silence)


@kernel(f"void(int32[::1], {_FLOATS}, {_MATRIX}, {_MATRIX}, {_MATRIX}, int32[::1], {_FLOATS})")
def _trace_back(
    pauses: Indices, tolls: Floats, scores: Floats, gaps: Floats, steps: Floats, path: Indices, along: Floats
) -> None:
    state, boundary = int(path[-1]), len(pauses) - 1
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        along[frame] = gaps[frame, boundary] if state == GAP else scores[frame, state + REACH]
        if not frame:
            break
        row, in_gap = scores[frame - 1, REACH:], gaps[frame - 1]
        if state == GAP:
            best = in_gap[boundary]
            for each in range(boundary + 1):
                if row[pauses[each]] - tolls[each] > best:
                    best, state = row[pauses[each]] - tolls[each], pauses[each]
            continue
        while pauses[boundary] > state:
            boundary -= 1
        is_pause = pauses[boundary] == state
        state, arriving = state_before(row, steps, state)
        if is_pause and in_gap[boundary] - tolls[boundary] > arriving:
            state = GAP
