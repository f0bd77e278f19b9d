"""Reading chosen stretches of a file. Behind a URL that takes few requests, and no byte of any other."""

import bisect
import io
from collections.abc import Sequence
from typing import Any

from corpuslint.schema.urls import is_url
from corpuslint.storage.files import open_file, read_range

_AHEAD_BYTES = 8 << 20


class _Ranges(io.BufferedIOBase):
    def __init__(self, path: str, stops: Sequence[int]) -> None:
        self._path, self._stops = path, stops
        self._position = self._start = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._stops[-1])[whence]
        return self._position

    def read(self, count: Any = -1) -> bytes:
        end = self._stops[-1] if count < 0 else min(self._position + count, self._stops[-1])
        if end <= self._position:
            return b""
        place = self._position - self._start
        data = self._held[place : end - self._start] if place >= 0 else b""
        if (start := self._position + len(data)) < end:
            stop = min(self._stops[bisect.bisect_left(self._stops, end)], max(end, start + _AHEAD_BYTES))
            self._start, self._held = start, read_range(self._path, start, stop - start)
            data += self._held[: end - start]
        self._position += len(data)
        return data


def open_ranges(path: str, stops: Sequence[int]) -> Any:
    """A binary file that reads ahead, but past none of `stops`. They ascend, and nothing follows the last."""
    return _Ranges(path, stops) if is_url(path) else open_file(path)
