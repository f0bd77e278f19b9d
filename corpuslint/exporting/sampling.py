"""The sample of --hours. A smaller one of the same rows and seed is a part of a larger one."""

import numpy as np

from corpuslint.exporting.pool import Pool, lots, sums_before
from corpuslint.schema.arrays import Mask, Positions
from corpuslint.schema.keys import firsts, mix

_NEARLY_ALL = 0.8  # if so much of a source has warnings, they are no reason to pass it over


def sample(pool: Pool, strata: Positions, is_warned: Mask, seconds: float, seed: int) -> Mask:
    """Takes from each source and language in proportion, and within it from each speaker in turn."""
    totals = np.bincount(strata, pool.seconds)[strata]
    waits = is_warned & (np.bincount(strata, pool.seconds * is_warned)[strata] < _NEARLY_ALL * totals)
    chance = lots(mix(pool.identity, pool.stem), seed)
    voices = firsts(mix(pool.speaker * pool.has_speaker, 2 * strata + is_warned))
    lot = 2 * strata + waits
    before = sums_before(pool.seconds, lot, is_warned, sums_before(pool.seconds, voices, chance), chance)
    order = np.lexsort((chance, before / np.bincount(lot, pool.seconds)[lot], waits))
    chosen = np.zeros(len(order), bool)
    chosen[order] = np.cumsum(pool.seconds[order]) - pool.seconds[order] / 2 <= seconds
    chosen[order[:1]] = True
    return chosen
