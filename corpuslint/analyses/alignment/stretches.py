"""The stretches in which a text and its speech disagree, found by what it gains to leave each of them out.

A stretch is some words, some frames, or both. Its gain compares the best path that jumps over it with the
best one through everything. The forward and the backward pass hold those paths' halves for every stretch.
"""

from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment.hmm import IMPOSSIBLE, Lattice
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices, Mask, States

_PRICE_OF_A_FRAME = 1 / 3  # that is left out, as a transition. A right state pays to stay, too
_FIT_OF_SILENCE = -1.0
_AS_GOOD = 0.7  # of the best gain. A gap that reaches it is blamed, rather than the weak words beside it
_LONGEST_PIECE, _STATES_OF_A_PIECE = 36, 12  # a script without spaces has whole phrases for words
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


def _worst(lattice: Lattice, cuts: Indices, prices: Floats) -> tuple[float, int, int, slice, Floats]:
    """Finds the worst stretch: its gain, its two cuts and its frames. The last is each piece's own gain."""
    before, after = lattice.up_to(cuts[0]), lattice.from_on(cuts[1])
    whole = np.maximum((before + after).max(axis=1), lattice.least_score)
    before += prices
    after = after - prices - whole[:, None]
    from_here = np.maximum.accumulate(before, axis=1)
    of_gaps, of_words = from_here + after, np.maximum.accumulate(from_here[:-1]) + after[1:]
    gain = float(max(of_gaps.max(), of_words.max(initial=IMPOSSIBLE)))
    if gain <= 0 or of_gaps.max() >= _AS_GOOD * gain:
        first, end = divmod(int(of_gaps.argmax()), len(prices))
        last, start = first, int(before[first, : end + 1].argmax())
    else:
        last, end = divmod(int(of_words.argmax()) + len(prices), len(prices))
        first, start = divmod(int(before[:last, : end + 1].argmax()), end + 1)
    return gain, first, last, slice(start, end), (from_here[:-1] + after[1:]).max(axis=1)


def _priced(lattice: Lattice, states: States, is_speech: Mask, weight: float) -> tuple[Lattice, Floats]:
    """Gives the lattice to search, and what it costs to leave out the speech before each frame.

    A phrase without spaces has no states for its pauses. So each of its states may hold silence, at less than
    the price of leaving that out.
    """
    fits, prices = lattice.fits, np.full(lattice.frames, _PRICE_OF_A_FRAME * weight, np.float32)
    sizes = np.diff(np.flatnonzero(states.is_pause))
    if (sizes > _LONGEST_PIECE + 1).any():
        in_phrase = np.append(np.repeat(sizes > _LONGEST_PIECE + 1, sizes), False)
        fits = np.where(~is_speech[:, None] & in_phrase, np.maximum(fits, _FIT_OF_SILENCE), fits)
        prices[~is_speech] = weight - _FIT_OF_SILENCE
    return lattice.with_(fits, weight), np.append(np.float32(0), prices).cumsum()


def mended(lattice: Lattice, states: States, is_speech: Mask, weight: float, limit: float) -> Mending:
    """Leaves out each stretch that gains more than the limit, and then looks again on both sides of it.

    Without that, the words beside a bad stretch would seem as bad, since each of them could cover it.
    `weight` is that of the transitions.
    """
    whole, prices = _priced(lattice, states, is_speech, weight)
    found: list[Stretch] = []
    gains, path = np.zeros(len(states), np.float32), np.zeros(whole.frames, np.int32)
    is_left = np.zeros(whole.frames, bool)
    parts = [(whole, _cuts(states), 0)]
    for part, cuts, offset in parts:
        own_prices = prices[offset : offset + part.frames + 1]
        gain, first, last, frames, of_pieces = _worst(part, cuts - cuts[1, 0], own_prices)
        start, end = offset + frames.start, offset + frames.stop
        own = slice(cuts[0, first] + 1, max(cuts[1, last], cuts[0, first] + 1))
        is_unspoken = last > first and end - start < max((own.stop - own.start) / 4, _FRAMES_OF_A_WORD)
        found.append(Stretch(gain, own, slice(start, start if is_unspoken else end)))
        gains[cuts[0, 0] + 1 : cuts[0, -1] + 1] = np.repeat(of_pieces, np.diff(cuts[0]))
        gains[own] = gain
        if gain <= limit or len(parts) > 2 * _MOST_STRETCHES:
            span = slice(offset, offset + part.frames)
            path[span], is_left[span] = cuts[1, 0] + part.path(), True
            continue
        spread = np.linspace(own.start, own.stop, end - start, endpoint=False)
        path[start:end] = cuts[0, first] if is_unspoken or last == first else spread
        sides = (cuts[:, : first + 1], offset, start), (cuts[:, last:], end, offset + part.frames)
        for side, since, until in sides:
            if until > since and side[0, -1] >= side[1, 0]:
                parts.append(
                    (whole.part(slice(since, until), slice(side[1, 0], side[0, -1] + 1)), side, since)
                )
            else:
                path[since:until] = side[0, 0]
    return Mending(max(found, key=lambda each: each.gain), gains, path, is_left)
