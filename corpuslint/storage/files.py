"""The files of an input, on a disk or behind a URL.

A failed request raises RunError, and never passes for an absent file. `os.path.join`, `dirname` and
`basename` work on URLs too; `normpath`, `realpath` and pathlib do not.
"""

import functools
import io
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

import xxhash

from corpuslint.schema.urls import is_on_web, is_url, without_query
from corpuslint.storage import fetched
from corpuslint.storage.buckets import RemoteFile, entries_in, entry_at
from corpuslint.storage.servers import Entry, hub_tree, repository_of

_READ_AHEAD_BYTES, _DIGEST_BYTES = 16 << 20, 4 << 20

# What this run has learnt of URLs, so that nothing is asked twice.
_entries: dict[str, Entry | None] = {}
_listings: dict[str, dict[str, Entry]] = {}


def forget() -> None:
    """Drops what was learnt of URLs, before each run."""
    _entries.clear()
    _listings.clear()
    fetched.current = fetched.Fetched()
    hub_tree.cache_clear()
    normalized_folder.cache_clear()
    local_copy.cache_clear()
    _downloads.cache_clear()
    forget_walk()


def forget_walk() -> None:
    _walked.cache_clear()


class Known(NamedTuple):
    """What one process of a run tells another of the URLs that it is to open."""

    sizes: Mapping[str, int] = {}
    kept: fetched.Fetched = fetched.Fetched()


def know_only(known: Known) -> None:
    """Takes over what another process has seen. Whatever is fetched must agree with its sizes."""
    fetched.current = known.kept
    _entries.clear()
    _entries.update((url, Entry(False, size)) for url, size in known.sizes.items())


def name_of(path: str) -> str:
    return without_query(path).rpartition("/")[2]


def _entry(url: str) -> Entry | None:
    url = url.rstrip("/")
    folder, name = os.path.split(url)
    above, step = os.path.split(folder)
    if not is_on_web(url):  # an index page has no sizes, and need not name every file
        if folder in _listings:
            return _listings[folder].get(name)
        if above in _listings and step not in _listings[above]:
            return None
    if url not in _entries:
        try:
            _entries[url] = entry_at(url)
        except FileNotFoundError:
            _entries[url] = None
    return _entries[url]


def exists(path: str) -> bool:
    return _entry(path) is not None if is_url(path) else os.path.exists(path)


def is_file(path: str) -> bool:
    return stamp_if_file(path) is not None


def is_folder(path: str) -> bool:
    return bool((entry := _entry(path)) and entry.is_folder) if is_url(path) else os.path.isdir(path)


def size_of(path: str) -> int:
    return stamp(path)[0] or 0


def stamp(path: str) -> list[int | None]:
    """Returns the size, and a number that changes with the content. A server may not give that one."""
    if not is_url(path):
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns]
    if (entry := _entry(path)) is None:
        raise FileNotFoundError(2, "no such object", path)
    return [entry.size, entry.version]


def stamp_if_file(path: str) -> tuple[int, int | None] | None:
    if is_url(path):
        return (entry.size, entry.version) if (entry := _entry(path)) and not entry.is_folder else None
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def resolved_folder(path: str) -> str:
    """Makes a path absolute, and follows any links."""
    if not is_url(path):
        return os.path.realpath(path)
    # Above a repository of the Hub, a guess at a path would name another one, and be denied.
    top = repository_of(path) or "/".join(path.split("/", 3)[:3])
    return (top + os.path.normpath("/" + path[len(top) :].lstrip("/"))).rstrip("/")


@functools.lru_cache(maxsize=4096)
def normalized_folder(folder: str) -> str:
    if is_url(folder):
        return resolved_folder(folder)
    # `..` after a symbolic link leads to the link's target's parent, so ask the file system.
    up_to, dots, rest = (folder + "/").rpartition("/../")
    if dots and "\0" not in up_to:
        folder = os.path.join(os.path.realpath(up_to + "/.."), rest.lstrip("/"))
    return os.path.normpath(folder)


def listing(folder: str) -> list[str]:
    """Returns the names in a folder, sorted. There are none if it is no folder."""
    if not is_url(folder):
        try:
            return sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
    if (folder := folder.rstrip("/")) not in _listings:
        try:
            _listings[folder] = entries_in(folder)
        except FileNotFoundError:
            _listings[folder] = {}
    return sorted(_listings[folder])


def walk(folder: str) -> Iterator[str]:
    """Yields the files at any depth, by their paths from the folder, sorted part by part.

    Names that start with a dot are skipped. Links are followed, but to no folder twice.
    """
    return _walk_bucket(folder.rstrip("/")) if is_url(folder) else iter(_walked(os.path.realpath(folder)))


@functools.lru_cache(maxsize=1)
def _walked(top: str) -> list[str]:
    """Each format looks through a folder in turn."""
    return list(_walk_disk(top))


def _walk_disk(top: str) -> Iterator[str]:
    seen: set[tuple[int, int]] = set()
    pending = [""]  # the route of a folder ends in a slash
    while pending:
        if (route := pending.pop()) and route[-1] != "/":
            yield route
            continue
        status = os.stat(path := os.path.join(top, route))
        if (status.st_dev, status.st_ino) not in seen:
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(path) as entries:
                are_folders = {
                    each.name: os.path.isdir(each) if each.is_symlink() else each.is_dir()
                    for each in entries
                    if each.name[0] != "."
                }
            names = sorted(are_folders, reverse=True)
            pending += [f"{route}{name}/" if are_folders[name] else route + name for name in names]


def _walk_bucket(top: str) -> Iterator[str]:
    if f"{top}/**" not in _listings:
        _listings[f"{top}/**"] = everything = entries_in(top, recursive=True)
        for route, entry in everything.items():
            while route:
                route, name = os.path.split(route)
                _listings.setdefault(os.path.join(top, route).rstrip("/"), {})[name] = entry
                entry = Entry(is_folder=True)
    routes = sorted(_listings[f"{top}/**"], key=lambda route: route.split("/"))
    return (route for route in routes if "/." not in f"/{route}")


def open_file(path: str, in_order: bool = False) -> BinaryIO:
    """Behind a URL each read is a request, unless `in_order` says that reading ahead will pay."""
    if not is_url(path):
        return open(path, "rb")
    raw = RemoteFile(path, size_of(path))
    return io.BufferedReader(raw, _READ_AHEAD_BYTES) if in_order else raw  # type: ignore[return-value]


def read_range(path: str, offset: int, count: int) -> bytes:
    """Returns fewer bytes only where the file ends."""
    with open_file(path) as file:
        file.seek(offset)
        return file.read(count)


@functools.cache
def _downloads() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="corpuslint-")


@functools.cache
def local_copy(path: str) -> str:
    """Returns a path on a disk, for a file that is read several times. A URL is fetched once."""
    if not is_url(path):
        return path
    descriptor, copy = tempfile.mkstemp(dir=_downloads().name)
    os.close(descriptor)
    copy_file(path, copy)
    return copy


def file_digest(path: str) -> str:
    digest = xxhash.xxh3_128()
    with open(local_copy(path), "rb") as file:
        while chunk := file.read(_DIGEST_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def copy_file(source: str, target: str | os.PathLike[str]) -> None:
    if not is_url(source):
        shutil.copyfile(source, target)
        return
    with open_file(source) as file, open(target, "wb") as copy:
        shutil.copyfileobj(file, copy, _READ_AHEAD_BYTES)
