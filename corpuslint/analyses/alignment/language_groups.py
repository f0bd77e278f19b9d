"""Which rows share a model: those of one language and script, unless an input is large enough for its own."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from corpuslint.schema.arrays import Array, Positions, flat, integers, map_distinct
from corpuslint.schema.keys import groups, rows_by_group
from corpuslint.text.census import Census
from corpuslint.text.scripts import main_scripts

_LETTERS_FOR_ITS_OWN = 500_000  # about ten hours
_LETTERS_FOR_A_DIALECT = 4000
_MOST_DIVERGENCE = 0.01  # between the letters of two texts in one language, beyond what chance explains


class Subset(NamedTuple):
    input: int
    language: str  # empty if the input does not say
    script: str


@dataclass
class LanguageGroup:
    """A group is named after its largest subset."""

    language: str
    script: str
    inputs: set[int] = field(default_factory=set)
    letters: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return f"{self.language[:30]} in {self.script} script" if self.language else f"{self.script} script"


def subsets_of(input: int, texts: Array, languages: Array) -> tuple[dict[Subset, Counter[str]], Positions]:
    """Returns the letters of each subset of a batch, and each row's subset, or -1 if it has no letters."""
    names, script_of_row = main_scripts(Census(texts))
    labels = pc.dictionary_encode(flat(pc.fill_null(map_distinct(languages, label), "")))
    rows = np.flatnonzero(script_of_row >= 0)
    first, group = groups(integers(labels.indices)[rows].astype(np.int64) * len(names) + script_of_row[rows])
    subset_of_row = np.full(len(texts), -1)
    subset_of_row[rows] = group
    subsets = {
        Subset(input, labels[row].as_py(), names[script_of_row[row]]): _letters(texts.take(own))
        for row, own in zip(rows[first].tolist(), rows_by_group(subset_of_row, len(first)), strict=True)
    }
    return subsets, subset_of_row


def label(language: str) -> str:
    return re.sub(r"[\s_]+", "-", language.strip().lower())


def _letters(texts: Array) -> Counter[str]:
    letters: Counter[str] = Counter()
    for character, count in Census(texts).counts.items():
        letters[character.lower()] += count * character.isalpha()
    return +letters


def language_groups_of(
    subsets: dict[Subset, Counter[str]], subset_of_row: Positions
) -> tuple[list[LanguageGroup], Positions]:
    found: list[LanguageGroup] = []
    kin: defaultdict[tuple[str, str], list[int]] = defaultdict(list)  # by script, and language without region
    number_of = {}
    for subset, letters in sorted(subsets.items(), key=lambda item: (-item[1].total(), item[0])):
        language = subset.language.partition("-")[0]
        candidates = kin[subset.script, language] + (kin[subset.script, "?"] if language else [])
        number = next((each for each in candidates if _may_join(subset, letters, found[each])), len(found))
        if number == len(found):
            found.append(LanguageGroup(subset.language, subset.script))
            for key in {language or "?", ""}:  # a subset without a language may join any
                kin[subset.script, key].append(number)
        found[number].inputs.add(subset.input)
        found[number].letters.update(letters)
        number_of[subset] = number
    return found, np.array([*map(number_of.get, subsets), -1])[subset_of_row]


def _may_join(subset: Subset, letters: Counter[str], group: LanguageGroup) -> bool:
    if letters.total() >= _LETTERS_FOR_ITS_OWN:
        return False
    if subset.language and group.language:
        return subset.language == group.language or letters.total() < _LETTERS_FOR_A_DIALECT
    return _are_alike(letters, group.letters)


def _are_alike(few: Counter[str], many: Counter[str]) -> bool:
    """Compares letter shares by Hellinger distance. Chance adds chi-squared over 8 times the letters."""
    size, other_size = few.total(), many.total()
    overlap = sum(math.sqrt(count * many[letter]) for letter, count in few.items())
    freedom = sum(min(1.5, 4 * size * count / other_size) for count in many.values())
    chance = (freedom + 3 * math.sqrt(2 * freedom)) / 8 * (1 / size + 1 / other_size)
    return 1 - overlap / math.sqrt(size * other_size) < _MOST_DIVERGENCE + chance
