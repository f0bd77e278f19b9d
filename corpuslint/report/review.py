"""Recording decisions about the rows of a finished report, and applying them."""

import functools
import operator
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.engine.rule import FAMILIES
from corpuslint.errors import UsageError, did_you_mean, machine_errors
from corpuslint.formats.textfile import file_digest
from corpuslint.model.decisions import (
    ACTIONS,
    CANNOT_KEEP,
    DECISIONS_FILE,
    EDIT,
    KEEP,
    Unapplied,
)
from corpuslint.report.files import ReportFiles
from corpuslint.report.whatif import apply_decisions
from corpuslint.review.finding import Finder
from corpuslint.review.recording import Lines, State, exclusively, outlasting, with_lines
from corpuslint.review.settling import settle
from corpuslint.review.sheet import MAX_CELL, Cells, Sheet, one_line, read_sheet, write_sheet
from corpuslint.review.subjects import Subjects
from corpuslint.rules import all_rules
from corpuslint.settings.config import resolve_options
from corpuslint.store.evidence import Evidence
from corpuslint.store.names import EVIDENCE
from corpuslint.store.places import is_inside
from corpuslint.store.reports import read_summary, summary_stamp

MOST_ROWS_AT_ONCE = 100_000


class Standing(NamedTuple):
    rows: pa.Table  # row, decision, transcript, accepts and note, for each row that has a decision
    unapplied: list[Unapplied]
    is_applied: bool  # whether the report was made with the file as it is now
    digest: str  # of the file


class Change(NamedTuple):
    rows: list[int]
    refused: dict[int, str]  # by row, the reason
    before: Lines
    after: Lines


