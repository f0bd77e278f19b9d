"""Respelling a text with the labels that a trainer has. No letter or digit is ever deleted."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping

from corpuslint.text.characters import is_punctuation

_APOSTROPHES, _QUOTES, _DASHES = "'’‘ʼ`´′‛", '"“”„‟«»″', "-‐‑‒–—―−"
_TYPOGRAPHY = {each: family for family in (_APOSTROPHES, _QUOTES, _DASHES) for each in family}
_SPOKEN_MARKS = "%‰&#@§*[]{}"  # they stand for words, or mark what is not one, so the row is dropped instead
_FINAL_SIGMA = re.compile(r"(?<=\w)Σ\b")


class Respeller:
    """`strips` allows it to remove punctuation."""

    def __init__(self, lacks: Callable[[str], bool], replacements: Mapping[str, str], strips: bool) -> None:
        self._lacks, self._replacements, self._strips = functools.cache(lacks), replacements, strips
        longest_first = sorted(replacements, key=len, reverse=True)
        self._replaceable = re.compile("|".join(map(re.escape, longest_first)))
        self._stand_in = functools.cache(self._find_stand_in)

    def _fits(self, text: str) -> bool:
        return not any(map(self._lacks, set(text)))

    def normalized(self, text: str) -> str:
        if (normal := unicodedata.normalize("NFC", text)) == text:
            return text
        composed = [each for each in set(normal) - set(text) if self._lacks(each)]
        # An alphabet may have the combining mark, and not the composed letter.
        return text if any(len(self._stand_in(each) or "") > 1 for each in composed) else normal

    def replaced(self, text: str) -> str:
        if not self._replacements:
            return text
        return self._replaceable.sub(lambda match: self._replacements[match[0]], text)

    def _find_stand_in(self, character: str) -> str | None:
        """The same thing in another case, Unicode form or typography, if the labels have that."""
        cases = [character.lower(), character.upper(), character.lower().replace("\u0307", "")]
        if character == "I" and not self._lacks("ı"):  # Turkish and its neighbours
            cases.insert(0, "ı")
        decomposed = [unicodedata.normalize("NFD", each) for each in (character, *cases)]
        others = [
            *cases,
            *_TYPOGRAPHY.get(character, ""),
            *decomposed,
            *(["..."] if character == "…" else []),
        ]
        return next((new for other in others if (new := self.replaced(other)) and self._fits(new)), None)

    def cannot_fit(self, character: str) -> bool:
        strippable = self._strips and _is_strippable(character)
        return self._lacks(character) and not strippable and self._stand_in(character) is None

    def fitted(self, text: str) -> str:
        """Changed only if all of it then fits."""
        table: dict[int, str] = {}
        ends_word = "ς" if self._lacks("Σ") and not self._lacks("ς") else "Σ"
        for character in filter(self._lacks, set(text)):
            new = self._stand_in(character)
            if new is None and self._strips and _is_strippable(character):
                # A hyphen or a slash parts two words; an apostrophe or a quote does not.
                new = "" if character in _APOSTROPHES + _QUOTES else " "
                if character not in _QUOTES and re.search(rf"(?<![^\W\d]){re.escape(character)}\d", text):
                    return text  # 3.5 is not 3 5, nor -5 5
            if new is None:
                return text
            table[ord(character)] = new
        if not table:
            return text
        fitted = _FINAL_SIGMA.sub(ends_word, text).translate(table)
        fitted = tidy_spaces(fitted) if self._strips else fitted
        fitted = fitted.replace(" ", "") if self._lacks(" ") and " " not in text else fitted
        return fitted if fitted.strip() else text


def _is_strippable(character: str) -> bool:
    typographic = character in _TYPOGRAPHY and not character.isalpha()
    return (is_punctuation(character) or typographic) and character not in _SPOKEN_MARKS


def tidy_spaces(text: str) -> str:
    return " ".join(text.split())
