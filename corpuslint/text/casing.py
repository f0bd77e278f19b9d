"""Changing case. Turkish and its neighbours pair I with ı and İ with i, which only their text can tell."""

import re
from collections import Counter

import pyarrow.compute as pc

from corpuslint.model.arrays import Array
from corpuslint.text.forms import nfc

_I_LETTERS = "iIıİ"
_DOTLESS_SHARE = 0.15  # of those four. ı and İ make up over a quarter in Turkish and Azeri
_TURKIC_LETTER = re.compile("[çğıöşüəÇĞİÖŞÜƏ]")
_ENGLISH = re.compile(r"\bI\b(?!\.)|\b[Tt]h|[Ww]")
_DOTLESS_LETTER, _WORD = re.compile("[ıİğĞ]"), re.compile(r"\w+")


def count_i_letters(texts: Array) -> dict[str, int]:
    return {each: pc.sum(pc.count_substring(texts, each)).as_py() or 0 for each in _I_LETTERS}


def is_turkic(i_letters: Counter[str]) -> bool:
    return i_letters["ı"] + i_letters["İ"] > _DOTLESS_SHARE * i_letters.total()


def has_dotless_i(text: str, in_turkic_corpus: bool) -> bool:
    """A row may be in another language than its corpus, but a name such as İzmir does not make it so."""
    if in_turkic_corpus:
        return bool(_TURKIC_LETTER.search(text) or not _ENGLISH.search(text))
    words = filter(_DOTLESS_LETTER.search, _WORD.findall(text)) if _DOTLESS_LETTER.search(text) else ()
    return any(not word.istitle() or "I" in word for word in words)


def lower(text: str, dotless: bool) -> str:
    # Python would leave a combining dot on the i of İ.
    dotted = text.replace("İ", "i").replace("I\u0307", "i")
    return _as_composed((dotted.replace("I", "ı") if dotless else dotted).lower(), text)


def upper(text: str, dotless: bool) -> str:
    return _as_composed((text.replace("i", "İ") if dotless else text).upper(), text)


def _as_composed(changed: str, text: str) -> str:
    """A letter such as ΐ has a composed form in only one of its cases."""
    return normal if (normal := nfc(changed)) != changed and nfc(text) == text else changed
