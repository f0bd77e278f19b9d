"""An object behind a URL, or a span of one."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from corpuslint.errors import RunError
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import REMOTE, Location
from corpuslint.storage.ahead import Ahead
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat
from corpuslint.storage.files import open_file, read_range, size_of

_FIRST_BYTES, _HELD_BYTES = 4 << 20, 64 << 20  # nearly every clip is one request


class _RemoteBlob(Blob):
    __slots__ = ("_failure", "_file", "_offset", "_url")

    def __init__(self, head: bytes, size: int, beat: Heartbeat, url: str, offset: int) -> None:
        super().__init__(memoryview(head), size, beat)
        self._url, self._offset = url, offset
        self._file: BinaryIO | None = None
        self._failure: RunError | None = None

    def __exit__(self, *_: object) -> None:
        if self._failure:  # a decoder that meets it reports a damaged file
            raise self._failure

    def fetch(self, position: int, count: int) -> bytes:
        if self._failure:
            raise self._failure
        held = bytes(self.head[position : position + count])
        try:
            self._file = self._file or open_file(self._url, in_order=len(self.head) >= _FIRST_BYTES)
            self._file.seek(self._offset + position + len(held))
            return held + self._file.read(count - len(held))
        except RunError as failure:
            self._failure = failure
            raise


@contextlib.contextmanager
def absence_as_fault() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise AudioFault(Fault.MISSING, "no such file", cacheable=False) from None


def _start_of(request: tuple[Location, int]) -> tuple[bytes, int]:
    """Returns the first bytes, and the size of the whole."""
    (url, _, offset, count, *_), wanted = request
    url, offset = str(url), offset or 0
    rest = max(size_of(url) - offset, 0)
    size = rest if count is None else min(count, rest)
    return read_range(url, offset, min(wanted, size)), size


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
