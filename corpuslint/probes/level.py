"""Peak, loudness and clipping. The sums are integers, so block sizes cannot change a result."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.channels import ChannelComparison, Mixing
from corpuslint.audio.kernels import SAMPLES, Samples, kernel, sum_of_squares
from corpuslint.probes import BOUNDS, MOST_CLIPS, Bounds, Clip, Probe, Unrounded, transposed
from corpuslint.schema.columns import Public

# Full scale, in 16-bit terms, of the codecs that cannot reach 32767.
_CEILINGS = {"pcm_u8": 32512, "pcm_s8": 32512, "pcm_s12": 32752, "mulaw": 32124, "alaw": 32256}
_SILENCE_DB = -120.0
_STRETCH = 4096  # stays in the fastest cache between the loops over it
_LOW, _HIGH, _SQUARES, _CLIPPED, _COUNT = range(5)


@kernel(f"void({SAMPLES}, {BOUNDS}, int64, int64[:, ::1])")
def _accumulate(samples: Samples, bounds: Bounds, ceiling: int, totals: NDArray[np.int64]) -> None:
    for block in range(len(bounds)):
        total, stop = totals[bounds[block, 0]], bounds[block, 2]
        for start in range(bounds[block, 1], stop, _STRETCH):
            stretch = samples[start : min(start + _STRETCH, stop)]
            low, high = np.int16(32767), np.int16(-32768)
            for i in range(len(stretch)):
                low = min(low, stretch[i])
                high = max(high, stretch[i])
            total[_LOW], total[_HIGH] = min(total[_LOW], low), max(total[_HIGH], high)
            total[_SQUARES] += sum_of_squares(stretch)
            total[_COUNT] += len(stretch)
            if high >= ceiling or low <= -ceiling:
                clipped = 0
                for i in range(len(stretch)):
                    clipped += stretch[i] >= ceiling or stretch[i] <= -ceiling
                total[_CLIPPED] += clipped


class _Channels:
    """This holds what is measured only of a clip that has several."""

    def __init__(self, clip: Clip) -> None:
        self._count, self._mixing = clip.channels, Mixing(clip.channels)
        self._comparison = ChannelComparison(clip.channels, clip.sample_rate)
        self._extremes_of_first: set[int] = set()

    def add(self, samples: Samples) -> None:
        self._mixing.add(samples)
        self._comparison.add(samples)
        if len(self._extremes_of_first) < 2:
            first = samples[:: self._count]
            self._extremes_of_first |= {int(first.min()), int(first.max())}

    def values(self) -> tuple[bool, bool, float]:
        return len(self._extremes_of_first) == 1, self._mixing.cancels(), self._comparison.difference()


class Level(Probe):
    class Result(NamedTuple):
        peak: Annotated[float, Public("The largest sample, where full scale is 1.")]
        rms_db: Annotated[float, Public("The mean power in decibels, where full scale is 0.")]
        clipped_fraction: Annotated[float, Public("The share of the samples that are at full scale.")]
        non_finite: Annotated[int, "How many samples are NaN or infinite."]
        constant: Annotated[bool, "Whether every sample has the same value."]
        first_channel_constant: Annotated[bool, "The same for the first of several channels."]
        channels_cancel: Annotated[bool, "Whether averaging the source's channels loses their sound."]
        channel_difference: Annotated[float, "How unlike the speech on the source's channels is, up to 1."]

    def __init__(self, clips: list[Clip]) -> None:
        super().__init__(clips)
        self._ceiling = _CEILINGS.get(clips[0].codec or "", 32767)
        self._totals = np.tile([32767, -32768, 0, 0, 0], (MOST_CLIPS, 1))
        self._non_finite = [0] * MOST_CLIPS
        self._float_extremes: dict[int, tuple[float, float]] = {}
        self._channels: dict[int, _Channels] = {}

    def add(self, samples: Samples, unrounded: Unrounded, bounds: Bounds) -> None:
        _accumulate(samples, bounds, self._ceiling, self._totals)
        if unrounded is not None:
            for number, start, stop in bounds.tolist():
                self._add_floats(number, unrounded[start:stop])
        if self.clips[0].channels > 1:
            for number, start, stop in bounds.tolist():
                if number not in self._channels:
                    self._channels[number] = _Channels(self.clips[number])
                self._channels[number].add(samples[start:stop])

    def _add_floats(self, number: int, floats: NDArray[np.float32]) -> None:
        low, high = float(floats.min()), float(floats.max())
        if not math.isfinite(high - low):
            finite = floats[np.isfinite(floats)]
            self._non_finite[number] += len(floats) - len(finite)
            low, high = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
        lowest, highest = self._float_extremes.get(number, (low, high))
        self._float_extremes[number] = min(lowest, low), max(highest, high)

    def values(self) -> list[list[Any]]:
        totals = self._totals[: len(self.clips)]
        extremes, counts = totals[:, [_LOW, _HIGH]] / 32768, np.maximum(totals[:, _COUNT], 1)
        for number, (low, high) in self._float_extremes.items():
            extremes[number] = (low, high) if low <= high else 0
        of_channels = [(False, False, 0.0)] * len(totals)
        for number, channels in self._channels.items():
            of_channels[number] = channels.values()
        columns = [
            abs(extremes).max(axis=1).tolist(),
            list(map(_decibels, (totals[:, _SQUARES] / counts).tolist())),
            (totals[:, _CLIPPED] / counts).tolist(),
            self._non_finite[: len(totals)],
            (extremes[:, 0] == extremes[:, 1]).tolist(),
            *transposed(of_channels),
        ]
        if any(clip.output for clip in self.clips):
            return transposed(list(map(_after_command, map(self.Result, *columns), self.clips)))
        return columns


def _decibels(mean_square: float) -> float:
    return max(10 * math.log10(mean_square / 32768**2), _SILENCE_DB) if mean_square else _SILENCE_DB


def _after_command(source: Level.Result, clip: Clip) -> Level.Result:
    if not (output := clip.output):
        return source
    scale = output.scale(source.peak)
    if scale == 1 and source.rms_db <= 0:
        return source
    return source._replace(
        peak=min(source.peak * scale, max(source.peak, 1.0)),
        rms_db=min(source.rms_db + 20 * math.log10(scale), 0.0) if scale else _SILENCE_DB,
        constant=source.constant or output.silences(source.peak),
    )
