"""Parquet files: their footers, and the audio in their cells.

The address of a cell names a column in a row group, and its offset is a row of that group.
"""

import functools
import io
import json
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.cells import Chunks, Column, arrow_file, cell_blob, damage_as_value_error, values_of
from corpuslint.storage.files import read_range, size_of

MAGIC = b"PAR1"
_MAX_FOOTER_BYTES = 256 << 20
_PAGE_HEADER_BYTES = 16 << 10
# Behind a URL each buffer is one request. On a disk, a page that does not fit in one is copied once less.
_REQUEST_BYTES, _BUFFER_BYTES = 8 << 20, 64 << 10
# The kinds of value in Thrift's compact protocol, and the most of each that a footer may have.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = *range(1, 10), 12
_DELTA_ENCODINGS = (6, 7)  # of text, by their numbers in parquet.thrift
_MAX_DEPTH, _MAX_FIELDS, _MAX_BINARY = 16, 256, 16 << 20  # the last is also the most that Arrow accepts


class Footer(NamedTuple):
    parsed: pq.FileMetaData
    start: int
    data: bytes


class StoredColumn(NamedTuple):
    """One column in one row group."""

    start: int
    size: int
    unpacked_size: int
    codec: int
    nulls: Any  # None unless the writer has counted them
    is_delta_encoded: bool


class RowGroup(NamedTuple):
    rows: int
    columns: list[StoredColumn]

    @property
    def unpacked_size(self) -> int:
        return sum(each.unpacked_size for each in self.columns)


class _Thrift(io.BytesIO):
    """Reads Thrift's compact protocol, in which a footer is written. Anything else raises ValueError."""

    def _exactly(self, count: int) -> bytes:
        if len(data := self.read(count)) < count:
            raise ValueError
        return data

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self._exactly(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError

    def struct(self, depth: int = 0) -> dict[int, Any]:
        """Returns the values by their field numbers."""
        values, number = dict[int, Any](), 0
        for _ in range(_MAX_FIELDS if depth < _MAX_DEPTH else 0):
            step, kind = divmod(self._exactly(1)[0], 16)
            if not kind:
                return values
            number = number + step if step else self._value(_I16, depth)
            values[number] = self._value(kind, depth)
        raise ValueError

    def _value(self, kind: int, depth: int) -> Any:
        if kind in (_TRUE, _FALSE):
            return kind == _TRUE
        if kind in (_I16, _I32, _I64):
            number = self._varint()
            return (number >> 1) ^ -(number & 1)
        if kind in (_BYTE, _DOUBLE):
            return self._exactly(1 if kind == _BYTE else 8)
        if kind == _BINARY and (size := self._varint()) <= _MAX_BINARY:
            return self._exactly(size)
        if kind == _STRUCT:
            return self.struct(depth + 1)
        if kind == _LIST and depth < _MAX_DEPTH:
            size, item = divmod(self._exactly(1)[0], 16)
            size, item = self._varint() if size == 15 else size, _BYTE if item in (_TRUE, _FALSE) else item
            return [self._value(item, depth + 1) for _ in range(size)]
        raise ValueError


def _number_at(struct: Any, field: int) -> int:
    if not isinstance(struct, dict) or not isinstance(found := struct.get(field), int) or found < 0:
        raise ValueError
    return found


def read_footer(path: str) -> Footer:
    """Reads just the footer. Arrow itself would read 64 KiB, which may be audio."""
    size = size_of(path)
    tail = read_range(path, max(size - 8, 0), min(size, 8))
    if tail[4:] != MAGIC or (length := int.from_bytes(tail[:4], "little")) > size - 12:
        raise ValueError("it is encrypted" if tail[4:] == b"PARE" else "it has no footer")
    if length > _MAX_FOOTER_BYTES:
        raise ValueError(f"its footer is over {_MAX_FOOTER_BYTES >> 20} MiB, which is the limit")
    footer = read_range(path, start := size - 8 - length, length)
    with damage_as_value_error(path):
        return Footer(pq.read_metadata(pa.BufferReader(MAGIC + footer + tail)), start, footer)


def row_groups(footer: Footer) -> list[RowGroup]:
    """Checks the footer, and returns its row groups.

    Asked for a damaged column's details, Arrow aborts the process. The numbers are those of parquet.thrift.
    """
    try:
        fields = _Thrift(footer.data).struct()
        groups = [
            RowGroup(_number_at(each, 3), [_stored(column[3]) for column in each[1]]) for each in fields[4]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError("its footer is not valid") from None
    if sum(each.rows for each in groups) != footer.parsed.num_rows or any(
        len(each.columns) != footer.parsed.num_columns for each in groups
    ):
        raise ValueError("the counts in its footer disagree")
    return groups


def _stored(fields: dict[int, Any]) -> StoredColumn:
    start = min(filter(None, (_number_at(fields, 9), 11 in fields and _number_at(fields, 11))), default=0)
    sizes = _number_at(fields, 7), _number_at(fields, 6)
    is_delta_encoded = any(each in _DELTA_ENCODINGS for each in fields[2])
    return StoredColumn(start, *sizes, _number_at(fields, 4), fields.get(12, {}).get(3), is_delta_encoded)


def has_checksums(path: str, column: StoredColumn) -> bool:
    """Only the headers of the pages tell."""
    try:
        return 4 in _Thrift(read_range(path, column.start, min(column.size, _PAGE_HEADER_BYTES))).struct()
    except ValueError:
        return False


def parquet_file(file: pa.NativeFile, footer: Footer, **options: Any) -> pq.ParquetFile:
    """Returns a reader that goes page by page, where Arrow would load each row group whole."""
    size = _BUFFER_BYTES if isinstance(file, pa.OSFile) else _REQUEST_BYTES
    options |= {"buffer_size": size, "pre_buffer": False, "page_checksum_verification": True}
    return pq.ParquetFile(file, metadata=footer.parsed, **options)


def parquet_address(stamp: list[int | None], group: int, column: Column) -> str:
    return json.dumps([stamp, group, column], separators=(",", ":"))


@functools.lru_cache(maxsize=1)
def _last_footer(path: str, stamp: tuple[int | None, ...]) -> Footer:
    return read_footer(path)


def _read_column(path: str, address: str) -> Chunks:
    stamp, group, column, *_ = json.loads(address)  # older reports also say where the pages lie
    with arrow_file(path) as file:
        reader = parquet_file(file, _last_footer(path, tuple(stamp)))
        # One row at a time, so that a damaged page costs no row before it.
        for batch in reader.iter_batches(1, [group], [".".join(column)], use_threads=False):
            yield values_of(batch, column)


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    return cell_blob(location, beat, _read_column)
