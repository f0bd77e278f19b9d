"""Choosing the segments: as much sure speech as can be kept, in few pieces that end where sentences do.

Lengths count frames, of which 50 make a second.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Mask
from corpuslint.schema.arrays import Numbers, Positions
from corpuslint.segmenting import Durations
from corpuslint.segmenting.alignment import Alignment
from corpuslint.segmenting.gaps import GAP
from corpuslint.segmenting.layout import Break
from corpuslint.segmenting.transcript import Reading

_SURE_WORD, _SURE_WORD_BESIDE_DOUBT = 8, 25  # margins. Chance lets a wrong text fit for some words
_SILENCE_IN_A_WORD, _FRAMES_OF_A_SIGN = 40, 35  # at most. A sign is a character of a number or of initials
_SAID, _SAID_BETWEEN_SENTENCES = 10, 15  # so much sound without text may be a word, and no click or breath
_CLEAR_FIT, _AROUND = 1.2, 100  # of a frame of the words near by. Below it, a pause may hold bits of them
_LONGEST_PAUSE = 150  # in a segment
_KEPT_BEFORE, _KEPT_AFTER = 14, 25  # a word fades more slowly than it starts


class _Need(NamedTuple):
    pause: int
    margin: float


_CUT, _FLAWLESS_CUT = _Need(5, 12), _Need(30, 30)
_CUT_AT_A_GAP, _CUT_AT_A_GAP_IN_A_SENTENCE = _Need(10, 12), _Need(10, 25)
# Each end of a segment has a cost, in frames of lost speech.
_COSTS = {
    Break.NONE: np.inf,
    Break.SYLLABLE: 22,
    Break.WORD: 20,
    Break.CLAUSE: 12,
    Break.LINE: 9,
    Break.SENTENCE: 4,
    Break.PARAGRAPH: 3,
    Break.TURN: 0,
}
_COST_OF_BREVITY, _COST_OF_DOUBT, _COST_OF_SHORTNESS = 20, 30, 3


class Edges(NamedTuple):
    """For each word, this says where a segment would start with it, or end with it."""

    frames: Positions
    costs: Numbers  # infinite where none may


class Cutter:
    """`is_spoken` and `is_sure` go by word, and `has_sound` and `is_barrier` by boundary."""

    def __init__(self, reading: Reading, alignment: Alignment) -> None:
        self._speech, self._transcript, self._alignment = reading.speech, reading.transcript, alignment
        self._is_sound = alignment.is_speech & reading.speech.loud
        self.is_spoken = alignment.ends > alignment.starts
        self.is_sure = self.is_spoken & ~_is_in_doubt(alignment.word_margins) & ~self._is_overlong()
        left, right = np.append(0, alignment.ends), np.append(alignment.starts, len(alignment.path))
        self.has_sound, self.is_unwritten = self._unwritten(left, right)
        self._is_at_a_gap = self.has_sound | ~np.append(self.is_sure, True) | ~np.append(True, self.is_sure)
        is_parted = (self._transcript.breaks == Break.TURN) | (right - left > _LONGEST_PAUSE)
        self.is_barrier = self._is_at_a_gap | is_parted
        self.starts, self.ends = self._edges()

    def _unwritten(self, left: Positions, right: Positions) -> tuple[Mask, Mask]:
        """Marks the boundaries at which something is said that the text lacks, and the frames of such sounds.

        One word is too short to open a gap, so it lies in a pause.
        """
        alignment, frames = self._alignment, len(self._is_sound)
        near = np.maximum(left - _AROUND, 0), np.minimum(right + _AROUND, frames)
        is_clear = _sums((alignment.gains - _CLEAR_FIT) * alignment.in_word, *near) > 0
        in_gap = self._is_sound & (alignment.path == GAP)
        sounds = np.where(is_clear, _sums(self._is_sound, left, right), _sums(in_gap, left, right))
        has_sound = sounds >= np.where(self._transcript.breaks < Break.LINE, _SAID, _SAID_BETWEEN_SENTENCES)
        in_those = np.repeat(has_sound, np.diff(left, append=frames)) & ~alignment.in_word
        return has_sound, in_gap | (self._is_sound & in_those)

    def _is_overlong(self) -> Mask:
        """Marks the words that hold too much silence, and the numbers that hold too much speech."""
        transcript, starts, ends = self._transcript, self._alignment.starts, self._alignment.ends
        is_unknown = transcript.states.is_unknown[transcript.pauses[:-1] + 1]
        room = _FRAMES_OF_A_SIGN * (np.diff(transcript.words)[:, 0] + 1)
        is_silent = _sums(~self._alignment.is_speech, starts, ends) > _SILENCE_IN_A_WORD
        return is_silent | (is_unknown & (_sums(self._is_sound, starts, ends) > room))

    def _edges(self) -> tuple[Edges, Edges]:
        alignment, frames = self._alignment, len(self._is_sound)
        starts, ends = alignment.starts, alignment.ends
        sounds = np.concatenate([[-1], np.flatnonzero(alignment.in_word | self.is_unwritten), [frames]])
        before = starts - 1 - sounds[np.searchsorted(sounds, starts) - 1]
        after = sounds[np.searchsorted(sounds, ends)] - ends
        is_first, is_last = before == starts, ends + after == frames
        levels = np.convolve(self._speech.levels, [1, 2, 1], "same")
        firsts = np.maximum(
            starts - _KEPT_BEFORE, np.where(is_first, 0, _parting(levels, starts - before, before))
        )
        lasts = np.minimum(ends + _KEPT_AFTER, np.where(is_last, frames, _parting(levels, ends, after)))
        ending, starting = np.pad(alignment.cut_margins, ((0, 1), (0, 0))).T
        return (
            Edges(firsts, self._costs(slice(None, -1), before, starting[firsts], is_first)),
            Edges(lasts, self._costs(slice(1, None), after, ending[lasts], is_last)),
        )

    def _costs(self, boundaries: slice, pauses: Positions, margins: NDArray, is_outermost: Mask) -> Numbers:
        """Prices the cuts on one side of each word. An end of the recording needs no pause."""
        breaks = self._transcript.breaks[boundaries]
        at_a_gap = np.where(breaks[:, None] < Break.CLAUSE, _CUT_AT_A_GAP_IN_A_SENTENCE, _CUT_AT_A_GAP)
        shortest, least = np.where(self._is_at_a_gap[boundaries, None], at_a_gap, _CUT).T
        can_cut = self.is_sure & (is_outermost | ((pauses >= shortest) & (margins > least)))
        brevity, doubt = 1 - np.minimum(np.column_stack([pauses, margins]) / _FLAWLESS_CUT, 1).T
        costs = np.array(list(_COSTS.values()))[breaks]
        flaws = (_COST_OF_BREVITY * brevity + _COST_OF_DOUBT * doubt) * ~is_outermost
        return np.where(can_cut, costs + flaws, np.inf)

    def segments(self, durations: Durations) -> list[tuple[int, int]]:
        """Returns the boundaries of the best segments, by dynamic programming over the possible ends."""
        said = np.append(0, np.cumsum(self._alignment.ends - self._alignment.starts))
        firsts, lasts = (np.flatnonzero(edges.costs < np.inf) for edges in (self.starts, self.ends))
        starts, ends = (
            self._speech.time_of(self.starts.frames[firsts]),
            self._speech.time_of(self.ends.frames[lasts]),
        )
        barriers = np.flatnonzero(self.is_barrier)
        # The starts that suit each end.
        lows = np.maximum(
            np.searchsorted(starts, ends - durations.longest),
            np.searchsorted(firsts, barriers[np.searchsorted(barriers, lasts, "right") - 1]),
        )
        highs = np.minimum(
            np.searchsorted(starts, ends - durations.shortest, "right"),
            np.searchsorted(firsts, lasts, "right"),
        )
        earlier = np.searchsorted(lasts, firsts)  # how many ends lie before each start
        opening, closing = -said[firsts] - self.starts.costs[firsts], said[lasts + 1] - self.ends.costs[lasts]
        worth, chosen = np.zeros(len(lasts) + 1), np.full(len(lasts), -1)
        for place, own in enumerate(map(slice, lows, highs)):
            shortness = np.square(1 - (ends[place] - starts[own]) / durations.longest)
            totals = worth[earlier[own]] + opening[own] + closing[place] - _COST_OF_SHORTNESS * shortness
            worth[place + 1] = totals.max(initial=worth[place])
            if worth[place + 1] > worth[place]:
                chosen[place] = own.start + totals.argmax()
        segments, count = [], len(lasts)
        while count:
            if (first := chosen[count - 1]) >= 0:
                segments.append((int(firsts[first]), int(lasts[count - 1]) + 1))
            count = earlier[first] if first >= 0 else count - 1
        return segments[::-1]


def _parting(levels: NDArray, starts: NDArray, lengths: NDArray) -> Positions:
    """Gives the frame at which to part each pause: the quietest that leaves both words some room."""
    lows = np.minimum(lengths // 2, _KEPT_AFTER)
    highs = np.maximum(lengths - np.minimum(lengths // 4, _KEPT_BEFORE), lows)
    choices = starts[:, None] + np.linspace(lows, highs, _KEPT_AFTER, axis=1).astype(int)
    return choices[np.arange(len(choices)), levels[choices.clip(0, len(levels) - 1)].argmin(axis=1)]


def _is_in_doubt(margins: Floats) -> Mask:
    is_weak = margins <= _SURE_WORD_BESIDE_DOUBT
    runs = np.cumsum(~is_weak)
    return is_weak & np.isin(runs, runs[margins <= _SURE_WORD])


def _sums(values: NDArray, starts: NDArray, ends: NDArray) -> Numbers:
    passed = np.append(0, np.cumsum(values, dtype=float))
    return passed[ends] - passed[starts]
