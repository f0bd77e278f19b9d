"""Taking punctuation out of a text, so that its words stay as they are: none split, joined or lost.

The functions of one text are the definition. A whole column is done at once only for the marks whose
neighbours alone say what becomes of them.
"""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corpuslint.schema.arrays import Mask, Positions, mask_at
from corpuslint.text.census import SPACE, Census
from corpuslint.text.characters import JOINERS, character_name, is_punctuation, is_unspaced
from corpuslint.text.markers import CLUES, has_words, markers_in, may_have_markers

APOSTROPHES, QUOTES, DASHES = "'’‘ʼ`´′‛", '"“”„‟«»″', "-‐‑‒–—―−"
_SPOKEN = "%‰‱٪؉؊％&＆⁊#＃@＠§*＊〃၌၍၎၏"  # they stand for words
_TAG_BRACKETS = "[]{}"
_SPELLING = "׳״་༌՚՟"  # Hebrew's geresh, Tibetan's syllable mark and Armenian's apostrophe are parts of words
_NEVER_STRIPPED = _SPOKEN + _TAG_BRACKETS + _SPELLING
INTONATION = "՛՜՞"  # Armenian writes them over a vowel, inside the word
_SEPARATOR = re.compile(
    "COMMA|SEMICOLON|QUESTION|EXCLAMATION|FULL STOP|DANDA|ELLIPSIS|WORDSPACE|SOLIDUS"
    "|TIBETAN|KHMER|MYANMAR|THAI"
)
# An optional part of a word, as in Lehrer(innen), Lehrer:Innen and (re)write; and the Greek word ό,τι.
_SPELT_WITH_MARKS = re.compile(
    r"(?<=[^\W\d])(?:\([^\W\d]{1,6}\)|:Innen\b)|\([^\W\d]{1,6}\)(?=[^\W\d])|\b[όΌ],[τΤ][ιΙ]\b"
)
_BETWEEN_NUMBERS = "，、；。！？"  # unlike their narrow forms, these are never inside one
_EVERYDAY = re.compile(r"[,.!?;:،؟।。](?!\S)")  # most texts have no other marks, and these need no thought
_ASTRAL = re.compile("[\U00010000-\U0001ffff]")
_MAX_PASSES = 4  # taking one mark out can show that its neighbour is none of a word

_DEPEND_ON_MORE = QUOTES + INTONATION + ".:"  # between two letters


def is_strippable(character: str) -> bool:
    """Tells whether it can be punctuation. Inside a word or a number it may still have to stay."""
    return (is_punctuation(character) or character in "`´−") and character not in _NEVER_STRIPPED


@functools.cache
def _marks_below(end: int) -> re.Pattern[str]:
    marks = "".join(filter(is_strippable, map(chr, range(end))))
    return re.compile(f"[{re.escape(marks)}]+")


def _runs(text: str) -> list[tuple[int, int]]:
    # A class with characters beyond the first plane is many times slower.
    marks = _marks_below(0x20000 if _ASTRAL.search(text) else 0x10000)
    return [match.span() for match in marks.finditer(text)]


