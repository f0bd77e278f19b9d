"""From samples to the frames that a trainer's loss sees."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from corpuslint.settings.values import Count, Positive, PositiveCount, Section

_Counts = NDArray[np.float64]  # whole numbers, or NaN where unknown


def _slide(length: _Counts, size: int, step: int) -> _Counts:
    return np.maximum(np.floor((length - size) / step) + 1, 0)


class Layer(Section, frozen=True):
    """A strided convolution. `padding` counts both sides together."""

    kernel: PositiveCount = 1
    stride: PositiveCount = 1
    padding: Count = 0


class Geometry(Section, frozen=True):
    """A front end, then subsampling. Lengths in samples win over lengths in milliseconds."""

    window_ms: Positive = 25
    hop_ms: Positive = 10
    window: PositiveCount | None = None
    hop: PositiveCount | None = None
    edges: Literal["snip", "floor", "round", "center"] = "snip"
    min_samples: Count = 1
    min_frames: Count = 0
    subsampling: tuple[Layer, ...] = ()

    def window_samples(self, rate: int) -> int:
        # In this order of operations, as the trainers have it: 9 ms at 48 kHz is 431 samples.
        return self.window or max(int(rate * (self.window_ms / 1000)), 1)

    def hop_samples(self, rate: int) -> int:
        return self.hop or max(int(rate * (self.hop_ms / 1000)), 1)

    def features(self, samples: _Counts, rate: int) -> _Counts:
        hop = self.hop_samples(rate)
        if self.edges == "snip":
            return _slide(samples, self.window_samples(rate), hop)
        padding = {"floor": 0, "round": hop // 2, "center": hop}[self.edges]
        return np.floor((samples + padding) / hop)

    def subsampled(self, features: _Counts) -> _Counts:
        for layer in self.subsampling:
            features = _slide(features + layer.padding, layer.kernel, layer.stride) * (features != 0)
        return features

    def frames(self, samples: _Counts, rate: int) -> _Counts:
        frames = np.maximum(self.subsampled(self.features(samples, rate)), self.min_frames)
        return np.where(samples < self.min_samples, 0, frames)