class Review:
    """The file may be changed by others at any time. The report may be replaced only by `apply`."""

    def __init__(self, folder: Path, decisions: str | None = None, rules: Iterable[Any] = ()) -> None:
        self._folder, self._rules, self._lock = folder, tuple(rules), threading.RLock()
        self._load()
        self.path = _file_for(self._evidence, decisions)
        self._names = {*all_rules(self._rules), *self._evidence.settings["rules"], *FAMILIES}
        self._finder = Finder(Subjects(self._evidence))
        self._last: State | None = None

    def _load(self) -> None:
        self._stamp = summary_stamp(self._folder)
        self._summary, self._files = read_summary(self._folder), ReportFiles(self._folder)
        self._evidence = Evidence.load(self._folder / EVIDENCE)
        self._errors = functools.cache(self._files.unacceptable_errors)

    def _state(self) -> State:
        if summary_stamp(self._folder) != self._stamp:
            raise UsageError(f"A later run has replaced the report in {self._folder}. Load it again.")
        digest = file_digest(str(self.path)) if self.path.exists() else ""
        if self._last is None or self._last.digest != digest:
            sheet = read_sheet(str(self.path)) if digest else Sheet()
            self._last = State(digest, sheet, settle(sheet.entries, self._finder, self._names))
        return self._last

    def prepare(self) -> None:
        """Does now what would slow the first decision down."""
        self._finder.subjects.called([""])
        self._errors(tuple(self._summary["settings"]["drop"]))

    def standing(self) -> Standing:
        with self._lock, machine_errors(str(self.path)):
            state = self._state()
            names = {"edited_transcript": "transcript", "decision_note": "note"}
            rows = state.settled.rows.drop_columns("decision_line").rename_columns(names)
            return Standing(rows, state.settled.unapplied, self._is_applied(state), state.digest)

    def _is_applied(self, state: State) -> bool:
        if applied := self._evidence.decisions.get("digest"):
            return applied == state.digest
        return not any(entry.decision for entry in state.sheet.entries)

    def record(
        self,
        rows: Iterable[int],
        action: str,
        *,
        transcript: str | None = None,
        rule: str | None = None,
        note: str | None = None,
    ) -> Change:
        """A drop or an edit replaces what was decided about the row. A keep leaves an edit in place."""
        cells, wanted = self._cells(action, transcript, rule, note), self._existing(rows)
        with self._lock, machine_errors(str(self.path)), exclusively(self.path):
            state = self._state()
            keys, unapplied = self._finder.cells_of(wanted), {each.line for each in state.settled.unapplied}
            refused = dict.fromkeys(
                wanted - keys.keys(), "The row has no id, so a decision could not find it."
            )
            refused |= self._refusals(state, keys, cells)
            lines = {
                row: [*outlasting(state.settled.entries_of.get(row, []), cells, unapplied), own | cells]
                for row, own in keys.items()
                if row not in refused
            }
            return self._write(state, lines)._replace(refused=refused)

    def withdraw(self, rows: Iterable[int]) -> Change:
        with self._lock, machine_errors(str(self.path)), exclusively(self.path):
            state = self._state()
            return self._write(state, {row: [] for row in self._existing(rows) if state.lines_of(row)})

    def undo(self, change: Change) -> Change:
        with self._lock, machine_errors(str(self.path)), exclusively(self.path):
            state = self._state()
            later = [row for row in change.rows if state.lines_of(row) != change.after[row]]
            lines = {row: change.before[row] for row in change.before.keys() - later}
            refused = dict.fromkeys(later, "The row has been decided anew since.")
            return self._write(state, lines)._replace(refused=refused)

    def apply(self) -> None:
        """Replaces the report and its clean copies. The rows keep their numbers."""
        with self._lock:
            with machine_errors(str(self.path)):
                shown = os.path.relpath(self.path) if is_inside(self.path, ".") else str(self.path)
                file = shown if self._state().digest else os.devnull
            apply_decisions(self._folder, file, self._rules)
            self._load()

    def _cells(self, action: str, transcript: str | None, rule: str | None, note: str | None) -> Cells:
        if action not in ACTIONS:
            raise UsageError(f"The action must be keep, drop or edit, not {action!r}.")
        cells = {"action": action, "transcript": transcript, "rule": rule, "note": note}
        for name, value in cells.items():
            if value is not None and (not isinstance(value, str) or len(value) > MAX_CELL):
                raise UsageError(f"The {name} must be a text of at most {MAX_CELL:,} characters.")
        texts = {name: text for name, value in cells.items() if (text := one_line(value or ""))}
        if (action == EDIT) != ("transcript" in texts):
            raise UsageError("An edit needs the new transcript, and no other action takes one.")
        if rule and rule not in self._names:
            raise UsageError(f"There is no rule called '{rule}'.{did_you_mean(rule, self._names)}")
        return texts

    def _existing(self, rows: Iterable[int]) -> set[int]:
        wanted, total = set(map(operator.index, rows)), self._evidence.row_count
        if len(wanted) > MOST_ROWS_AT_ONCE:
            raise UsageError(
                f"{len(wanted):,} rows are over the limit of {MOST_ROWS_AT_ONCE:,} for one decision. For so"
                " many, use --drop or --ignore with their rule."
            )
        if outside := [row for row in wanted if not 0 <= row < total]:
            raise UsageError(f"There is no row {min(outside)}: the report has {total:,}, counted from 0.")
        return wanted

    def _refusals(self, state: State, keys: dict[int, Cells], cells: Cells) -> dict[int, str]:
        if cells["action"] == EDIT:
            subjects = self._finder.subjects.at(keys).items()
            return {row: why for row, each in subjects if (why := each.against_edit(cells["transcript"]))}
        if cells["action"] != KEEP:
            return {}
        errors, refused = self._errors(tuple(self._summary["settings"]["drop"])), {}
        for row in keys.keys() & errors.keys():
            # An edit may have mended the row, which only applying it shows.
            is_edited = any(each.decision.action == EDIT for each in state.settled.entries_of.get(row, ()))  # type: ignore[union-attr]
            names = [name for name in errors[row] if cells.get("rule", name) == name]
            if names and not (is_edited and not self._is_applied(state)):
                refused[row] = CANNOT_KEEP.format(id=keys[row]["id"], rule=names[0])
        return refused

    def _write(self, state: State, lines: Lines) -> Change:
        if lines:
            write_sheet(self.path, with_lines(state, lines, self._finder))
        before, after = ({row: each.lines_of(row) for row in lines} for each in (state, self._state()))
        return Change(sorted(lines), {}, before, after)


def _file_for(evidence: Evidence, given: str | None) -> Path:
    """The user's choice; else the file that the run used, if that is still there; else what a check would."""
    used = evidence.decisions.get("path", "")
    name = (
        given or (used if os.path.isfile(used) else resolve_options({}).reviewing.decisions) or DECISIONS_FILE
    )
    path = Path(os.path.realpath(name))
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"Decisions cannot be recorded in {name}. Name a file in a folder that exists.")
    # A report or a config file may be a stranger's. A file with anything else in it is refused on reading.
    if not given and not is_inside(path, ".") and not (path.exists() and path.stat().st_size):
        raise UsageError(f"{path} is outside the working directory. To record there, pass it as --decisions.")
    return path