def _is_wordy(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" or character in JOINERS


def is_hangul(character: str) -> bool:
    """Tests for Korean, which has no apostrophe and writes particles straight after quotes and brackets."""
    return "가" <= character <= "힣"


@functools.cache
def _ends_word(mark: str) -> bool:
    """Tells whether a mark ends a word with no space after it. Unknown marks, such as Catalan's ·, do not."""
    if mark in APOSTROPHES + ".":
        return False
    is_dash_or_bracket = unicodedata.category(mark) in ("Pd", "Ps", "Pe", "Pi", "Pf")
    return is_dash_or_bracket or mark in DASHES + QUOTES or bool(_SEPARATOR.search(character_name(mark)))


def _belongs_to_word(text: str, start: int, end: int) -> bool:
    """Tells whether a run of marks is part of a word. The text has spaces at both ends."""
    before, marks, after = text[start - 1], text[start:end], text[end]
    if len(marks) > 1 or not (_is_wordy(before) and _is_wordy(after)):
        return False
    if before.isdigit() and after.isdigit():
        return marks not in _BETWEEN_NUMBERS
    if marks in APOSTROPHES and (is_hangul(before) or is_hangul(after)):
        return False
    if is_unspaced(before) or is_unspaced(after) or marks in INTONATION:
        return False
    if marks in ".:" and before.islower() and after.isupper() and text[end + 1].islower():
        return False  # a sentence that lost the space after it
    return not _ends_word(marks) or (marks in QUOTES and "א" <= before <= "ת" and "א" <= after <= "ת")


def _has_sign(text: str, start: int, end: int) -> bool:
    """Tells whether a run of marks ends with the start of a number, as in -5 and .5."""
    before, sign, after = text[end - 2], text[end - 1], text[end]
    stands_free = text[start - 1].isspace() if end - start == 1 else before in '([“„«"-−' and before != sign
    return after.isdigit() and sign in "-−–." and stands_free


def _spelling_marks(text: str, runs: list[tuple[int, int]]) -> set[int]:
    """Finds the marks that belong to a word, a number or a marker."""
    kept = {at for each in markers_in(text) for at in range(each.start, each.start + len(each.text))}
    if any(clue in text for clue in ("(", ":In", "ό,", "Ό,")):
        spelt = (each for each in _SPELT_WITH_MARKS.finditer(text) if not any(map(is_unspaced, each[0])))
        kept.update(at for each in spelt for at in range(*each.span()))
    for start, end in runs:
        if _belongs_to_word(text, start, end):
            kept.add(start)
        elif _has_sign(text, start, end):
            kept.update(range(end - 1 - (text[end - 2 : end] in ("-.", "−.")), end))
    return kept


def _elisions(text: str, runs: list[tuple[int, int]]) -> set[int]:
    """Finds the apostrophes that start or end a word, as in 'tis and dogs'. A pair of them are quotes."""

    def is_letter(at: int) -> bool:
        return _is_wordy(text[at]) and not is_unspaced(text[at]) and not is_hangul(text[at])

    openings: list[int] = []
    endings = set()
    for start, end in runs:
        if _is_wordy(text[start - 1]) and _is_wordy(text[end]) and end - start == 1:
            if openings and text[start] in APOSTROPHES and is_hangul(text[end]):
                openings.pop()
            continue
        if text[end - 1] in APOSTROPHES + "‚" and is_letter(end):
            openings.append(end - 1)
        elif openings and any(each in APOSTROPHES for each in text[start:end]):
            openings.pop()
        elif text[start] in APOSTROPHES and is_letter(start - 1):
            endings.add(start)
    return endings | {at for at in openings if text[at] != "‚"}


def _gap(before: str, removed: str, after: str, closes_quote: bool) -> str:
    """Returns what takes the place of some marks."""
    if is_unspaced(before) or is_unspaced(after):
        return " " if before.isdigit() and after.isdigit() else ""
    # An ending may follow a quoted word: «Газпром»ом.
    is_ending = after.isalpha() and not after.isupper()
    is_inside_word = removed in INTONATION or (closes_quote and removed in QUOTES and is_ending)
    is_inside_word |= is_hangul(after) and removed in APOSTROPHES + ")」』》〉"
    return "" if is_inside_word else " "


def without_punctuation(
    text: str, unwanted: Callable[[str], bool] = is_strippable, apostrophe: str | None = None
) -> str:
    """Strips punctuation. Given an `apostrophe`, it keeps those at the edges of words, and writes all so.

    A text of nothing but marks is left as it is.
    """
    if not has_words(text):
        return text
    if unwanted is is_strippable and not may_have_markers(text):
        text, removed = _EVERYDAY.subn("", text)
        text = " ".join(text.split()) if removed else text
    for _ in range(_MAX_PASSES):
        before, text = text, _stripped_once(text, unwanted, apostrophe)
        if text == before:
            break
    return text


def _stripped_once(text: str, unwanted: Callable[[str], bool], apostrophe: str | None) -> str:
    padded = f" {text}  "
    if not (runs := _runs(padded)):
        return text
    kept, pieces, done, quotes = _spelling_marks(padded, runs), [], 0, 0
    kept |= _elisions(padded, runs) if apostrophe else set()
    for start, end in runs:
        pieces.append(padded[done:start])
        marks, done = padded[start:end], end
        quotes += sum(map(marks.count, QUOTES))
        stays = [at in kept or not unwanted(padded[at]) for at in range(start, end)]
        left = "".join(mark for mark, is_left in zip(marks, stays, strict=True) if is_left)
        if apostrophe and left:
            left = "".join(apostrophe if mark in APOSTROPHES else mark for mark in left)
        before, after = padded[start - 1], padded[end]
        if all(stays) or (left and (before.isspace() or after.isspace())):
            pieces.append(left)
        else:
            gap = _gap(before, marks, after, closes_quote=quotes % 2 == 0)
            pieces.append(gap + left if stays[-1] else left + gap)
    stripped = "".join([*pieces, padded[done:]])
    return text if stripped == padded else " ".join(stripped.split())


def inseparable_marks(text: str) -> list[int]:
    """Returns the indices of the punctuation that has to stay."""
    padded = f" {text}  "
    return sorted(at - 1 for at in _spelling_marks(padded, _runs(padded)) if is_strippable(padded[at]))


class _Marks(NamedTuple):
    """These are the positions of the marks, and which are of each kind. Some are of none."""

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
    parts = census.passing(marks, lambda each: is_strippable(each) and _ends_word(each))
    return _Marks(at, outer, between & parts, between & ~parts)


def inner_marks(census: Census) -> tuple[Positions, Mask]:
    """Returns where `inseparable_marks` finds one, and the rows for which that may be wrong."""
    at, outer, parting, inner = _marks(census)
    return at[inner], census.rows_with(at[~(outer | parting | inner)]) | census.holds(CLUES.__contains__)


def stripped(
    census: Census, unwanted: Callable[[str], bool] = is_strippable, apostrophe: str | None = None
) -> tuple[Census, Mask]:
    """Returns what `without_punctuation` makes of each row, and the rows for which that may be wrong."""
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
