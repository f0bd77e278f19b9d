"""The history of a file of decisions: each line that came or went, and what that did to each row.

It is only ever added to, one change to a JSON line. Nothing is decided by it, so a damaged record is passed
over.
"""

import contextlib
import datetime
import os
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec

from corpuslint.decisions.file import Cells, Decision, decision_in
from corpuslint.decisions.matching import Finder, Found
from corpuslint.errors import UsageError
from corpuslint.schema.decisions import HISTORY_SUFFIX
from corpuslint.version import HISTORY_VERSION

# What a change does, beside the actions of a decision. OUTSIDE is whatever another program has done.
WITHDRAW, UNDO, RESTORE, DECLINE, OUTSIDE = "withdraw", "undo", "restore", "decline", "outside"

Lines = dict[int, list[Cells]]  # by row
Meaning = frozenset[tuple[object, ...]]


class Change(msgspec.Struct, omit_defaults=True):
    version: int
    id: str
    time: str
    action: str
    digest: str  # of the file afterwards
    removed: list[Cells] = []
    added: list[Cells] = []
    declined: list[Cells] = []  # lines of the rows that are to stay as another program has left them
    undoes: str = ""
    tab: str = ""  # of the explorer

    @classmethod
    def now(cls, action: str, digest: str, **fields: Any) -> "Change":
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        return cls(HISTORY_VERSION, secrets.token_hex(8), time, action, digest, **fields)


def _key(cells: Cells) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(cells.items()))


def without(lines: Iterable[Cells], others: Iterable[Cells]) -> list[Cells]:
    """Returns the lines less the others, each of which takes one equal line away."""
    left, result = Counter(map(_key, others)), []
    for cells in lines:
        if left[key := _key(cells)]:
            left[key] -= 1
        else:
            result.append(cells)
    return result


class History:
    """A history may be used only by whoever holds the lock of the decisions file."""

    def __init__(self, decisions: Path) -> None:
        self.path = decisions.with_name(decisions.name + HISTORY_SUFFIX)
        self.changes: list[Change] = []
        self._read_to, self._first_record = 0, b""

    def _opened(self, mode: str) -> BinaryIO:
        # A downloaded corpus may bring a link of this name.
        if self.path.is_symlink() or (self.path.exists() and not self.path.is_file()):
            raise UsageError(f"{self.path} must be a plain file, to hold the history of the decisions.")
        return self.path.open(mode)  # type: ignore[return-value]

    def read(self) -> None:
        """Takes in what has been added. `changes` becomes a new list if the file is no longer the same."""
        if not os.path.lexists(self.path):
            self._start_anew()
            return
        with self._opened("rb") as file:
            if file.read(len(self._first_record)) != self._first_record or _size(file) < self._read_to:
                self._start_anew()
            file.seek(self._read_to)
            for record in file:
                self._first_record = self._first_record or record[:100]
                with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                    self.changes.append(self._known(msgspec.json.decode(record, type=Change)))
            self._read_to = file.tell()

    def _start_anew(self) -> None:
        self.changes, self._read_to, self._first_record = [], 0, b""

    def _known(self, change: Change) -> Change:
        if change.version > HISTORY_VERSION:
            raise UsageError(f"{self.path} was written by a newer corpuslint. Upgrade to open it.")
        return change

    def has_news(self) -> bool:
        return (self.path.stat().st_size if self.path.is_file() else 0) != self._read_to

    @property
    def digest(self) -> str:
        return self.changes[-1].digest if self.changes else ""

    def lines(self) -> list[Cells]:
        """Returns what the file of decisions held after the last change."""
        removed = (cells for change in self.changes for cells in change.removed)
        return without((cells for change in self.changes for cells in change.added), removed)

    @contextlib.contextmanager
    def adding(self, change: Change, like: Path) -> Iterator[None]:
        """Records a change on the disk before it is made, and takes the record back if that fails."""
        is_new = not os.path.lexists(self.path)
        with self._opened("ab+") as file:
            if is_new and like.exists():
                self.path.chmod(like.stat().st_mode)
            size = _size(file)
            is_cut = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            try:
                file.write((b"\n" if is_cut else b"") + msgspec.json.encode(change) + b"\n")
                file.flush()
                os.fsync(file.fileno())
                yield
            except Exception:
                os.ftruncate(file.fileno(), size)
                raise
        self.read()


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def meaning(lines: Iterable[Cells], with_notes: bool = True) -> Meaning:
    """Returns what a row's lines decide, however a spreadsheet has spelt them."""
    decisions = filter(None, map(decision_in, lines))
    return frozenset(
        (each.action, each.transcript, each.rules, each.seen, each.note if with_notes else "")
        for each in decisions
    )


