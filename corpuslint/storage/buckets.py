"""Every request to whatever fsspec reaches, under one policy of retries and time-outs.

Only an object that is known to be absent is FileNotFoundError. A request that keeps failing is a RunError,
which no reader takes for a fault of its file.
"""

import contextlib
import errno
import io
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from corpuslint.errors import RunError, UsageError
from corpuslint.schema.urls import hidden, openable
from corpuslint.storage import fetched
from corpuslint.storage.retrying import Failure, attempts, patience
from corpuslint.storage.servers import S3, BadReply, Entry, Gcs, Hub, Relayed, System, Web

Answer = TypeVar("Answer")

_SYSTEMS: dict[tuple[str, ...], type[System]] = {
    ("http://", "https://"): Web,
    ("s3://", "s3a://"): S3,
    ("gs://", "gcs://"): Gcs,
    ("hf://buckets/",): System,
    ("hf://",): Hub,
}


def _headers_of(error: BaseException) -> Mapping[str, str]:
    """Each library keeps them in a place of its own."""
    for each in (error, error.__cause__):
        response = getattr(each, "response", each)
        if isinstance(response, dict):
            return response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        if headers := getattr(response, "headers", None):
            return headers
    return {}


def _retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds to wait, which a server may give as a date by its own clock."""
    from email.utils import mktime_tz, parsedate_tz  # each decoder process would pay for it at its start

    if (stated := headers.get("retry-after", "").strip()).replace(".", "", 1).isdecimal():
        return float(stated)
    if spent := re.search(r"\br=0\s*;\s*t=(\d+)", headers.get("ratelimit", "")):  # as the Hub says it
        return float(spent[1])
    then, now = parsedate_tz(stated), parsedate_tz(headers.get("date", ""))
    return max(mktime_tz(then) - (mktime_tz(now) if now else time.time()), 0) if then else 0


class _RequestFailure(Failure):
    def __init__(self, error: Any) -> None:
        self.is_stall = any("Timeout" in each.__name__ for each in type(error).__mro__)
        self.retry_after = _retry_after(_headers_of(error))
        why = f"{error.status} {error.message}" if hasattr(error, "request_info") else str(error)
        why = hidden(why).strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__
        if self.is_stall:
            why = f"the server was silent for {patience.timeout:g} s, the limit of --timeout"
        if self.retry_after:
            why += f", and it asks to wait {self.retry_after:,.0f} s"
        super().__init__(why)


def _ask(url: str, request: Callable[[System], Answer]) -> Answer:
    kind = next((kind for starts, kind in _SYSTEMS.items() if url.startswith(starts)), System)
    system = kind(openable(url), patience.timeout)

    def attempt() -> Answer:
        try:
            return request(system)
        except (UsageError, MemoryError):
            raise
        except (FileNotFoundError, NotADirectoryError) as error:
            if hasattr(error.__cause__, "server_message"):  # the Hub's way to deny a bucket
                raise _RequestFailure(error.__cause__) from None
            raise FileNotFoundError(errno.ENOENT, "no such object", hidden(url)) from None
        except Relayed as error:
            raise _RequestFailure(error.__cause__) from None
        except Exception as error:  # each library has errors of its own
            raise _RequestFailure(error) from None

    try:
        with patience.waiting() if system.has_timeout else contextlib.nullcontext():
            return attempts()(attempt)
    except _RequestFailure as failure:
        raise RunError(
            f"{hidden(url)} keeps failing. The last request failed: {failure}. That is the server, the"
            " network or the credentials, not the data, so no row was dropped. Run the same command again to"
            " resume."
        ) from None


def entry_at(url: str) -> Entry:
    return _ask(url, lambda system: system.entry())


def entries_in(url: str, recursive: bool = False) -> dict[str, Entry]:
    """Returns them by their paths from that folder. A recursive listing has only the files."""
    return _ask(url, lambda system: system.entries(recursive))


class RemoteFile(io.RawIOBase):
    """An object whose size is known. A read gives exactly its bytes, and is usually one request."""

    def __init__(self, url: str, size: int) -> None:
        # Arrow may read in a thread of its own, which has not the secrets of the run.
        self._url, self._size, self._position = openable(url), size, 0
        self._everything = b""  # from a server that ignores ranges

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        pieces = []
        while self._position < end:  # a server may cap the length of a range
            pieces.append(self._piece(self._position, end))
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def _piece(self, start: int, end: int) -> bytes:
        kept, end = fetched.current.find(self._url, start, end)

        def request(system: System) -> bytes:
            try:
                return system.read(start, end, self._size).content(start, end, self._size)
            except FileNotFoundError:
                raise BadReply("the object was there, and now is not") from None

        if not (data := kept or self._everything):
            data = _ask(self._url, request)
            fetched.current.keep(self._url, 0 if len(data) == self._size else start, data)
        if len(data) == self._size > end - start:
            self._everything, data = data, data[start:end]
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, target: Any) -> int:
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)
