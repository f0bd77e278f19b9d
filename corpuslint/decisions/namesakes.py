"""The rows that one line may be about, and the cells that tell a row from those others."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from corpuslint.decisions.sheet import Cells
from corpuslint.decisions.subjects import Subject
from corpuslint.text.characters import visible

SAME_SECONDS = 0.0051  # a spreadsheet may round to hundredths


@functools.lru_cache(maxsize=1024)
def last_parts(path: str, count: int = 0) -> tuple[str, ...]:
    return PurePath(path).parts[-count:]


class Namesakes:
    """A recording may be cut into a great many rows, so they are kept by their start."""

    def __init__(self, subjects: list[Subject]) -> None:
        self.all = subjects
        self._by_start = sorted(subjects, key=lambda each: each.start or 0.0)
        self._starts = [each.start or 0.0 for each in self._by_start]

    def starting_at(self, start: float) -> list[Subject]:
        first = bisect.bisect_left(self._starts, start - SAME_SECONDS)
        return self._by_start[first : bisect.bisect_right(self._starts, start + SAME_SECONDS)]

    def stamps(self) -> dict[int, str]:
        """By row, what `seen` must add to tell it from the others."""
        if len(self.all) < 2:
            return {each.row: " copy:1/1" for each in self.all if each.is_numbered}
        stamps = {
            each.row: f" copy:{at}/{len(twins)}"
            for twins in self._twins()
            for at, each in enumerate(twins, 1)
            if len(twins) > 1 or each.is_numbered
        }
        for each, parts in self._in_several_inputs():
            stamps[each.row] = f"{stamps.get(each.row, '')} input:{parts}"
        return stamps

    def _twins(self) -> Iterable[list[Subject]]:
        """Groups of rows that nothing tells apart but their order."""
        groups = defaultdict(list)
        for each in self.all:
            name = each.series if each.is_numbered else (each.manifest, each.id)
            groups[name, each.start, each.end, each.channel, each.text, each.audio].append(each)
        return groups.values()

    def _in_several_inputs(self) -> Iterable[tuple[Subject, int]]:
        """Rows that only their input tells apart, each with the number of its path's last parts that do."""
        groups = defaultdict(list)
        for each in self.all:
            span = () if each.has_own_id else (each.start, each.channel)
            groups[each.text, each.audio, span].append(each)
        for group in groups.values():
            if len(paths := {each.series for each in group}) > 1:
                depths = range(1, max(len(last_parts(path)) for path in paths) + 1)
                parts = max(depths, key=lambda depth: len({last_parts(path, depth) for path in paths}))
                yield from ((each, parts) for each in group)


def key_cells(subject: Subject, stamps: str) -> Cells:
    numbers = {name: getattr(subject, name) for name in ("start", "end", "channel")}
    audio = f" audio:{subject.audio}" if subject.audio else ""
    return {
        "id": visible(subject.id or ""),
        "manifest": visible(subject.manifest),
        "seen": f"text:{subject.text}{audio}{stamps}",
    } | {name: f"{value:.6f}".rstrip("0").rstrip(".") for name, value in numbers.items() if value is not None}
