"""Requests to whatever fsspec reaches. Only an object that is known to be absent is FileNotFoundError."""

import contextlib
import errno
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import xxhash

from corpuslint.errors import UsageError
from corpuslint.model.urls import hidden, openable

_PACKAGES = {
    **dict.fromkeys(("s3", "s3a"), ("s3fs", "s3")),
    **dict.fromkeys(("gs", "gcs"), ("gcsfs", "gcs")),
    **dict.fromkeys(("http", "https"), ("aiohttp", "http")),
    "hf": ("huggingface_hub", "hf"),
}
_VERSION_KEYS = ("ETag", "etag", "generation", "blob_id", "Last-Modified", "LastModified", "mtime", "modify")


class Entry(NamedTuple):
    is_folder: bool
    size: int = 0
    version: int | None = None  # changes with the content, if the server tells


def _system(url: str) -> tuple[Any, str]:
    import fsspec  # only a run with a URL pays for it

    scheme = url.partition(":")[0]
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        if scheme not in _PACKAGES:
            raise UsageError(f"{scheme}:// needs another package. {error}.") from None
        package, extra = _PACKAGES[scheme]
        raise UsageError(
            f"{scheme}:// needs the package {package} (the `{extra}` extra). Run: pip install {package}"
        ) from None
    except ValueError:
        raise UsageError(f"{hidden(url)}: fsspec knows no URLs that start with {scheme}://.") from None
    system = fsspec.get_filesystem_class(scheme)  # not url_to_fs, for which :: chains to further systems
    url = openable(url)
    options = system._get_kwargs_from_urls(url) | {"use_listings_cache": False}
    return system(**options), url if scheme.startswith("http") else system._strip_protocol(url)


@contextlib.contextmanager
def _asking(url: str) -> Iterator[tuple[Any, str]]:
    """Each library has errors of its own, and fsspec calls every failed HTTP request a missing file."""
    try:
        yield _system(url)
    except (UsageError, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ if url.startswith("http") and error.__cause__ else error
        if isinstance(cause, FileNotFoundError | NotADirectoryError) or getattr(cause, "status", None) in (
            404,
            410,
        ):
            raise FileNotFoundError(errno.ENOENT, "no such object", hidden(url)) from None
        why = f"{cause.status} {cause.message}" if hasattr(cause, "request_info") else str(cause)  # type: ignore[attr-defined]
        why = hidden(why).strip().partition("\n")[0].rstrip(".")[:300] or type(cause).__name__
        raise OSError(errno.EIO, f"The request failed: {why}", hidden(url)) from None


def _entry(details: dict[str, Any]) -> Entry:
    version = next((str(details[key]) for key in _VERSION_KEYS if details.get(key)), None)
    return Entry(
        details["type"] == "directory",
        details.get("size") or 0,
        xxhash.xxh3_64_intdigest(version.encode()) >> 1 if version else None,
    )


def entry_at(url: str) -> Entry:
    with _asking(url) as (system, path):
        details = system.info(path)
        if details["type"] != "directory" and details.get("size") is None:
            details["size"] = len(system.cat_file(path))
        return _entry(details)


def entries_in(url: str, recursive: bool = False) -> dict[str, Entry]:
    """By their paths from that folder. A recursive listing has only the files."""
    with _asking(url) as (system, path):
        top = path.rstrip("/") + "/"
        found = system.find(path, detail=True).values() if recursive else system.ls(path, detail=True)
        return {
            name: _entry(each)
            for each in found
            if each["name"].startswith(top)
            and (name := each["name"].removeprefix(top).rstrip("/"))
            and (each["type"] == "directory" or not each["name"].endswith("/"))
            and not {"", ".", ".."} & set(name.split("/"))
        }


def fetch(url: str, start: int | None = None, end: int | None = None) -> bytes:
    """One request. A web server may ignore the range, and send everything."""
    with _asking(url) as (system, path):
        return system.cat_file(path, start=start, end=end)


class RemoteFile(io.RawIOBase):
    """Each read is one request, for exactly those bytes."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0
        self._everything: bytes | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if end <= start:
            return b""
        data = self._everything or fetch(self._url, start, end)
        if len(data) == self._size > end - start:
            self._everything, data = data, data[start:end]
        if len(data) != end - start:
            raise OSError(errno.EIO, "The server sent another number of bytes than was asked for", self._url)
        self._position = end
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, target: Any) -> int:
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)
