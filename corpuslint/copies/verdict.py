"""Which of the compared pairs are copies."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.copies.search import Candidates
from corpuslint.schema.arrays import Mask, Numbers, Positions, numbers

# A vowel that one speaker says twice can agree for a moment, so a short match must be a closer one.
_LIKENESS, _LIKENESS_IF_SHORT = 0.8, 0.92
_SHORT_SECONDS, _FEWEST_SECONDS = 0.5, 0.12
_LEAST_SHARE = 0.4  # of either clip's sound, that the other must have
_CLASH_SECONDS, _CLASH_SHARE = 0.1, 0.01  # what a codec or clipping may spoil
_UNSPOILT = 0.97  # a likeness that shows neither
_TRIMMED_SECONDS, _TRIMMED_SHARE = 0.25, 0.1  # what each may have that was cut from the other
_ROUGH_SECONDS = 0.15  # by which two measures of one sound differ


class _Relations(NamedTuple):
    """What each pair shows by itself."""

    match: Mask
    clash: Mask  # they share a sound, and then each goes its own way
    nested: Mask  # they match, and `whole` has sound that `part` lacks
    part: Positions
    whole: Positions
    shared: Numbers


def _relations(pairs: Candidates, compared: pa.Table) -> _Relations:
    likeness, shared, clashing, only_first, only_second = (
        numbers(compared[name]) for name in ("likeness", "shared", "clashing", "only_first", "only_second")
    )
    least_likeness = np.where(shared < _SHORT_SECONDS, _LIKENESS_IF_SHORT, _LIKENESS)
    is_same_sound = (shared >= _FEWEST_SECONDS) & (likeness >= least_likeness)
    may_clash = np.maximum(_CLASH_SECONDS * (likeness < _UNSPOILT), _CLASH_SHARE * shared)
    clash = is_same_sound & (clashing > may_clash)
    less, more = np.minimum(only_first, only_second), np.maximum(only_first, only_second)
    one_holds_other = less - clashing <= np.minimum(_TRIMMED_SECONDS, _TRIMMED_SHARE * shared)
    match = is_same_sound & ~clash & one_holds_other & (shared >= _LEAST_SHARE * (shared + more))
    part, whole = np.where(only_first < only_second, pairs[:2], pairs[1::-1])
    return _Relations(match, clash, match & (more > _ROUGH_SECONDS), part, whole, shared)


def rivals(pairs: Candidates, compared: pa.Table) -> Candidates:
    """Further pairs, of clips that hold the same part. They tell a trimmed copy from a jingle on its own."""
    found = _relations(pairs, compared)
    part, whole = found.part[found.nested], found.whole[found.nested]
    place = np.where(found.part == pairs.first, pairs.delay, -pairs.delay)[found.nested]
    order = np.lexsort((place, part))
    is_shared = np.diff(part[order]) == 0
    one, other = order[:-1][is_shared], order[1:][is_shared]
    one, other = np.where(whole[one] < whole[other], (one, other), (other, one))
    keys, new = np.unique(whole[one] << 32 | whole[other], return_index=True)
    new = new[~np.isin(keys, pairs.first << 32 | pairs.second)]
    return Candidates(whole[one[new]], whole[other[new]], place[other[new]] - place[one[new]])


def are_copies(pairs: Candidates, compared: pa.Table) -> Mask:
    """`compared` has the columns of Comparison for each pair, or nulls if that failed."""
    found = _relations(pairs, compared)
    # What a clip shares with one that clashes with it is a jingle. A part that has no more is that jingle.
    jingle_seconds = np.full(pairs.second.max(initial=0) + 1, -np.inf)
    for clips in pairs[:2]:
        np.maximum.at(jingle_seconds, clips[found.clash], found.shared[found.clash])
    has_no_more = found.shared <= jingle_seconds[found.whole] + _ROUGH_SECONDS
    is_jingle = np.isin(pairs[:2], found.part[found.nested & has_no_more])
    return found.match & ~is_jingle.any(axis=0)  # not even with each other: faint speech may set them apart
