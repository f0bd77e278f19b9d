"""The stretches in which a text and its speech disagree, found by what it gains to leave each of them out.

A stretch is some words, some frames, or both. Its gain compares the best path that jumps over it with the
best one through everything. The forward and the backward pass hold those paths' halves for every stretch.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment.hmm import IMPOSSIBLE, Lattice
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices, Mask, States

# Both prices count as transitions do. A right state pays to stay, and a short word is often swallowed.
_PRICE_OF_A_FRAME, _PRICE_OF_WORDS = 1 / 3, 2.0
_FIT_OF_SILENCE = -1.0
_AS_GOOD = 0.75  # of the best gain. A gap that reaches it is blamed, rather than the weak words beside it
_LONGEST_WORD, _STATES_OF_A_PIECE = 36, 12  # a script without spaces has whole phrases for words
_MOST_STRETCHES = 12
_FRAMES_OF_A_WORD = 3  # at the least. Words that get fewer are not spoken


class Stretch(NamedTuple):
    gain: float
    states: slice  # it is empty where speech has no text
    frames: slice  # it is empty where the words are not spoken


class Mending(NamedTuple):
    """This is the best path once the stretches that fit badly are left out."""

    worst: Stretch
    gains: Floats  # for each state, that of leaving out its word
    path: Indices  # the state at each frame. The frames of a stretch are spread over its states
    is_left: Mask  # for each frame, whether it lies outside the stretches


class _Part(NamedTuple):
    """A part is some frames with some text. A stretch may start and end at each of its cuts."""

    frames: slice
    before: Indices  # the state before each cut
    after: Indices  # the one after it. A pause is both

    @property
    def states(self) -> slice:
        return slice(self.after[0], self.before[-1] + 1)


class _Jump(NamedTuple):
    gain: float
    first: int  # the cut that it starts from
    last: int  # the one that it lands on
    start: int  # frames
    end: int


def _all_of(states: States, frames: int) -> _Part:
    pauses = np.flatnonzero(states.is_pause)
    cuts = [np.array([pauses, pauses])]
    for word in np.flatnonzero(np.diff(pauses) > _LONGEST_WORD + 1):
        inner = np.arange(pauses[word], pauses[word + 1] - _STATES_OF_A_PIECE // 2, _STATES_OF_A_PIECE)[1:]
        cuts.append(np.array([inner, inner + 1]))
    return _Part(slice(0, frames), *np.sort(np.hstack(cuts)).astype(np.int32))


def _priced(lattice: Lattice, states: States, is_speech: Mask, weight: float) -> tuple[Lattice, Floats]:
    """Gives the lattice to search, and what it costs to leave out all the speech before each frame.

    A phrase without spaces has no states for its pauses. So each of its states may hold silence, at less than
    the price of leaving that out.
    """
    fits, prices = lattice.fits, np.full(lattice.frames, _PRICE_OF_A_FRAME * weight, np.float32)
    sizes = np.diff(np.flatnonzero(states.is_pause))
    if (is_phrase := sizes > _LONGEST_WORD + 1).any():
        in_phrase = np.append(np.repeat(is_phrase, sizes), False)
        fits = np.where(~is_speech[:, None] & in_phrase, np.maximum(fits, _FIT_OF_SILENCE), fits)
        prices[~is_speech] = weight - _FIT_OF_SILENCE
    return lattice.with_(fits, weight), np.append(np.float32(0), prices).cumsum()


def _best_jump(lattice: Lattice, part: _Part, prices: Floats, toll: float) -> tuple[_Jump, Floats]:
    """Finds the best jump in a part's own lattice, and the gain of jumping from each cut to the next."""
    offset, prices = part.states.start, prices[part.frames.start : part.frames.stop + 1]
    leaving, landing = lattice.up_to(part.before - offset), lattice.from_on(part.after - offset)
    whole = np.maximum((leaving + landing).max(axis=1), lattice.least_score)
    leaving, landing = leaving + prices, landing - prices - whole[:, None]
    from_here = np.maximum.accumulate(leaving, axis=1)
    of_gaps, landing = from_here + landing, landing[1:] - toll
    of_words = np.maximum.accumulate(from_here[:-1]) + landing
    gain = float(max(of_gaps.max(), of_words.max(initial=IMPOSSIBLE)))
    if gain <= 0 or of_gaps.max() >= _AS_GOOD * gain:
        last, end = _place_of_most(of_gaps)
        first, start = last, int(leaving[last, : end + 1].argmax())
    else:
        before_last, end = _place_of_most(of_words)
        last = before_last + 1
        first, start = _place_of_most(leaving[:last, : end + 1])
    jump = _Jump(gain, first, last, part.frames.start + start, part.frames.start + end)
    return jump, (from_here[:-1] + landing).max(axis=1)


def _place_of_most(table: Floats) -> tuple[int, int]:
    return divmod(int(table.argmax()), table.shape[1])


def mended(lattice: Lattice, states: States, is_speech: Mask, weight: float, limit: float) -> Mending:
    """Leaves out each stretch that gains more than the limit, and then looks again on both sides of it.

    Without that, the words beside a bad stretch would seem as bad, since each of them could cover it.
    `weight` is that of the transitions.
    """
    whole, prices = _priced(lattice, states, is_speech, weight)
    gains, path = np.zeros(len(states), np.float32), np.zeros(whole.frames, np.int32)
    is_left, room = np.zeros(whole.frames, bool), _MOST_STRETCHES
    found: list[Stretch] = []
    parts = deque([_all_of(states, whole.frames)])
    while parts:
        frames, before, after = part = parts.popleft()
        if frames.start == frames.stop or part.states.start >= part.states.stop:
            path[frames] = before[0]
            continue
        lattice = whole.part(frames, part.states) if found else whole
        (gain, first, last, start, end), of_pieces = _best_jump(
            lattice, part, prices, _PRICE_OF_WORDS * weight
        )
        own = slice(before[first] + 1, max(after[last], before[first] + 1))
        is_unspoken = last > first and end - start < max((own.stop - own.start) / 4, _FRAMES_OF_A_WORD)
        found.append(Stretch(gain, own, slice(start, start if is_unspoken else end)))
        gains[before[0] + 1 : before[-1] + 1] = np.repeat(of_pieces, np.diff(before))
        gains[own] = gain
        if gain <= limit or not room:
            path[frames], is_left[frames] = part.states.start + lattice.path(), True
            continue
        room -= 1
        spread = np.linspace(own.start, own.stop, end - start, endpoint=False)
        path[start:end] = before[first] if is_unspoken or last == first else spread
        parts.append(_Part(slice(frames.start, start), before[: first + 1], after[: first + 1]))
        parts.append(_Part(slice(end, frames.stop), before[last:], after[last:]))
    return Mending(max(found, key=lambda each: each.gain), gains, path, is_left)
