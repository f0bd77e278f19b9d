"""Cells that Arrow itself decodes: bytes in an unusual encoding, and lists of samples."""

import struct
from collections.abc import Callable, Generator
from typing import Any

import pyarrow as pa

from corpuslint.storage.columnar import RATE, SAMPLES, Column, damage_as_value_error, values_of
from corpuslint.storage.footer import parquet_file, read_footer
from corpuslint.storage.ranges import open_ranges

_CLIPS_AT_ONCE = 16


def _as_wav(cell: pa.StructScalar) -> bytes | None:
    """As 32-bit floats, which is what a trainer makes of them."""
    if not cell[SAMPLES].is_valid:
        return None
    values, rate = cell[SAMPLES].values, min(max(int(cell[RATE].as_py() or 0), 0), 1 << 28)
    samples = values.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_integer(values.type):
        samples = samples / 32768
    size = samples.nbytes
    fields = (b"RIFF", 36 + size, b"WAVEfmt ", 16, 3, 1, rate, 4 * rate, 4, 32, b"data", size)
    return struct.pack("<4sI8sIHHIIHH4sI", *fields) + samples.tobytes()


class TypedCells:
    def __init__(self, batches: Callable[[], Generator[Any, None, None]], column: Column) -> None:
        self._start, self._column = batches, column
        self._rewind()

    def _rewind(self) -> None:
        self._batches, self._first, self._values = self._start(), 0, pa.nulls(0)
        self._failure = ValueError("it has fewer rows than it declares")

    def close(self) -> None:
        self._batches.close()

    def cell(self, row: int) -> bytes | None:
        if row < self._first:
            self.close()
            self._rewind()
        while row >= self._first + len(self._values):
            try:
                with damage_as_value_error():
                    batch = next(self._batches, None)
            except ValueError as error:
                batch, self._failure = None, error
            if batch is None:
                raise self._failure
            self._first, self._values = self._first + len(self._values), values_of(batch, self._column)
        cell = self._values[row - self._first]
        return _as_wav(cell) if cell.is_valid and isinstance(cell, pa.StructScalar) else cell.as_py()


def parquet_cells(path: str, group: int, column: Column) -> TypedCells:
    def batches() -> Generator[pa.RecordBatch, None, None]:
        footer = read_footer(path)
        with open_ranges(path, [footer.start], ahead=0) as file:
            reader = parquet_file(file, footer)
            yield from reader.iter_batches(_CLIPS_AT_ONCE, [group], [".".join(column)], use_threads=False)

    return TypedCells(batches, column)
