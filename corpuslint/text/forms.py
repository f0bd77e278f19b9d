"""Unicode's normal forms, in time that grows no faster than the text."""

import itertools
import re
import unicodedata

import numpy as np

from corpuslint.schema.arrays import Mask
from corpuslint.schema.keys import groups
from corpuslint.text.census import Census
from corpuslint.text.characters import may_be_unnormalized

# Python puts combining marks in order by insertion sort, which a long run of them stalls.
_SHORT_TEXT, _LONG_RUN = 500, re.compile(r"[^\w\s]{64,}")
# Only those that stand for nothing but their plain letters. NFKC would also change µ, ª, ʷ and Thai ำ.
_COMPATIBILITY_RANGES = (
    (0x0132, 0x0133), (0x013F, 0x0140), (0x01C4, 0x01CC), (0x01F1, 0x01F3),  # Latin digraphs
    (0x2E80, 0x2FDF),  # CJK radicals, which PDF readers give for ideographs
    (0xFB00, 0xFDF9), (0xFE70, 0xFEFC),  # ligatures, and the presentation forms of Hebrew and Arabic
    (0xFF21, 0xFF3A), (0xFF41, 0xFF5A), (0xFF66, 0xFFDC),  # full-width and half-width letters
    (0x1D400, 0x1D7CB),  # bold, italic and other mathematical letters
)  # fmt: skip
_COMPATIBILITY_RUN = re.compile(
    "[" + "".join(f"{chr(low)}-{chr(high)}" for low, high in _COMPATIBILITY_RANGES) + "]+"
)


def nfc(text: str) -> str:
    is_risky = len(text) > _SHORT_TEXT and not unicodedata.is_normalized("NFD", text)
    return unicodedata.normalize("NFC", _LONG_RUN.sub(_in_order, text) if is_risky else text)


def may_differ_from_nfc(census: Census) -> Mask:
    """Marks the rows with two neighbours not in NFC, or with a run of marks, which may reach further."""
    at = census.positions(may_be_unnormalized)
    before, codes = census.neighbours(at)[0], census.codes[at]
    first, group = groups(before.astype(np.int64) << 21 | codes)
    pairs = (chr(one) + chr(other) for one, other in zip(before[first], codes[first], strict=True))
    differs = [all(map(unicodedata.combining, each)) or nfc(each) != each for each in pairs]
    return census.rows_with(at[np.array(differs, bool)[group]])


def _in_order(run: re.Match[str]) -> str:
    if unicodedata.is_normalized("NFD", run[0]):
        return run[0]
    decomposed = run[0].translate({ord(each): unicodedata.normalize("NFD", each) for each in set(run[0])})
    stretches = itertools.groupby(decomposed, lambda each: unicodedata.combining(each) > 0)
    return "".join("".join(sorted(stretch, key=unicodedata.combining)) for _, stretch in stretches)


def plain_form(character: str) -> str:
    """Returns the letters that a compatibility form stands for. Any other character stays as it is."""
    if not _COMPATIBILITY_RUN.match(character):
        return character
    plain = unicodedata.normalize("NFKC", character)
    # The isolated form of an Arabic vowel sign is that sign on a space.
    return character if plain == unicodedata.normalize("NFC", character) else plain.lstrip(" ")


def may_be_compatibility_form(character: str) -> bool:
    """Returns false only if `in_plain_forms` leaves it as it is in any text."""
    return bool(_COMPATIBILITY_RUN.match(character))


def is_compatibility_form(character: str) -> bool:
    return plain_form(character) != character


def in_plain_forms(text: str) -> str:
    return _COMPATIBILITY_RUN.sub(lambda run: nfc("".join(map(plain_form, run[0]))), text)
