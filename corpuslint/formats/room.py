"""Refusing to write what the disk cannot hold, or what would replace something."""

import os
import shutil
from pathlib import Path

from corpuslint.errors import NoRoomError, UsageError

_SPARE_BYTES = 16 << 20


def require_room(needed: float, place: Path, what: str = "The clean copy", advice: str = "") -> None:
    """`place` need not exist yet."""
    folder = next(each for each in (place, *place.parents) if each.is_dir())
    free = shutil.disk_usage(folder).free
    if needed and needed + _SPARE_BYTES > free:
        shown = str(folder).partition("/.corpuslint-staging")[0]
        raise NoRoomError(
            f"{what} needs {needed / 1e6:,.0f} MB, and the disk of {shown} has {free / 1e6:,.0f} MB free."
            + advice
        )


def new_place(target: Path) -> Path:
    """For a shard of a copy. Whatever is there already may be a hard link to an input."""
    if os.path.lexists(target):
        raise UsageError(
            f"The copies of two inputs would both have a {target.name}. Check them in separate runs."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    return target
