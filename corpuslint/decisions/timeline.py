"""The history of the decisions, row by row: what each change did, and what another program has erased."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corpuslint.decisions.finding import Finder, Found
from corpuslint.decisions.history import DECLINE, OUTSIDE, UNDO, Change, without
from corpuslint.decisions.sheet import Cells, Decision, decision_in

Lines = dict[int, list[Cells]]  # by row
Meaning = frozenset[tuple[object, ...]]


def meaning(lines: Iterable[Cells], with_notes: bool = True) -> Meaning:
    """What a row's lines decide, however a spreadsheet has spelt them."""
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
    """Lines that are about no row of this report play no part."""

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
        """A file that was opened earlier holds only what the row has had before. Anything else is meant."""
        earlier = [cells for step in self.steps[row] for cells in step.after]
        with_notes = meaning(meant, with_notes=False) == meaning(now, with_notes=False)
        return meaning(meant) != meaning(now) and meaning(now, with_notes) <= meaning(earlier, with_notes)

    def step_of(self, row: int, change: str) -> Step | None:
        return next((step for step in reversed(self.steps.get(row, ())) if step.change.id == change), None)

    def undoing(self, change: str) -> Iterator[tuple[int, list[Cells]]]:
        """Each row that is still as this change left it, with the lines that it had before."""
        for row in self.rows_of[change]:
            step, last = self.step_of(row, change), self.steps[row][-1]
            if step and (step is last or meaning(step.after) == meaning(last.after)):
                yield row, step.before

    def undone(self) -> set[str]:
        """The ids of the changes that were taken back. An undo may be undone in its turn."""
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
    """Takes one of `found` for each line."""
    by_row = defaultdict(list)
    for cells, _ in lines:
        for row in next(found).rows:
            by_row[row].append(cells)
    return by_row
