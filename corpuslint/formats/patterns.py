"""Patterns that stand for many paths: brace ranges and globs."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.schema.urls import is_url, without_query
from corpuslint.storage import files

MAX_SHARDS = 1_000_000
# NeMo writes its braces as _OP_ and _CL_, which no shell touches.
_BRACES = re.compile(r"(?:\{|_OP_)(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{},]*(?:,[^{},]*)+))(?:\}|_CL_)")


def has_braces(path: str) -> bool:
    return _BRACES.search(path) is not None


def without_braces(pattern: str) -> list[str]:
    """Expands {000..127} and {dev,test} as a shell does."""
    pieces = _BRACES.split(pattern)
    groups = [pieces[at : at + 3] for at in range(1, len(pieces), 4)]
    counts = (
        abs(int(last) - int(first)) + 1 if first else words.count(",") + 1 for first, last, words in groups
    )
    if math.prod(counts) > MAX_SHARDS:
        raise UsageError(f"{pattern} stands for over {MAX_SHARDS:,} files, the limit for a pattern.")
    choices = [_numbers(first, last) if first else words.split(",") for first, last, words in groups]
    return [
        "".join(itertools.chain(*zip(pieces[::4], (*chosen, ""), strict=True)))
        for chosen in itertools.product(*choices)
    ]


def _numbers(first: str, last: str) -> list[str]:
    is_padded = any(len(each) > 1 and each[0] == "0" for each in (first, last))
    low, high = sorted((int(first), int(last)))
    width = max(len(first), len(last)) if is_padded else 0
    return [str(number).zfill(width) for number in range(low, high + 1)]


def has_wildcards(path: str) -> bool:
    return re.search(r"[*?\[]", without_query(path)) is not None


def routes_matching(pattern: str, routes: Iterable[str]) -> list[str]:
    """Returns the relative paths that fit a glob. Only `**` as a whole part reaches across folders."""
    from fsspec.utils import glob_translate  # only a run with a pattern pays for it

    parts = (part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.split("/"))
    expression = re.sub(r"\\[Zz]$", "", glob_translate("/".join(parts)))
    routes = list(routes)
    if "(?!)" in expression:  # an empty range, such as [z-a]
        return []
    # Arrow's expressions never backtrack, so no pattern in a stranger's card can stall a run.
    fits = pc.match_substring_regex(pa.array(map(_as_utf8, routes), pa.string()), _as_utf8(f"^{expression}$"))
    return list(itertools.compress(routes, fits.to_pylist()))


def _as_utf8(name: str) -> str:
    return name.encode(errors="replace").decode()


def common_start(items: Sequence[Sequence[Any]]) -> int:
    """Returns the length of the start that all these texts or lists share."""
    return sum(1 for _ in itertools.takewhile(lambda each: len(set(each)) == 1, zip(*items, strict=False)))


def matching(pattern: str) -> list[str]:
    """Expands wildcards as a shell does, also behind a URL. Only the folders that may fit are listed."""
    parts = pattern.split("/")
    start = next(at for at, part in enumerate(parts) if has_wildcards(part))
    found = ["/".join([*parts[:start], ""]) if start else ""]
    if is_url(pattern) and start < 3:
        return []
    for part in parts[start:]:
        if part == "**":
            inner = (folder + os.path.dirname(route) for folder in found for route in _below(folder))
            found = list(dict.fromkeys([*found, *(os.path.join(each, "") for each in inner)]))
        elif part:
            found = [
                f"{folder}{name}/"
                for folder in found
                for name in routes_matching(part, files.listing(folder or "."))
                if name[0] != "." or part[0] == "."
            ]
    return [path.rstrip("/") for path in found if path]


def _below(folder: str) -> Iterable[str]:
    return files.walk(folder or ".") if files.is_folder(folder or ".") else ()
