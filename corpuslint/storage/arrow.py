"""Arrow files and streams: their record batches, and the audio in cells that are no plain span of the file.

The address of such a cell names a column, and its offset is a row.
"""

import itertools
import json
from collections.abc import Iterator

import pyarrow as pa

from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.cells import (
    Chunks,
    Column,
    arrow_file,
    cell_blob,
    damage_as_value_error,
    retyped,
    values_of,
)
from corpuslint.storage.files import read_range, size_of

FILE_MAGIC, STREAM_MAGIC = b"ARROW1", b"\xff\xff\xff\xff"
_MOST_PADDING = 58  # after the magic, from writers that align to 64 bytes
_END_MARK_BYTES = 8
_CUT = "it ends before its last rows do"
_AS_BYTES = {
    pa.string(): pa.binary(),
    pa.large_string(): pa.large_binary(),
    pa.string_view(): pa.binary_view(),
}


def _contents(path: str, file: pa.NativeFile) -> Iterator[pa.Schema | pa.RecordBatch]:
    """Yields the schema, and then the batches."""
    size, head = size_of(path), read_range(path, 0, len(FILE_MAGIC) + _MOST_PADDING)
    is_file = head.startswith(FILE_MAGIC)
    if is_file and read_range(path, size - len(FILE_MAGIC), len(FILE_MAGIC)) == FILE_MAGIC:
        yield (reader := pa.ipc.open_file(file)).schema
        yield from map(reader.get_batch, range(reader.num_record_batches))
        return
    # A file that has lost its footer still holds a stream, unless Polars wrote it.
    file.seek(len(head) - len(head.removeprefix(FILE_MAGIC).lstrip(b"\0")) if is_file else 0)
    try:
        yield (reader := pa.ipc.open_stream(file)).schema
        end = file.tell()
        for batch in reader:
            end = file.tell()
            yield batch
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None) or (file.tell() < size and not is_file):
            raise
        raise ValueError(_CUT) from None
    if is_file or file.tell() < end + _END_MARK_BYTES:  # Arrow stops there without an error
        raise ValueError(_CUT)


def read_schema(path: str) -> pa.Schema:
    with arrow_file(path) as file, damage_as_value_error(path):
        return next(_contents(path, file))


def record_batches(path: str, mapped: pa.Buffer | None = None) -> Iterator[pa.RecordBatch]:
    """Reads a file or its memory map. Raises ValueError where it is damaged, or lacks its end."""
    file = pa.BufferReader(mapped) if mapped else arrow_file(path, [size_of(path)])
    with file, damage_as_value_error(path):
        for batch in itertools.islice(_contents(path, file), 1, None):
            batch.validate()  # or a wrong length aborts the process
            for values in batch.columns:  # one bad character is the fault of its row alone
                kind = retyped(values.type, _AS_BYTES)
                (values if kind == values.type else values.view(kind)).validate(full=True)
            yield batch


def arrow_address(stamp: list[int | None], column: Column) -> str:
    return json.dumps([stamp, column])


def _read_column(path: str, address: str) -> Chunks:
    column = json.loads(address)[1]
    return (values_of(batch, column) for batch in record_batches(path))


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    return cell_blob(location, beat, _read_column)
