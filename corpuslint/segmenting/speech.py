"""The features of a recording of any length. Voices and microphones change, so it is normalised in blocks."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.mfcc import (
    COEFFICIENTS,
    Floats,
    MfccExtractor,
    Powers,
    cepstra_of,
    log_levels,
    loudness_of,
    with_deltas,
)
from corpuslint.analyses.alignment.states import Mask
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting import LONGEST_HOURS

_STEP = 10  # frames, in looking for the pauses between blocks
_RADIUS = 10  # steps. A block may end at the quietest one of so many on each side
_LONGEST_BLOCK = 20 * FRAMES_A_SECOND
_FEWEST_LOUD_FRAMES = 25  # fewer are a click or a breath, which must not be made as loud as speech
_SAME_LEVEL, _SAME_COLOUR = 1.5, 0.9


class Speech(NamedTuple):
    cepstra: NDArray[np.float16]
    loud: Mask
    frame_seconds: float  # a frame has a whole number of samples
    seconds: float

    @classmethod
    def load(cls, path: str) -> "Speech":
        with np.load(path) as arrays:
            cepstra, loud, frame_seconds, seconds = arrays.values()
        return cls(cepstra, loud, float(frame_seconds), float(seconds))

    def first(self, frames: int) -> "Speech":
        return self._replace(cepstra=self.cepstra[:frames].copy(), loud=self.loud[:frames].copy())

    def features(self, frames: Positions) -> Floats:
        return with_deltas(self.cepstra[frames])


class SpeechExtractor(MfccExtractor):
    most_minutes = 60 * LONGEST_HOURS

    def whole(self) -> Speech:
        seconds = self._step / self._rate, self._samples / self._channels / self._rate
        return Speech(*normalised(self.powers), *seconds)

    def save(self, path: str) -> None:
        with open(path, "wb") as file:
            np.savez(file, *self.whole())


def normalised(powers: Powers | None) -> tuple[NDArray[np.float16], Mask]:
    """Gives the cepstra, and tells which frames are loud. A steady sound counts as silence."""
    frames = 0 if powers is None else len(powers)
    cepstra, loud, is_steady = (
        np.zeros((frames, COEFFICIENTS), "f2"),
        np.zeros(frames, bool),
        np.ones(frames, bool),
    )
    if powers is None:
        return cepstra, loud
    for block in _blocks(powers):
        if (loudness := loudness_of(powers[block])).varies:
            cepstra[block], loud[block], is_steady[block] = (
                cepstra_of(powers[block], loudness),
                loudness.loud,
                False,
            )
    if len(quiet := cepstra[~loud & ~is_steady][:100_000]):
        cepstra[is_steady] = np.median(quiet.astype(np.float32), axis=0)
    return cepstra, loud


class _Sound(NamedTuple):
    loud_frames: int
    spectrum: Floats  # the logarithm of each band's mean in those

    @classmethod
    def of(cls, powers: Powers) -> "_Sound":
        loudness = loudness_of(powers)
        return cls(int(loudness.loud.sum()) * loudness.varies, np.log(powers[loudness.loud].mean(axis=0)))

    def is_like(self, other: "_Sound") -> bool:
        apart = self.spectrum - other.spectrum
        return bool(abs(apart.mean()) < _SAME_LEVEL and apart.std() < _SAME_COLOUR)


def _blocks(powers: Powers) -> Iterator[slice]:
    """Cuts at the deepest pauses, and joins what sounds alike, since more frames give better means."""
    start, sound = 0, None
    for first, last in itertools.pairwise(_deepest_pauses(log_levels(powers))):
        own = _Sound.of(powers[first:last])
        are_voices = sound and min(own.loud_frames, sound.loud_frames) >= _FEWEST_LOUD_FRAMES
        if sound and are_voices and (last - start > _LONGEST_BLOCK or not own.is_like(sound)):
            yield slice(start, first)
            start = first
        if not sound or own.loud_frames >= _FEWEST_LOUD_FRAMES:
            sound = own
    yield slice(start, len(powers))


def _deepest_pauses(levels: Floats) -> list[int]:
    if (steps := len(levels) // _STEP) <= 2 * _RADIUS:
        return [0, len(levels)]
    peaks = np.convolve(levels[: steps * _STEP].reshape(steps, _STEP).max(axis=1), [1, 2, 1], "same")
    deepest = np.flatnonzero(sliding_window_view(peaks, 2 * _RADIUS + 1).argmin(axis=1) == _RADIUS)
    return [0, *((deepest + _RADIUS) * _STEP + _STEP // 2).tolist(), len(levels)]
