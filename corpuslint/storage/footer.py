"""Opening a Parquet file so that no byte is read but those asked for."""

import functools
import io
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.storage.columnar import damage_as_value_error
from corpuslint.storage.files import read_range, size_of
from corpuslint.storage.thrift import exactly, number_at, read_struct

MAGIC = b"PAR1"
_MAX_FOOTER_BYTES = 256 << 20
_BUFFER_BYTES = 1 << 20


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
    encodings: list[Any]
    nulls: Any  # None unless the writer has counted them


class RowGroup(NamedTuple):
    rows: int
    columns: list[StoredColumn]

    @property
    def unpacked_size(self) -> int:
        return sum(each.unpacked_size for each in self.columns)


def read_footer(path: str) -> Footer:
    """Arrow itself would read 64 KiB, which may be audio."""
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
    """Asked for a damaged column's details, Arrow aborts the process. The numbers are parquet.thrift's."""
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
    return StoredColumn(start, *sizes, number_at(fields, 4), list(fields[2]), fields.get(12, {}).get(3))


def parquet_file(file: Any, footer: Footer, **options: Any) -> pq.ParquetFile:
    """One that reads page by page, where Arrow would load each row group whole."""
    return pq.ParquetFile(
        file, metadata=footer.parsed, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options
    )
