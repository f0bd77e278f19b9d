"""Shards by the numbers in their names: patterns, series, their gaps, and new numbers for a copy."""

import fnmatch
import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corpuslint.errors import UsageError
from corpuslint.schema.urls import is_url, without_query
from corpuslint.storage import files

MAX_SHARDS = 1_000_000
# NeMo writes its braces as _OP_ and _CL_, which no shell touches.
_BRACES = re.compile(r"(?:\{|_OP_)(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{},]*(?:,[^{},]*)+))(?:\}|_CL_)")
_OF_TOTAL = re.compile(r"(.*?)([0-9]{1,18})-of-([0-9]{1,18})(?:-[0-9a-f]{16})?([^0-9].*|)", re.DOTALL)
_LAST_NUMBER = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)
_NUMBERING = re.compile(
    r"[-_.]?[0-9]{0,18}(?:\{[0-9.]+\}|\*|[0-9])(?:-of-[0-9]+)?(?:-[0-9a-f]{16})?"
    r"(?=\.(?:parquet|arrow|tar|tar\.gz|tgz)$)"
)


class Numbered(NamedTuple):
    """A path such as data/train-00002-of-00008.parquet, in its parts."""

    before: str
    digits: str
    total: str
    after: str

    @property
    def series(self) -> tuple[str, str, str]:
        return self.before, self.total, self.after

    def named(self, number: int | str, total: int | None = None) -> str:
        of = f"-of-{str(total or self.total).zfill(len(self.total))}" if self.total else ""
        return f"{self.before}{str(number).zfill(len(self.digits))}{of}{self.after}"


def numbered(path: str) -> Numbered | None:
    folder, slash, name = without_query(path).rpartition("/")
    if found := _OF_TOTAL.fullmatch(name):
        return Numbered(folder + slash + found[1], found[2], found[3], found[4])
    found = _LAST_NUMBER.fullmatch(name)
    return Numbered(folder + slash + found[1], found[2], "", found[3]) if found else None


def in_series(paths: Iterable[str]) -> list[list[str]]:
    """Each series in the order of its numbers. A path without a number is a series of one."""
    series: dict[object, dict[str, int]] = {}
    for path in paths:
        parts = numbered(path)
        series.setdefault(parts.series if parts else path, {})[path] = int(parts.digits) if parts else 0
    return [sorted(each, key=each.__getitem__) for each in series.values()]


def pattern_of(series: Sequence[str]) -> str:
    """What a shell, webdataset and corpuslint all expand to exactly these paths."""
    parts = [each for path in series if (each := numbered(path))]
    if len(series) == 1 or len(parts) < len(series):
        return series[0]
    first = parts[0]
    if [first.named(int(first.digits) + step) for step in range(len(series))] == list(series):
        return first._replace(digits="").named(f"{{{first.digits}..{parts[-1].digits}}}")
    return f"{first.before}*{first.after}"


def unnumbered(name: str) -> str:
    """What stays of the name of a series, or of its only shard, when shards are added."""
    return _NUMBERING.sub("", name)


def gaps_in(paths: Iterable[str]) -> list[str]:
    """The shards that these imply, and that do not exist. Years and speakers' numbers imply none."""
    absent = []
    for series in in_series(paths):
        if not (parts := [each for path in series if (each := numbered(path))]):
            continue
        first, have = parts[0], {int(each.digits) for each in parts}
        if first.total:
            start = int(0 not in have and max(have) == int(first.total))
            expected = range(start, start + min(int(first.total), MAX_SHARDS))
        elif _is_counted(first) and 2 * len(have) >= max(have) - min(have):
            expected = range(min(have), max(have))
        else:
            continue
        lacking = [first.named(number) for number in expected if number not in have]
        names = files.listing(os.path.dirname(first.before) or ".") if lacking else []
        there = {int(each.digits) for name in names if (each := numbered(name)) and _is_like(each, first)}
        absent += [first.named(number) for number in expected if number not in have and number not in there]
    return absent


def _is_like(name: Numbered, path: Numbered) -> bool:
    return name.series == (os.path.basename(path.before), path.total, path.after)


def _is_counted(first: Numbered) -> bool:
    """Years and speakers' numbers are no count."""
    return int(first.digits) <= 1 or first.digits[0] == "0"


def renumbered(kept: Sequence[str], whole: Sequence[str]) -> list[str]:
    """New paths for the shards that are left of `whole`, so that each series has no gap and a true total."""
    starts = {
        parts.series: parts for series in in_series(whole) if (parts := numbered(series[0])) is not None
    }
    new = {}
    for series in in_series(kept):
        parts = numbered(series[0])
        for place, path in enumerate(series):
            if parts is None or not (parts.total or (len(whole) > 1 and _is_counted(starts[parts.series]))):
                new[path] = without_query(path)
            else:
                first = starts[parts.series]
                new[path] = first.named(place + (0 if first.total else int(first.digits)), len(series))
    return [new[path] for path in kept]


def has_braces(path: str) -> bool:
    return _BRACES.search(path) is not None


def without_braces(pattern: str) -> list[str]:
    """As a shell expands {000..127} and {dev,test}."""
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
    return [str(number).zfill(max(len(first), len(last)) * is_padded) for number in range(low, high + 1)]


def has_wildcards(path: str) -> bool:
    return re.search(r"[*?\[]", without_query(path)) is not None


def matching(pattern: str) -> list[str]:
    """As a shell expands * and **, also behind a URL."""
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
                for name in fnmatch.filter(files.listing(folder or "."), part)
                if name[0] != "." or part[0] == "."
            ]
    return [path.rstrip("/") for path in found if path]


def _below(folder: str) -> Iterable[str]:
    return files.walk(folder or ".") if files.is_folder(folder or ".") else ()
