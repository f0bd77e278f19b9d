"""Dealing whole groups of rows to the parts, so that each gets its share of every source and language."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.exporting.groups import Parts
from corpuslint.exporting.pool import lots, sums_before
from corpuslint.schema.arrays import Keys, Mask, Numbers, Positions

TOLERANCE = 0.2  # of a part's own share
_CEILING, _CEILING_FOR_BALANCE, _NEAR_ENOUGH = 1.19, 1.1, 0.998
_ENOUGH_GROUPS = 50  # in a held-out part. No group is preferred for being smaller than that needs
_MOST_TRIES, _MOST_STEPS = 600, 150_000
_TRIES_FOR_STRATA = 0.2  # of those


class Groups(NamedTuple):
    seconds: Numbers
    stratum: Positions  # a language of a source. Of several, it is the smallest
    key: Keys
    has_speaker: Mask
    pieces: tuple[Positions, Positions, Numbers]  # a group, a stratum, and the seconds that they share


def groups_of(group: Positions, strata: Positions, seconds: Numbers, keys: Keys, has_speaker: Mask) -> Groups:
    """The arguments have a value for each row. The groups are numbered from 0."""
    totals, count = np.bincount(strata, seconds), group.max() + 1
    pairs, piece = np.unique(group * len(totals) + strata, return_inverse=True)
    owner, stratum = np.divmod(pairs, len(totals))
    smallest = stratum[np.lexsort((totals[stratum], owner))][np.searchsorted(owner, np.arange(count))]
    key = np.zeros(count, np.uint64)
    np.maximum.at(key, group, keys)
    whole, shares = (np.bincount(each, seconds).astype(float) for each in (group, piece))
    pieces = owner, stratum, shares
    return Groups(whole, smallest, key, np.bincount(group, has_speaker) > 0, pieces)


class Faults(NamedTuple):
    """What is wrong with a split, the worst first."""

    empty_parts: int
    missed_shares: int
    absent_strata: int
    error: float


def faults_of(seconds: NDArray[np.float64], targets: Numbers) -> Faults:
    """`seconds` is by stratum and part. A part without a target is not judged."""
    seconds, targets = seconds[:, targets > 0], targets[targets > 0]
    errors = abs(seconds.sum(axis=0) / targets - 1)
    empty, missed = ~seconds.any(axis=0), errors > TOLERANCE
    return Faults(int(empty.sum()), int(missed.sum()), int((seconds == 0).sum()), float(errors.sum()))


def deal(groups: Groups, placed: NDArray[np.float64], targets: Numbers, seed: int) -> Parts:
    """Returns the part of each group. `placed` has the seconds that have a part, by stratum and part.

    With many groups the first try hits the shares. With few, ever looser orders are tried until one does,
    and some more for one that also has each stratum in each part.
    """
    tries = int(np.clip(_MOST_STEPS // len(groups.key), 1, _MOST_TRIES))
    overfull = int((placed.sum(axis=0) > (1 + TOLERANCE) * targets)[targets > 0].sum())
    tried, (owner, stratum, lengths) = list[tuple[Faults, Parts]](), groups.pieces
    for attempt in range(tries):
        chance = lots(groups.key, seed + (attempt << 32))
        parts = _dealt(groups, placed, targets, chance, 1.5 + attempt / 10, is_stratified=2 * attempt < tries)
        seconds = placed.copy()
        np.add.at(seconds, (stratum, parts[owner]), lengths)
        faults = faults_of(seconds, targets)
        # Of those that hit the shares, the earliest has the most speakers.
        tried.append((faults._replace(error=faults.error * bool(faults.missed_shares)), parts))
        best, parts = min(tried, key=lambda each: each[0])
        is_hit = not best.empty_parts and best.missed_shares <= overfull
        if is_hit and (not best.absent_strata or attempt >= tries * _TRIES_FOR_STRATA):
            break
    return parts


def _dealt(
    groups: Groups,
    placed: NDArray[np.float64],
    targets: Numbers,
    chance: Numbers,
    looseness: float,
    is_stratified: bool,
) -> Parts:
    """Goes through the groups once, the small ones of each stratum first. Training takes what is left."""
    seconds, stratum = groups.seconds, groups.stratum * is_stratified
    placed = placed if is_stratified else placed.sum(axis=0, keepdims=True)
    totals = np.bincount(stratum, seconds, len(placed)) + placed.sum(axis=1)
    quotas = np.outer(totals / totals.sum(), targets)
    small = quotas[:, 1:].max(axis=1, initial=0)[stratum] / _ENOUGH_GROUPS
    size = np.log(np.maximum(seconds, small)) + looseness * chance
    before = sums_before(seconds, stratum, ~groups.has_speaker, size)
    rank = sums_before(np.ones(len(seconds)), stratum, before)
    # Training keeps the last group of each stratum if it can, and the last of all in any case.
    is_last = (rank == np.bincount(stratum)[stratum] - 1) & (placed[stratum, 0] == 0)
    turn = (before + seconds / 2 + placed[stratum, 1:].sum(axis=1)) / totals[stratum]
    held = np.flatnonzero(targets[1:]) + 1
    order = np.lexsort((size, np.where(is_last | (rank < len(held)), 0, turn), rank >= len(held), is_last))
    order = order if placed[:, 0].any() else order[:-1]

    parts, own, got = np.zeros(len(seconds), np.int16), placed.tolist(), placed.sum(axis=0).tolist()
    target, quota, waiting = targets.tolist(), quotas.tolist(), held.tolist()
    # A part that the inputs have overfilled already may as well have every source.
    room = np.where(placed.sum(axis=0) > _CEILING * targets, np.inf, targets).tolist()
    was_placed = (placed.sum(axis=0) > 0).tolist()

    def takes(part: int, at: int, more: float, is_spare: bool) -> bool:
        if got[part] + more / 2 < target[part] or (is_spare and not own[at][part] and more < target[part]):
            return got[part] + more <= _CEILING * room[part]
        is_due = is_spare and was_placed[part] and own[at][part] + more / 2 < quota[at][part]
        return is_due and got[part] + more <= _CEILING_FOR_BALANCE * room[part]

    is_past = (rank >= len(held)) & (turn > targets[1:].sum() / targets.sum())
    steps = (each[order].tolist() for each in (stratum, seconds, ~is_last, is_past))
    for group, at, more, is_spare, past in zip(order.tolist(), *steps, strict=True):
        if past and all(got[part] >= _NEAR_ENOUGH * target[part] for part in waiting):
            break
        if takers := [part for part in waiting if takes(part, at, more, is_spare)]:
            parts[group] = part = min(
                takers, key=lambda part: (own[at][part] / target[part], got[part] / target[part])
            )
            own[at][part] += more
            got[part] += more
    left = order[parts[order] == 0]
    empty = sorted((part for part in waiting if not got[part]), key=target.__getitem__)
    for part, group in zip(empty, left[np.argsort(seconds[left], kind="stable")], strict=False):
        parts[group] = part
    return parts
