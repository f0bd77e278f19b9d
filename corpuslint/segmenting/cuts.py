"""Choosing the segments: as much sure speech as can be kept, in few pieces that end where sentences do."""

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices, Mask
from corpuslint.segmenting import Durations
from corpuslint.segmenting.alignment import Alignment
from corpuslint.segmenting.anchors import Reading
from corpuslint.segmenting.transcript import Break

_SURE_WORD, _SURE_CUT, _SAFE_CUT = 15.0, 10.0, 25.0  # margins
_SHORTEST_PAUSE, _AMPLE_PAUSE, _LONGEST_PAUSE = 5, 20, 3 * FRAMES_A_SECOND
_SHORTEST_PAUSE_AT_A_GAP = 10
_SURE_EDGE = 18.0
_KEPT_BEFORE, _KEPT_AFTER = 14, 20  # frames. A word fades more slowly than it starts
_SILENCE_IN_A_WORD = 40
_SOUND = 10  # frames of speech without words that count as something said
_FRAMES_OF_A_SIGN = 35  # at most, of each character of a number, a sign or initials
# Costs count in frames of lost speech. Each cut is the end of one segment and the start of another.
_COST_OF_A_BREAK = np.array([np.inf, 22, 20, 12, 9, 4, 3, 3, 0])
_COST_OF_BREVITY, _COST_OF_DOUBT, _COST_OF_SHORTNESS = 12, 30, 3


def _quietest(levels: Floats, starts: Indices, lengths: Indices) -> Indices:
    """Gives the frame at which to part each pause: the quietest that leaves both words some room."""
    lows = np.minimum(lengths // 3, _KEPT_AFTER)
    highs = np.maximum(lengths - np.minimum(lengths // 4, _KEPT_BEFORE), lows)
    choices = starts[:, None] + np.linspace(lows, highs, _KEPT_AFTER, axis=1).astype(int)
    return choices[np.arange(len(choices)), levels[choices.clip(0, len(levels) - 1)].argmin(axis=1)]


class Cutter:
    """A cutter knows where a segment could start before each word, and end after it, and at what cost."""

    def __init__(self, reading: Reading, alignment: Alignment) -> None:
        transcript, speech = reading.transcript, reading.speech
        self._speech, self._alignment = speech, alignment
        starts, ends, frames = alignment.starts, alignment.ends, len(speech.loud)
        is_pause = ~np.isnan(alignment.cut_margins[:, 0])
        self.is_sound = alignment.is_speech & speech.loud
        sounds = np.append(0, np.cumsum(self.is_sound))
        speaking = np.append(0, np.cumsum(alignment.is_speech))
        self.is_spoken = ends > starts
        lengths = np.diff(transcript.words)[:, 0]
        is_unknown = transcript.states.is_unknown[transcript.pauses[:-1] + 1]
        is_odd = is_unknown & (sounds[ends] - sounds[starts] > _FRAMES_OF_A_SIGN * (lengths + 1))
        is_odd |= ends - starts - (speaking[ends] - speaking[starts]) > _SILENCE_IN_A_WORD
        self.is_sure = (alignment.word_margins > _SURE_WORD) & ~is_odd

        others = np.concatenate([[-1], np.flatnonzero(~is_pause), [frames]])  # the frames outside pauses
        before = starts - 1 - others[np.searchsorted(others, starts) - 1]
        after = others[np.searchsorted(others, ends)] - ends
        # For each boundary: whether more than a pause lies in it.
        left, right = np.append(0, ends), np.append(starts, frames)
        sound_in_gaps = np.append(0, np.cumsum(self.is_sound & (alignment.path < 0)))
        self.has_sound = sound_in_gaps[right] - sound_in_gaps[left] >= _SOUND
        is_open = self.has_sound | ~np.append(self.is_sure, True) | ~np.append(True, self.is_sure)
        self.is_barrier = is_open | (transcript.breaks == Break.TURN) | (right - left > _LONGEST_PAUSE)

        def costs(pause: Indices, cut: Indices, side: slice, is_an_end: Mask) -> NDArray[np.float64]:
            breaks = transcript.breaks[side]
            margins = np.where(
                is_an_end, np.inf, alignment.cut_margins[cut.clip(0, frames - 1), int(side.stop == -1)]
            )
            shortest = np.where(is_open[side], _SHORTEST_PAUSE_AT_A_GAP, _SHORTEST_PAUSE)
            can_cut = (
                self.is_sure
                & self.is_spoken
                & (margins > np.where(is_open[side], _SURE_EDGE, _SURE_CUT))
                & ((pause >= shortest) | is_an_end)
            )
            brevity, doubt = 1 - np.minimum(pause / _AMPLE_PAUSE, 1), 1 - np.minimum(margins / _SAFE_CUT, 1)
            cost = _COST_OF_A_BREAK[breaks] + _COST_OF_BREVITY * brevity + _COST_OF_DOUBT * doubt
            return np.where(can_cut, cost, np.inf)

        is_first, is_last = before == starts, ends + after == frames
        levels = np.convolve(speech.levels, np.array([1, 2, 1], np.float32), "same")
        self.firsts = np.maximum(
            starts - _KEPT_BEFORE, np.where(is_first, 0, _quietest(levels, starts - before, before))
        )
        self.lasts = np.minimum(ends + _KEPT_AFTER, np.where(is_last, frames, _quietest(levels, ends, after)))
        self.start_costs = costs(before, self.firsts, slice(None, -1), is_first)
        self.end_costs = costs(after, self.lasts, slice(1, None), is_last)

    def seconds(self, frames: NDArray | int) -> NDArray[np.float64]:
        return np.minimum(np.multiply(frames, self._speech.frame_seconds), self._speech.seconds)

    def segments(self, durations: Durations) -> list[tuple[int, int]]:
        """Returns the boundaries of the best segments, by dynamic programming over the possible ends."""
        said = np.append(0, np.cumsum(self._alignment.ends - self._alignment.starts))
        firsts, lasts = np.flatnonzero(self.start_costs < np.inf), np.flatnonzero(self.end_costs < np.inf)
        starts, ends = self.seconds(self.firsts[firsts]), self.seconds(self.lasts[lasts])
        barriers = np.flatnonzero(self.is_barrier)
        lows = np.maximum(
            np.searchsorted(starts, ends - durations.longest),
            np.searchsorted(firsts, barriers[np.searchsorted(barriers, lasts, "right") - 1]),
        )
        highs = np.minimum(
            np.searchsorted(starts, ends - durations.shortest, "right"),
            np.searchsorted(firsts, lasts, "right"),
        )
        earlier = np.searchsorted(lasts, firsts)  # how many ends lie before each start
        opening = -said[firsts] - self.start_costs[firsts]
        worth, chosen = np.zeros(len(lasts) + 1), np.full(len(lasts), -1)
        for place, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
            worth[place + 1] = worth[place]
            if low < high:
                shortness = (1 - (ends[place] - starts[low:high]) / durations.longest) ** 2
                totals = worth[earlier[low:high]] + opening[low:high] - _COST_OF_SHORTNESS * shortness
                total = totals.max() + said[lasts[place] + 1] - self.end_costs[lasts[place]]
                if total > worth[place]:
                    worth[place + 1], chosen[place] = total, low + totals.argmax()
        segments, count = [], len(lasts)
        while count:
            if (first := chosen[count - 1]) >= 0:
                segments.append((int(firsts[first]), int(lasts[count - 1]) + 1))
            count = earlier[first] if first >= 0 else count - 1
        return segments[::-1]
