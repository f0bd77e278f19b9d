"""Changing the file of decisions. Whoever else writes to it at the same time loses nothing."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock

from corpuslint.errors import UsageError
from corpuslint.model.decisions import EDIT, KEEP
from corpuslint.review.finding import Finder
from corpuslint.review.settling import Settled
from corpuslint.review.sheet import Cells, Entry, Sheet
from corpuslint.store.lock import LEASE_SECONDS

Lines = dict[int, list[Cells]]  # by row


class State(NamedTuple):
    """The file at one moment."""

    digest: str
    sheet: Sheet
    settled: Settled

    def lines_of(self, row: int) -> list[Cells]:
        return [entry.cells for entry in self.settled.entries_of.get(row, ())]


@contextlib.contextmanager
def exclusively(path: Path) -> Iterator[None]:
    lease = filelock.SoftFileLease(path.with_name(f".{path.name}.lock"), lease_duration=LEASE_SECONDS)
    try:
        lease.acquire(timeout=3 * LEASE_SECONDS)
    except filelock.Timeout:
        raise UsageError(f"Another program is writing to {path}. Try again.") from None
    try:
        yield
    finally:
        lease.release()


def outlasting(entries: list[Entry], new: Cells, unapplied: set[int]) -> list[Cells]:
    """Those of a row's lines that still hold beside a new one. A keep is about the text as edited."""
    if new["action"] != KEEP:
        return []

    def holds(entry: Entry) -> bool:
        assert entry.decision
        action, rules = entry.decision.action, entry.decision.rules
        return action == EDIT or (action == KEEP and "rule" in new and rules != (new["rule"],))

    return [entry.cells for entry in entries if entry.line not in unapplied and holds(entry)]


def with_lines(state: State, lines: Lines, finder: Finder) -> Sheet:
    """The sheet with these lines in place of all that it has about their rows."""
    entries_of = state.settled.entries_of
    gone = {entry.line for row in lines for entry in entries_of.get(row, ())}
    # A line that was typed by hand may be about several rows, and must go on holding for the others.
    shared = [
        (row, entry)
        for row, own in entries_of.items()
        if row not in lines
        for entry in own
        if entry.line in gone
    ]
    keys = finder.cells_of(row for row, _ in shared)
    added = [entry.cells | keys[row] for row, entry in shared] + [
        each for own in lines.values() for each in own
    ]
    entries = [entry for entry in state.sheet.entries if entry.line not in gone]
    entries += [Entry(0, cells, None) for cells in added]
    # In order of id, two people's lines seldom meet, so git merges them. Somebody's own order is left alone.
    if (ids := list(map(_id, state.sheet.entries))) == sorted(ids):
        entries.sort(key=_id)
    return state.sheet._replace(entries=entries)


def _id(entry: Entry) -> str:
    return entry.cells.get("id", "")
