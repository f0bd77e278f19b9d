"""Matching on 64-bit keys gives what Python's lists would."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.schema.keys import count_distinct, firsts, positions_in

KEYS = st.lists(st.sampled_from([0, 1, 2, 3, 5, 2**63, 2**64 - 1]), max_size=12)


@given(KEYS, KEYS)
def test_matching_keys(known, wanted):
    arrays = np.array(known, np.uint64), np.array(wanted, np.uint64)
    assert list(positions_in(*arrays)) == [known.index(key) if key in known else -1 for key in wanted]
    assert list(firsts(arrays[0])) == list(map(known.index, known))
    assert count_distinct(arrays[0]) == len(set(known))
