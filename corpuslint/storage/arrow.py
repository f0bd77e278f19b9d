"""Arrow files and streams: their record batches, and the audio in cells that are no plain span of the file.

The address of such a cell names a column, and its offset is a row.
"""

import contextlib
import json
from collections.abc import Iterator

import pyarrow as pa

from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.cells import Chunks, Column, arrow_file, cell_blob, damage_as_value_error, values_of
from corpuslint.storage.files import size_of

FILE_MAGIC, STREAM_MAGIC = b"ARROW1", b"\xff\xff\xff\xff"
_MOST_PADDING = 58  # after the magic, from writers that align to 64 bytes
_END_MARK_BYTES = 8
_CUT = "it ends before its last rows do"


@contextlib.contextmanager
def _reader(file: pa.NativeFile, size: int) -> Iterator[pa.ipc.RecordBatchStreamReader]:
    """Opens the stream that any Arrow file holds, which can be read even if the file's end is lost."""
    with file, damage_as_value_error():
        head = file.read(len(FILE_MAGIC) + _MOST_PADDING)
        rest = head.removeprefix(FILE_MAGIC).lstrip(b"\0") if head.startswith(FILE_MAGIC) else head
        file.seek(len(head) - len(rest))
        try:
            yield pa.ipc.open_stream(file)
        except (pa.ArrowInvalid, OSError) as error:
            if getattr(error, "errno", None) or file.tell() < size:
                raise
            raise ValueError(_CUT) from None


def _without_text(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_text(field.type)) for field in kind])
    return {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(kind, kind)


def read_schema(path: str) -> pa.Schema:
    with _reader(arrow_file(path), size_of(path)) as reader:
        return reader.schema


def record_batches(source: str | pa.Buffer) -> Iterator[pa.RecordBatch]:
    """Reads a file or its memory map. Raises ValueError where it is damaged, or lacks its end mark."""
    if isinstance(source, str):
        size = size_of(source)
        file = arrow_file(source, [size])
    else:
        file, size = pa.BufferReader(source), source.size
    with _reader(file, size) as reader:
        end = file.tell()
        for batch in reader:
            batch.validate()  # or a wrong length aborts the process
            for values in batch.columns:  # one bad character is the fault of its row alone
                kind = _without_text(values.type)
                (values if kind == values.type else values.view(kind)).validate(full=True)
            end = file.tell()
            yield batch
        if file.tell() < end + _END_MARK_BYTES:  # Arrow stops there without an error
            raise ValueError(_CUT)


def arrow_address(stamp: list[int | None], column: Column) -> str:
    return json.dumps([stamp, column])


def _read_column(path: str, address: str) -> Chunks:
    column = json.loads(address)[1]
    return (values_of(batch, column) for batch in record_batches(path))


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    return cell_blob(location, beat, _read_column)
