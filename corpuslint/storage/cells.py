"""What Parquet and Arrow files share: opening them, Arrow's ways of failing, and audio in their cells.

Rows are asked for in order, so a column stays open from one row to the next.
"""

import bisect
import contextlib
import io
import re
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import RunError
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import Location
from corpuslint.schema.urls import hidden, is_url
from corpuslint.storage.blob import Blob, Heartbeat, float_wav_header
from corpuslint.storage.file import path_fault
from corpuslint.storage.files import open_file

Column = tuple[str, ...]  # the names that lead to it through structs
Chunks = Generator[pa.Array, None, None]  # the values of a column, a few rows at a time

SAMPLES, RATE = "array", "sampling_rate"  # the fields of decoded audio, as `datasets` names them
TOO_FEW_ROWS = "it has fewer rows than it declares"
_AHEAD_BYTES = 8 << 20
_KEPT_BYTES = 96 << 20  # for the next row group, since the system must clear memory that it hands out anew
_NOT_IMPLEMENTED = re.compile(r"(?i)not (yet )?implemented|\bNYI\b")
# Arrow says so too of two things that the formats forbid, and that no writer can have meant.
_FORBIDDEN = re.compile("only plain dictionary encoding|Integers with less than 8 bits")


class _Ranges(io.BufferedIOBase):
    """An object behind a URL, read in few requests."""

    def __init__(self, path: str, stops: Sequence[int]) -> None:
        self._file, self._stops = open_file(path), stops
        self._position = self._start = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._stops[-1])[whence]
        return self._position

    def read(self, count: Any = -1) -> bytes:
        end = self._stops[-1] if count < 0 else min(self._position + count, self._stops[-1])
        if end <= self._position:
            return b""
        place = self._position - self._start
        data = self._held[place : end - self._start] if place >= 0 else b""
        if (start := self._position + len(data)) < end:
            stop = min(self._stops[bisect.bisect_left(self._stops, end)], max(end, start + _AHEAD_BYTES))
            self._start = self._file.seek(start)
            self._held = self._file.read(stop - start)
            data += self._held[: end - start]
        self._position += len(data)
        return data


def arrow_file(path: str, stops: Sequence[int] = ()) -> pa.NativeFile:
    """Opens a file for Arrow. Behind a URL it reads ahead only if there are `stops`, and past none of them.

    The stops ascend, and nothing follows the last.
    """
    if not is_url(path):
        return pa.OSFile(path)
    return pa.PythonFile(_Ranges(path, stops) if stops else open_file(path), "r")


