"""The shares are hit wherever any choice of whole groups hits them."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from corpuslint.exporting.dealing import deal, groups_of

SHARES = [(90, 5, 5), (80, 10, 10), (60, 20, 20), (70, 30), (20, 40, 40)]


def dealt(seconds, shares, strata=1, seed=0, group=None):
    count, targets = len(seconds), np.array(shares) / 100 * seconds.sum()
    rows, keys = np.arange(count), np.arange(1, count + 1, dtype=np.uint64)
    group, strata = rows if group is None else group, rows % strata if np.isscalar(strata) else strata
    groups = groups_of(group, strata, seconds, keys, np.ones(count, bool))
    parts = deal(groups, np.zeros((strata.max() + 1, len(shares))), targets, seed)[group]
    return parts, np.bincount(parts, seconds, len(shares)) / targets


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(3, 9), st.sampled_from(SHARES), st.integers(1, 3))
def test_few_groups_hit_the_shares_if_trying_all_ways_does(seed, count, shares, strata):
    seconds = np.random.default_rng(seed).lognormal(0, 1, count)
    ways = np.array(list(itertools.product(range(len(shares)), repeat=count)))
    got = np.stack([(ways == part) @ seconds for part in range(len(shares))], axis=1)
    is_possible = (abs(got / (np.array(shares) / 100 * seconds.sum()) - 1) <= 0.2).all(axis=1).any()
    ratios = dealt(seconds, shares, strata)[1]
    assert (ratios > 0).all()
    assert (abs(ratios - 1) <= 0.2).all() == is_possible


def test_a_long_tail_of_speakers_is_held_out_from_each_stratum_by_the_seed():
    seconds = np.random.default_rng(0).pareto(1.2, 3000) + 0.1
    parts, ratios = dealt(seconds, (90, 5, 5), strata=6)
    assert abs(ratios - 1).max() < 0.03
    for part in (1, 2):
        assert np.bincount(np.flatnonzero(parts == part) % 6).min() > 25  # by chance, 25 of 500
    assert (dealt(seconds, (90, 5, 5), strata=6, seed=1)[0] != parts).mean() > 0.1


def test_a_source_whose_speakers_are_all_in_a_larger_one_is_in_each_part():
    speakers, sources = np.append(np.arange(200), np.arange(8)), np.repeat([0, 1], [200, 8])
    parts, ratios = dealt(np.ones(208), (90, 5, 5), sources, group=speakers)
    assert abs(ratios - 1).max() <= 0.2
    assert set(parts[sources == 1]) == {0, 1, 2}
