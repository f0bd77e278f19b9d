"""From a decision to its row, and from a row to the cells that will find it again."""

import bisect
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import NamedTuple

from corpuslint.model.decisions import EDIT
from corpuslint.review.sheet import Cells, Decision
from corpuslint.review.subjects import SHOWN_CHARACTERS, Subject, Subjects, is_same_audio, text_stamp
from corpuslint.text.characters import visible

_SAME_SECONDS = 0.0051  # a spreadsheet may round to hundredths
_AGAIN = "Review the row again, or delete the line."


class Found(NamedTuple):
    """With a `problem`, the decision is not applied to its rows."""

    rows: tuple[int, ...] = ()
    problem: str = ""


class _Namesakes:
    """The rows of one id. A recording may be cut into a great many, so they are kept by their start."""

    def __init__(self, subjects: list[Subject]) -> None:
        self.all = subjects
        self._by_start = sorted(subjects, key=lambda each: each.start or 0.0)
        self._starts = [each.start or 0.0 for each in self._by_start]

    def starting_at(self, start: float) -> list[Subject]:
        first = bisect.bisect_left(self._starts, start - _SAME_SECONDS)
        return self._by_start[first : bisect.bisect_right(self._starts, start + _SAME_SECONDS)]

    def stamps(self) -> dict[int, str]:
        """By row, what `seen` must add to tell it from the others."""
        if len(self.all) < 2:
            return {}
        stamps = {
            each.row: f" copy:{at}/{len(twins)}"
            for twins in self._twins()
            if len(twins) > 1
            for at, each in enumerate(twins, 1)
        }
        for each, parts in self._in_several_inputs():
            stamps[each.row] = f"{stamps.get(each.row, '')} input:{parts}"
        return stamps

    def _twins(self) -> Iterable[list[Subject]]:
        """Groups of rows that nothing tells apart but their order."""
        groups = defaultdict(list)
        for each in self.all:
            groups[each._replace(row=0, is_editable=False)].append(each)
        return groups.values()

    def _in_several_inputs(self) -> Iterable[tuple[Subject, int]]:
        """Rows that only their input tells apart, each with the number of its path's last parts that do."""
        groups = defaultdict(list)
        for each in self.all:
            span = () if each.has_own_id else (each.start, each.channel)
            groups[each.text, each.audio, span].append(each)
        for group in groups.values():
            if len(paths := {each.manifest for each in group}) > 1:
                depths = range(1, max(len(_last_parts(path)) for path in paths) + 1)
                parts = max(depths, key=lambda depth: len({_last_parts(path, depth) for path in paths}))
                yield from ((each, parts) for each in group)


def _preferring(subjects: list[Subject], distance: Callable[[Subject], float]) -> list[Subject]:
    if len(subjects) < 2:
        return subjects
    least = min(distances := list(map(distance, subjects)))
    return [each for each, own in zip(subjects, distances, strict=True) if own == least]


def _with_key(decision: Decision, namesakes: _Namesakes) -> list[Subject]:
    subjects, start, end = namesakes.all, decision.start, decision.end
    if not subjects[0].has_own_id:
        # What corpuslint wrote has a start wherever the row has one.
        if start is not None or decision.seen:
            subjects = namesakes.starting_at(start or 0.0)
        elif end is not None:
            subjects = [each for each in subjects if abs((each.end or end) - end) <= _SAME_SECONDS]
        if decision.channel is not None:
            subjects = [each for each in subjects if each.channel in (None, decision.channel)]
    if start is not None:
        subjects = _preferring(subjects, lambda each: round(abs((each.start or 0.0) - start), 6))
    if end is not None:  # a span whose duration was corrected is still the same row
        subjects = _preferring(subjects, lambda each: round(abs((each.end or 0.0) - end), 6))
    if decision.channel is not None or decision.seen:
        subjects = _preferring(subjects, lambda each: each.channel != decision.channel)
    return subjects


def _last_parts(path: str, count: int = 0) -> tuple[str, ...]:
    return PurePath(path).parts[-count:]


