"""The steps of --normalize.

Turkish and its neighbours pair I with ı and İ with i, which only their texts can show.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Array, Mask
from corpuslint.text.census import Census
from corpuslint.text.characters import may_be_unnormalized
from corpuslint.text.forms import nfc
from corpuslint.text.markers import CLUES, between_markers, markers_in
from corpuslint.text.punctuation import stripped, without_punctuation

_I_LETTERS = "iIıİ"
_DOTLESS_SHARE = 0.15  # of those four. ı and İ make up over a quarter in Turkish and Azeri
_TURKIC_LETTER = re.compile("[çğıöşüəÇĞİÖŞÜƏ]")
_ENGLISH = re.compile(r"\bI\b(?!\.)|\b[Tt]h|[Ww]")
_DOTLESS_LETTER, _WORD = re.compile("[ıİğĞ]"), re.compile(r"\w+")

PUNCTUATION = "punctuation"


def count_i_letters(texts: Array) -> dict[str, int]:
    return {each: pc.sum(pc.count_substring(texts, each)).as_py() or 0 for each in _I_LETTERS}


def is_turkic(i_letters: Counter[str]) -> bool:
    return i_letters["ı"] + i_letters["İ"] > _DOTLESS_SHARE * i_letters.total()


def has_dotless_i(text: str, in_turkic_corpus: bool) -> bool:
    """Tells whether a text pairs I with ı. It may differ from its corpus, but not for a name like İzmir."""
    if in_turkic_corpus:
        return bool(_TURKIC_LETTER.search(text) or not _ENGLISH.search(text))
    words = filter(_DOTLESS_LETTER.search, _WORD.findall(text)) if _DOTLESS_LETTER.search(text) else ()
    return any(not word.istitle() or "I" in word for word in words)


def may_have_dotless_i(census: Census, in_turkic_corpus: bool) -> Mask:
    return census.holds(_DOTLESS_LETTER.match) | in_turkic_corpus


def recased(census: Census, case: Callable[[str, bool], str], in_turkic_corpus: bool) -> tuple[Census, Mask]:
    """Changes the case of each letter alone, and marks the rows in which that may be wrong."""
    table = {each: case(each, False) for each in census.counts}
    unsure = census.holds(lambda each: len(table[each]) != 1 or (each == "Σ" and table[each] != each))
    if census.has(is_dotted := lambda each: case(each, True) != table[each]):
        unsure |= census.holds(is_dotted) & may_have_dotless_i(census, in_turkic_corpus)
    if census.has(may_compose := lambda each: any(map(may_be_unnormalized, each + table[each]))):
        unsure |= census.holds(may_compose) & census.holds(lambda each: table[each] != each)
    return census.translated({old: new for old, new in table.items() if len(new) == 1}), unsure


def lower(text: str, dotless: bool) -> str:
    # Python would leave a combining dot on the i of İ.
    dotted = text.replace("İ", "i").replace("I\u0307", "i")
    return _as_composed((dotted.replace("I", "ı") if dotless else dotted).lower(), text)


def upper(text: str, dotless: bool) -> str:
    return _as_composed((text.replace("i", "İ") if dotless else text).upper(), text)


def _as_composed(changed: str, text: str) -> str:
    """Keeps the changed text in NFC: a letter such as ΐ is composed in only one of its cases."""
    return normal if (normal := nfc(changed)) != changed and nfc(text) == text else changed


CASES = {"lower": lower, "upper": upper}


@dataclass(frozen=True)
class Normalizer:
    steps: Collection[str]
    turkic: bool = False
    apostrophe: str | None = "'"  # None if the labels have none
    tags: Collection[str] = ()  # of a lexicon or a tokenizer, which would not know them in another case

    def __call__(self, text: str) -> str:
        if PUNCTUATION in self.steps:
            text = without_punctuation(text, apostrophe=self.apostrophe)
        for step in self.steps:
            if step in CASES:
                text = self._recased(text, CASES[step], has_dotless_i(text, self.turkic))
        return text

    def at_once(self, census: Census) -> pa.Array:
        """Normalises a column, with null for the rows that need a closer look."""
        unsure = census.holds(lambda each: self.tags and each in CLUES)
        if PUNCTUATION in self.steps:
            census, doubtful = stripped(census, apostrophe=self.apostrophe)
            unsure |= doubtful
        for step in self.steps:
            if step in CASES:
                census, doubtful = recased(census, CASES[step], self.turkic)
                unsure |= doubtful
        return census.unless(unsure)

    def _recased(self, text: str, case: Callable[[str, bool], str], dotless: bool) -> str:
        if not self.tags:
            return case(text, dotless)
        tags = [each for each in markers_in(text) if each.text in self.tags]
        first, *rest = (case(stretch, dotless) for stretch in between_markers(text, tags))
        return first + "".join(tag.text + stretch for tag, stretch in zip(tags, rest, strict=True))
