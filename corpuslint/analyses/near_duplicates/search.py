"""Which clips are worth comparing. Slices of the landmarks are sort keys, so no step tries all pairs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.near_duplicates import LANDMARKS, UNUSED
from corpuslint.schema.arrays import Mask, Positions
from corpuslint.schema.keys import ranks_in_runs

Fingerprints = NDArray[Any]  # of FINGERPRINT

_KEY_BITS, _NUMBER_BITS, _CHECK_BITS = 26, 28, 10
_CHECK_ERRORS = 3  # with more, the rest of two landmarks is not looked at
_KEY_BYTES = (0, 16, 2, 18, 4, 20, 6, 22, 8, 24, 10, 26, 12, 28)  # where the key of each sort starts
_NEIGHBOURS = 4  # a landmark meets so many before it that have its key, and the first
_CROWD = 24  # landmarks with one key: a jingle, or a great many duplicates
# Differing bits, of 256: for a landmark to be noticed, to need no support, and to give support.
_NEAR, _SURE, _SUPPORTING = 64, 48, 84
_SAME_DELAY_MS = 20
_PARTNERS, _PARTNERS_IN_A_CROWD = 4, 1  # the best that a clip is compared with, beside the first
_AT_ONCE = 1 << 13
_LOW_HALF = np.uint64(0xFFFFFFFF)


class Candidates(NamedTuple):
    """These are pairs of clips, in the order of the first, which is the earlier one."""

    first: Positions
    second: Positions
    delay: NDArray[np.int64]  # how many milliseconds later the second has what they share


class _Fit(NamedTuple):
    delay: NDArray[np.int32]
    score: NDArray[np.int32]  # 0 if the pair is not worth comparing
    is_crowded: Mask  # all that they share, a crowd has too


def candidates(prints: Fingerprints) -> Candidates:
    """Pairs each clip with a few earlier ones, so those that others should meet must come first."""
    in_crowd = np.zeros(len(prints) * LANDMARKS, bool)
    pairs = _pairs_with_a_near_landmark(prints, in_crowd)
    first, second = (pairs >> np.uint64(32)).astype(np.int32), (pairs & _LOW_HALF).astype(np.int32)
    crowds = in_crowd.reshape(-1, LANDMARKS)
    fits = [
        _fit(prints[first[part]], prints[second[part]], crowds[first[part]], crowds[second[part]])
        for part in _parts(len(pairs))
    ]
    fit = _Fit(*map(np.concatenate, zip(*fits, strict=True)))
    kept = _best_partners(second, fit)
    return Candidates(*(each[kept].astype(np.int64) for each in (first, second, fit.delay)))


def _parts(count: int) -> Iterator[slice]:
    """Yields slices that are small enough for the CPU's cache. There is always one."""
    return (slice(start, start + _AT_ONCE) for start in range(0, max(count, 1), _AT_ONCE))