class Step(NamedTuple):
    change: Change
    before: list[Cells]
    after: list[Cells]


class Timeline:
    """A timeline follows the history row by row. Lines about no row of this report play no part."""

    def __init__(self, changes: list[Change], finder: Finder) -> None:
        self.changes, self._finder, self._followed = changes, finder, 0
        self.steps: defaultdict[int, list[Step]] = defaultdict(list)  # by row
        self.rows_of: dict[str, list[int]] = {}  # by change: those on which it decided anything
        self.erased: Lines = {}  # what these rows had, before another program took them back

    def follow(self) -> None:
        new = self.changes[self._followed :]
        parts = [[_decided(lines) for lines in (each.removed, each.added, each.declined)] for each in new]
        # All at once, since each search reads the evidence.
        found = iter(self._finder.find([decision for own in parts for part in own for _, decision in part]))
        for change, own in zip(new, parts, strict=True):
            removed, added, declined = (_by_row(part, found) for part in own)
            self.rows_of[change.id] = []
            for row in sorted({*removed, *added, *declined}):
                before = self.steps[row][-1].after if self.steps[row] else []
                after = (without(before, removed[row]) if row in removed else before) + added.get(row, [])
                self._take(row, Step(change, before, after))
            self._followed += 1

    def _take(self, row: int, step: Step) -> None:
        is_another = not step.before or not step.after or meaning(step.before) != meaning(step.after)
        if is_another and step.change.action != DECLINE:
            self.rows_of[step.change.id].append(row)
        meant = self.erased.pop(row, step.before)
        if step.change.action == OUTSIDE and self.steps[row] and self._goes_back(row, meant, step.after):
            self.erased[row] = meant
        self.steps[row].append(step)

    def _goes_back(self, row: int, meant: list[Cells], now: list[Cells]) -> bool:
        """Tells whether a row was reverted by a stale file, which holds only what the row had before."""
        earlier = [cells for step in self.steps[row] for cells in step.after]
        with_notes = meaning(meant, with_notes=False) == meaning(now, with_notes=False)
        return meaning(meant) != meaning(now) and meaning(now, with_notes) <= meaning(earlier, with_notes)

    def step_of(self, row: int, change: str) -> Step | None:
        return next((step for step in reversed(self.steps.get(row, ())) if step.change.id == change), None)

    def undoing(self, change: str) -> Iterator[tuple[int, list[Cells]]]:
        """Yields each row that is still as this change left it, with the lines that it had before."""
        for row in self.rows_of[change]:
            step, last = self.step_of(row, change), self.steps[row][-1]
            if step and (step is last or meaning(step.after) == meaning(last.after)):
                yield row, step.before

    def undone(self) -> set[str]:
        """Returns the ids of the changes that were taken back. An undo may be undone in its turn."""
        ids: set[str] = set()
        for change in reversed(self.changes):
            if change.action == UNDO and change.id not in ids:
                ids.add(change.undoes)
        # An undo from a report of fewer inputs has left the rows of the others as they were.
        return {
            each
            for each in ids
            if not any(self.steps[row][-1].change.id == each for row in self.rows_of.get(each, ()))
        }


def _decided(lines: list[Cells]) -> list[tuple[Cells, Decision]]:
    decided: list[tuple[Cells, Decision]] = []
    for cells in lines:
        with contextlib.suppress(ValueError):  # of a record that was changed by hand
            decided += [(cells, decision)] if (decision := decision_in(cells)) else []
    return decided


def _by_row(lines: list[tuple[Cells, Decision]], found: Iterator[Found]) -> Lines:
    """Groups lines by their rows, taking one of `found` for each line."""
    by_row = defaultdict(list)
    for cells, _ in lines:
        for row in next(found).rows:
            by_row[row].append(cells)
    return by_row
