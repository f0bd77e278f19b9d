"""Putting files into a copy, and refusing what the disk cannot hold or what would replace something."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from corpuslint.errors import NoRoomError, UsageError
from corpuslint.formats.writers.receipts import Receipts, recipe_of
from corpuslint.schema.urls import is_url, run_threads
from corpuslint.storage import fetched, files

_SPARE_BYTES = 16 << 20


def require_room(needed: float, place: Path, what: str = "The clean copy", advice: str = "") -> None:
    """`place` need not exist yet."""
    folder = next(each for each in (place, *place.parents) if each.is_dir())
    free = shutil.disk_usage(folder).free
    if needed and needed + _SPARE_BYTES > free and fetched.current.make_way():
        free = shutil.disk_usage(folder).free
    if needed and needed + _SPARE_BYTES > free:
        shown = str(folder).partition("/.corpuslint-staging")[0]
        raise NoRoomError(
            f"{what} needs {needed / 1e6:,.0f} MB, and the disk of {shown} has {free / 1e6:,.0f} MB free."
            + advice
        )


def new_place(target: Path, receipts: Receipts) -> Path:
    """Refuses a shard's place if it is taken, since what is there may be a hard link to an input."""
    if receipts.is_taken(target):
        raise UsageError(
            f"The copies of two inputs would both have a {target.name}. Check them in separate runs."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


_FICLONE = 0x40049409  # Linux's request to share a file's blocks until one side is written to
_COPIES_AT_ONCE = 4


def place_files(
    sources: Mapping[str, str | bytes],
    folder: Path,
    link: bool,
    further_bytes: float = 0,
    receipts: Receipts | None = None,
    skips_absent: bool = False,
) -> None:
    """`sources` has a path or the content for each target.

    Nothing is copied unless it all fits in `folder`, with `further_bytes`.
    """
    recipes = {target: recipe_of(source, link) for target, source in sources.items()}
    known = {
        target: recipe or "" for target, recipe in recipes.items() if recipe is not None or not skips_absent
    }
    with (receipts or Receipts()).writing(known) as due:
        for each in {target.rpartition("/")[0] for target in due}:
            os.makedirs(each, exist_ok=True)
        refusing: set[int] = set()  # devices
        copies, needed = list[tuple[str | bytes, str]](), further_bytes
        for target in due:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(target)  # it may be a link to an input
            if isinstance(source := sources[target], bytes):
                pass  # texts fit in the spare bytes, or fail as any output does
            elif is_url(source):
                needed += files.size_of(source)
            elif link and _linked(source, target):
                continue
            elif (status := os.stat(source)).st_dev in refusing or not _cloned(source, target):
                refusing.add(status.st_dev)
                needed += status.st_size
            else:
                continue
            copies.append((source, target))
        require_room(needed, folder)
        with run_threads(_COPIES_AT_ONCE) as pool:
            size = -(-len(copies) // (16 * _COPIES_AT_ONCE)) or 1
            list(pool.map(_copy_all, (copies[start : start + size] for start in range(0, len(copies), size))))


def _copy_all(copies: list[tuple[str | bytes, str]]) -> None:
    for source, target in copies:
        if isinstance(source, bytes):
            with open(target, "wb") as file:
                file.write(source)
        else:
            files.copy_file(source, target)


def _linked(source: str, target: str) -> bool:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        return False
    return True


def _cloned(source: str, target: str) -> bool:
    with open(source, "rb") as original, open(target, "wb") as clone:
        try:
            fcntl.ioctl(clone, _FICLONE, original.fileno())
        except OSError:
            return False
    return True
