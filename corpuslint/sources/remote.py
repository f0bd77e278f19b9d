"""An object behind a URL, or a span of one."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from corpuslint.model.facts import AudioFault, Fault
from corpuslint.model.locations import REMOTE, Location
from corpuslint.sources.ahead import Ahead
from corpuslint.sources.blob import BUFFER_BYTES, Blob, Heartbeat
from corpuslint.sources.buckets import fetch
from corpuslint.sources.files import open_file, read_range, size_of

_FIRST_BYTES, _HELD_BYTES = 4 << 20, 64 << 20  # nearly every clip is one request


class _RemoteBlob(Blob):
    __slots__ = ("_file", "_offset", "_url")

    def __init__(self, head: bytes, size: int, beat: Heartbeat, url: str, offset: int) -> None:
        super().__init__(memoryview(head), size, beat)
        self._url, self._offset = url, offset
        self._file: BinaryIO | None = None

    def fetch(self, position: int, count: int) -> bytes:
        held = bytes(self.head[position : position + count])
        self._file = self._file or open_file(self._url, in_order=len(self.head) >= _FIRST_BYTES)
        self._file.seek(self._offset + position + len(held))
        return held + self._file.read(count - len(held))


@contextlib.contextmanager
def absence_as_fault() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise AudioFault(Fault.MISSING, "no such file", cacheable=False) from None


def _start_of(request: tuple[Location, int]) -> tuple[bytes, int]:
    """The first bytes, and the size of the whole."""
    (url, _, offset, count, *_), wanted = request
    url, offset, wanted = str(url), offset or 0, wanted if count is None else min(wanted, count)
    try:
        head = fetch(url, offset, offset + wanted) if wanted else b""
    except FileNotFoundError:
        raise
    except OSError:
        if size_of(url) > offset:  # an empty object has no range to give
            raise
        head = b""
    if len(head) > wanted:  # the server has ignored the range
        head = head[offset : None if count is None else offset + count]
    if len(head) != wanted:
        return head, len(head)
    return head, size_of(url) - offset if count is None else count


_starts = Ahead(_start_of, slow=0)


def _wanted(prefetch: int) -> int:
    return _FIRST_BYTES if prefetch >= BUFFER_BYTES else prefetch


def expect(locations: Iterable[Location], prefetch: int) -> None:
    _starts.expect((each, _wanted(prefetch)) for each in locations if each.storage == REMOTE)


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    url, offset = str(location.path), location.byte_offset or 0
    with absence_as_fault():
        head, size = _starts((location, _wanted(prefetch)))
        if prefetch >= BUFFER_BYTES and len(head) < size <= _HELD_BYTES:  # decoders seek back and forth
            head += read_range(url, offset + len(head), size - len(head))
    return _RemoteBlob(head, size, beat, url, offset)