def _find(decision: Decision, namesakes: _Namesakes) -> Found:
    if not decision.id:
        return Found(problem="It names no id. Delete the line.")
    name = f"'{decision.id[-SHOWN_CHARACTERS:]}'"
    if not namesakes.all:
        return Found(problem=f"No row has the id {name}. Delete the line if the row is gone for good.")
    if not (subjects := _with_key(decision, namesakes)):
        return Found(problem=f"No row of {name} has its span and channel. {_AGAIN}")
    seen = dict(part.partition(":")[::2] for part in decision.seen.split())

    def changes(subject: Subject) -> list[str]:
        is_made = decision.action == EDIT and subject.text == text_stamp(decision.transcript)
        is_same_text = seen.get("text", subject.text) == subject.text or is_made
        return ["audio"] * (not is_same_audio(seen.get("audio", ""), subject.audio)) + ["text"] * (
            not is_same_text
        )

    if manifest := os.path.normpath(decision.manifest or "") * bool(decision.manifest):
        subjects = _preferring(subjects, lambda each: os.path.normpath(each.manifest) != manifest)
        subjects = _preferring(
            subjects, lambda each: _last_parts(each.manifest, 1) != _last_parts(manifest, 1)
        )
    # Mending a leak must not pass the drop of the training row on to its held-out twin.
    if manifest and re.fullmatch("[0-9]{1,4}", seen.get("input", "")):
        parts = int(seen["input"])
        own = _last_parts(manifest, parts)
        if not (subjects := [each for each in subjects if _last_parts(visible(each.manifest), parts) == own]):
            return Found(
                problem=f"It was made for {name} in {manifest}, not for its twin in another input. {_AGAIN}"
            )
    subjects = _preferring(subjects, lambda each: len(changes(each)))
    if changed := changes(subjects[0]):
        what = f"{' and the '.join(changed)} of {name} {'have' if len(changed) > 1 else 'has'}"
        return Found((subjects[0].row,), f"The {what} changed since it was decided. {_AGAIN}")
    if len({(each.manifest, each.start, each.end, each.channel) for each in subjects}) > 1:
        return Found(
            problem=f"{len(subjects):,} rows have the id {name}. Say which, with manifest, start, end or"
            " channel."
        )
    if "text" in seen:
        place, _, count = seen.get("copy", "1/1").partition("/")
        chosen = [
            each for at, each in enumerate(subjects, 1) if (place, count) == (f"{at}", f"{len(subjects)}")
        ]
        if not chosen and "copy" in seen:
            return Found((subjects[0].row,), f"The number of rows exactly like {name} has changed. {_AGAIN}")
        subjects = chosen or subjects
    rows = tuple(each.row for each in subjects)
    obstacles = (each.against_edit(decision.transcript) for each in subjects if decision.action == EDIT)
    return Found(rows, next(filter(None, obstacles), ""))


class Finder:
    """Remembers its answers, since a review asks again after every decision."""

    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self._found: dict[Decision, Found] = {}

    def _namesakes(self, ids: Iterable[str]) -> dict[str, _Namesakes]:
        return {name: _Namesakes(each) for name, each in self.subjects.called(ids).items()}

    def find(self, decisions: list[Decision]) -> list[Found]:
        new = {each for each in decisions if each not in self._found}
        namesakes = self._namesakes(each.id for each in new)
        self._found |= {each: _find(each, namesakes[each.id]) for each in new}
        return [self._found[each] for each in decisions]

    def cells_of(self, rows: Iterable[int]) -> dict[int, Cells]:
        """Nothing for a row without an id."""
        subjects = self.subjects.at(rows)
        namesakes = self._namesakes(each.id for each in subjects.values() if each.id)
        stamps = {row: stamp for own in namesakes.values() for row, stamp in own.stamps().items()}
        return {row: _cells(each, stamps.get(row, "")) for row, each in subjects.items() if each.id}


def _cells(subject: Subject, stamps: str) -> Cells:
    numbers = {name: getattr(subject, name) for name in ("start", "end", "channel")}
    return {
        "id": visible(subject.id or ""),
        "manifest": visible(subject.manifest),
        "seen": f"text:{subject.text}" + f" audio:{subject.audio}" * bool(subject.audio) + stamps,
    } | {name: f"{value:.6f}".rstrip("0").rstrip(".") for name, value in numbers.items() if value is not None}
