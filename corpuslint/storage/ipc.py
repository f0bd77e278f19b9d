"""The record batches of an Arrow file or stream, without the bytes of their audio if those are not packed."""

import io
import mmap
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.storage.cells import SAMPLES, Column, damage_as_value_error
from corpuslint.storage.files import read_range, size_of

FILE_MAGIC, STREAM_MAGIC = b"ARROW1", b"\xff\xff\xff\xff"
_RECORD_BATCH = 3
# The places of fields in their tables, from Arrow's Message.fbs.
_KIND, _HEADER, _BODY_LENGTH, _COMPRESSION = 1, 2, 3, 3
_MAX_HEADER_BYTES = 64 << 20
_MOST_PADDING = 56  # after the magic, from writers that align to 64 bytes
_PIECE_BYTES = 16 << 20
_CUT = "it ends before its last rows do"


class Stored(NamedTuple):
    batch: pa.RecordBatch
    hole: int | None  # where in the file the bytes lie that were left out, and read as zeros


def _number(data: bytes, kind: str, position: int) -> int:
    if not 0 <= position <= len(data) - struct.calcsize(kind):
        raise ValueError("the header of a batch is not valid")
    return int(struct.unpack_from("<" + kind, data, position)[0])


def _field(data: bytes, table: int, place: int) -> int:
    """Where a field of a FlatBuffers table lies, or 0 if it is absent."""
    layout, entry = table - _number(data, "i", table), 4 + 2 * place
    offset = _number(data, "H", layout + entry) if entry < _number(data, "H", layout) else 0
    return offset and table + offset


def _plain_body_size(header: bytes) -> int:
    """0 unless the message is a record batch that is not compressed."""
    message = _number(header, "I", 0)
    kind, batch, length = (_field(header, message, place) for place in (_KIND, _HEADER, _BODY_LENGTH))
    if not (kind and batch and length) or _number(header, "B", kind) != _RECORD_BATCH:
        return 0
    is_packed = _field(header, batch + _number(header, "I", batch), _COMPRESSION)
    return 0 if is_packed else _number(header, "q", length)


class _Messages(io.RawIOBase):
    """Arrow asks for each message's marker, length, header and body in turn.

    A plain body is handed over as blank memory, which costs nothing until `fill` reads into it.
    """

    def __init__(self, path: str) -> None:
        self._path, self._size = path, size_of(path)
        self._position = self._header_size = self._body_size = 0
        self._word = self._read(8)
        if self._word.startswith(FILE_MAGIC):
            padding = self._read(_MOST_PADDING + 8)
            self._word, self._position = b"", self._position - len(padding.lstrip(b"\0"))
        self.blank: tuple[mmap.mmap, int] | None = None  # with its position in the file

    def readable(self) -> bool:
        return True

    def _advance(self, count: int) -> int:
        if not 0 <= count <= self._size - self._position:
            raise ValueError(_CUT)
        self._position += count
        return self._position - count

    def _read(self, count: int) -> bytes:
        return read_range(self._path, self._advance(count), count)

    def read(self, count: int = -1) -> Any:
        if self._body_size:
            start, self._body_size = self._advance(count), 0
            self.blank = (mmap.mmap(-1, count, mmap.MAP_PRIVATE), start)
            return self.blank[0]
        if self._header_size:
            header, self._header_size = self._read(count), 0
            self._body_size = _plain_body_size(header)
            return header
        if count != 4:
            return self._read(count)
        words = self._word or self._read(8)
        word, self._word = words[:4], words[4:]
        if word != STREAM_MAGIC:
            self._header_size = int.from_bytes(word, "little")
            if self._word or self._header_size > _MAX_HEADER_BYTES:
                raise ValueError("the header of a batch is not valid")
        return word

    def fill(self, hole: pa.Buffer | None) -> int | None:
        """Reads the last body, apart from one of its buffers. Returns where that lies in the file."""
        if not self.blank:
            return None
        (body, origin), self.blank = self.blank, None
        skipped = hole.address - np.frombuffer(body, np.uint8).ctypes.data if hole else -1
        has_hole = hole is not None and 0 <= skipped < len(body)
        parts = [(0, skipped), (skipped + len(hole or ""), len(body))] if has_hole else [(0, len(body))]
        for first, end in parts:
            for start in range(first, end, _PIECE_BYTES):
                stop = min(start + _PIECE_BYTES, end)
                body[start:stop] = read_range(self._path, origin + start, stop - start)
        return origin + skipped if has_hole else None


def _data_buffer(batch: pa.RecordBatch, column: Column) -> pa.Buffer | None:
    values = batch[column[0]]
    for name in column[1:]:
        values = values.field(name)
    if pa.types.is_struct(values.type):
        return values.field(SAMPLES).values.buffers()[1]
    return values.buffers()[2] if values.type in (pa.binary(), pa.large_binary()) else None


def _without_text(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_text(field.type)) for field in kind])
    return {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(kind, kind)


def read_schema(path: str) -> pa.Schema:
    with damage_as_value_error():
        return pa.ipc.open_stream(_Messages(path)).schema


def record_batches(path: str, left_out: Column | None = None) -> Iterator[Stored]:
    """Raises ValueError where the file is damaged, or lacks the mark that ends it."""
    messages = _Messages(path)
    with damage_as_value_error():
        for batch in pa.ipc.open_stream(messages):
            batch.validate()  # or a wrong length aborts the process
            hole = messages.fill(_data_buffer(batch, left_out) if left_out else None)
            for values in batch.columns:  # one bad character is the fault of its row alone
                kind = _without_text(values.type)
                (values if kind == values.type else values.view(kind)).validate(full=True)
            yield Stored(batch, hole)
