"""The steps of --normalize."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pyarrow as pa

from corpuslint.text import casing
from corpuslint.text.census import Census
from corpuslint.text.markers import CLUES, between_markers, markers_in
from corpuslint.text.punctuation import without_punctuation
from corpuslint.text.stripping import stripped

CASES = {"lower": casing.lower, "upper": casing.upper}
PUNCTUATION = "punctuation"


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
                text = self._recased(text, CASES[step], casing.has_dotless_i(text, self.turkic))
        return text

    def at_once(self, census: Census) -> pa.Array:
        """The same for a column, with null for the rows that need a closer look."""
        unsure = census.holds(lambda each: self.tags and each in CLUES)
        if PUNCTUATION in self.steps:
            census, doubtful = stripped(census, apostrophe=self.apostrophe)
            unsure |= doubtful
        for step in self.steps:
            if step in CASES:
                census, doubtful = casing.recased(census, CASES[step], self.turkic)
                unsure |= doubtful
        return census.unless(unsure)

    def _recased(self, text: str, case: Callable[[str, bool], str], dotless: bool) -> str:
        if not self.tags:
            return case(text, dotless)
        tags = [each for each in markers_in(text) if each.text in self.tags]
        first, *rest = (case(stretch, dotless) for stretch in between_markers(text, tags))
        return first + "".join(tag.text + stretch for tag, stretch in zip(tags, rest, strict=True))
