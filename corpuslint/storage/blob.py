"""The bytes of one recording, wherever they are stored."""

import io
import struct
from collections.abc import Callable
from typing import Any

BUFFER_BYTES = 1 << 20
_FURTHEST = 1 << 62  # a damaged header can send a decoder anywhere
_IEEE_FLOAT = 3

Heartbeat = Callable[[], None]


def float_wav_header(rate: int, channels: int, size: int) -> bytes:
    """Returns what makes `size` bytes of 32-bit floats a WAV file, for audio that is stored as no file."""
    frame = 4 * channels
    layout = (16, _IEEE_FLOAT, channels, rate, rate * frame % (1 << 32), frame, 32)
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", 36 + size, b"WAVEfmt ", *layout, b"data", size)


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
        """Reads exactly these bytes, which lie inside the blob."""
        return bytes(self.head[position : position + count])

    def for_decoder(self) -> "int | BlobFile":
        """Returns a new file object or descriptor, which the decoder closes."""
        return BlobFile(self)

    def is_open_ended(self) -> bool:
        """Returns whether other members of an archive may follow the recording."""
        return False

    def own_path(self) -> str | None:
        """Returns the file of which this is the whole, for a decoder that goes by names."""
        return None

    def part(self, start: int, size: int | None = None) -> "Blob":
        """Returns a span, which is valid while this blob is open."""
        return self if not start and size is None else _Part(self, start, size)

    def view(self, position: int, count: int) -> memoryview | bytes:
        """Returns up to `count` bytes, without a copy where they are in `head`."""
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
        """Reads every byte plainly, since decoders report a failing disk as a damaged file."""
        for position in range(0, self.size, BUFFER_BYTES):
            self.view(position, BUFFER_BYTES)


class _Part(Blob):
    __slots__ = ("_start", "_whole")

    def __init__(self, whole: Blob, start: int, size: int | None) -> None:
        size = whole.size - start if size is None else size
        super().__init__(whole.head[start : start + size], size, whole.beat)
        self._whole, self._start = whole, start

    def is_open_ended(self) -> bool:
        return self._whole.is_open_ended()

    def fetch(self, position: int, count: int) -> bytes:
        return self._whole.fetch(self._start + position, count)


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
        self._position = min(max(0, offset + (0, self._position, self._blob.size)[whence]), _FURTHEST)
        return self._position
