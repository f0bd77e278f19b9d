"""Viterbi with gaps. At any pause a path may leave the text, let speech go by, and come back at a later one.

Leaving and coming back each cost the toll of their boundary, however many words lie between the two.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.aligner import fits_of
from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.hmm import IMPOSSIBLE, REACH, advance_frame, start_scores, state_before
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices
from corpuslint.audio.kernels import kernel
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting.layout import Break
from corpuslint.segmenting.speech import Frames
from corpuslint.segmenting.transcript import Transcript

GAP = -1  # in a path
_MATRIX, _FLOATS = "float32[:, ::1]", "float32[::1]"
_WORST_PAUSE = -2.0  # a breath or a click is no silence, and no reason to move a word
_NUMBER_IS_SPOKEN = -10.0  # so that a click does not pass for the number of a verse
_PAUSE_ENDS = 0.15
_PAUSE_IN_A_SENTENCE = -0.05  # for each frame, where the text has sentences
# How silence fits speech, a faint sound and itself. A gap fits the last two a little worse than a pause does.
_FITS_OF_SILENCE, _FAINT_IN_A_GAP, _SILENCE_IN_A_GAP = (-4, -1, 0), -0.33, -0.01
_FADING_STATES = 2  # at each end of a word, which may be as quiet as a pause


class Habit(NamedTuple):
    toll: float
    pause: float  # how often a speaker pauses there


HABITS = {
    Break.NONE: Habit(1000, 0.05),
    Break.SYLLABLE: Habit(24, 0.05),
    Break.WORD: Habit(24, 0.1),
    Break.CLAUSE: Habit(20, 0.5),
    Break.LINE: Habit(14, 0.5),
    Break.SENTENCE: Habit(12, 0.9),
    Break.PARAGRAPH: Habit(8, 0.9),
    Break.TURN: Habit(8, 0.9),
}


class _Pass(NamedTuple):
    """The kernels take it as a plain tuple, which a signature can name."""

    scores: Floats  # of the best path to each frame and state, after REACH empty columns
    gaps: Floats  # of the best one that is in a gap at each frame, and left the text by each boundary
    steps: Floats
    pauses: Indices  # the state at each boundary
    leaving: Floats  # what it adds to the score there
    landing: Floats


class GappedLattice:
    """This has the fit of some words, in any order, to some frames."""

    def __init__(
        self, model: Gaussians, heard: Frames, transcript: Transcript, words: Positions, price: float
    ) -> None:
        """`price` is that of each frame of speech in a gap."""
        self.states = transcript.states_in(words)
        states = transcript.states.take(self.states)
        self.pauses = np.flatnonzero(states.is_pause).astype(np.int32)
        self.fits, self._transitions, self.is_speech = fits_of(model, heard.terms, states)
        in_a_gap = -price, min(-price, _FAINT_IN_A_GAP), _SILENCE_IN_A_GAP
        self._passing = np.interp(self.fits[:, 0], _FITS_OF_SILENCE, in_a_gap).astype(np.float32)
        # A number gains no more from speech than a gap does, and nothing from a breath.
        self.fits[:, states.is_unknown] = np.where(heard.loud, self._passing, _WORST_PAUSE)[:, None]
        self._is_unknown = states.is_unknown[self.pauses[:-1] + 1]
        self.fits[:, self.pauses] = np.maximum(self.fits[:, :1], _WORST_PAUSE)
        breaks = transcript.breaks[np.append(words, words[-1] + 1)]
        self.tolls, pausing = np.array(list(HABITS.values()), np.float32)[breaks].T.copy()
        stay, visit, skip = self._transitions
        visit[self.pauses], skip[self.pauses] = np.log([_PAUSE_ENDS * pausing, 1 - pausing])
        visit[states.is_unknown] = _NUMBER_IS_SPOKEN
        if (breaks[1:-1] == Break.SENTENCE).any():
            stay[self.pauses[breaks <= Break.WORD]] = _PAUSE_IN_A_SENTENCE

    def _pass(self, direction: int) -> _Pass:
        order, transitions = slice(None, None, direction), self._transitions
        own = _Pass(
            np.empty((len(self.fits), len(self.states) + REACH), np.float32),
            np.empty((len(self.fits), len(self.pauses)), np.float32),
            transitions.of(order).steps(),
            self.pauses if direction > 0 else len(self.states) - 1 - self.pauses[order],
            -self.tolls[order],
            transitions.visit[self.pauses[order]] - self.tolls[order],
        )
        _advance(np.ascontiguousarray(self.fits[order, order]), self._passing[order].copy(), tuple(own))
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
        _trace_back(path, scores, tuple(self._forward))
        return path, np.diff(scores, prepend=np.float32(0))

    def word_margins(self) -> Floats:
        """Says for each word how much worse the best path is that skips it."""
        through = self._forward.gaps[:, :-1] + self._backward.gaps[::-1, -2::-1] - self._passing[:, None]
        return self.score - through.max(axis=0)

    def cut_margins(self) -> Floats:
        """Says for each frame how much worse the best path is that has a word on the other side of it.

        The first column parts the text after the word before, and the second before the word that follows.
        """
        firsts, lasts = self.pauses[:-1] + 1, self.pauses[1:] - 1
        ending = self._through(np.maximum(lasts - _FADING_STATES, firsts))
        starting = self._through(np.minimum(firsts + _FADING_STATES, lasts))
        path, frames = self.best[0], np.arange(len(self.fits))
        words = np.where(np.isin(path, self.pauses), GAP, np.searchsorted(self.pauses, path) - 1)
        before = np.maximum.accumulate(words) + 1
        after = np.minimum.accumulate(np.where(words == GAP, len(firsts), words)[::-1])[::-1]
        is_absent = self._is_unknown & ~np.isin(np.arange(len(firsts)), words)  # it would fit any pause
        ending[:, is_absent] = starting[:, is_absent] = IMPOSSIBLE
        too_late, too_early = _best_so_far(ending[::-1])[::-1], _best_so_far(starting[:, ::-1])[:, ::-1]
        rivals = np.maximum(too_late, too_early)
        return self.score - np.column_stack([rivals[frames, before], rivals[frames, after]])

    def _through(self, states: Indices) -> Floats:
        """Scores the best path through each of these states at each frame."""
        both = self._forward.scores[:, REACH + states] + self._backward.scores[::-1, -1 - states]
        return both - self.fits[:, states] - self._transitions.visit[states]


def _best_so_far(scores: Floats) -> Floats:
    """Gives the best score up to each frame, among the words before each boundary."""
    padded = np.pad(scores, ((0, 0), (1, 0)), constant_values=IMPOSSIBLE)
    return np.maximum.accumulate(np.maximum.accumulate(padded, axis=1), axis=0)


_PASS = f"Tuple(({_MATRIX}, {_MATRIX}, {_MATRIX}, int32[::1], {_FLOATS}, {_FLOATS}))"


@kernel(f"void({_MATRIX}, {_FLOATS}, {_PASS})")
def _advance(fits: Floats, passing: Floats, own: tuple[NDArray, ...]) -> None:
    scores, gaps, steps, pauses, leaving, landing = own
    start_scores(fits, scores)
    for boundary in range(len(pauses)):
        gaps[0, boundary] = IMPOSSIBLE
    for frame in range(1, len(fits)):
        row, now, gap, earlier = scores[frame - 1], scores[frame], gaps[frame], gaps[frame - 1]
        advance_frame(row, fits[frame], steps, now)
        left, in_a_gap, in_a_pause = IMPOSSIBLE, passing[frame], fits[frame, 0]
        for boundary in range(len(pauses)):
            column = np.uint32(pauses[boundary] + REACH)
            left = max(left, row[column] + leaving[boundary])
            gap[boundary] = max(left, earlier[boundary]) + in_a_gap
            now[column] = max(now[column], earlier[boundary] + landing[boundary] + in_a_pause)


@kernel(f"void(int32[::1], {_FLOATS}, {_PASS})")
def _trace_back(path: Indices, along: Floats, own: tuple[NDArray, ...]) -> None:
    """Fills the path from its last state back, and the score along it."""
    scores, gaps, steps, pauses, leaving, landing = own
    state, boundary = int(path[-1]), len(pauses) - 1
    for frame in range(len(path) - 1, 0, -1):
        row, in_gap = scores[frame - 1, REACH:], gaps[frame - 1]
        path[frame] = state
        if state == GAP:
            along[frame], best = gaps[frame, boundary], in_gap[boundary]
            for each in range(boundary + 1):
                if row[pauses[each]] + leaving[each] > best:
                    best, state = row[pauses[each]] + leaving[each], pauses[each]
            continue
        along[frame] = scores[frame, state + REACH]
        while pauses[boundary] > state:
            boundary -= 1
        is_pause = pauses[boundary] == state
        state, arriving = state_before(row, steps, state)
        if is_pause and in_gap[boundary] + landing[boundary] > arriving:
            state = GAP
    path[0], along[0] = state, scores[0, state + REACH]
