"""Cutting work into tasks that keep every core busy to the end."""

import numpy as np

from corpuslint.model.arrays import Keys, Numbers, Positions, groups

_MAX_FILES = 1000
_MAX_BYTES = 256 << 20
_MIN_BYTES = 4 << 20  # less is not worth starting another child for
_BYTES_FOR_OPENING = 20_000
_TASKS_AHEAD = 4  # for each worker, in the work that is left


def plan_tasks(recordings: Keys, sizes: Numbers, workers: int) -> list[Positions]:
    """Positions in `recordings`, task by task. A recording is never split; long ones go first,
    the rest keep their order, which is kind to a cold disk; tasks shrink towards the end."""
    first, group = groups(recordings)
    cost = sizes[first] + _BYTES_FOR_OPENING
    is_long = cost > min(max(cost.sum() / (workers * _TASKS_AHEAD), _MIN_BYTES), _MAX_BYTES) / 2
    order = np.argsort(-cost * is_long, kind="stable")
    rank = np.argsort(order)[group]
    rows = np.argsort(rank, kind="stable")
    row_ends, cost_ends = np.cumsum(np.bincount(rank)), np.cumsum(cost[order])
    cuts, start = [], 0
    while start < len(order):
        spent = cost_ends[start - 1] if start else 0
        share = min(max((cost_ends[-1] - spent) / (workers * _TASKS_AHEAD), _MIN_BYTES), _MAX_BYTES)
        start = min(
            max(int(np.searchsorted(cost_ends, spent + share, "right")), start + 1), start + _MAX_FILES
        )
        cuts.append(row_ends[start - 1])
    return np.split(rows, cuts[:-1]) if cuts else []