def _distinct(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Returns the distinct values by sorting. `np.unique` hashes, which is many times slower."""
    values.sort()
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def _pairs_with_a_near_landmark(prints: Fingerprints, in_crowd: Mask) -> NDArray[np.uint64]:
    """Returns sorted pairs, each with the first clip's number above the second's, and fills `in_crowd`."""
    pairs, used = np.empty(0, np.uint64), prints["milliseconds"] != UNUSED
    rows = prints.view(np.uint64).reshape(-1, 4)  # a clip's times take one row, after those of its bits
    for offset in _KEY_BYTES:
        found = [pairs]
        # One partner is enough for a landmark in a crowd, and that keeps a jingle from costing a pair a sort.
        for earlier, later, are_many in _meetings(_sorted_entries(prints, used, offset), in_crowd.copy()):
            first, second = earlier // LANDMARKS, later // LANDMARKS
            distances = _distances(rows.take(earlier + first, axis=0), rows.take(later + second, axis=0))
            near = (distances <= _NEAR) & (first != second)
            in_crowd[earlier[near & are_many]] = in_crowd[later[near & are_many]] = True
            found.append(_distinct((first[near] << 32 | second[near]).view(np.uint64)))
        pairs = _distinct(np.concatenate(found))
    return pairs


def _sorted_entries(prints: Fingerprints, used: Mask, offset: int) -> NDArray[np.int64]:
    """Packs and sorts the landmarks. From the top, each has its key, its number and a few other bits."""
    entries, count = np.empty(used.size, np.int64), 0
    for part in _parts(len(prints)):
        octets = prints[part]["bits"].view(np.uint8)
        key, check = (
            octets[:, :, at : at + 4].view("<u4").ravel() & np.uint32((1 << width) - 1)
            for at, width in ((offset, _KEY_BITS), (offset // 16 * 16 + (offset + 7) % 13, _CHECK_BITS))
        )
        numbers = np.arange(part.start * LANDMARKS, part.start * LANDMARKS + len(key))
        new = ((key.astype(np.int64) << _NUMBER_BITS | numbers) << _CHECK_BITS | check)[used[part].ravel()]
        entries[count : count + len(new)] = new
        count += len(new)
    entries[:count].sort()
    return entries[:count]


def _meetings(entries: NDArray[np.int64], settled: Mask) -> Iterator[tuple[Positions, Positions, Mask]]:
    """Yields pairs of landmarks with one key, and whether a crowd has it. `settled` ones seek no partner."""

    def landmarks(of: NDArray[np.int64]) -> Positions:
        return of >> _CHECK_BITS & (1 << _NUMBER_BITS) - 1

    for part in _whole_keys(entries):
        places = (
            np.flatnonzero(np.diff(part >> _NUMBER_BITS + _CHECK_BITS) == 0) + 1
        )  # all but each key's first
        starts = np.flatnonzero(np.diff(places, prepend=-1) > 1)
        followers = np.diff(starts, append=len(places))
        first, many = np.repeat(places[starts] - 1, followers), np.repeat(followers >= _CROWD, followers)
        crowd = np.flatnonzero(many)
        goes_on = np.ones(len(places), bool)
        goes_on[crowd] = ~settled[landmarks(part[places[crowd]])]
        for back in range(_NEIGHBOURS + 1):
            kept = np.flatnonzero(goes_on)
            places, first, many = places[kept], first[kept], many[kept]
            earlier, later = part[places - back if back else first], part[places]
            # Most met by chance, and this spares them the slow look at all their bits.
            met = np.flatnonzero(
                np.bitwise_count((earlier ^ later) & (1 << _CHECK_BITS) - 1) <= _CHECK_ERRORS
            )
            yield landmarks(earlier[met]), landmarks(later[met]), many[met]
            goes_on = (places - back - 1 > first) & (~many | (back == 0))


def _whole_keys(entries: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Splits the entries into parts that fit the CPU's cache, cutting only where the key changes."""
    step, below_key = _AT_ONCE * LANDMARKS, _NUMBER_BITS + _CHECK_BITS
    return np.split(
        entries, np.unique(np.searchsorted(entries, entries[step::step] >> below_key << below_key))
    )


def _distances(own: NDArray[np.uint64], other: NDArray[np.uint64]) -> NDArray[np.int16]:
    counts = [np.bitwise_count(own[..., word] ^ other[..., word]) for word in range(4)]
    return (counts[0] + counts[1]).astype(np.int16) + (counts[2] + counts[3])


def _fit(first: Fingerprints, second: Fingerprints, first_crowds: Mask, second_crowds: Mask) -> _Fit:
    """Lays each pair over each other by its closest landmarks, preferring those that no crowd has."""
    shape, pairs = (len(first), LANDMARKS**2), np.arange(len(first))
    own, other = first["milliseconds"][:, :, None], second["milliseconds"][:, None, :]
    distances = _distances(first["bits"][:, :, None], second["bits"][:, None, :]).reshape(shape)
    distances[((own == UNUSED) | (other == UNUSED)).reshape(shape)] = 256
    delays = (other - own).reshape(shape)
    crowded = (first_crowds[:, :, None] | second_crowds[:, None, :]).reshape(shape)
    closest = (distances - np.int16(256) * (~crowded & (distances <= _NEAR))).argmin(axis=1)
    delay = delays[pairs, closest]
    agree = (np.abs(delays - delay[:, None]) <= _SAME_DELAY_MS) & (distances <= _SUPPORTING)
    is_likely = (distances[pairs, closest] <= _SURE) | (agree.sum(axis=1) > 1)
    score = ((128 - distances) * agree).sum(axis=1, dtype=np.int32) * is_likely
    return _Fit(delay, score, crowded[pairs, closest])


def _best_partners(second: NDArray[np.int32], fit: _Fit) -> Positions:
    """Picks the pairs to keep. A clip's partners in a crowd are ranked apart, so they push out no others."""
    likely = np.flatnonzero(fit.score)
    lists = second[likely].astype(np.int64) * 2 + fit.is_crowded[likely]
    order = np.argsort(lists << 16 | (0xFFFF - fit.score[likely]), kind="stable")
    likely, ranks = likely[order], ranks_in_runs(lists[order])
    kept = np.zeros(len(second), bool)
    kept[likely[ranks < np.where(fit.is_crowded[likely], _PARTNERS_IN_A_CROWD, _PARTNERS)]] = True
    kept[np.minimum.reduceat(likely, np.flatnonzero(ranks == 0))] = True
    return np.flatnonzero(kept)
