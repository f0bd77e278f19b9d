"""Which script each row is written in."""

import functools
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from corpuslint.schema.arrays import Mask, Numbers, Positions
from corpuslint.text.census import Census
from corpuslint.text.characters import script

_HAN_OR_KANA = "Chinese or Japanese"
_ONE_SYSTEM = dict.fromkeys(("CJK", "HIRAGANA", "KATAKANA"), _HAN_OR_KANA)
_SYLLABIC, _SOUNDS_OF_A_SYLLABLE = (_HAN_OR_KANA, "Hangul"), 3
_MAIN_SHARE = 0.75
_MIXED_IN_SHARE = 1 / 3  # a script that so many rows have words in belongs to the corpus
_FEW_ROWS = 3
# The characters of a usual word, in scripts that put no space between words.
_UNSPACED = {_HAN_OR_KANA: 2} | dict.fromkeys(("Thai", "Lao", "Khmer", "Myanmar", "Tibetan"), 5)


@functools.cache
def writing_system(character: str) -> str:
    """Names a letter's script, or nothing for non-letters and the modifier letters that scripts share."""
    plain = unicodedata.normalize("NFKC", character)[0]
    if not character.isalpha() or unicodedata.category(plain) == "Lm":
        return ""
    return _ONE_SYSTEM.get(script(plain)) or script(plain).capitalize()


@dataclass
class ScriptCounts:
    """These count the rows with any letter, with letters of each script, and with only that script."""

    rows: int = 0
    holding: Counter[str] = field(default_factory=Counter)
    wholly: Counter[str] = field(default_factory=Counter)

    def merge(self, other: "ScriptCounts") -> None:
        self.rows += other.rows
        self.holding.update(other.holding)
        self.wholly.update(other.wholly)

    @property
    def main(self) -> str | None:
        """Returns the script of nearly all rows, if there is one."""
        name = max(sorted(self.holding), key=self.holding.__getitem__, default="")
        return name if name and self.holding[name] >= _MAIN_SHARE * self.rows else None

    def strays(self, share: float) -> set[str]:
        """Returns the scripts that are too rare to be a second language of the corpus."""
        return {
            name
            for name, count in self.holding.items()
            if self.main and self.wholly[name] <= max(share * self.rows, _FEW_ROWS)
            if count <= _MIXED_IN_SHARE * self.rows
        }


def _rows_in(name: str, census: Census) -> Mask:
    return census.matches_any(lambda character: writing_system(character) == name)


def rows_by_script(census: Census) -> dict[str, Mask]:
    return {name: _rows_in(name, census) for name in sorted(set(map(writing_system, census.counts)) - {""})}


def count_words(census: Census) -> Numbers:
    """Estimates the number of words in each row."""
    words = census.count(" ".__eq__).astype(np.float64) + 1
    for name in sorted(_UNSPACED.keys() & set(map(writing_system, census.counts))):
        words = np.where(_rows_in(name, census), np.diff(census.offsets) / _UNSPACED[name], words)
    return words


def main_scripts(census: Census) -> tuple[list[str], Positions]:
    """Returns the scripts' names, and the index of each row's main script or -1. Kana marks Japanese."""
    by_script = rows_by_script(census)
    names, holds = list(by_script), np.array([*by_script.values(), np.ones(len(census.texts), bool)])
    main = np.where(holds[:-1].any(axis=0), holds.argmax(axis=0), -1)
    mixed = np.flatnonzero(holds.sum(axis=0) > 2)
    for row, text in zip(mixed.tolist(), census.texts.take(mixed).to_pylist(), strict=True):
        letters = Counter(map(writing_system, text))
        sounds = [letters[name] * (_SOUNDS_OF_A_SYLLABLE if name in _SYLLABIC else 1) for name in names]
        main[row] = sounds.index(max(sounds))
    if _HAN_OR_KANA in names:
        has_kana = census.holds(lambda character: script(character) in ("HIRAGANA", "KATAKANA"))
        main[has_kana & (main == names.index(_HAN_OR_KANA))] = len(names)
    return [*("Chinese" if name == _HAN_OR_KANA else name for name in names), "Japanese"], main


def count_scripts(census: Census) -> ScriptCounts:
    by_script = rows_by_script(census)
    scripts = np.sum([np.zeros(len(census.texts), int), *by_script.values()], axis=0)
    return ScriptCounts(
        int(np.count_nonzero(scripts)),
        Counter({name: int(rows.sum()) for name, rows in by_script.items()}),
        Counter({name: int((rows & (scripts == 1)).sum()) for name, rows in by_script.items()}),
    )
