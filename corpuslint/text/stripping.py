"""`punctuation` for a whole column: the marks whose neighbours alone say what becomes of them.

That module is the definition. Rows with any other mark are left to it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corpuslint.schema.arrays import Mask, Positions, mask_at
from corpuslint.text.census import SPACE, Census
from corpuslint.text.characters import is_unspaced
from corpuslint.text.markers import CLUES
from corpuslint.text.punctuation import APOSTROPHES, INTONATION, QUOTES, is_hangul, is_strippable, parts_words

_DEPEND_ON_MORE = QUOTES + INTONATION + ".:"  # between two letters


class _Marks(NamedTuple):
    """Where they are, and which of them are of each kind. Some are of none."""

    at: Positions
    outer: Mask  # they go without a trace
    parting: Mask  # they leave a space
    inner: Mask  # they belong to a word


def _is_plain_letter(character: str) -> bool:
    return character.isalpha() and not (is_unspaced(character) or is_hangul(character) or character in "όΌ")


def _marks(census: Census) -> _Marks:
    at = census.positions(is_strippable)
    before, after = census.neighbours(at)
    follows_mark, precedes_mark = census.passing(before, is_strippable), census.passing(after, is_strippable)
    # From here on, the neighbours are those of the whole run of marks.
    run = np.cumsum(~follows_mark) - 1
    before, after, marks = before[~follows_mark][run], after[~precedes_mark][run], census.codes[at]

    outer = (before == SPACE) | (after == SPACE)
    outer |= (census.passing(before, is_unspaced) | census.passing(after, is_unspaced)) & (after != ord("I"))
    outer &= ~census.passing(after, str.isdigit)
    between = ~(follows_mark | precedes_mark | census.passing(marks, _DEPEND_ON_MORE.__contains__))
    between &= census.passing(before, _is_plain_letter) & census.passing(after, _is_plain_letter)
    parts = census.passing(marks, lambda each: is_strippable(each) and parts_words(each))
    return _Marks(at, outer, between & parts, between & ~parts)


def inner_marks(census: Census) -> tuple[Positions, Mask]:
    """Where `inseparable_marks` finds one, and the rows for which that may be wrong."""
    at, outer, parting, inner = _marks(census)
    return at[inner], census.rows_with(at[~(outer | parting | inner)]) | census.holds(CLUES.__contains__)


def stripped(
    census: Census, unwanted: Callable[[str], bool] = is_strippable, apostrophe: str | None = None
) -> tuple[Census, Mask]:
    """What `without_punctuation` makes of each row, and the rows for which that may be wrong."""
    if not census.has(lambda each: is_strippable(each) and unwanted(each)):
        return census, census.untidy()
    at, outer, parting, inner = _marks(census)
    goes, edited = census.passing(census.codes[at], unwanted), census
    if apostrophe:
        is_apostrophe = census.passing(census.codes[at], APOSTROPHES.__contains__)
        outer &= ~is_apostrophe
        edited = census.with_codes(at[inner & is_apostrophe], apostrophe)
    unsure = census.rows_with(at[goes & ~(outer | parting | inner)]) | census.untidy()
    unsure |= census.holds(CLUES.__contains__) | ~census.matches_any(str.isalnum)
    edited = _without(edited.with_codes(at[goes & parting], " "), at[goes & outer])
    return _without_spare_spaces(edited), unsure


def _without(census: Census, positions: Positions) -> Census:
    return census.less(mask_at(len(census.codes), positions)) if len(positions) else census


def _without_spare_spaces(census: Census) -> Census:
    census = _without(census, census.double_spaces())
    edges = np.concatenate(census.edges())
    return _without(census, edges[census.codes[edges] == SPACE])
