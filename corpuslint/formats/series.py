"""Shards by the numbers in their names: series, their gaps, and new numbers for a copy."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corpuslint.formats.patterns import MAX_SHARDS
from corpuslint.formats.roles import partitions_in
from corpuslint.schema.urls import is_on_web, without_query
from corpuslint.storage import files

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
    """Returns each series in the order of its numbers. A path without a number is a series of one."""
    series: dict[object, dict[str, int]] = {}
    for path in paths:
        parts = numbered(path)
        series.setdefault(parts.series if parts else path, {})[path] = int(parts.digits) if parts else 0
    return [sorted(each, key=each.__getitem__) for each in series.values()]


def pattern_of(series: Sequence[str]) -> str:
    """Returns what a shell, webdataset and corpuslint all expand to exactly these paths."""
    parts = [each for path in series if (each := numbered(path))]
    if len(series) == 1 or len(parts) < len(series):
        return series[0]
    first = parts[0]
    if [first.named(int(first.digits) + step) for step in range(len(series))] == list(series):
        return first._replace(digits="").named(f"{{{first.digits}..{parts[-1].digits}}}")
    return f"{first.before}*{first.after}"


def unnumbered(name: str) -> str:
    """Returns what stays of the name of a series, or of its only shard, when shards are added."""
    return _NUMBERING.sub("", name)


def gaps_in(paths: Iterable[str]) -> list[str]:
    """Returns the shards that these imply, and that do not exist."""
    return [path for path in _unlisted(paths) if not (is_on_web(path) and files.is_file(path))]


def left_out_of_index(paths: Iterable[str]) -> list[str]:
    """Returns the shards that these imply, and that a web server has although its index page omits them."""
    return list(filter(files.is_file, _unlisted(filter(is_on_web, paths))))


def _unlisted(paths: Iterable[str]) -> list[str]:
    absent = []
    for series in in_series(paths):
        if not (parts := [each for path in series if (each := numbered(path))]):
            continue
        first, have = parts[0], {int(each.digits) for each in parts}
        if first.total:
            start = int(0 not in have and max(have) == int(first.total))
            expected = range(start, start + min(int(first.total), MAX_SHARDS))
        elif partitions_in(os.path.basename(os.path.dirname(first.before))):
            continue  # they have the numbers of the tasks that had rows for this folder
        elif _is_counted(first) and 2 * len(have) >= max(have) - min(have):
            expected = range(min(have), max(have))
        else:
            continue
        lacking = [number for number in expected if number not in have]
        names = files.listing(os.path.dirname(first.before) or ".") if lacking else []
        there = {int(each.digits) for name in names if (each := numbered(name)) and _is_like(each, first)}
        absent += [first.named(number) for number in lacking if number not in there]
    return absent


def _is_like(name: Numbered, path: Numbered) -> bool:
    return name.series == (os.path.basename(path.before), path.total, path.after)


def _is_counted(first: Numbered) -> bool:
    """Years and speakers' numbers are no count."""
    return int(first.digits) <= 1 or first.digits[0] == "0"


def renumbered(kept: Sequence[str], whole: Sequence[str]) -> list[str]:
    """Renames the shards that are left of `whole`, so that each series has no gap and a true total."""
    starts = {parts.series: parts for series in in_series(whole) if (parts := numbered(series[0]))}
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
