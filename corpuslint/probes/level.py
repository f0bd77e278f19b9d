"""Peak, loudness and clipping. The sums are integers, so block sizes cannot change a result."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.channels import ChannelComparison
from corpuslint.audio.delivery import Delivery
from corpuslint.audio.kernels import SAMPLES, Bounds, Samples, kernel, sum_of_squares
from corpuslint.audio.mixing import Mixing
from corpuslint.probes import Clip, Probe, Unrounded
from corpuslint.schema.columns import Public

# Full scale, in 16-bit terms, of the codecs that cannot reach 32767.
_CEILINGS = {"pcm_u8": 32512, "pcm_s8": 32512, "pcm_s12": 32752, "mulaw": 32124, "alaw": 32256}
_SILENCE_DB = -120.0
_STRETCH = 4096  # stays in the fastest cache between the loops over it


@kernel(f"UniTuple(int64, 4)({SAMPLES}, int64)", allocates=False)
def _scan(samples: Samples, ceiling: int) -> tuple[int, int, int, int]:
    """The lowest and highest value, the sum of squares, and the count of clipped samples."""
    lowest, highest, squares, clipped = 32767, -32768, 0, 0
    for start in range(0, len(samples), _STRETCH):
        stretch = samples[start : start + _STRETCH]
        low, high = np.int16(32767), np.int16(-32768)
        for i in range(len(stretch)):
            low = min(low, stretch[i])
            high = max(high, stretch[i])
        lowest, highest = min(lowest, int(low)), max(highest, int(high))
        squares += sum_of_squares(stretch)
        if high >= ceiling or low <= -ceiling:
            for i in range(len(stretch)):
                clipped += stretch[i] >= ceiling or stretch[i] <= -ceiling
    return lowest, highest, squares, clipped


@kernel(f"void({SAMPLES}, int64[:, ::1], int64[:, ::1])", allocates=False)
def _scan_each(samples: Samples, bounds: Bounds, scans: NDArray[np.int64]) -> None:
    """For each clip: what `_scan` gives, and its length."""
    for clip in range(len(bounds)):
        own, scan = samples[bounds[clip, 0] : bounds[clip, 1]], scans[clip]
        scan[0], scan[1], scan[2], scan[3] = _scan(own, 32767)
        scan[4] = len(own)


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

    version = 1

    _count = _squares = _clipped = _non_finite = 0
    _low, _high = math.inf, -math.inf
    _first_channel: frozenset[int] = frozenset()  # its extremes

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._mixing = Mixing(clip.channels) if clip.channels > 1 else None
        self._comparison = ChannelComparison(clip.channels, clip.sample_rate) if self._mixing else None

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        low, high, squares, clipped = _scan(samples, _CEILINGS.get(self.clip.codec or "", 32767))
        self._count += len(samples)
        self._squares += squares
        self._clipped += clipped
        if unrounded is None:
            self._low, self._high = min(self._low, low / 32768), max(self._high, high / 32768)
        else:
            self._add_extremes(unrounded)
        if self._mixing and self._comparison:
            self._mixing.add(samples)
            self._comparison.add(samples)
        if self._mixing and len(self._first_channel) < 2:
            first = samples[:: self.clip.channels]
            self._first_channel |= {int(first.min()), int(first.max())}

    def _add_extremes(self, floats: np.ndarray) -> None:
        low, high = float(floats.min()), float(floats.max())
        if not math.isfinite(high - low):
            finite = floats[np.isfinite(floats)]
            self._non_finite += len(floats) - len(finite)
            low, high = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
        self._low, self._high = min(self._low, low), max(self._high, high)

    def result(self) -> Result:
        low, high = (self._low, self._high) if self._low <= self._high else (0.0, 0.0)
        source = self.Result(
            max(high, -low),
            _decibels(self._squares / self._count),
            self._clipped / self._count,
            self._non_finite,
            low == high,
            len(self._first_channel) == 1,
            self._mixing is not None and self._mixing.cancels(),
            self._comparison.difference() if self._comparison else 0.0,
        )
        return _after_command(source, self.clip.delivery) if self.clip.delivery else source

    @classmethod
    def for_many(cls, clip: Clip) -> "_Levels":
        return _Levels(clip.delivery)


class _Levels:
    def __init__(self, delivery: Delivery | None) -> None:
        self._delivery = delivery
        self._scans: list[NDArray[np.int64]] = []

    def add(self, samples: Samples, bounds: Bounds) -> None:
        self._scans.append(scans := np.empty((len(bounds), 5), np.int64))
        _scan_each(samples, bounds, scans)

    def results(self) -> list[list[Any]]:
        low, high, squares, clipped, count = np.concatenate(self._scans).T
        columns = [
            (np.maximum(high, -low) / 32768).tolist(),
            list(map(_decibels, (squares / count).tolist())),
            (clipped / count).tolist(),
            [0] * len(count),
            (low == high).tolist(),
            *[[False] * len(count)] * 2,
            [0.0] * len(count),
        ]
        if delivery := self._delivery:
            delivered = (_after_command(source, delivery) for source in map(Level.Result, *columns))
            return list(map(list, zip(*delivered, strict=True)))
        return columns


def _decibels(mean_square: float) -> float:
    return max(10 * math.log10(mean_square / 32768**2), _SILENCE_DB) if mean_square else _SILENCE_DB


def _after_command(source: Level.Result, delivery: Delivery) -> Level.Result:
    scale = delivery.scale(source.peak)
    if scale == 1 and source.rms_db <= 0:
        return source
    return source._replace(
        peak=min(source.peak * scale, max(source.peak, 1.0)),
        rms_db=min(source.rms_db + 20 * math.log10(scale), 0.0) if scale else _SILENCE_DB,
        constant=source.constant or delivery.silences(source.peak),
    )
