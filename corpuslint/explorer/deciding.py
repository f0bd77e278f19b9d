"""The decisions that the tabs make, and what each of them can undo."""

import secrets
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.errors import CorpuslintError, UsageError
from corpuslint.model.decisions import Unapplied
from corpuslint.report.review import MOST_ROWS_AT_ONCE, Change, Review
from corpuslint.store.names import EVIDENCE

WITHDRAW = "withdraw"
_NONE_DECIDED = pa.schema(
    {"row": pa.int64(), "decision": pa.string(), "transcript": pa.string(), "accepts": pa.list_(pa.string())}
).empty_table()


class Decided(NamedTuple):
    """With a `problem` there are no decisions to show, but the report can still be read."""

    rows: pa.Table = _NONE_DECIDED
    unapplied: tuple[Unapplied, ...] = ()
    is_applied: bool = True
    digest: str = ""
    problem: str = ""


class Outcome(NamedTuple):
    rows: list[int]
    refused: dict[int, str]
    ticket: str | None = None  # to undo it with


class Desk:
    def __init__(self, folder: Path, decisions: str | None, rules: tuple[Any, ...]) -> None:
        self._review = Review(folder, decisions, rules) if (folder / EVIDENCE).is_dir() else None
        self.file = str(self._review.path) if self._review else decisions
        self._changes: dict[str, Change] = {}  # the latest comes last
        self._lock = threading.Lock()

    def _writable(self) -> Review:
        if self._review is None:
            raise UsageError(
                "The report has lost its evidence folder. To play and decide, run the check again."
            )
        return self._review

    def require_readable(self) -> None:
        if self._review:
            self._review.standing()

    def prepare(self) -> None:
        self._writable().prepare()

    def decided(self) -> Decided:
        try:
            rows, unapplied, is_applied, digest = self._writable().standing()
        except CorpuslintError as error:
            return Decided(problem=str(error))
        return Decided(rows, tuple(unapplied), is_applied, digest)

    def decide(self, rows: Iterable[int], action: str, **cells: str | None) -> Outcome:
        review = self._writable()
        change = review.withdraw(rows) if action == WITHDRAW else review.record(rows, action, **cells)
        if not change.rows:
            return Outcome([], change.refused)
        with self._lock:
            self._changes[ticket := secrets.token_hex(8)] = change
            while sum(len(each.rows) for each in self._changes.values()) > 2 * MOST_ROWS_AT_ONCE:
                del self._changes[next(iter(self._changes))]
        return Outcome(change.rows, change.refused, ticket)

    def undo(self, ticket: str) -> Outcome:
        if (change := self._changes.get(ticket)) is None:
            raise UsageError("That decision is too old to undo. Find its rows and clear it.")
        undone = self._writable().undo(change)
        with self._lock:
            self._changes.pop(ticket, None)
        return Outcome(undone.rows, undone.refused)

    def apply(self) -> None:
        self._writable().apply()
