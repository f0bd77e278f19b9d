"""When most audio is missing: look for where it is, and name the flag that gets there."""

import itertools
import os
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from corpuslint.formats.reading import Input
from corpuslint.schema.urls import is_url

_MAX_FOLDERS = 3000
_MAX_ENTRIES = 500  # a folder with more is full of clips, not of further folders
_PROBES = 4


def suggest_flag(input: Input, missing: list[str], relative: bool) -> str | None:
    """`missing` is a sample of absolute paths; `relative` says whether the manifest had them so."""
    if is_url(input.path) or is_url(input.root):
        return None
    if relative:
        missing = [os.path.relpath(path, input.root) for path in missing if "\0" not in path]
    if not missing:
        return None
    for folder in itertools.islice(_nearby_folders(input), _MAX_FOLDERS):
        for old in _prefixes(folder, missing[:: max(len(missing) // _PROBES, 1)]):
            rest = [path.removeprefix(old).lstrip("/") for path in missing]
            if 2 * sum(os.path.isfile(os.path.join(folder, path)) for path in rest) > len(rest):
                return (
                    f"--map-path {shlex.quote(f'{old}={folder}')}"
                    if old
                    else f"--audio-root {shlex.quote(folder)}"
                )
    return None


def _prefixes(folder: str, probes: list[str]) -> Iterator[str]:
    """What would have to be cut from a path for the rest of it to be in this folder."""
    for path in probes:
        parts = PurePosixPath(path).parts
        for count in range(path.startswith("/"), min(len(parts), 32)):
            if os.path.isfile(os.path.join(folder, *parts[count:])):
                yield str(PurePosixPath(*parts[:count])) if count else ""


def _nearby_folders(input: Input) -> Iterator[str]:
    """Outwards from the manifest and the working directory, breadth first."""
    home = PurePosixPath(input.path if os.path.isdir(input.path) else os.path.dirname(input.path))
    starts = [(str(home), 3), (os.getcwd(), 2), *zip(map(str, home.parents), (2, 1, 0), strict=False)]
    seen: dict[str, int] = {}
    for start, reach in starts:
        queue = [(start, reach)]
        for folder, depth in queue:
            if folder not in seen:
                yield folder
            if seen.get(folder, -1) < depth and folder != "/":
                seen[folder] = depth
                queue += [(child, depth - 1) for child in _subfolders(folder)] if depth else []


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            listed = itertools.islice(entries, _MAX_ENTRIES)
            return sorted(
                entry.path
                for entry in listed
                if entry.is_dir() and entry.name[0] != "." and entry.name.isprintable()
            )
    except OSError:
        return []
