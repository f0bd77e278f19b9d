"""Telling which files of the last run's copies can stay where they are, in place of being written again.

A file's receipt is a hash of its name, of a recipe that says what it was made from, and of its inode, size
and time once it was written. So it stays only if the recipe is the same and nobody has touched it.
"""

import contextlib
import itertools
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from corpuslint.schema.arrays import Keys
from corpuslint.schema.keys import positions_in
from corpuslint.schema.urls import is_url
from corpuslint.storage import files

_NONE = 0


class Receipts:
    """Targets lie under `staged`, which is published as `final`. Without those, everything is written."""

    def __init__(
        self,
        staged: Path | None = None,
        final: Path | None = None,
        earlier: bytes = b"",
        version: Callable[[], str] = str,
    ) -> None:
        self._staged, self._final = f"{staged}/", f"{final}/"
        self._earlier = np.frombuffer(earlier, np.uint64, len(earlier) // 8)
        self._issued: dict[str, int] = {}  # by name
        self._is_in_use = staged is not None
        self.version = version  # of the code, for the recipe of a file that is no plain copy
        self.staying: set[str] = set()  # by name, from `final`

    def __reduce__(self) -> tuple[Any, ...]:
        return Receipts, ()  # a cluster's workers only render

    def place_of(self, target: Path) -> Path:
        """Returns where a file of a copy can be read now."""
        name = str(target).removeprefix(self._staged)
        return Path(self._final, name) if name in self.staying else target

    def is_taken(self, target: Path) -> bool:
        return os.path.lexists(self.place_of(target))

    @contextlib.contextmanager
    def writing(self, recipes: Mapping[str, str]) -> Iterator[list[str]]:
        """Gives the targets that the block must write. `recipes` is by target, and empty where unknown."""
        names = [target.removeprefix(self._staged) for target in recipes]
        stays = np.zeros(len(names), bool)
        if len(self._earlier):
            found = _receipts(self._final, names, list(recipes.values()))
            # What another input has staged would be published in its place.
            is_free = np.array([name not in self._issued or name in self.staying for name in names], bool)
            stays = is_free & (found != _NONE) & (positions_in(self._earlier, found) >= 0)
            self._issued.update(zip(names, found.tolist(), strict=True))
        due, names_due = (list(itertools.compress(each, (~stays).tolist())) for each in (recipes, names))
        self.staying.update(itertools.compress(names, stays.tolist()))
        self.staying.difference_update(names_due)
        yield due
        if self._is_in_use:
            written = _receipts(self._staged, names_due, [recipes[target] for target in due])
            self._issued.update(zip(names_due, written.tolist(), strict=True))

    def issued(self) -> bytes:
        return np.fromiter(self._issued.values(), np.uint64).tobytes()


def recipe_of(source: str | bytes, link: bool) -> str | None:
    """It is None if there is no such file, and empty if its server does not tell when it changes."""
    if isinstance(source, bytes):
        return xxhash.xxh3_128_hexdigest(source)
    if is_url(source):
        stamp = files.stamp_if_file(source)
        return stamp and ("" if stamp[1] is None else f"{source}\0{stamp}")
    try:
        file = os.stat(source)
    except (OSError, ValueError):
        return None
    # Files out of one archive may be alike in size and time. Making a link moves the time of the inode.
    changed = "linked" if link else file.st_ctime_ns
    recipe = f"{source}\0{file.st_ino} {file.st_size} {file.st_mtime_ns} {changed}"
    return recipe if stat.S_ISREG(file.st_mode) else None


def _receipts(folder: str, names: list[str], recipes: list[str]) -> Keys:
    def receipt(name: str, recipe: str) -> int:
        try:
            file = os.lstat(folder + name)
        except OSError:
            return _NONE
        text = f"{name}\0{recipe}\0{file.st_ino} {file.st_size} {file.st_mtime_ns}"
        return xxhash.xxh3_64_intdigest(text.encode(errors="surrogateescape")) if recipe else _NONE

    return np.fromiter(map(receipt, names, recipes), np.uint64, len(names))
