"""The code points of a whole column of text, as one array.

Rules ask Python about each distinct character once, and NumPy finds the rows that hold it.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.schema.arrays import Array, Mask, Positions, count_in_rows, flat, mask_at, only, utf8_bytes
from corpuslint.text.characters import is_odd_space

Codes = NDArray[Any]
SPACE = ord(" ")
# NumPy widens what it looks up or counts to 8 bytes. In pieces, that stays in the processor's cache.
_PIECE = 1 << 16
_MOST_COMPARED = 6  # so many comparisons take as long as one look-up
_ENCODINGS = {2: "utf-16-le", 4: "utf-32-le"}


class Occurrences(NamedTuple):
    """These give the first match and the number of matches of each row with any. Columns count from 1."""

    rows: Positions
    columns: Positions
    codes: NDArray[Any]
    counts: Positions


def count_repeats(labels: NDArray[Any], offsets: NDArray[Any]) -> Positions:
    """Counts the labels in each row that equal the one before them."""
    same = np.zeros(len(labels) + 1, bool)
    np.equal(labels[1:], labels[:-1], out=same[1:-1])
    same[offsets] = False
    return count_in_rows(same, offsets)


def _counted(flags: Mask, offsets: NDArray[Any]) -> Positions:
    """Counts the flags that are set before each offset."""
    words = np.packbits(flags, bitorder="little")
    words = np.concatenate((words, np.zeros(8 - len(words) % 8, np.uint8))).view("<u8")
    in_whole_words = np.concatenate(([0], np.cumsum(np.bitwise_count(words), dtype=np.intp)))
    word, bits = offsets >> 6, (offsets & 63).astype(np.uint64)
    return in_whole_words[word] + np.bitwise_count(words[word] & ((np.uint64(1) << bits) - np.uint64(1)))


def _looked_up(table: NDArray[Any], codes: Codes) -> NDArray[Any]:
    values = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), _PIECE):
        table.take(codes[start : start + _PIECE], out=values[start : start + _PIECE], mode="clip")
    return values


class Census:
    """A census holds the code points of a column. `counts` may come from an earlier one of the same texts."""

    def __init__(self, texts: Array, counts: dict[str, int] | None = None) -> None:
        self.texts = flat(pc.fill_null(texts, ""))
        self.codes: Codes
        self.offsets: NDArray[Any]
        self.codes, self.offsets = utf8_bytes(self.texts)
        if self.codes.max(initial=0) > 127:
            width = 2 if self.codes.max() < 0xF0 else 4  # that byte starts a character beyond the first plane
            self.codes = np.frombuffer(str(self.codes.data, "utf-8").encode(_ENCODINGS[width]), f"<u{width}")
            self.offsets = np.concatenate(([0], np.cumsum(pc.utf8_length(self.texts).to_numpy())))
        if counts is not None:
            self.counts = counts

    @classmethod
    def of_codes(cls, codes: Codes, offsets: Positions) -> "Census":
        census = cls.__new__(cls)
        census.codes, census.offsets = codes, offsets
        return census

    @functools.cached_property
    def texts(self) -> pa.Array:
        if self.codes.itemsize == 1:
            octets, offsets = self.codes.tobytes(), self.offsets
        else:
            octets = str(self.codes.data, _ENCODINGS[self.codes.itemsize]).encode()
            offsets = self.offsets + sum(_counted(self.codes >= each, self.offsets) for each in (0x80, 0x800))
            if self.codes.itemsize == 4:
                offsets += _counted(self.codes >= 0x10000, self.offsets)
        buffers = map(pa.py_buffer, (offsets.astype(np.int32), octets))
        return pa.StringArray.from_buffers(len(offsets) - 1, *buffers)

    @functools.cached_property
    def counts(self) -> dict[str, int]:
        if self.codes.itemsize == 1:  # counting pairs halves the work
            even = len(self.codes) & ~1
            pairs = np.bincount(self.codes[:even].view(np.uint16), minlength=1 << 15)
            pairs = pairs.reshape(128, 256)[:, :128]
            totals = pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(self.codes[even:], minlength=128)
        else:
            totals = np.zeros(int(self.codes.max(initial=0)) + 1, np.intp)
            for start in range(0, len(self.codes), _PIECE):
                totals += np.bincount(self.codes[start : start + _PIECE], minlength=len(totals))
        return {chr(code): int(totals[code]) for code in np.flatnonzero(totals)}

    def has(self, test: Callable[[str], object]) -> bool:
        return any(map(test, self.counts))

    def positions(self, test: Callable[[str], object]) -> Positions:
        """Finds where in `codes` the characters that pass the test are."""
        return self._where(self.codes, test)

    def among(self, positions: Positions, test: Callable[[str], object]) -> Positions:
        return positions[self._where(self.codes[positions], test)]

    def _where(self, codes: Codes, test: Callable[[str], object]) -> Positions:
        flags = self._flags(codes, test)
        return np.empty(0, np.intp) if flags is None else np.flatnonzero(flags)

    def passing(self, codes: Codes, test: Callable[[str], object]) -> Mask:
        """Marks the codes, taken from these texts, whose characters pass the test."""
        flags = self._flags(codes, test)
        return np.zeros(len(codes), bool) if flags is None else flags

    def _flags(self, codes: Codes, test: Callable[[str], object]) -> Mask | None:
        """Marks the codes whose characters pass the test, or returns None if no character does."""
        wanted = [ord(character) for character in self.counts if test(character)]
        if not wanted:
            return None
        if len(wanted) <= _MOST_COMPARED:
            return functools.reduce(operator.ior, (codes == code for code in wanted))
        table = np.zeros(max(wanted) + 2, bool)
        table[wanted] = True
        return _looked_up(table, codes)

    def neighbours(self, positions: Positions) -> tuple[Codes, Codes]:
        """Returns the codes before and after these. Beyond the ends of a row there are spaces."""
        is_edge = mask_at(len(self.codes) + 1, self.offsets)
        before, after = (self.codes.take(positions + step, mode="clip") for step in (-1, 1))
        before[is_edge[positions]] = after[is_edge[positions + 1]] = SPACE
        return before, after

    def rows_of(self, positions: Positions) -> Positions:
        return np.searchsorted(self.offsets, positions, "right") - 1

    def occurrences(self, positions: Positions, among: Mask | None = None) -> Occurrences:
        if not len(positions):
            return Occurrences(positions, positions, self.codes[:0], positions)
        bounds = np.searchsorted(positions, self.offsets)
        counts = np.diff(bounds)
        rows = np.flatnonzero(counts if among is None else counts * among)
        first = positions[bounds[rows]]
        return Occurrences(rows, first - self.offsets[rows] + 1, self.codes[first], counts[rows])

    def find(self, test: Callable[[str], object], among: Mask | None = None) -> Occurrences:
        return self.occurrences(self.positions(test), among)

    def holds(self, test: Callable[[str], object]) -> Mask:
        """Marks the rows with a character that passes the test."""
        return self.count(test) > 0

    def count(self, test: Callable[[str], object]) -> Positions:
        """Counts the characters in each row that pass the test."""
        flags = self._flags(self.codes, test)
        if flags is None:
            return np.zeros(len(self.offsets) - 1, np.intp)
        return np.diff(_counted(flags, self.offsets))

    def rows_with(self, positions: Positions) -> Mask:
        if len(positions) > (rows := len(self.offsets) - 1):
            return np.diff(np.searchsorted(positions, self.offsets)) > 0
        return mask_at(rows, self.rows_of(positions))

    def matches_any(self, test: Callable[[str], object]) -> Mask:
        """Marks the same rows as `holds`, far faster where most rows start with such a character."""
        starts, ends = self.offsets[:-1], self.offsets[1:]
        if not self.has(test):
            return np.zeros(len(starts), bool)
        rows, filled = np.zeros(len(starts), bool), np.flatnonzero(ends > starts)
        rows[filled[self._where(self.codes[starts[filled]], test)]] = True
        rest = np.flatnonzero(~rows)
        if 2 * len(rest) > len(rows):
            return self.holds(test)
        rows[rest] = Census(self.texts.take(rest), self.counts).holds(test)
        return rows

    def narrowed(self, rows: Mask) -> "Census":
        return self if rows.all() else Census(self.texts.filter(rows))

    def unless(self, rows: Mask) -> pa.Array:
        """Returns the texts, with null for these rows."""
        return only(~rows, self.texts)

    def without(self, test: Callable[[str], object]) -> pa.Array:
        """Returns the texts with such characters taken out."""
        flags = self._flags(self.codes, test)
        return self.texts if flags is None else self.less(flags).texts

    def less(self, doomed: Mask) -> "Census":
        """Returns a census without the codes that are flagged."""
        return Census.of_codes(self.codes[~doomed], self.offsets - _counted(doomed, self.offsets))

    def with_codes(self, positions: Positions, character: str) -> "Census":
        """Returns a census with this character at these positions."""
        codes = self.codes.astype(self._type_for(ord(character)))
        codes[positions] = ord(character)
        return Census.of_codes(codes, self.offsets)

    def _type_for(self, code: int) -> np.dtype[Any]:
        """Returns a type that also holds this code. A single byte is only for ASCII."""
        return np.promote_types(self.codes.dtype, np.min_scalar_type(code if code < 128 else max(code, 256)))

    def translated(self, table: Mapping[str, str]) -> "Census":
        """Returns a census with characters replaced as the table says."""
        if not (table := {old: new for old, new in table.items() if old != new and old in self.counts}):
            return self
        codes = np.arange(ord(max(self.counts)) + 1, dtype=self._type_for(ord(max(table.values()))))
        codes[list(map(ord, table))] = list(map(ord, table.values()))
        return Census.of_codes(_looked_up(codes, self.codes), self.offsets)

    def untidy(self) -> Mask:
        """Marks the rows with any whitespace but single spaces between other characters."""
        spaces = (self.double_spaces(), *(at[self.codes[at] == SPACE] for at in self.edges()))
        return np.logical_or.reduce([self.holds(is_odd_space), *map(self.rows_with, spaces)])

    def edges(self) -> tuple[Positions, Positions]:
        """Returns where the first characters of the rows are, and the last."""
        filled = np.diff(self.offsets) > 0
        return self.offsets[:-1][filled], self.offsets[1:][filled] - 1

    def double_spaces(self) -> Positions:
        """Finds where a space follows a space of the same row."""
        spaces = self.codes == SPACE
        doubled = np.zeros(len(spaces) + 1, bool)
        np.logical_and(spaces[1:], spaces[:-1], out=doubled[1:-1])
        doubled[self.offsets] = False
        return np.flatnonzero(doubled)
