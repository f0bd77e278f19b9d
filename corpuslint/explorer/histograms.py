"""The bars that the values of a measure fall into."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.schema.arrays import Mask, Numbers

_MOST_BARS = 40
_TAIL = 0.001  # a few wild values must not squeeze all the others into one bar
_SAMPLE = 50_000
_UNMEASURED = 255


class Histogram(NamedTuple):
    """A bar holds its lower edge and not its upper one. The outer bars also hold all that lies beyond."""

    edges: list[float]
    bars: NDArray[np.uint8]  # of each row

    def counts(self, rows: Mask) -> list[int]:
        return np.bincount(self.bars[rows], minlength=_UNMEASURED)[: len(self.edges) - 1].tolist()


def histogram_of(values: Numbers, is_whole: bool) -> Histogram | None:
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, high = np.quantile(known[:: len(known) // _SAMPLE + 1], (_TAIL, 1 - _TAIL), method="nearest")
    least = max((high - low) / (_MOST_BARS - 2), 1 if is_whole else max(abs(high), 1e-3) / 1000)
    power = math.floor(math.log10(least))
    step = next(factor * 10.0**power for factor in (1, 2, 5, 10) if factor * 10.0**power >= least)
    steps = range(math.floor(low / step), math.floor(high / step) + 2)
    edges = [round(each * step, -power) for each in steps]
    bars = np.searchsorted(edges[1:-1], values, "right").astype(np.uint8)
    bars[np.isnan(values)] = _UNMEASURED
    return Histogram(edges, bars)
