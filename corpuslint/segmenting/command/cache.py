"""The cache of features, models and pieces: one file for each, named after what it was made from."""

import contextlib
import os
import re
import time
import uuid
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import xxhash

from corpuslint.errors import RunError
from corpuslint.outputs.spool import TEMPORARY
from corpuslint.schema.arrays import Keys

T = TypeVar("T")

_NAME = re.compile(r"([0-9a-f]{16})-[0-9a-f]{16}(\.[a-z]+)")
_CHECKSUM_BYTES = 8
_DRAFT_SECONDS = 86_400  # after which no other run can still be writing it


def key_of(*values: object) -> int:
    return xxhash.xxh3_64_intdigest(repr(values).encode())


class FileCache:
    """A file's `unit` says what it is about, and the rest of its name which version of that."""

    def __init__(self, folder: Path, is_shared: bool) -> None:
        self._folder, self._is_shared = Path(os.path.abspath(folder)), is_shared
        self._used: set[str] = set()

    def place(self, unit: int, kind: str, *made_from: object) -> Path:
        if not self._used:
            self._folder.mkdir(parents=True, exist_ok=True)
        self._used.add(name := f"{unit:016x}-{key_of(*made_from):016x}.{kind}")
        return self._folder / name

    def sweep(self, units: Keys) -> None:
        """Removes what this run has replaced and, from a cache of its own, all that is not of `units`."""
        replaced = {found.groups() for found in map(_NAME.fullmatch, self._used) if found}
        units = np.sort(units)
        for path in self._folder.glob("*-*"):
            if path.name.endswith(TEMPORARY):
                with contextlib.suppress(OSError):
                    if not self._is_shared or path.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                        path.unlink()
            elif path.name not in self._used and (found := _NAME.fullmatch(path.name)):
                unit = np.uint64(int(found[1], 16))
                is_gone = unit not in units[np.searchsorted(units, unit) :][:1]
                if found.groups() in replaced or (is_gone and not self._is_shared):
                    path.unlink(missing_ok=True)


def read_record(path: Path | str, kind: type[T]) -> T:
    return msgspec.msgpack.decode(Path(path).read_bytes(), type=kind)


def write_whole(path: Path, data: bytes) -> None:
    draft = Path(f"{path}.{uuid.uuid4().hex}{TEMPORARY}")
    try:
        draft.write_bytes(data)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def store(path: Path, data: bytes) -> None:
    write_whole(path, xxhash.xxh3_64_digest(data) + data)


def stored(path: Path) -> bytes | None:
    """Returns None if the file is absent or damaged."""
    with contextlib.suppress(FileNotFoundError):
        whole = path.read_bytes()
        if xxhash.xxh3_64_digest(data := whole[_CHECKSUM_BYTES:]) == whole[:_CHECKSUM_BYTES]:
            return data
    return None


def fetched(path: Path) -> bytes:
    """Returns what this run has stored or found."""
    if not (data := stored(path)):
        raise RunError(f"{path} has left the cache during the run. Run the same command again.")
    return data
