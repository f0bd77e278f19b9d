"""Which text to learn each clip with. After one lost line, most rows of a corpus may hold another's."""

import numpy as np
from numpy.typing import NDArray

_PACE_DEVIATION, _WORST_COST = 0.22, 3.0
_COST_OF_AN_OFFSET, _COST_OF_A_CHANGE = 0.15, 14.0


def likeliest_texts(speech_frames: NDArray, lengths: NDArray) -> NDArray[np.intp]:
    """A column of `lengths` for each clip, judged by length alone. The first is that of its own text.

    The clips are in the order of their rows, and the choice changes only where many in a row ask for it.
    """
    paces = np.log(lengths / speech_frames[:, None])
    costs = np.fmin(((paces - np.nanmedian(paces)) / _PACE_DEVIATION) ** 2 / 2, _WORST_COST)
    costs[:, 1:] += _COST_OF_AN_OFFSET
    choices = np.arange(lengths.shape[1])
    totals, came_from = np.where(choices == 0, 0, np.inf), []
    for row in costs:
        changes = totals.min() + _COST_OF_A_CHANGE < totals
        came_from.append(np.where(changes, totals.argmin(), choices))
        totals = np.minimum(totals, totals.min() + _COST_OF_A_CHANGE) + row
    chosen = [totals.argmin()]
    for earlier in came_from[:0:-1]:
        chosen.append(earlier[chosen[-1]])
    return np.array(chosen[::-1])