@contextlib.contextmanager
def damage_as_value_error(path: str) -> Iterator[None]:
    """Turns Arrow's many exceptions for bad content into one. What it or the machine cannot do is none."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0][:200])).rstrip(". ")
        is_unsupported = isinstance(error, NotImplementedError) or _NOT_IMPLEMENTED.search(reason)
        if is_unsupported and not _FORBIDDEN.search(reason):
            raise RunError(
                f"{hidden(path)} uses something that pyarrow {pa.__version__} cannot read ({reason}), so no"
                " row was dropped. Upgrade pyarrow, or write the file again without it."
            ) from None
        raise ValueError(reason) from None


def release_memory() -> None:
    """Hands back what a large row group has taken, which the next one may not need."""
    pa.default_memory_pool().release_unused()


def values_of(table: pa.Table | pa.RecordBatch, column: Column) -> pa.Array | pa.ChunkedArray:
    """Returns a nested column, which is null also where a struct on the way to it is."""
    values = table[column[0]]
    for name in column[1:]:
        values = values.flatten()[values.type.get_field_index(name)]
    return values


def retyped(kind: pa.DataType, new: Mapping[pa.DataType, pa.DataType]) -> pa.DataType:
    """Replaces some types, at any depth."""

    def changed(field: pa.Field) -> pa.Field:
        return field.with_type(retyped(field.type, new))

    if pa.types.is_struct(kind):
        return pa.struct(map(changed, kind))
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, retyped(kind.value_type, new), kind.ordered)
    if pa.types.is_map(kind):
        return pa.map_(changed(kind.key_field), changed(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(changed(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(changed(kind.value_field), getattr(kind, "list_size", -1))
    return new.get(kind, kind)


def scale_of(samples: pa.Array) -> tuple[int, int]:
    """Returns the values of silence and of full scale. A wide integer type often holds narrower samples."""
    if not pa.types.is_integer(samples.type):
        return 0, 1
    least, most = (each or 0 for each in pc.min_max(samples).as_py().values())
    full = 1 << min(samples.type.bit_width - 1, 15)
    if pa.types.is_unsigned_integer(samples.type) and most < 2 * full:
        return full, full
    return 0, next((each for each in (full, 1 << 23) if max(-least, most) <= each), 1 << 31)


def _as_wav(cell: pa.StructScalar) -> bytes | None:
    """Packs decoded samples as 32-bit floats, which is what a trainer makes of them."""
    if not cell[SAMPLES].is_valid:
        return None
    values, rate = cell[SAMPLES].values, min(max(int(cell[RATE].as_py() or 0), 0), 1 << 28)
    silence, full = scale_of(values)
    samples = (values.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False) - silence) / full
    return float_wav_header(rate, 1, samples.nbytes) + samples.tobytes()


def _bytes_of(cell: pa.Scalar) -> bytes | None:
    if not cell.is_valid:
        return None
    if isinstance(cell, pa.StructScalar):
        return _as_wav(cell)
    if isinstance(cell, pa.ListScalar):  # Omnilingual ASR stores a file as a list of int8
        return np.asarray(pc.fill_null(cell.values, 0)).tobytes()
    return cell.as_py()


class _Cursor:
    """Goes forwards through one column. Every row from the first damage on raises ValueError."""

    def __init__(self, key: tuple[str, str], chunks: Chunks) -> None:
        self.key, self.chunks = key, chunks
        self.first, self._values = 0, pa.nulls(0)
        self._damage = TOO_FEW_ROWS

    def cell(self, row: int, beat: Heartbeat) -> bytes | None:
        while row >= self.first + len(self._values):
            self.first, self._values = self.first + len(self._values), pa.nulls(0)
            try:
                with damage_as_value_error(self.key[0]):
                    self._values = next(self.chunks)
            except StopIteration:
                raise ValueError(self._damage) from None
            except ValueError as error:
                self._damage = str(error)
                raise
            beat()
        return _bytes_of(self._values[row - self.first])


class _Open(threading.local):
    cursor: _Cursor | None = None


_open = _Open()


def close_cursor() -> None:
    if _open.cursor:
        is_large = pa.total_allocated_bytes() > _KEPT_BYTES
        _open.cursor.chunks.close()
        _open.cursor = None
        if is_large:
            release_memory()


def cell_blob(location: Location, beat: Heartbeat, read_column: Callable[[str, str], Chunks]) -> Blob:
    """Opens one cell. `read_column` gets the path and the address, which must change when the file does."""
    key, row = (location.path or "", location.address or ""), location.byte_offset or 0
    if not _open.cursor or _open.cursor.key != key or row < _open.cursor.first:
        close_cursor()
        _open.cursor = _Cursor(key, read_column(*key))
    try:
        cell = _open.cursor.cell(row, beat)
    except ValueError as error:
        raise AudioFault(
            Fault.DAMAGED, f"The shard is damaged where this row's audio lies: {error}"
        ) from None
    except OSError as error:
        close_cursor()
        raise path_fault(error) from None
    except (RunError, MemoryError):  # a closed generator would pass for a short column
        close_cursor()
        raise
    if cell is None:
        raise AudioFault(Fault.MISSING, "the cell holds no audio")
    return Blob(memoryview(cell), len(cell), beat)
