"""Respelling a text with the labels that a trainer has. No letter or digit is ever deleted."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import only
from corpuslint.text.census import Census
from corpuslint.text.forms import in_plain_forms, nfc, plain_form
from corpuslint.text.normalizing import has_dotless_i, may_have_dotless_i
from corpuslint.text.punctuation import (
    APOSTROPHES,
    DASHES,
    QUOTES,
    is_strippable,
    stripped,
    without_punctuation,
)

_TYPOGRAPHY = {each: list(family) for family in (APOSTROPHES, QUOTES, DASHES) for each in family}
_TYPOGRAPHY["…"] = ["..."]
_DOTLESS = {"I": "ı", "i": "İ"}
_FINAL_SIGMA = re.compile(r"(?<=\w)Σ\b")


class Respeller:
    """A respeller may remove punctuation if it `strips`. `turkic` says that the corpus pairs I with ı."""

    def __init__(
        self, lacks: Callable[[str], bool], replacements: Mapping[str, str], strips: bool, turkic: bool
    ) -> None:
        self._lacks, self._replacements = functools.cache(lacks), replacements
        self._strips, self._turkic = strips, turkic
        longest_first = sorted(replacements, key=len, reverse=True)
        self._replaceable = re.compile("|".join(map(re.escape, longest_first)))
        self.stand_in = functools.cache(self._find_stand_in)

    def _fits(self, text: str) -> bool:
        return not any(map(self._lacks, set(text)))

    def unless_worse(self, text: str, changed: str) -> str:
        """Returns the changed text unless it fits worse: an alphabet may have only one form of a letter."""
        if changed == text:
            return text
        new, gone = set(changed) - set(text), set(text) - set(changed)
        lost = [each for each in new if self._lacks(each) and len(self.stand_in(each) or "") != 1]
        is_worse = any(map(self.stand_in, lost)) or (lost and not any(map(self.cannot_respell, gone)))
        return text if is_worse else changed

    def normalized(self, text: str) -> str:
        return self.unless_worse(text, nfc(text))

    def in_plain_forms(self, text: str) -> str:
        return self.unless_worse(text, in_plain_forms(text))

    def replaced(self, text: str) -> str:
        if not self._replacements:
            return text
        return self._replaceable.sub(lambda match: self._replacements[match[0]], text)

    def _find_stand_in(self, character: str) -> str | None:
        """Returns the same thing in another case, Unicode form or typography, if the labels have that."""
        plain = plain_form(character)
        cases = [plain, plain.lower().replace("i\u0307", "i"), plain.upper(), plain.lower()]
        cases += _DOTLESS.get(character, "")
        decomposed = [unicodedata.normalize("NFD", each) for each in cases]
        others = [*cases, *_TYPOGRAPHY.get(character, ()), *decomposed]
        return next((new for other in others if (new := self.replaced(other)) and self._fits(new)), None)

    def cannot_respell(self, character: str) -> bool:
        return self._lacks(character) and self.stand_in(character) is None

    def cannot_fit(self, character: str) -> bool:
        return self.cannot_respell(character) and not (self._strips and is_strippable(character))

    def _dotless_pairs(self) -> dict[str, str]:
        """Returns each of I and i that the labels have only in its other Turkic case."""
        return {old: new for old, new in _DOTLESS.items() if self._lacks(old) and not self._lacks(new)}

    def fitted(self, text: str) -> str:
        """Respells a text with the labels, but only if all of it then fits."""
        lacking = set(filter(self._lacks, set(text)))
        if not lacking or any(map(self.cannot_fit, lacking)):
            return text
        table = {ord(each): new for each in lacking if (new := self.stand_in(each))}
        fitted = without_punctuation(text, self.cannot_respell) if len(table) < len(lacking) else text
        if has_dotless_i(text, self._turkic):
            table |= {ord(old): new for old, new in self._dotless_pairs().items() if old in lacking}
        if "Σ" in lacking and not self._lacks("ς"):
            fitted = _FINAL_SIGMA.sub("ς", fitted)
        fitted = fitted.translate(table)
        return fitted if self._fits(fitted) and fitted.strip() else text

    def fitted_at_once(self, census: Census) -> pa.Array:
        """Respells a column, with null for the rows that need a closer look."""
        hopeful = census.holds(self._lacks) & ~census.holds(self.cannot_fit)
        if not hopeful.any():
            return census.texts
        fitted = self._fitted_if_ordinary(census.narrowed(hopeful))
        return fitted if hopeful.all() else pc.replace_with_mask(census.texts, hopeful, fitted)

    def _fitted_if_ordinary(self, census: Census) -> pa.Array:
        table = {each: new for each in census.counts if self._lacks(each) and (new := self.stand_in(each))}
        unsure = census.holds(
            lambda each: len(table.get(each, each)) > 1 or (each == "Σ" and self._lacks(each))
        )
        dotted = self._dotless_pairs()
        if census.has(dotted.__contains__):
            unsure |= census.holds(dotted.__contains__) & may_have_dotless_i(census, self._turkic)
        fitted, doubtful = stripped(census, self.cannot_respell)
        if " " in table:  # one that stands for a mark is respelt only in a row that had one before
            doubtful = np.ones_like(doubtful)
        fitted = fitted.translated({old: new for old, new in table.items() if len(new) == 1})
        texts = fitted.texts
        if (unfit := fitted.holds(self._lacks) | ~fitted.matches_any(lambda each: not each.isspace())).any():
            texts = pc.if_else(unfit, census.texts, texts)
        return only(~(unsure | doubtful), texts)


def spelled(words: str) -> str:
    """Returns the letters apart, with a bar after each word, as fairseq and FLEURS list them."""
    return " ".join("|".join(words.split()) + "|")
