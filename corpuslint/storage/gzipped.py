"""A span of what a gzipped file unpacks to. Spans that are opened in order cost one pass together."""

import contextlib
import gzip
import zlib
from typing import BinaryIO

from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import Location
from corpuslint.storage import files
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat
from corpuslint.storage.remote import absence_as_fault

MAX_HELD_BYTES = 256 << 20
BROKEN_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)
_GZIP = b"\x1f\x8b"


class Unpacked:
    """A shard's bytes from the start onwards, whether or not it is gzipped or behind a URL."""

    def __init__(self, path: str, beat: Heartbeat = lambda: None) -> None:
        self.path, self.beat = path, beat
        self._stored = files.open_file(path, in_order=True)
        self.is_gzipped = self._stored.peek(2).startswith(_GZIP)  # type: ignore[attr-defined]
        self._file: BinaryIO = gzip.GzipFile(fileobj=self._stored) if self.is_gzipped else self._stored  # type: ignore[assignment]
        self.read, self.tell = self._file.read, self._file.tell

    def __enter__(self) -> "Unpacked":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stored.close()

    def go_to(self, position: int) -> None:
        """Going backwards in a gzipped file starts it again."""
        while self.is_gzipped and self.tell() + BUFFER_BYTES < position and self.read(BUFFER_BYTES):
            self.beat()
        self._file.seek(position)


_last: dict[tuple[object, ...], Unpacked] = {}


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    path, size = str(location.path), location.byte_count or 0
    if size > MAX_HELD_BYTES:
        why = f"it is over {MAX_HELD_BYTES >> 20} MiB, the limit for a member of a gzipped shard"
        raise AudioFault(Fault.UNCHECKED, why)
    with absence_as_fault():
        key = (path, *files.stamp(path))
        shard = _last.pop(key, None) or Unpacked(path)  # so that no two threads have it at once
    with contextlib.suppress(KeyError):
        _last.popitem()[1].close()
    shard.beat = beat
    with contextlib.ExitStack() as unless_read:
        unless_read.callback(shard.close)
        try:
            shard.go_to(location.byte_offset or 0)
            data = shard.read(size)
        except BROKEN_GZIP as error:
            raise AudioFault(Fault.UNREADABLE, f"its shard cannot be unpacked: {error}") from None
        unless_read.pop_all()
    _last[key] = shard
    return Blob(memoryview(data), len(data), beat)
