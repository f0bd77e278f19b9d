"""From a decision to its row, and from a row to the cells that will find it again."""

import bisect
import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import NamedTuple

from corpuslint.decisions.file import Cells, Decision, decision_in
from corpuslint.decisions.rows import (
    SHOWN_CHARACTERS,
    Content,
    Subject,
    Subjects,
    is_heard,
    is_same_audio,
    text_stamp,
)
from corpuslint.formats.roles import purpose_of
from corpuslint.formats.series import numbered, unnumbered
from corpuslint.schema.decisions import DROP, EDIT
from corpuslint.text.characters import visible

SAME_SECONDS = 0.0051  # a spreadsheet may round to hundredths

_AGAIN = "Review the row again."
_NUMBERED_ID = re.compile(r".+:([0-9]{1,18})")


@functools.lru_cache(maxsize=1024)
def last_parts(path: str, count: int = 0) -> tuple[str, ...]:
    return PurePath(path).parts[-count:]


class Namesakes:
    """These rows share an id. A recording may be cut into a great many, so they are kept by their start."""

    def __init__(self, subjects: list[Subject]) -> None:
        self.all = subjects
        self._by_start = sorted(subjects, key=lambda each: each.start or 0.0)
        self._starts = [each.start or 0.0 for each in self._by_start]

    def starting_at(self, start: float) -> list[Subject]:
        first = bisect.bisect_left(self._starts, start - SAME_SECONDS)
        return self._by_start[first : bisect.bisect_right(self._starts, start + SAME_SECONDS)]

    def stamps(self) -> dict[int, str]:
        """Returns, by row, what `seen` must add to tell it from the others."""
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
        """Groups the rows that nothing tells apart but their order."""
        groups = defaultdict(list)
        for each in self.all:
            name = each.series if each.is_numbered else (each.manifest, each.id)
            groups[name, each.start, each.end, each.channel, each.text, each.audio].append(each)
        return groups.values()

    def _in_several_inputs(self) -> Iterable[tuple[Subject, int]]:
        """Yields rows that only their input tells apart, with how many last parts of its path do."""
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


class Found(NamedTuple):
    """With a `problem`, the decision is not applied. With neither field, it is about another input."""

    rows: tuple[int, ...] = ()
    problem: str = ""


def _preferring(subjects: list[Subject], distance: Callable[[Subject], float]) -> list[Subject]:
    if len(subjects) < 2:
        return subjects
    least = min(distances := list(map(distance, subjects)))
    return [each for each, own in zip(subjects, distances, strict=True) if own == least]


def _with_key(decision: Decision, namesakes: Namesakes) -> list[Subject]:
    subjects, start, end = namesakes.all, decision.start, decision.end
    if not subjects[0].has_own_id:
        # What corpuslint wrote has a start wherever the row has one.
        if start is not None or decision.seen:
            subjects = namesakes.starting_at(start or 0.0)
        elif end is not None:
            subjects = [each for each in subjects if abs((each.end or end) - end) <= SAME_SECONDS]
        if decision.channel is not None:
            subjects = [each for each in subjects if each.channel in (None, decision.channel)]
    if start is not None:
        subjects = _preferring(subjects, lambda each: round(abs((each.start or 0.0) - start), 6))
    if end is not None:  # a span whose duration was corrected is still the same row
        subjects = _preferring(subjects, lambda each: round(abs((each.end or 0.0) - end), 6))
    if decision.channel is not None or decision.seen:
        subjects = _preferring(subjects, lambda each: each.channel != decision.channel)
    return subjects


def _name(decision: Decision) -> str:
    return f"'{decision.id[-SHOWN_CHARACTERS:]}'"


def _line_in(decision: Decision) -> int | None:
    """Returns the row's number in its shard, if the id is that of a row with none of its own."""
    return int(found[1]) if (found := _NUMBERED_ID.fullmatch(decision.id)) else None


def _shard(name: str | None) -> str | None:
    """Returns the number of the shard in such an id, without their total."""
    parts = numbered((name or "").rpartition(":")[0])
    return parts.digits if parts else None


def _changes(decision: Decision, seen: dict[str, str], subject: Subject) -> list[str]:
    is_made = decision.action == EDIT and subject.text == text_stamp(decision.transcript)
    is_same = {
        "audio": is_same_audio(seen.get("audio", ""), subject.audio),
        "text": seen.get("text", subject.text) == subject.text or is_made,
    }
    return [name for name, same in is_same.items() if not same]


