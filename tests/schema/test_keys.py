"""Matching on 64-bit keys gives what Python's lists would."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.schema.keys import (
    count_distinct,
    firsts,
    positions_in,
    ranks_in_groups,
    rows_by_group,
    split_into_runs,
)

KEYS = st.lists(st.sampled_from([0, 1, 2, 3, 5, 2**63, 2**64 - 1]), max_size=12)


@given(KEYS, KEYS)
def test_matching_keys(known, wanted):
    arrays = np.array(known, np.uint64), np.array(wanted, np.uint64)
    assert list(positions_in(*arrays)) == [known.index(key) if key in known else -1 for key in wanted]
    assert list(firsts(arrays[0])) == list(map(known.index, known))
    assert count_distinct(arrays[0]) == len(set(known))


@given(st.lists(st.integers(-1, 3), max_size=12))
def test_grouping_rows(values):
    array, rows = np.array(values, np.int32), range(len(values))
    assert list(ranks_in_groups(array)) == [values[:row].count(values[row]) for row in rows]
    assert list(map(list, rows_by_group(array, 4))) == [[r for r in rows if values[r] == n] for n in range(4)]
    runs = [list(run) for _, run in itertools.groupby(rows, values.__getitem__)]
    assert list(map(list, split_into_runs(np.array(rows), array))) == runs
