"""The stretches in which a text and its speech disagree, found by what it gains to leave each of them out.

A stretch is some words, some frames, or both. Its gain compares the best path that jumps over it with the
best one through everything. The forward and the backward pass hold those paths' halves for every stretch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.hmm import IMPOSSIBLE, Lattice
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices, States

# Speech that is left out must fit worse than this, and a long word is harder to say by chance than a short.
_FIT_OF_ANY_SPEECH, _GAIN_OF_A_STATE = -1.2, 0.75
LEAST_GAIN = 7.5  # what leaving out speech between two words gets for nothing, to be on a par with a word
_LONGEST_PIECE, _STATES_OF_A_PIECE = 36, 12  # a script without spaces has whole phrases for words
_MOST_STRETCHES = 12
_FRAMES_OF_A_WORD = 3  # at the least. Words that get fewer are not spoken


class Stretch(NamedTuple):
    gain: float
    states: slice  # it is empty where speech has no text
    frames: slice


class Mending(NamedTuple):
    """This is the best path once the stretches that fit badly are left out."""

    worst: Stretch
    gains: Floats  # for each state, that of leaving out its word
    path: Indices  # the state at each frame. The frames of a stretch are spread over its states
    score: float  # of what is left
    is_left: NDArray[np.bool_]  # for each frame


def _cuts(states: States) -> Indices:
    """Gives, for each place where a stretch may start or end, the state before it and the one after it.

    A pause belongs to both sides.
    """
    pauses = np.flatnonzero(states.is_pause)
    cuts = [np.array([pauses, pauses])]
    for word in np.flatnonzero(np.diff(pauses) > _LONGEST_PIECE + 1):
        inner = np.arange(pauses[word], pauses[word + 1] - _STATES_OF_A_PIECE // 2, _STATES_OF_A_PIECE)[1:]
        cuts.append(np.array([inner, inner + 1]))
    return np.sort(np.hstack(cuts)).astype(np.int32)


def _worst(lattice: Lattice, cuts: Indices) -> tuple[float, int, int, slice, Floats]:
    """Finds the worst stretch: its gain, its two cuts and its frames. The last is each piece's own gain."""
    before, after = lattice.up_to(cuts[0]), lattice.from_on(cuts[1])
    whole = np.maximum((before + after).max(axis=1), lattice.least_score)[:, None]
    sizes = np.cumsum(np.append(0, cuts[1, 1:] - cuts[0, :-1] - 1), dtype=np.float32)
    allowed = _GAIN_OF_A_STATE * sizes[:, None] + _FIT_OF_ANY_SPEECH * np.arange(
        before.shape[1], dtype=np.float32
    )
    before -= allowed
    after += allowed - whole
    from_here = np.maximum.accumulate(before, axis=1)
    of_gaps, of_words = from_here + after + LEAST_GAIN, np.maximum.accumulate(from_here[:-1]) + after[1:]
    is_gap = of_gaps.max() >= of_words.max(initial=IMPOSSIBLE)
    gains = of_gaps if is_gap else of_words
    place, end = divmod(int(gains.argmax()), gains.shape[1])
    first, start = divmod(int(before[place * is_gap : place + 1, : end + 1].argmax()), end + 1)
    first, last = (place, place) if is_gap else (first, place + 1)
    return float(gains[place, end]), first, last, slice(start, end), (from_here[:-1] + after[1:]).max(axis=1)


def mended(whole: Lattice, states: States, limit: float) -> Mending:
    """Leaves out each stretch that gains more than the limit, and then looks again on both sides of it.

    Without that, the words beside a bad stretch would seem as bad, since each of them could cover it.
    """
    found: list[Stretch] = []
    gains, path = np.zeros(len(states), np.float32), np.zeros(whole.frames, np.int32)
    is_left, score = np.zeros(whole.frames, bool), 0.0
    parts = [(whole, _cuts(states), 0)]
    for lattice, cuts, offset in parts:
        gain, first, last, frames, of_pieces = _worst(lattice, cuts - cuts[1, 0])
        start, end = offset + frames.start, offset + frames.stop
        own = slice(cuts[0, first] + 1, max(cuts[1, last], cuts[0, first] + 1))
        found.append(Stretch(gain, own, slice(start, end)))
        gains[cuts[0, 0] + 1 : cuts[0, -1] + 1] = np.repeat(of_pieces, np.diff(cuts[0]))
        gains[own] = gain
        if gain <= limit or len(parts) > 2 * _MOST_STRETCHES:
            span = slice(offset, offset + lattice.frames)
            path[span], is_left[span], score = cuts[1, 0] + lattice.path(), True, score + lattice.score
            continue
        is_spoken = last > first and end - start >= max((own.stop - own.start) / 4, _FRAMES_OF_A_WORD)
        spread = np.linspace(own.start, own.stop, end - start, endpoint=False)
        path[start:end] = spread if is_spoken else cuts[0, first]
        sides = (cuts[:, : first + 1], offset, start), (cuts[:, last:], end, offset + lattice.frames)
        for side, since, until in sides:
            if until > since and side[0, -1] >= side[1, 0]:
                part = whole.part(slice(since, until), slice(side[1, 0], side[0, -1] + 1))
                parts.append((part, side, since))
            else:
                path[since:until] = side[0, 0]
    return Mending(max(found, key=lambda each: each.gain), gains, path, score, is_left)
