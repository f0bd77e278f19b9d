"""Viterbi and forward-backward. A path visits the states in order, and may skip two at a time."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.audio.kernels import helper, kernel

IMPOSSIBLE = np.float32(-1e9)
REACH = 3  # the furthest step. The tables have so many empty columns first, and the loops no special cases
_WORST_SCORE = -9.0  # for each frame, of a text that is too long to be said in the time
_MATRIX = "float32[:, ::1]"


class Transitions(NamedTuple):
    """These are the log probabilities of each state's transitions."""

    stay: Floats  # for one more frame
    visit: Floats
    skip: Floats

    def of(self, states: slice) -> "Transitions":
        return Transitions(*(each[states] for each in self))

    def steps(self) -> Floats:
        """Returns a table whose row n has the log odds of reaching each state from the one n before it."""
        steps = np.full((REACH + 1, len(self.stay)), IMPOSSIBLE)
        steps[0] = self.stay
        steps[1, 1:] = self.visit[1:]
        steps[2, 2:] = self.visit[2:] + self.skip[1:-1]
        steps[3, 3:] = steps[2, 3:] + self.skip[1:-2]
        return steps


class Pass:
    """A pass runs Viterbi through a clip in one direction, and counts its frames and states that way."""

    def __init__(self, fits: Floats, transitions: Transitions, weight: float, direction: int) -> None:
        own = transitions.of(slice(None, None, direction))
        self._steps, self._skips, self._direction = weight * own.steps(), weight * own.skip, direction
        self._table = np.empty((len(fits), fits.shape[1] + REACH), np.float32)
        _advance(np.ascontiguousarray(fits[::direction, ::direction]), self._steps, self._table)
        self.scores = self._table[:, REACH:]  # of the best path to each frame and state

    def with_text_said(self) -> Floats:
        """Returns, for each frame, the best score of the states that a path may end in."""
        return functools.reduce(np.maximum, self._table[:, -REACH:].T)

    def best_ending(self, frame: int) -> int:
        return max(self.scores.shape[1] - REACH + int(self._table[frame, -REACH:].argmax()), 0)

    def path(self, frame: int, state: int) -> NDArray[np.int32]:
        """Returns the best path to there, in the clip's own direction, with -1 for the frames beyond."""
        path = np.full(len(self.scores), -1, np.int32)
        _trace_back(self.scores, self._steps, state, taken := path[: frame + 1])
        if self._direction < 0:
            taken[:] = self.scores.shape[1] - 1 - taken
        return path[:: self._direction]

    def past(self, states: NDArray[np.int32]) -> Floats:
        """Scores being done with each of these states, which may be -1, after each number of frames."""
        scores = np.empty((len(states), len(self.scores) + 1), np.float32)
        _past(self._table, np.pad(self._skips, (REACH, 0)), states, scores)
        return scores


class Lattice:
    """A lattice has the fit of each state at each frame, and the best paths through them."""

    def __init__(self, fits: Floats, transitions: Transitions, weight: float) -> None:
        """`weight` is how much the transitions count beside the fits."""
        self.fits, self._transitions, self._weight, self.frames = fits, transitions, weight, len(fits)
        self.forward = Pass(fits, transitions, weight, 1)
        self.least_score = _WORST_SCORE * self.frames
        self._ending = self.forward.best_ending(-1)
        self.score = max(float(self.forward.scores[-1, self._ending]), self.least_score)

    @functools.cached_property
    def backward(self) -> Pass:
        return Pass(self.fits, self._transitions, self._weight, -1)

    def path(self) -> NDArray[np.int32]:
        return self.forward.path(self.frames - 1, self._ending)

    def with_(self, fits: Floats, weight: float) -> "Lattice":
        """Gives it other fits, or its transitions another weight."""
        is_same = fits is self.fits and weight == self._weight
        return self if is_same else Lattice(fits, self._transitions, weight)

    def part(self, frames: slice, states: slice) -> "Lattice":
        return Lattice(self.fits[frames, states], self._transitions.of(states), self._weight)

    def up_to(self, states: NDArray[np.int32]) -> Floats:
        """Scores the text up to each of these states, with the speech before each frame and all of it."""
        return self.forward.past(states)

    def from_on(self, states: NDArray[np.int32]) -> Floats:
        """Scores the text from each of these states on, with the speech from each frame on and none."""
        return self.backward.past(self.fits.shape[1] - 1 - states)[:, ::-1]


def forward_backward(fits: Floats, transitions: Transitions) -> tuple[float, Floats]:
    """Returns the log-likelihood of all paths together, and each state's occupancy at each frame."""
    shares = np.zeros_like(fits)
    forward = np.zeros((len(fits), fits.shape[1] + REACH))
    steps = np.pad(np.exp(transitions.steps().astype(float)), ((0, 0), (0, REACH)))
    return _forward_backward(np.exp(fits), steps, forward, np.zeros((2, steps.shape[1])), shares), shares


