"""Changing the file of decisions. Whoever else writes to it loses nothing, and neither does its history."""

import contextlib
import threading
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from corpuslint.decisions.applying import Settled, settle, settle_again
from corpuslint.decisions.file import COLUMNS, Cells, Entry, Sheet, read_sheet, rewritten, staged_beside
from corpuslint.decisions.history import (
    DECLINE,
    OUTSIDE,
    RESTORE,
    UNDO,
    Change,
    History,
    Lines,
    Timeline,
    without,
)
from corpuslint.decisions.matching import Finder
from corpuslint.errors import CorpuslintError, UsageError, machine_errors
from corpuslint.outputs.swap import LEASE_SECONDS
from corpuslint.storage.files import file_digest


class Outdated(UsageError):
    """What a person saw when they decided is no longer so."""


class State(NamedTuple):
    """This is the decisions file at one moment."""

    digest: str
    sheet: Sheet
    settled: Settled

    def entries_of(self, row: int) -> list[Entry]:
        return list(map(self.sheet.entry_at, self.settled.lines_about(row)))

    def lines_of(self, row: int) -> list[Cells]:
        return [entry.cells for entry in self.entries_of(row)]


class Outcome(NamedTuple):
    rows: list[int]
    refused: dict[int, str]  # by row, the reason
    left_alone: int = 0  # rows that had a decision already


def with_remarks(cells: Cells, replaced: Iterable[Cells]) -> Cells:
    """Gives a line the note and the user's own columns of those that it replaces, where it has none."""
    return {
        name: value
        for earlier in replaced
        for name, value in earlier.items()
        if name == "note" or name not in COLUMNS
    } | cells


