"""The bytes of one recording, wherever they are stored."""

import io
from collections.abc import Callable
from typing import Any

BUFFER_BYTES = 1 << 20

Heartbeat = Callable[[], None]


class Blob:
    """`head` holds the first bytes. A storage that does not hold them all there overrides `fetch`."""

    __slots__ = ("beat", "head", "size")

    def __init__(self, head: memoryview, size: int, beat: Heartbeat) -> None:
        self.head, self.size, self.beat = head, size, beat

    def __enter__(self) -> "Blob":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def fetch(self, position: int, count: int) -> bytes:
        """Exactly these bytes, which lie inside the blob."""
        return bytes(self.head[position : position + count])

    def for_decoder(self) -> "int | BlobFile":
        """A new file object or descriptor, which the decoder closes."""
        return BlobFile(self)

    def view(self, position: int, count: int) -> memoryview | bytes:
        """Up to `count` bytes, without a copy where they are in `head`."""
        if position + count <= len(self.head):
            return self.head[position : position + count]
        count = min(count, self.size - position)
        if count <= 0:
            return b""
        self.beat()
        return self.fetch(position, count)

    def read(self, position: int, count: int) -> bytes:
        return bytes(self.view(position, count))

    def read_through(self) -> None:
        """Read every byte plainly: decoders report a failing disk as a damaged file."""
        for position in range(0, self.size, BUFFER_BYTES):
            self.view(position, BUFFER_BYTES)


class BlobFile(io.RawIOBase):
    """A Blob as a file object, so that a decoder can open nothing else."""

    def __init__(self, blob: Blob) -> None:
        self._blob = blob
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        data = self._blob.view(self._position, len(target))
        target[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._blob.size)[whence])
        return self._position
