"""The 64-bit keys that stand in for rows: making them, and grouping and matching on them.

What a whole corpus goes through works by sorting, which needs far less memory than a hash table.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from corpuslint.schema.arrays import Array, Keys, Mask, Positions, flat, integers, is_blank, numbers, present

_SEARCHED_AT_ONCE = 1 << 20

ROW_KEY_COLUMNS = ["id", "start", "end", "channel"]


def keys(column: Array) -> Keys:
    """Returns a 64-bit hash of each text, or 0 for null. A whole corpus of these fits in memory."""
    if is_blank(column):
        return np.zeros(len(column), np.uint64)
    texts = flat(pc.fill_null(column, "")).cast(pa.binary()).to_numpy(zero_copy_only=False)
    hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(texts))
    return hashes * present(column) if column.null_count else hashes


def mix(key: Keys, *others: NDArray[Any]) -> Keys:
    """Makes one key from several 8-byte columns."""
    for other in others:
        key = (key ^ (key >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15) + other.view(np.uint64)
    return key


def keys_of(length: int, columns: Iterable[Array]) -> Keys:
    """Makes one key for each row from columns of any type. It is 0 where all of them are null."""
    key = np.zeros(length, np.uint64)
    for place, column in enumerate(columns, 1):
        if not is_blank(column):
            values = keys(column) if column.type == pa.string() else np.nan_to_num(numbers(column))
            mixed = mix(key, values, np.array([place], np.uint64))
            key = np.where(present(column), mixed, key) if column.null_count else mixed
    return key


def groups(key: NDArray[Any]) -> tuple[Positions, Positions]:
    """Returns where each distinct key of a batch first occurs, ascending, and each row's index in that."""
    group = pc.dictionary_encode(pa.array(key)).indices.to_numpy().astype(np.intp)
    # Groups are numbered as they appear, so the running maximum rises at each one's first row.
    return np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1)), group


def rows_by_group(group: NDArray[Any], count: int) -> list[Positions]:
    """Returns the rows of each of `count` numbered groups, ascending. A row of group -1 is in none."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], np.arange(count)))[1:]


def split_into_runs(rows: Positions, values: NDArray[Any]) -> list[Positions]:
    """Cuts `rows` wherever the next one has another value. No part is empty."""
    return np.split(rows, _run_starts(values))[1:]


def ranks_in_runs(values: NDArray[Any]) -> Positions:
    """Counts, for each value, the equal ones directly before it."""
    starts = _run_starts(values)
    return np.arange(len(values)) - np.repeat(starts, np.diff(starts, append=len(values)))


def ranks_in_groups(keys: NDArray[Any]) -> Positions:
    """Counts, for each key, the equal ones anywhere before it."""
    (order, ordered), ranks = _sorted(keys.astype(np.uint64, copy=False)), np.empty(len(keys), np.intp)
    ranks[order] = ranks_in_runs(ordered)
    return ranks


def count_distinct(keys: NDArray[Any]) -> int:
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(keys))


def _sorted(keys: Keys) -> tuple[Positions, Keys]:
    """Returns a stable order that sorts the keys, and the keys in it.

    Sorting values is several times as fast as `argsort`, so each position rides in the low bits of its key.
    """
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= low
    order = packed.view(np.int64)
    ordered = keys[order]
    if (ordered[1:] < ordered[:-1]).any():  # the few that differ only in those bits
        order = order[np.argsort(ordered, kind="stable")]
        ordered.sort(kind="stable")
    return order, ordered


def _run_starts(ordered: NDArray[Any]) -> Positions:
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return np.flatnonzero(is_new)


def positions_in(known: Keys, wanted: Keys) -> Positions:
    """Returns where each wanted key first occurs among those known, or -1."""
    found = np.full(len(wanted), -1)
    places, ordered = _sorted(known)
    for start in range(0, len(wanted) if len(known) else 0, _SEARCHED_AT_ONCE):
        # In ascending order, the search stays in the CPU's cache.
        order, keys = _sorted(wanted[start : start + _SEARCHED_AT_ONCE])
        at = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
        found[start + order] = np.where(ordered[at] == keys, places[at], -1)
    return found


def paired(known: Keys, wanted: Keys) -> Positions:
    """Pairs the nth of each wanted key with the nth of that key among those known, or else with -1."""
    return positions_in(mix(known, ranks_in_groups(known)), mix(wanted, ranks_in_groups(wanted)))


def firsts(keys: Keys) -> Positions:
    """Returns where each key first occurs."""
    if count_distinct(keys) == len(keys):
        return np.arange(len(keys))
    order, ordered = _sorted(keys)
    starts = _run_starts(ordered)
    del ordered
    found = np.empty_like(order)
    found[order] = np.repeat(order[starts], np.diff(starts, append=len(keys)))
    return found


def are_first(keys: Keys) -> Mask:
    return firsts(keys) == np.arange(len(keys))


def components(count: int, own: Positions, other: Positions) -> Positions:
    """Returns the lowest node that each is linked with, where `own[n]` is linked with `other[n]`."""
    roots = np.arange(count)
    while (apart := roots[own] != roots[other]).any():
        own, other = roots[own[apart]], roots[other[apart]]
        np.minimum.at(roots, np.maximum(own, other), np.minimum(own, other))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots


def row_keys(rows: pa.Table, has_unique_id: Mask) -> tuple[Keys, Keys]:
    """Makes each row's key from its id, and from its span and channel unless the id is unique.

    The second key leaves out the end of the span. `rows` are as read, so a fix changes no key. Neither does
    a row's position or its input's name.
    """
    ids, channel = keys(rows["id"]), integers(rows["channel"], -1)
    # In microseconds, so that 0.1 + 0.2 ends where 0.3 does.
    start, end = (np.rint(np.nan_to_num(numbers(rows[name])) * 1e6) + 0.0 for name in ("start", "end"))
    beginning = mix(ids, channel, start)
    return np.where(has_unique_id, ids, mix(beginning, end)), np.where(has_unique_id, ids, beginning)
