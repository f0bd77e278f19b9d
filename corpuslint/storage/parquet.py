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
from corpuslint.storage.thrift import exactly, number_at, read_struct

MAGIC = b"PAR1"
_MAX_FOOTER_BYTES = 256 << 20
_BUFFER_BYTES = 8 << 20  # behind a URL, each is one request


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


class RowGroup(NamedTuple):
    rows: int
    columns: list[StoredColumn]

    @property
    def unpacked_size(self) -> int:
        return sum(each.unpacked_size for each in self.columns)


def read_footer(path: str) -> Footer:
    """Reads just the footer. Arrow itself would read 64 KiB, which may be audio."""
    size = size_of(path)
    tail = read_range(path, max(size - 8, 0), min(size, 8))
    if tail[4:] != MAGIC or (length := int.from_bytes(tail[:4], "little")) > size - 12:
        raise ValueError("it is encrypted" if tail[4:] == b"PARE" else "it has no footer")
    if length > _MAX_FOOTER_BYTES:
        raise ValueError(f"its footer is over {_MAX_FOOTER_BYTES >> 20} MiB, which is the limit")
    footer = read_range(path, start := size - 8 - length, length)
    with damage_as_value_error():
        return Footer(pq.read_metadata(pa.BufferReader(MAGIC + footer + tail)), start, footer)


def row_groups(footer: Footer) -> list[RowGroup]:
    """Checks the footer, and returns its row groups.

    Asked for a damaged column's details, Arrow aborts the process. The numbers are those of parquet.thrift.
    """
    try:
        fields = read_struct(functools.partial(exactly, io.BytesIO(footer.data)))
        groups = [
            RowGroup(number_at(each, 3), [_stored(column[3]) for column in each[1]]) for each in fields[4]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError("its footer is not valid") from None
    if sum(each.rows for each in groups) != footer.parsed.num_rows or any(
        len(each.columns) != footer.parsed.num_columns for each in groups
    ):
        raise ValueError("the counts in its footer disagree")
    return groups


def _stored(fields: dict[int, Any]) -> StoredColumn:
    start = min(filter(None, (number_at(fields, 9), 11 in fields and number_at(fields, 11))), default=0)
    sizes = number_at(fields, 7), number_at(fields, 6)
    return StoredColumn(start, *sizes, number_at(fields, 4), fields.get(12, {}).get(3))


def parquet_file(file: pa.NativeFile, footer: Footer, **options: Any) -> pq.ParquetFile:
    """Returns a reader that goes page by page, where Arrow would load each row group whole."""
    return pq.ParquetFile(
        file, metadata=footer.parsed, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options
    )


def address(stamp: list[int | None], group: int, column: Column) -> str:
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