@helper
def start_scores(fits: Floats, scores: Floats) -> None:
    for frame in range(len(fits)):
        for empty in range(REACH):
            scores[frame, empty] = IMPOSSIBLE
    for state in range(fits.shape[1]):
        scores[0, state + REACH] = fits[0, state] if state < REACH else IMPOSSIBLE


@helper
def advance_frame(row: Floats, fit: Floats, steps: Floats, scores: Floats) -> None:
    # Slices that start at 0 let the compiler take many states at once.
    stay, next_one, over_one, over_two = steps[0], steps[1], steps[2], steps[3]
    same, one_back, two_back, now = row[3:], row[2:], row[1:], scores[REACH:]
    for i in range(len(fit)):
        near = max(same[i] + stay[i], one_back[i] + next_one[i])
        now[i] = max(near, max(two_back[i] + over_one[i], row[i] + over_two[i])) + fit[i]


@helper
def state_before(row: Floats, steps: Floats, state: int) -> tuple[int, float]:
    """Gives the state of `row` from which the best path comes, and the score with which it arrives."""
    best, taken = row[state] + steps[0, state], 0
    for step in range(1, min(state, REACH) + 1):
        score = row[state - step] + steps[step, state]
        if score > best:
            best, taken = score, step
    return state - taken, best


@kernel(f"void({_MATRIX}, {_MATRIX}, {_MATRIX})")
def _advance(fits: Floats, steps: Floats, scores: Floats) -> None:
    start_scores(fits, scores)
    for frame in range(1, len(fits)):
        advance_frame(scores[frame - 1], fits[frame], steps, scores[frame])


@kernel(f"void({_MATRIX}, float32[::1], int32[::1], {_MATRIX})")
def _past(table: Floats, skips: Floats, states: NDArray[np.int32], scores: Floats) -> None:
    for place in range(len(states)):
        last, own = states[place] + REACH, scores[place]
        over_one, over_two = skips[last], skips[last] + skips[last - 1]
        own[0] = 0 if states[place] <= 0 else IMPOSSIBLE
        for frame in range(len(table)):
            row = table[frame]
            own[frame + 1] = max(row[last], row[last - 1] + over_one, row[last - 2] + over_two)


@kernel(f"void(float32[:, :], {_MATRIX}, int64, int32[::1])")
def _trace_back(scores: Floats, steps: Floats, state: int, path: NDArray[np.int32]) -> None:
    for frame in range(len(path) - 1, 0, -1):
        path[frame] = state
        state = state_before(scores[frame - 1], steps, state)[0]
    path[0] = state


@kernel(f"float64({_MATRIX}, float64[:, ::1], float64[:, ::1], float64[:, ::1], {_MATRIX})")
def _forward_backward(
    likelihoods: Floats, steps: NDArray, forward: NDArray, scratch: NDArray, shares: Floats
) -> float:
    """Runs forward-backward. Each frame is scaled to a sum of 1, and negligible terms become 0."""
    frames, states = likelihoods.shape
    stay, next_one, over_one, over_two = steps[0], steps[1], steps[2], steps[3]
    score = 0.0
    for frame in range(frames):
        row, likelihood, now = forward[max(frame - 1, 0)], likelihoods[frame], forward[frame, REACH:]
        same, one_back, two_back = row[3:], row[2:], row[1:]
        for i in range(states if frame else 0):
            near = same[i] * stay[i] + one_back[i] * next_one[i]
            now[i] = (near + two_back[i] * over_one[i] + row[i] * over_two[i]) * likelihood[i]
        for i in range(0 if frame else min(REACH, states)):
            now[i] = likelihood[i]
        total = 0.0
        for i in range(states):
            total += now[i]
        scale = 1 / total
        for i in range(states):
            now[i] = now[i] * scale if now[i] * scale > 1e-200 else 0.0
        score += np.log(total)
    ending = 0.0
    backward, ahead = scratch[0], scratch[1]
    for i in range(max(states - REACH, 0), states):
        ending += forward[frames - 1, i + REACH]
        backward[i] = 1
    if ending == 0:
        return float(IMPOSSIBLE)
    for frame in range(frames - 1, -1, -1):
        likelihood, now, share = likelihoods[frame], forward[frame, REACH:], shares[frame]
        total = 0.0
        for i in range(states):
            total += now[i] * backward[i]
        scale = 1 / total
        for i in range(states):
            part = now[i] * backward[i] * scale
            share[i] = part if part > 1e-12 else 0.0
            ahead[i] = backward[i] * scale * likelihood[i] if part > 1e-20 else 0.0
        one, two, three = ahead[1:], ahead[2:], ahead[3:]
        to_one, to_two, to_three = next_one[1:], over_one[2:], over_two[3:]
        for i in range(states):
            backward[i] = (
                ahead[i] * stay[i] + one[i] * to_one[i] + two[i] * to_two[i] + three[i] * to_three[i]
            )
    return score + np.log(ending)
