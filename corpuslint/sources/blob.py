"""A file's bytes, with the first of them in a buffer that is reused from file to file."""

import errno
import io
import os
import stat
from collections.abc import Callable
from typing import Any

from corpuslint.model.facts import AudioFault, Fault

BUFFER_BYTES = 1 << 20
_buffer = memoryview(bytearray(BUFFER_BYTES))

Heartbeat = Callable[[], None]

_FILE_KINDS = {
    stat.S_IFDIR: "a directory",
    stat.S_IFIFO: "a named pipe (FIFO)",
    stat.S_IFSOCK: "a socket",
}
_PATH_FAULTS = {
    errno.ENOENT: (Fault.MISSING, "no such file"),
    errno.ENOTDIR: (Fault.MISSING, "part of the path is not a folder"),
    errno.ENAMETOOLONG: (Fault.MISSING, "the name is too long for a file"),
    errno.ELOOP: (Fault.UNREADABLE, "the path is a loop of symbolic links"),
    errno.EACCES: (Fault.UNREADABLE, "permission to read it is denied"),
    errno.EPERM: (Fault.UNREADABLE, "permission to read it is denied"),
}


def path_fault(error: OSError) -> AudioFault:
    """The fault behind an error about a path. Any other error is the machine's, and is raised again."""
    if error.errno not in _PATH_FAULTS:
        raise error
    # Granting permission changes neither size nor time.
    return AudioFault(*_PATH_FAULTS[error.errno], cacheable=False)


def irregular_file(mode: int) -> AudioFault:
    kind = _FILE_KINDS.get(stat.S_IFMT(mode), "a device")
    return AudioFault(Fault.UNREADABLE, f"it is {kind}, not a file")


def open_regular(path: str) -> tuple[int, int]:
    """A descriptor and the size. Never blocks on a FIFO."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise path_fault(error) from None
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise irregular_file(status.st_mode)
    return descriptor, status.st_size


class Blob:
    """The bytes of an open file from `offset` on. `head` is valid until the next Blob is made."""

    __slots__ = ("beat", "descriptor", "head", "offset", "size")

    def __init__(
        self, descriptor: int, size: int, beat: Heartbeat, offset: int = 0, prefetch: int = BUFFER_BYTES
    ) -> None:
        self.descriptor = descriptor
        self.offset = offset
        self.size = max(size - offset, 0)
        self.beat = beat
        self.head = _buffer[: os.preadv(descriptor, [_buffer[: min(prefetch, self.size)]], offset)]

    def __enter__(self) -> "Blob":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def view(self, position: int, count: int) -> memoryview | bytes:
        """Up to `count` bytes, without a copy where they are in the buffer."""
        if position + count <= len(self.head):
            return self.head[position : position + count]
        count = min(count, self.size - position)
        if count <= 0:
            return b""
        self.beat()
        data = os.pread(self.descriptor, count, self.offset + position)
        while len(data) < count:
            more = os.pread(self.descriptor, count - len(data), self.offset + position + len(data))
            if not more:
                raise OSError(errno.EIO, "the file shrank while it was being read")
            data += more
        return data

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
