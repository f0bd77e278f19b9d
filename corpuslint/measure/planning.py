"""Cutting work into tasks that keep every core busy to the end."""

from collections.abc import Callable

import numpy as np

from corpuslint.schema.arrays import Keys, Numbers, Positions
from corpuslint.schema.keys import are_first, count_distinct, firsts

_MAX_FILES = 1000
_MAX_BYTES = 256 << 20
_MIN_BYTES = 4 << 20  # less is not worth starting another child for
_BYTES_FOR_OPENING = 20_000
_BYTES_OF_A_COMMAND = 1e6
_TASKS_AHEAD = 2  # for each worker, in the work that is left


def shares_of(paths: Keys, runs: Keys, sizes: Numbers) -> Numbers:
    """The bytes of each row's run: an archive's are shared out among the runs in it."""
    shares = np.nan_to_num(sizes, nan=_BYTES_OF_A_COMMAND)
    if count_distinct(paths) < count_distinct(runs):
        path, starts_run = firsts(paths), are_first(runs)
        shares /= np.bincount(path[starts_run])[path]
    return shares


def plan_tasks(recordings: Keys, sizes: Numbers, workers: int, scale: int = 1) -> list[Positions]:
    """Positions in `recordings`, task by task. A recording is never split; long ones go first,
    the rest keep their order, which is kind to a cold disk; tasks shrink towards the end."""

    def share_of(left: float) -> float:
        return min(max(left / (workers * _TASKS_AHEAD), _MIN_BYTES), _MAX_BYTES * scale)

    first = firsts(recordings)
    is_first = first == np.arange(len(first))
    cost = (sizes + _BYTES_FOR_OPENING) * is_first
    is_long = cost > min(share_of(cost.sum()), _MAX_BYTES) / 2
    is_in_order = not is_long.any() and is_first.all()
    rows = first if is_in_order else np.lexsort((first, -(cost * is_long)[first]))
    row_starts = np.flatnonzero(is_first[rows])
    cost_ends = np.cumsum(cost[rows[row_starts]])
    cuts, start = [], 0
    while start < len(cost_ends):
        cuts.append(row_starts[start])
        spent = cost_ends[start - 1] if start else 0
        end = int(np.searchsorted(cost_ends, spent + share_of(cost_ends[-1] - spent), "right"))
        start = min(max(end, start + 1), start + _MAX_FILES * scale)
    return np.split(rows, cuts[1:]) if cuts else []


def with_twins(
    plan: list[Positions], rows: Positions, first_twins: Positions
) -> Callable[[int], tuple[Positions, Positions]]:
    """For a task's number: places among its answers, and the row that each goes to.

    The plan has only the first twin of each of `rows`.
    """
    if np.array_equal(rows, first_twins):
        return lambda number: (np.arange(len(plan[number])), plan[number])
    starts, places = np.cumsum([0, *map(len, plan)]), np.empty(rows[-1] + 1, np.intp)
    places[np.concatenate(plan)] = np.arange(starts[-1])
    order = np.argsort(places[first_twins], kind="stable")
    places, rows = places[first_twins[order]], rows[order]
    cuts = np.searchsorted(places, starts)
    return lambda number: (
        places[cuts[number] : cuts[number + 1]] - starts[number],
        rows[cuts[number] : cuts[number + 1]],
    )
