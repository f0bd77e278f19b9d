"""What the rules ask of the confirmed pairs. A clip is known by the hash of its samples."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Keys, Mask, Numbers, Positions, integers, numbers
from corpuslint.schema.keys import mix


class Copies:
    def __init__(self, pairs: pa.Table) -> None:
        """`pairs` has the columns of CopyPair. Each is kept here in both directions."""
        first, second, delay = integers(pairs["first"]), integers(pairs["second"]), numbers(pairs["delay"])
        self._own, self._other = np.append(first, second), np.append(second, first)
        self._delays = np.append(delay, -delay)

    def __len__(self) -> int:
        return len(self._own) // 2

    def groups(self, hashes: Keys) -> Keys:
        """A key that clips share if a chain of pairs joins them, or 0 for a clip that has no copy."""
        clips = pc.unique(pa.array(self._own)).to_numpy()
        roots = _components(len(clips), _places(self._own, clips), _places(self._other, clips))
        return np.append(clips[roots], np.uint64(0))[_places(hashes, clips)]

    def partners(self, hashes: Keys, among: Mask, others: Mask) -> Positions:
        """For each row `among`, the first of `others` that it was itself confirmed against, else -1."""
        rows = np.flatnonzero(others)
        partner = np.append(rows, -1)[_places(self._other, hashes[rows])]
        pairs = np.flatnonzero(partner >= 0)
        pairs = pairs[np.argsort(partner[pairs], kind="stable")]
        return np.where(among, np.append(partner[pairs], -1)[_places(hashes, self._own[pairs])], -1)

    def delays(self, own: Keys, other: Keys) -> Numbers:
        """How many seconds later the sound comes in `other`. NaN where the two were not compared."""
        return np.append(self._delays, np.nan)[_places(mix(own, other), mix(self._own, self._other))]


def _places(wanted: Keys, known: Keys) -> Positions:
    """Where each first occurs, or -1."""
    return integers(pc.index_in(pa.array(wanted), pa.array(known)), -1)


def _components(count: int, own: Positions, other: Positions) -> Positions:
    """For each node, the lowest that it is linked with. Every link is given in both directions."""
    roots = np.arange(count)
    while (apart := roots[own] != roots[other]).any():
        own, other = own[apart], other[apart]
        np.minimum.at(roots, roots[own], roots[other])
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
