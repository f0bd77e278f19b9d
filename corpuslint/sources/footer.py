"""Opening a Parquet file so that no byte is read but those asked for."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.sources.columnar import damage_as_value_error
from corpuslint.sources.files import read_range, size_of

MAGIC = b"PAR1"
_MAX_FOOTER_BYTES = 256 << 20
_BUFFER_BYTES = 1 << 20


def read_footer(path: str) -> tuple[pq.FileMetaData, int]:
    """With the position where it starts. Arrow itself would read 64 KiB, which may be audio."""
    size = size_of(path)
    tail = read_range(path, max(size - 8, 0), min(size, 8))
    if tail[4:] != MAGIC or (length := int.from_bytes(tail[:4], "little")) > size - 12:
        raise ValueError("it is encrypted" if tail[4:] == b"PARE" else "it has no footer")
    if length > _MAX_FOOTER_BYTES:
        raise ValueError(f"its footer is over {_MAX_FOOTER_BYTES >> 20} MiB, which is the limit")
    footer = read_range(path, start := size - 8 - length, length)
    with damage_as_value_error():
        return pq.read_metadata(pa.BufferReader(MAGIC + footer + tail)), start


def parquet_file(file: Any, footer: pq.FileMetaData, **options: Any) -> pq.ParquetFile:
    """One that reads page by page, where Arrow would load each row group whole."""
    return pq.ParquetFile(file, metadata=footer, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options)
