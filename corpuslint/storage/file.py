"""A file, or a span of one such as a member of an archive."""

import contextlib
import errno
import mmap
import os
import stat
from collections.abc import Iterable
from time import perf_counter

from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import Location
from corpuslint.storage.ahead import Ahead
from corpuslint.storage.blob import BUFFER_BYTES, Blob, BlobFile, Heartbeat

# It starts on a page. AMD processors copy far more slowly to just after one, where malloc may put it.
_buffer = memoryview(mmap.mmap(-1, BUFFER_BYTES, mmap.MAP_PRIVATE))
# Opening a file and reading its start takes less than this from the system's cache, and more from a disk.
_SLOW_SECONDS, _SECONDS_FOR_A_BYTE = 60e-6, 0.3e-9
_FLAGS = os.O_RDONLY | os.O_NONBLOCK  # never waits on a FIFO
_Request = tuple[Location, Heartbeat, int]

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
    """Returns the fault behind an error about a path. Any other is the machine's, and is raised again."""
    if error.errno not in _PATH_FAULTS:
        raise error
    # Granting permission changes neither size nor time.
    return AudioFault(*_PATH_FAULTS[error.errno], cacheable=False)


def irregular_file(mode: int) -> AudioFault:
    kind = _FILE_KINDS.get(stat.S_IFMT(mode), "a device")
    return AudioFault(Fault.UNREADABLE, f"it is {kind}, not a file")


class FileBlob(Blob):
    """Owns its descriptor. All of these share one buffer, so `head` is valid until the next is made."""

    __slots__ = ("_descriptor", "_is_whole", "_location", "_offset")

    def __init__(
        self, descriptor: int, size: int, location: Location, beat: Heartbeat, prefetch: int
    ) -> None:
        offset, count = location.byte_offset or 0, location.byte_count
        rest = max(size - offset, 0)
        self.size, self.beat = rest if count is None else min(count, rest), beat
        self._descriptor, self._offset, self._is_whole = descriptor, offset, self.size == size
        self._location = location
        try:
            self.head = _buffer[: os.preadv(descriptor, [_buffer[: min(prefetch, self.size)]], offset)]
        except OSError:
            os.close(descriptor)
            raise

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def fetch(self, position: int, count: int) -> bytes:
        data = os.pread(self._descriptor, count, self._offset + position)
        while len(data) < count:
            more = os.pread(self._descriptor, count - len(data), self._offset + position + len(data))
            if not more:
                raise OSError(errno.EIO, "the file shrank while it was being read")
            data += more
        return data

    def is_open_ended(self) -> bool:
        return self._offset > 0 and self._location.byte_count is None

    def own_path(self) -> str | None:
        return self._location.path if self._is_whole else None

    def for_decoder(self) -> int | BlobFile:
        if not self._is_whole:
            return BlobFile(self)
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        # libsndfile closes the descriptor when it fails, whatever it is told.
        return os.dup(self._descriptor)


def _descriptor(location: Location) -> int:
    try:
        return os.open(location.path or "", _FLAGS)
    except OSError as error:
        raise path_fault(error) from None


def _blob_of(descriptor: int, location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise irregular_file(status.st_mode)
    return FileBlob(descriptor, status.st_size, location, beat, prefetch)


class _Opener:
    """Threads do as little as they can, because each of their calls takes the GIL from the decoding."""

    def __init__(self) -> None:
        self.ahead = Ahead(self._here, _SLOW_SECONDS, 32, self._aside, self._allowance)
        self._reads_are_slow = False

    def _allowance(self, opened: Blob | int) -> float:
        return 0 if isinstance(opened, int) else len(opened.head) * _SECONDS_FOR_A_BYTE

    def _here(self, request: _Request) -> Blob | int:
        descriptor, start = _descriptor(request[0]), perf_counter()
        blob = _blob_of(descriptor, *request)
        self._reads_are_slow = perf_counter() - start > _SLOW_SECONDS / 2 + self._allowance(blob)
        return blob

    def _aside(self, request: _Request) -> int:
        location, _, prefetch = request
        descriptor = _descriptor(location)
        if self._reads_are_slow:
            with contextlib.suppress(OSError):  # it only fills the system's cache, and is met again
                offset, count = location.byte_offset or 0, min(prefetch, location.byte_count or prefetch)
                if hasattr(os, "posix_fadvise"):  # which macOS lacks
                    os.posix_fadvise(descriptor, offset, count, os.POSIX_FADV_WILLNEED)
                else:
                    os.pread(descriptor, count, offset)
        return descriptor


_files = _Opener().ahead


def expect(locations: Iterable[Location], beat: Heartbeat, prefetch: int) -> None:
    _files.expect((each, beat, prefetch) for each in locations if each.storage is None)


def read_start(path: str, target: memoryview) -> int:
    """The short way on a quick disk. Returns how many bytes it read, or 0 where `open_blob` must be asked."""
    if not _files.is_quick():
        return 0
    start = perf_counter()
    try:
        descriptor = os.open(path, _FLAGS)
        try:
            count = os.preadv(descriptor, (target,), 0)
        finally:
            os.close(descriptor)
    except OSError:
        return 0
    if perf_counter() - start > _SLOW_SECONDS + count * _SECONDS_FOR_A_BYTE:
        _files.doubt()
    return count


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    found = _files((location, beat, prefetch))
    return _blob_of(found, location, beat, prefetch) if isinstance(found, int) else found
