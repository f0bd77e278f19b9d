"""The history of the decisions, in words."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from corpuslint.decisions.file import MAX_CELL, Cells, decision_in
from corpuslint.decisions.history import OUTSIDE, RESTORE, UNDO, WITHDRAW, Change, Step, Timeline, meaning
from corpuslint.decisions.rows import SHOWN_CHARACTERS
from corpuslint.explorer.text import shown
from corpuslint.schema.decisions import DROP, EDIT, KEEP
from corpuslint.schema.wording import count

_CHANGES_LISTED, _STEPS_LISTED, _NAMES_LISTED = 100, 10, 3
_WHAT = {
    KEEP: "the keep of",
    DROP: "the drop of",
    EDIT: "the edit of",
    WITHDRAW: "the clearing of",
    UNDO: "an undo on",
    RESTORE: "the restoring of",
    OUTSIDE: "another program's change to",
}


class Tab(NamedTuple):
    name: str
    since: int | None  # how many changes there were when it was opened
    passed: Collection[str]  # those that it could not undo


def _name_of(timeline: Timeline, row: int) -> str:
    step = timeline.steps[row][-1]
    name = next((cells.get("id", "") for cells in (*step.after, *step.before)), "")
    return f"\u2068{shown(name[-SHOWN_CHARACTERS:])}\u2069"


def label(timeline: Timeline, change: Change) -> str:
    rows = timeline.rows_of[change.id]
    whom = _name_of(timeline, rows[0]) if len(rows) == 1 else count(len(rows), "row")
    return f"{_WHAT.get(change.action, 'a change to')} {whom}"


def _latest_first(timeline: Timeline) -> Iterator[tuple[int, Change]]:
    """Yields the changes, without the record of what the file held before it had a history."""
    for place in reversed(range(len(timeline.changes))):
        change = timeline.changes[place]
        if timeline.rows_of[change.id] and (place or change.action != OUTSIDE):
            yield place, change


def next_undo(timeline: Timeline, tab: Tab) -> dict[str, str] | None:
    """Finds the tab's own last change, or else the last before it was opened. Other tabs keep theirs."""
    undone = timeline.undone()
    for place, change in _latest_first(timeline):
        is_ours = change.tab == tab.name or tab.since is None or place < tab.since
        if not is_ours or change.action in (UNDO, OUTSIDE) or change.id in undone:
            continue
        if change.id not in tab.passed or any(timeline.undoing(change.id)):
            return {"id": change.id, "label": label(timeline, change)}
    return None


def listed(timeline: Timeline) -> list[dict[str, Any]]:
    undone = timeline.undone()
    return [
        {"id": each.id, "time": each.time, "label": label(timeline, each), "undone": each.id in undone}
        for _, each in itertools.islice(_latest_first(timeline), _CHANGES_LISTED)
    ]


def offer(timeline: Timeline) -> str:
    """Describes the decisions that another program has erased."""
    if not (rows := list(timeline.erased)):
        return ""
    names = ", ".join(_name_of(timeline, row) for row in rows[:_NAMES_LISTED])
    more = ", …" if len(rows) > _NAMES_LISTED else ""
    return (
        f"Another program has erased what was decided about {count(len(rows), 'row')} ({names}{more})."
        " That happens when a spreadsheet is saved that was opened earlier."
    )


def _described(lines: list[Cells]) -> dict[str, str]:
    decisions = [each for cells in lines if (each := decision_in(cells))]
    return {
        "what": shown(", ".join(" ".join((each.action, *each.rules)) for each in decisions)),
        "text": shown(next((each.transcript for each in decisions if each.transcript), ""), MAX_CELL),
        "note": shown(next((each.note for each in decisions if each.note), "")),
    }


def earlier(steps: Sequence[Step]) -> list[dict[str, str]]:
    """Returns the decisions that a row has had and lost, each once, the latest first."""
    found = {}
    for step in reversed(steps):
        if not (lost := meaning(step.before)) <= meaning(steps[-1].after) and lost not in found:
            found[lost] = {"change": step.change.id, "time": step.change.time} | _described(step.before)
    return list(found.values())[:_STEPS_LISTED]
