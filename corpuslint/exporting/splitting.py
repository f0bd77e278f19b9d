"""Splitting the rows so that no two parts share a speaker, a recording or audio, as far as that can be."""

import enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.exporting.dealing import Faults, deal, faults_of, groups_of
from corpuslint.exporting.duplicates import Duplicates
from corpuslint.exporting.groups import (
    FREE,
    OUT,
    Link,
    Parts,
    follow_ties,
    grouped,
    highest,
    link_of,
    outranked,
    overlap_link,
)
from corpuslint.exporting.history import History, names_of
from corpuslint.exporting.pool import Pool
from corpuslint.rules.corpus import is_closed_vocabulary
from corpuslint.schema.arrays import Mask, Numbers, Positions
from corpuslint.schema.keys import count_distinct, positions_in, split_into_runs

STARVED = 0.25  # of its share
_MOST_LOST_TO_TIES = 0.25  # of all hours
_MOST_LOST_TO_SENTENCES, _MOST_OF_ONE_CORPUS = 0.1, 0.25  # of the training hours
_FEWEST_SPEAKERS = 0.8  # of those that are held out where sentences are not kept together


class Shared(enum.IntFlag):
    """What the parts are allowed to share, from the least harmful choice on."""

    NOTHING = 0
    SPEAKERS = 1
    RECORDINGS = 2
    BOTH = 3


class Split(NamedTuple):
    parts: Parts  # or OUT
    shared: Shared
    earlier: Parts  # in the last export to the same place, or FREE
    is_tied: Mask  # to a row that had a part already
    history: History


class Splitter:
    """It works on the rows of the pool and, after them, on rows that only tie others together.

    Those are the rows that only the history still has, and the copies that the check has dropped.
    """

    def __init__(
        self, pool: Pool, strata: Positions, history: History, duplicates: Duplicates, seed: int
    ) -> None:
        self._pool, self._seed, self._history = pool, seed, history
        self._names = names_of(pool)
        self._entry, self._known, is_gone = history.entries_of(pool, self._names)
        self._gone = gone = history.narrowed(is_gone).joined(duplicates.dropped)
        self._seconds, self._strata = self._padded(pool.seconds), self._padded(strata)
        self._has_speaker = self._padded(pool.has_speaker)
        self._identity = np.append(pool.identity, gone.identity)
        self._audio = [link_of(duplicates.audio_keys(self._identity)), link_of(self._padded(pool.hash))]
        if is_gone.any():  # a name only ties, since a deeper check may show that the row cannot stay
            self._audio.append(link_of(np.append(self._names * (self._entry < 0), gone.name)))
        self._was_shared = np.append(np.append(history.shared, np.int8(0))[self._known], gone.shared)
        self._speaker = self._unless_shared("speaker", Shared.SPEAKERS)
        self._recording = self._unless_shared("recording", Shared.RECORDINGS)
        self._text = link_of(self._padded(pool.text))

    def _padded(self, column: NDArray[Any]) -> NDArray[Any]:
        return np.append(column, np.zeros(len(self._gone.part), column.dtype))

    def _unless_shared(self, name: str, what: Shared) -> Link:
        """Parting what an earlier export had to share would cost all of its training rows."""
        keys = np.append(getattr(self._pool, name), getattr(self._gone, name))
        return link_of(keys * (positions_in(keys[self._was_shared & what != 0], keys) < 0))

    def split(self, targets: Numbers) -> Split:
        """`targets` has the seconds that each part should get."""
        given = np.where(self._pool.given > 0, self._pool.given, FREE).astype(np.int16)
        earlier, known = np.append(self._history.part, np.int16(FREE))[[self._entry, self._known]]
        # A row that a model was trained on can never be held out, and one that is held out must not train.
        pins = np.where(
            (known == 0) & (given > 0), OUT, np.where(earlier > 0, earlier, np.maximum(earlier, given))
        )
        pins, tried = np.append(pins, self._gone.part), []
        for shared in map(Shared, range(1 if (self._history.part == 0).any() else Shared.BOTH + 1)):
            parts, tied = self._attempt(shared, pins, targets)
            tried.append(
                (self._faults(parts, targets).empty_parts, shared, parts, (tied >= 0) & (pins == FREE))
            )
            if not tried[-1][0]:
                break
        _, shared, parts, is_tied = min(tried, key=lambda each: each[:2])
        history = self._remembered(parts, earlier)
        return Split(parts[: len(given)], shared, known, is_tied[: len(given)], history)

    def _attempt(self, shared: Shared, pins: Parts, targets: Numbers) -> tuple[Parts, Parts]:
        """Returns the parts, and those that ties alone have settled."""
        links = self._audio + [self._recording] * (Shared.RECORDINGS not in shared)
        if Shared.RECORDINGS in shared or (self._history.shared & Shared.RECORDINGS).any():
            spans = (self._padded(each) for each in (self._pool.recording, self._pool.start, self._pool.end))
            links.append(overlap_link(*spans))
        speakers = [self._speaker] * (Shared.SPEAKERS not in shared)
        if not speakers:  # a part that the inputs hold out, and that has only new voices, stays so
            is_heard = np.isin(self._speaker, self._speaker[pins == FREE])
            is_apart = np.isin(np.arange(len(targets)), np.setdiff1d(pins, pins[is_heard]))
            targets = targets * ~is_apart
        tied, groups = follow_ties(links + speakers, pins, self._seconds, targets)
        parts, free = self._with_sentences(tied, groups, targets), tied == FREE
        if shared or not self._starves(parts, targets):
            return parts, tied
        # A host ties all recordings together. Holding out guests costs only the host's words to them.
        among = [free & ~self._has_speaker] * len(links) + [free]
        by_speaker = self._dealt(tied, grouped(links + speakers, among), targets)
        by_speaker[free & outranked(links, by_speaker)] = OUT
        lost = self._seconds[free & (by_speaker == OUT)].sum() / self._seconds.sum()
        return parts if lost > _MOST_LOST_TO_TIES or self._starves(by_speaker, targets) else by_speaker, tied

    def _with_sentences(self, tied: Parts, groups: Positions, targets: Numbers) -> Parts:
        """Keeps the rows of one sentence together too, if the split is no worse for it."""
        parts = self._dealt(tied, groups, targets)
        if not ((parts == 0) & (highest(self._text, parts) > 0)).any():
            return parts
        whole = self._dealt(tied, grouped([groups, self._text], [tied == FREE] * 2), targets)
        ours, theirs = (self._faults(each, targets) for each in (whole, parts))
        heard, usual = (
            count_distinct(self._speaker[(each > 0) & self._has_speaker]) for each in (whole, parts)
        )
        is_as_good = not ours.missed_shares and ours.absent_strata <= theirs.absent_strata
        return whole if is_as_good and heard >= _FEWEST_SPEAKERS * usual else parts

    def _dealt(self, tied: Parts, groups: Positions, targets: Numbers) -> Parts:
        parts, free = tied.copy(), np.flatnonzero((tied == FREE) & (self._seconds > 0))
        if len(free):
            group = np.unique(groups[free], return_inverse=True)[1]
            whole = groups_of(
                group, self._strata[free], self._seconds[free], self._identity[free], self._has_speaker[free]
            )
            parts[free] = deal(whole, self._by_stratum(tied, targets), targets, self._seed)[group]
        return parts

    def _by_stratum(self, parts: Parts, targets: Numbers) -> NDArray[np.float64]:
        shape, placed = (self._strata.max() + 1, len(targets)), parts >= 0
        cells = self._strata[placed] * shape[1] + parts[placed]
        return np.bincount(cells, self._seconds[placed], shape[0] * shape[1]).reshape(shape).astype(float)

    def _faults(self, parts: Parts, targets: Numbers) -> Faults:
        return faults_of(self._by_stratum(parts, targets), targets)

    def _starves(self, parts: Parts, targets: Numbers) -> bool:
        return bool((self._by_stratum(parts, targets).sum(axis=0) < STARVED * targets).any())

    def _remembered(self, parts: Parts, earlier: Parts) -> History:
        pool, flags = self._pool, self._was_shared[: len(earlier)].copy()
        for link, what in ((self._speaker, Shared.SPEAKERS), (self._recording, Shared.RECORDINGS)):
            flags[np.isin(link, link[outranked([link], parts)])[: len(earlier)]] |= what.value
        parts = np.where(parts[: len(earlier)] >= 0, parts[: len(earlier)], earlier)
        ours = History.of(pool, self._names, parts, earlier, flags)
        both = ours.joined(self._gone._replace(earlier=self._gone.part))
        return both.narrowed(both.part >= 0)


