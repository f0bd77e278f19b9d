"""The features of a recording of any length. Voices and microphones change, so it is normalised in blocks."""

import io
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.mfcc import (
    BANDS,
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
from corpuslint.schema.arrays import Numbers, Positions
from corpuslint.segmenting import LONGEST_HOURS

_STEP = 10  # frames, in looking for the pauses between blocks
_RADIUS = 8  # steps. A block may end at the quietest one of so many on each side
_FEWEST_LOUD_FRAMES = 20  # fewer are a click or a breath, which must not be made as loud as speech


class Frames(NamedTuple):
    terms: Floats  # as `AcousticModel.frame_terms` gives them
    loud: Mask


class Speech(NamedTuple):
    cepstra: NDArray[np.float16]
    loud: Mask
    levels: NDArray[np.float16]  # in which a faint hiss counts as much as a faint hum
    frame_seconds: float  # a frame has a whole number of samples
    seconds: float

    def packed(self) -> bytes:
        np.savez(file := io.BytesIO(), *self)
        return file.getvalue()

    @classmethod
    def load(cls, path: str) -> "Speech":
        with np.load(path) as arrays:
            *frames, frame_seconds, seconds = arrays.values()
        return cls._make([*frames, float(frame_seconds), float(seconds)])

    def first(self, frames: int) -> "Speech":
        return Speech._make([*(each[:frames].copy() for each in self[:3]), *self[3:]])

    def heard_by(self, model: Gaussians, frames: Positions) -> Frames:
        return Frames(model.terms_of(with_deltas(self.cepstra[frames])), self.loud[frames])

    def time_of(self, frames: ArrayLike) -> Numbers:
        return np.minimum(np.multiply(frames, self.frame_seconds), self.seconds)


class SpeechExtractor(MfccExtractor):
    most_minutes = 60 * LONGEST_HOURS

    def finished(self, beat: Callable[[], None]) -> Speech:
        """Ends the recording. A steady sound counts as silence."""
        powers = np.empty((0, BANDS), np.float32) if self.powers is None else self.powers
        cepstra, levels = np.zeros((len(powers), COEFFICIENTS), "f2"), np.zeros(len(powers), "f2")
        loud, is_steady = np.zeros(len(powers), bool), np.ones(len(powers), bool)
        for block in _blocks(powers) if len(powers) else ():
            beat()
            own = powers[block]
            levels[block] = np.log(own).mean(axis=1)
            if (loudness := loudness_of(own)).varies:
                cepstra[block], loud[block], is_steady[block] = (
                    cepstra_of(own, loudness),
                    loudness.loud,
                    False,
                )
        if len(quiet := cepstra[~loud & ~is_steady][:100_000]):
            cepstra[is_steady] = np.median(quiet.astype(np.float32), axis=0)
        return Speech(
            cepstra, loud, levels, self._step / self._rate, self._samples / self._channels / self._rate
        )


def _blocks(powers: Powers) -> Iterator[slice]:
    """Cuts at the deepest pauses. What is too little to be a voice goes with the block before it."""
    start, has_voice = 0, False
    for first, last in itertools.pairwise(_deepest_pauses(log_levels(powers))):
        loudness = loudness_of(powers[first:last])
        if loudness.varies and loudness.loud.sum() >= _FEWEST_LOUD_FRAMES:
            if has_voice:
                yield slice(start, first)
                start = first
            has_voice = True
    yield slice(start, len(powers))


def _deepest_pauses(levels: Floats) -> list[int]:
    if (steps := len(levels) // _STEP) <= 2 * _RADIUS:
        return [0, len(levels)]
    peaks = np.convolve(levels[: steps * _STEP].reshape(steps, _STEP).max(axis=1), [1, 2, 1], "same")
    deepest = np.flatnonzero(sliding_window_view(peaks, 2 * _RADIUS + 1).argmin(axis=1) == _RADIUS)
    return [0, *((deepest + _RADIUS) * _STEP + _STEP // 2).tolist(), len(levels)]