class Recorder:
    """A recorder writes to a file that others may change at any time. Threads share it under its `lock`."""

    def __init__(self, path: Path, finder: Finder, rules: Collection[str]) -> None:
        self.path, self.lock, self._finder, self._rules = path, threading.RLock(), finder, rules
        self._history = History(path)
        self._timeline = Timeline(self._history.changes, finder)
        self._last: State | None = None
        self._noted: str | None = None  # the digest that the history was last brought up to

    def _digest(self) -> str:
        return file_digest(str(self.path)) if self.path.exists() else ""

    def state(self) -> State:
        with self.lock, machine_errors(str(self.path)):
            digest = self._digest()
            if self._last is None or self._last.digest != digest:
                sheet = read_sheet(str(self.path)) if digest else Sheet()
                self._last = State(digest, sheet, settle(sheet.entries, self._finder, self._rules))
            return self._last

    @contextlib.contextmanager
    def changing(self) -> Iterator[State]:
        """Keeps other writers out, and first adds to the history what was done to the file by hand."""
        lock_file = self.path.with_name(f".{self.path.name}.lock")
        lease = filelock.SoftFileLease(lock_file, lease_duration=LEASE_SECONDS)
        with self.lock, machine_errors(str(self.path)):
            try:
                lease.acquire(timeout=3 * LEASE_SECONDS)
            except filelock.Timeout:
                raise UsageError(f"Another program is writing to {self.path}. Try again.") from None
            try:
                yield self._noted_state()
            finally:
                lease.release()

    def _noted_state(self) -> State:
        state = self.state()
        self._history.read()
        if state.digest != self._history.digest:
            known, lines = self._history.lines(), [entry.cells for entry in state.sheet.entries]
            removed, added = without(known, lines), without(lines, known)
            with self._history.adding(
                Change.now(OUTSIDE, state.digest, removed=removed, added=added), self.path
            ):
                pass
        self._noted = state.digest
        return state

    def timeline(self) -> Timeline:
        """Returns the current timeline. It may lag where decisions can be read but not written."""
        with self.lock:
            if (digest := self.state().digest) != self._noted or self._history.has_news():
                self._noted = digest
                with contextlib.suppress(CorpuslintError), self.changing():
                    pass
            return self.as_noted()

    def as_noted(self) -> Timeline:
        """Returns the timeline to a caller who is `changing` the file."""
        if self._timeline.changes is not self._history.changes:
            self._timeline = Timeline(self._history.changes, self._finder)
        self._timeline.follow()
        return self._timeline

    def write(self, state: State, lines: Lines, action: str, **fields: Any) -> list[int]:
        """Replaces all the file's lines about these rows. The caller must be `changing` it."""
        changed = {row: own for row, own in lines.items() if own != state.lines_of(row)}
        if changed:
            sheet, removed, added = _with_lines(state, changed, self._finder)
            new = rewritten(str(self.path), sheet)
            with staged_beside(self.path, new.data) as staged:
                digest = file_digest(str(staged))
                change = Change.now(action, digest, removed=removed, added=added, **fields)
                with self._history.adding(change, staged):
                    if self._digest() != state.digest:  # a spreadsheet takes no lock
                        raise Outdated(f"{self.path} was saved by another program just now. Try again.")
                    staged.replace(self.path)
            self._noted = digest
            self._last = State(digest, new.sheet, settle_again(state.settled, new, self._finder, self._rules))
        return sorted(lines)

    def put_back(self, state: State, lines: Lines, action: str, **fields: Any) -> list[int]:
        """Writes lines from the history again. One that was about several rows comes back for one."""
        keys = self._finder.cells_of(row for row, own in lines.items() if any("seen" not in c for c in own))

        def for_row(cells: Cells, row: int) -> Cells:
            own_columns = [{n: v for n, v in each.items() if n != "note"} for each in state.lines_of(row)]
            is_shared = "seen" not in cells and len(self._finder.rows_of(cells)) > 1
            return with_remarks(cells | keys[row] if is_shared else cells, own_columns)

        restored = {row: [for_row(cells, row) for cells in own] for row, own in lines.items()}
        return self.write(state, restored, action, **fields)

    def undo(self, change: str, tab: str = "") -> Outcome:
        with self.changing() as state:
            timeline = self.as_noted()
            if change not in timeline.rows_of:
                raise UsageError(f"That change is not in {self._history.path}.")
            if change in timeline.undone():
                raise Outdated("That change has been undone already, so nothing was done.")
            lines = dict(timeline.undoing(change))
            later = set(timeline.rows_of[change]) - lines.keys()
            refused = dict.fromkeys(later, "The row has been decided anew since.")
            return Outcome(self.put_back(state, lines, UNDO, undoes=change, tab=tab), refused)

    def answer_offer(self, digest: str, restores: bool, tab: str = "") -> Outcome:
        """Restores the decisions that another program has erased, or lets that stand."""
        with self.changing() as state:
            if state.digest != digest:
                raise Outdated("The decisions have changed again since, so nothing was done. Look once more.")
            erased = dict(self.as_noted().erased)
            if restores:
                return Outcome(self.put_back(state, erased, RESTORE, tab=tab), {})
            declined = [(own or state.lines_of(row))[0] for row, own in erased.items()]
            with self._history.adding(Change.now(DECLINE, digest, declined=declined, tab=tab), self.path):
                return Outcome(sorted(erased), {})


def _with_lines(state: State, lines: Lines, finder: Finder) -> tuple[Sheet, list[Cells], list[Cells]]:
    """Returns the new sheet, with the lines that have left it and those that are new."""
    gone = {line for row in lines for line in state.settled.lines_about(row)}
    # A line that was typed by hand may be about several rows, and must go on holding for the others.
    others = sorted({*state.settled.rows_in(list(gone)).tolist()} - lines.keys())
    shared = [(row, entry) for row in others for entry in state.entries_of(row) if entry.line in gone]
    keys = finder.cells_of(row for row, _ in shared)
    added = [entry.cells | keys[row] for row, entry in shared]
    added += [each for own in lines.values() for each in own]
    entries = [entry for entry in state.sheet.entries if entry.line not in gone]
    entries += [Entry(0, cells, None) for cells in added]
    # In order of id, two people's lines seldom meet, so git merges them. Somebody's own order is left alone.
    if (ids := list(map(_id, state.sheet.entries))) == sorted(ids):
        entries.sort(key=_id)
    removed = [state.sheet.entry_at(line).cells for line in sorted(gone)]
    return state.sheet._replace(entries=entries), removed, added


def _id(entry: Entry) -> str:
    return entry.cells.get("id", "")