def _of_its_input(decision: Decision, seen: dict[str, str], subjects: list[Subject]) -> list[Subject]:
    if not decision.manifest or (len(subjects) == 1 and "input" not in seen):
        return subjects
    manifest = os.path.normpath(decision.manifest)
    series = unnumbered(manifest)
    if not subjects[0].is_numbered:
        subjects = _preferring(subjects, lambda each: os.path.normpath(each.manifest) != manifest)
    for parts in (0, 3, 2, 1):
        subjects = _preferring(
            subjects, functools.partial(_ends_otherwise, ending=last_parts(series, parts), parts=parts)
        )
    # Mending a leak must not pass the drop of the training row on to its held-out twin.
    if re.fullmatch("[0-9]{1,4}", seen.get("input", "")):
        parts = int(seen["input"])
        return [each for each in subjects if not _ends_otherwise(each, last_parts(series, parts), parts)]
    return subjects


def _ends_otherwise(subject: Subject, ending: tuple[str, ...], parts: int) -> bool:
    return last_parts(visible(subject.series), parts) != ending


def _among_duplicates(seen: dict[str, str], subjects: list[Subject]) -> list[Subject]:
    """Picks the duplicate that `seen` names, if there are as many as there were."""
    place, _, count = seen.get("copy", "1/1").partition("/")
    return [each for at, each in enumerate(subjects, 1) if (place, count) == (f"{at}", f"{len(subjects)}")]


def _among_numbered(decision: Decision, seen: dict[str, str], subjects: list[Subject]) -> list[Subject]:
    """Picks among rows with the same audio and text. A drop must not pass to the one left of two."""
    count = seen.get("copy", "").partition("/")[2]
    is_compared = is_heard(seen.get("audio", "")) and is_heard(subjects[0].audio)
    if is_compared and count.isdecimal() and len(subjects) < int(count[:18]):
        return []
    in_place = [each for each in subjects if each.line == _line_in(decision)]
    if len(in_place := _preferring(in_place, lambda each: _shard(each.id) != _shard(decision.id))) == 1:
        return in_place
    return _among_duplicates(seen, subjects) if count or decision.action != DROP else []


def _chosen(decision: Decision, namesakes: Namesakes) -> Found | None:
    """Finds a decision's row among those with its id, or returns None if it is not in this run."""
    name, seen = _name(decision), decision.stamps()
    if not (subjects := _with_key(decision, namesakes)):
        return Found(problem=f"No row of {name} has its span and channel. {_AGAIN}")
    if not (subjects := _of_its_input(decision, seen, subjects)):
        return None
    subjects = _preferring(subjects, lambda each: len(_changes(decision, seen, each)))
    first, changed = subjects[0], _changes(decision, seen, subjects[0])
    if len(changed) > 1 and first.is_numbered:  # another row has moved into its place
        return None
    if changed:
        what = f"{' and the '.join(changed)} of {name} {'have' if len(changed) > 1 else 'has'}"
        return Found((first.row,), f"The {what} changed since it was decided. {_AGAIN}")
    if first.is_numbered and "text" in seen:
        chosen = _among_numbered(decision, seen, subjects)
    elif len({(each.manifest, each.start, each.end, each.channel) for each in subjects}) > 1:
        return Found(
            problem=f"{len(subjects):,} rows have the id {name}. Say which, with manifest, start, end or"
            " channel."
        )
    elif "text" in seen and "copy" in seen:
        chosen = _among_duplicates(seen, subjects)
    else:
        chosen = subjects
    if not chosen:
        rows = () if first.is_numbered and len(subjects) > 1 else (first.row,)
        return Found(rows, f"The number of rows exactly like {name} may have changed. {_AGAIN}")
    obstacles = (each.against_edit(decision.transcript) for each in chosen if decision.action == EDIT)
    return Found(tuple(each.row for each in chosen), next(filter(None, obstacles), ""))


def _purpose(manifest: str) -> str | None:
    return next(filter(None, map(purpose_of, reversed(last_parts(manifest, 2)))), None)


