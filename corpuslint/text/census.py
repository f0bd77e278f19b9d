"""The code points of a whole column of text, as one array.

Rules ask Python about each distinct character once, and NumPy finds the rows that hold it.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.model.arrays import Array, Mask, Positions, flat, utf8_bytes


class Occurrences(NamedTuple):
    """For each row with a match: its first one, and how many it has. Columns count from 1."""

    rows: Positions
    columns: Positions
    codes: NDArray[Any]
    counts: Positions


def count_repeats(labels: NDArray[Any], offsets: NDArray[Any]) -> Positions:
    """For each row, the labels that equal the one before them."""
    same = np.zeros(len(labels) + 1, bool)
    np.equal(labels[1:], labels[:-1], out=same[1:-1])
    same[offsets] = False
    return np.diff(np.searchsorted(np.flatnonzero(same), offsets))


class Census:
    """`counts` may be given, from an earlier census of the same texts."""

    def __init__(self, texts: Array, counts: dict[str, int] | None = None) -> None:
        self.texts = flat(pc.fill_null(texts, ""))
        self.codes: NDArray[Any]
        self.codes, self.offsets = utf8_bytes(self.texts)
        if self.codes.max(initial=0) > 127:
            self.codes = np.frombuffer(str(self.codes.data, "utf-8").encode("utf-32-le"), np.uint32)
            self.offsets = np.concatenate(([0], np.cumsum(pc.utf8_length(self.texts).to_numpy())))
        if counts is not None:
            self.counts = counts

    @functools.cached_property
    def counts(self) -> dict[str, int]:
        if self.codes.itemsize == 1:  # counting pairs halves the work
            even = len(self.codes) & ~1
            pairs = np.bincount(self.codes[:even].view(np.uint16), minlength=1 << 15).reshape(-1, 256)[
                :, :128
            ]
            totals = pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(self.codes[even:], minlength=128)
        else:
            totals = np.bincount(self.codes)
        return {chr(code): int(totals[code]) for code in np.flatnonzero(totals)}

    def has(self, test: Callable[[str], object]) -> bool:
        return any(map(test, self.counts))

    def positions(self, test: Callable[[str], object]) -> Positions:
        """Where in `codes` the characters that pass the test are."""
        return self._where(self.codes, test)

    def among(self, positions: Positions, test: Callable[[str], object]) -> Positions:
        return positions[self._where(self.codes[positions], test)]

    def _where(self, codes: NDArray[Any], test: Callable[[str], object]) -> Positions:
        wanted = [ord(character) for character in self.counts if test(character)]
        if not wanted:
            return np.empty(0, np.intp)
        table = np.zeros(ord(max(self.counts)) + 1, bool)
        table[wanted] = True
        return np.flatnonzero(table[codes])

    def rows_of(self, positions: Positions) -> Positions:
        return np.searchsorted(self.offsets, positions, "right") - 1

    def occurrences(self, positions: Positions, among: Mask | None = None) -> Occurrences:
        bounds = (
            np.searchsorted(positions, self.offsets)
            if len(positions)
            else np.zeros(len(self.offsets), np.intp)
        )
        counts = np.diff(bounds)
        rows = np.flatnonzero(counts if among is None else counts * among)
        first = positions[bounds[rows]]
        return Occurrences(rows, first - self.offsets[rows] + 1, self.codes[first], counts[rows])

    def find(self, test: Callable[[str], object], among: Mask | None = None) -> Occurrences:
        return self.occurrences(self.positions(test), among)

    def holds(self, test: Callable[[str], object]) -> Mask:
        """The rows with such a character."""
        return self.rows_with(self.positions(test))

    def rows_with(self, positions: Positions) -> Mask:
        return np.diff(np.searchsorted(positions, self.offsets)) > 0

    def matches_any(self, test: Callable[[str], object]) -> Mask:
        """The same as `holds`, and far quicker where most rows start with such a character."""
        starts, ends = self.offsets[:-1], self.offsets[1:]
        rows, filled = np.zeros(len(starts), bool), np.flatnonzero(ends > starts)
        rows[filled[self._where(self.codes[starts[filled]], test)]] = True
        rest = np.flatnonzero(~rows)
        if 2 * len(rest) > len(rows):
            return self.holds(test)
        rows[rest] = Census(self.texts.take(rest), self.counts).holds(test)
        return rows

    def without(self, test: Callable[[str], object]) -> pa.Array:
        """The texts with such characters taken out."""
        positions = self.positions(test)
        if not len(positions):
            return self.texts
        text = np.delete(self.codes, positions).astype(np.uint32).tobytes().decode("utf-32-le")
        bounds = (self.offsets - np.searchsorted(positions, self.offsets)).tolist()
        return pa.array([text[start:end] for start, end in itertools.pairwise(bounds)], pa.string())

    def double_spaces(self) -> Positions:
        """Where a space follows a space of the same row."""
        spaces = self.codes == ord(" ")
        doubled = np.zeros(len(spaces) + 1, bool)
        np.logical_and(spaces[1:], spaces[:-1], out=doubled[1:-1])
        doubled[self.offsets] = False
        return np.flatnonzero(doubled)
