"""An object behind a URL, or a span of one."""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

from corpuslint.model.facts import AudioFault, Fault
from corpuslint.model.locations import Location
from corpuslint.sources.blob import BUFFER_BYTES, Blob, Heartbeat
from corpuslint.sources.buckets import fetch
from corpuslint.sources.files import open_file, size_of

_HELD_BYTES = 32 << 20  # nearly every clip is one request


class _RemoteBlob(Blob):
    __slots__ = ("_file", "_offset", "_url")

    def __init__(self, head: bytes, size: int, beat: Heartbeat, url: str, offset: int) -> None:
        super().__init__(memoryview(head), size, beat)
        self._url, self._offset = url, offset
        self._file: BinaryIO | None = None

    def fetch(self, position: int, count: int) -> bytes:
        held = bytes(self.head[position : position + count])
        self._file = self._file or open_file(self._url, in_order=len(self.head) >= _HELD_BYTES)
        self._file.seek(self._offset + position + len(held))
        return held + self._file.read(count - len(held))


@contextlib.contextmanager
def absence_as_fault() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise AudioFault(Fault.MISSING, "no such file", cacheable=False) from None


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    url, offset, count = str(location.path), location.byte_offset or 0, location.byte_count
    wanted = min(
        _HELD_BYTES if prefetch >= BUFFER_BYTES else prefetch, _HELD_BYTES if count is None else count
    )
    with absence_as_fault():
        try:
            head = fetch(url, offset, offset + wanted) if wanted else b""
        except OSError:
            if size_of(url) > offset:  # an empty object has no range to give
                raise
            head = b""
        if len(head) > wanted:  # the server has ignored the range
            head = head[offset : None if count is None else offset + count]
            size = len(head)
        elif len(head) < wanted:
            size = len(head)
        else:
            size = size_of(url) - offset if count is None else count
    return _RemoteBlob(head, size, beat, url, offset)