class Sentences(NamedTuple):
    """The training rows whose text is also held out."""

    left_out: Mask
    too_dear: Mask
    closed: Mask  # of a closed vocabulary


def of_closed_vocabularies(pool: Pool, corpus: Positions) -> Mask:
    closed = np.zeros(len(corpus), bool)
    order = np.flatnonzero(pool.text)[np.argsort(corpus[pool.text != 0], kind="stable")]
    for rows in split_into_runs(order, corpus[order]):
        closed[rows] = is_closed_vocabulary(pool.text[rows], pool.characters[rows])
    return closed


def held_out_sentences(pool: Pool, corpus: Positions, is_closed: Mask, parts: Parts) -> Sentences:
    """Gives up such rows corpus by corpus, the cheapest first. Whole sentences count apart from phrases."""
    training = parts == 0
    shared = training & (pool.text != 0) & (positions_in(pool.text[parts > 0], pool.text) >= 0)
    closed, shared = shared & is_closed, shared & ~is_closed
    kinds = 2 * corpus + pool.is_sentence
    costs = np.bincount(kinds, pool.seconds * shared)
    budgets = _MOST_OF_ONE_CORPUS * np.bincount(corpus, pool.seconds * training)
    budget = _MOST_LOST_TO_SENTENCES * pool.seconds[training].sum()
    is_cheap = np.zeros(len(costs), bool)
    for kind in np.argsort(costs, kind="stable"):
        if costs[kind] <= min(budget, budgets[kind // 2]):
            is_cheap[kind] = True
            budget, budgets[kind // 2] = budget - costs[kind], budgets[kind // 2] - costs[kind]
    return Sentences(shared & is_cheap[kinds], shared & ~is_cheap[kinds], closed)
