"""Which script each row is written in, and the words that mix Latin with Cyrillic or Greek letters."""

import functools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from corpuslint.schema.arrays import Mask, Numbers, Positions
from corpuslint.text.census import Census
from corpuslint.text.characters import script

# For RE2. Mu and omega are left out: they stand in units such as μm.
_OTHER = r"(?:\p{Cyrillic}|[^\P{Greek}μΩ])"
MIXED = rf"\p{{Latin}}\p{{M}}*{_OTHER}|{_OTHER}\p{{M}}*\p{{Latin}}"

_LATIN = "aeopcxyiëăĕçÿöäABEKMHOPCTXYËĂĔÇŸÖÄ"
_CYRILLIC = "аеорсхуіёӑӗҫӳӧӓАВЕКМНОРСТХУЁӐӖҪӲӦӒ"
_TWINS = {
    "CYRILLIC": dict(zip(_LATIN + "k", _CYRILLIC + "к", strict=True)),
    "LATIN": dict(zip(_CYRILLIC + "јѕІЈЅԐԑεγΣΓοΑΒΕΚΜΗΟΡΤΧ", _LATIN + "jsIJSƐɛɛɣƐƔoABEKMHOPTX", strict=True)),
    "GREEK": dict(zip("oABEZHIKMNOPTYX", "οΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", strict=True)),
}
_LATIN_LETTER = re.compile("[A-Za-zÀ-ʯ]")
_WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f])+")

_NEUTRAL = "ʼ"
_THROUGHOUT = ((3, 0.2), (10, 0.02))  # so many rows, if they are this share of all
_SLIPS = 0.25  # how often the corpus may have its own script's look-alike instead

_HAN_OR_KANA = "Chinese or Japanese"
_ONE_SYSTEM = dict.fromkeys(("CJK", "HIRAGANA", "KATAKANA"), _HAN_OR_KANA)
_SYLLABIC, _SOUNDS_OF_A_SYLLABLE = (_HAN_OR_KANA, "Hangul"), 3
_MAIN_SHARE = 0.75
_MIXED_IN_SHARE = 1 / 3  # a script that so many rows have words in belongs to the corpus
_FEW_ROWS = 3
# The characters of a usual word, in scripts that put no space between words.
_UNSPACED = {"Chinese or Japanese": 2} | dict.fromkeys(("Thai", "Lao", "Khmer", "Myanmar", "Tibetan"), 5)


@functools.cache
def _script(character: str) -> str:
    return script(character) if script(character) in _TWINS and character not in "μΩ" else ""


def _scripts(text: str) -> Counter[str]:
    return Counter(filter(None, map(_script, text)))


def rows_mixing(census: Census) -> Counter[str]:
    """Counts for each letter the rows in which it stands beside one of another script."""
    if not (rows := may_mix_scripts(census)).any():
        return Counter()
    census = census.narrowed(rows)
    codes, kinds = census.codes, np.zeros(len(census.codes), np.int8)
    for number, name in enumerate(_TWINS, 1):
        kinds[census.passing(codes, lambda each: _script(each) == name)] = number  # noqa: B023
    at = np.flatnonzero((kinds[1:] != kinds[:-1]) & (kinds[1:] * kinds[:-1] > 0))
    at = at[census.rows_of(at) == census.rows_of(at + 1)]
    at = np.concatenate([at, at + 1])
    letters, counts = np.unique(
        np.unique(census.rows_of(at) << 21 | codes[at]) & 0x1FFFFF, return_counts=True
    )
    return Counter(dict(zip(map(chr, letters), counts.tolist(), strict=True)))


def adopted_letters(rows: int, characters: Counter[str], mixing: Counter[str]) -> str:
    """Returns the letters that a corpus takes from another script throughout, and not for one of its own."""
    by_script = Counter[str]()
    for character, count in characters.items() if mixing else ():
        by_script[_script(character)] += count
    main = max(_TWINS, key=by_script.__getitem__)
    return "".join(
        letter.lower() + letter.upper()
        for letter, count in sorted(mixing.items())
        if _script(letter) != main
        and any(count >= max(fewest, share * rows) for fewest, share in _THROUGHOUT)
        and characters[_TWINS[main].get(letter, "")] <= _SLIPS * characters[letter]
    )


def _masked(text: str, adopted: str) -> str:
    """Puts a letter of no script in the place of each adopted one."""
    return text.translate(dict.fromkeys(map(ord, adopted), _NEUTRAL)) if adopted else text


def first_intruder(written: str, adopted: str) -> tuple[str, str, int] | None:
    """Returns the first mixed word, a letter of the wrong script in it, and that letter's column."""
    text = _masked(written, adopted)
    for match in _WORD.finditer(text):
        if len(_scripts(match[0])) > 1:
            main = _likely_scripts(match[0], _scripts(text))[0]
            others = _TWINS.keys() - {main}
            index = next(i for i, each in enumerate(match[0]) if script(each) in others)
            return written[slice(*match.span())], match[0][index], match.start() + index + 1
    return None


def _likely_scripts(word: str, in_text: Counter[str]) -> list[str]:
    """Ranks the word's scripts: first those it can be spelt in wholly, then by their share of the text."""
    return sorted(_scripts(word), key=lambda name: (_spelt_in(word, name) is None, -in_text[name]))


def _spelt_in(word: str, name: str) -> str | None:
    swapped = "".join(_TWINS[name].get(each, each) for each in word)
    return swapped if len(_scripts(swapped)) == 1 else None


def may_mix_scripts(census: Census, adopted: str = "") -> Mask:
    """Marks the rows that `swap_lookalikes` may change."""
    rows = census.matches_any(lambda each: _script(each) not in ("", "LATIN") and each not in adopted)
    return (
        rows & census.holds(lambda each: _script(each) == "LATIN" and each not in adopted)
        if rows.any()
        else rows
    )


def swap_lookalikes(written: str, adopted: str) -> str:
    if written.isascii() or not _LATIN_LETTER.search(text := _masked(written, adopted)):
        return written
    in_text = _scripts(text)

    @functools.cache
    def swapped(word: str) -> str:
        return word if len(_scripts(word)) < 2 else _spelt_in(word, _likely_scripts(word, in_text)[0]) or word

    text = _WORD.sub(lambda match: swapped(match[0]), text)
    if not adopted:
        return text
    return "".join(old if old in adopted else new for old, new in zip(written, text, strict=True))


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