class Finder:
    """A finder remembers its answers, since a review asks again after every decision."""

    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self._found: dict[Decision, Found] = {}

    def find(self, decisions: list[Decision]) -> list[Found]:
        new = {each for each in decisions if each not in self._found}
        by_id = {name: Namesakes(own) for name, own in self.subjects.called(d.id for d in new).items()}
        alike = self._alike(each for each in new if _line_in(each) is not None or not by_id[each.id].all)
        self._found |= {each: self._find(each, by_id[each.id], alike.get(each, [])) for each in new}
        return [self._found[each] for each in decisions]

    def rows_of(self, cells: Cells) -> tuple[int, ...]:
        return self.find([decision])[0].rows if (decision := decision_in(cells)) else ()

    def _alike(self, decisions: Iterable[Decision]) -> dict[Decision, list[Subject]]:
        """Returns the rows that have the audio and the text that were seen, whatever they are called."""
        wanted: dict[Decision, set[Content]] = {}
        for each in decisions:
            if "text" in (seen := each.stamps()):
                texts = {seen["text"], text_stamp(each.transcript)} if each.transcript else {seen["text"]}
                wanted[each] = {Content(text, seen.get("audio", ""), _line_in(each)) for text in texts}
        found = self.subjects.holding(content for own in wanted.values() for content in own)
        return {
            decision: sorted(
                each for content in own for each in found[content] if self._may_be(decision, each)
            )
            for decision, own in wanted.items()
        }

    def _may_be(self, decision: Decision, subject: Subject) -> bool:
        """Tells whether a row with its text, and with no other audio, can be the one that was decided on."""
        seen, manifest = decision.stamps(), decision.manifest
        was, now = _purpose(manifest), _purpose(subject.manifest)
        is_renamed = None in (was, now) and self.subjects.is_gone(manifest)
        if is_heard(seen.get("audio", "")) and is_heard(subject.audio):
            # A row may move to another split. Where its own input is not at hand, that is more likely a leak.
            return was == now or is_renamed or ("copy" in seen and self.subjects.has_input(manifest))
        is_unmoved = (decision.id, last_parts(manifest, 1)) == (subject.id, last_parts(subject.manifest, 1))
        is_as_broken = bool(subject.audio) and subject.audio == seen.get("audio")
        return was == now and (is_unmoved or is_as_broken or self.subjects.is_only_text(subject.text))

    def _find(self, decision: Decision, by_id: Namesakes, alike: list[Subject]) -> Found:
        if not decision.id:
            return Found(problem="It names no id. Give it one, or delete the line.")
        namesakes, is_numbered = by_id, _line_in(decision) is not None and "text" in decision.stamps()
        if is_numbered:  # such an id changes when a shard is added, so the audio and the text stand for it
            seen = decision.stamps()
            by_place = [each for each in by_id.all if not each.is_numbered or _changes(decision, seen, each)]
            namesakes = Namesakes([each for each in alike if each.is_numbered] or by_place)
        if namesakes.all and (found := _chosen(decision, namesakes)):
            return found
        name = _name(decision)
        if alike and not namesakes.all:
            other = (alike[0].id or "")[-SHOWN_CHARACTERS:]
            return Found(
                problem=f"No row has the id {name}, but '{other}' has its audio and text. If that is the same"
                " row, decide on it again."
            )
        if self.subjects.is_other_input(decision.manifest):
            return Found()
        if is_numbered:
            return Found(
                problem=f"No row is known to have the audio and the text that {name} had. A row without an id"
                " is followed to another place only by a run that decodes."
            )
        if not namesakes.all:
            return Found(problem=f"No row has the id {name} in these inputs. It applies wherever one does.")
        return Found(
            problem=f"It was made for {name} in {decision.manifest}, not for its twin in another input."
        )

    def cells_of(self, rows: Iterable[int]) -> dict[int, Cells]:
        """Returns the cells that will find each row again, and none for a row without an id."""
        subjects = {row: each for row, each in self.subjects.at(rows).items() if each.id}
        ids = (each.id or "" for each in subjects.values() if not each.is_numbered)
        named = self.subjects.called(ids, known=subjects)
        alike = self.subjects.holding(
            Content(each.text, each.audio, each.line) for each in subjects.values() if each.is_numbered
        )
        groups = {tuple(each for each in own if each.is_numbered) for own in alike.values()}
        stamps = {
            row: stamp
            for own in (*named.values(), *map(list, groups))
            for row, stamp in Namesakes(own).stamps().items()
        }
        return {row: key_cells(each, stamps.get(row, "")) for row, each in subjects.items()}
