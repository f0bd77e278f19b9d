"""Words that mix Latin with Cyrillic or Greek letters, many of which look alike."""

import functools
import re
from collections import Counter

import numpy as np

from corpuslint.schema.arrays import Mask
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
    once_a_row = np.unique(census.rows_of(at) << 21 | codes[at]) & 0x1FFFFF
    letters, counts = np.unique(once_a_row, return_counts=True)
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
    if rows.any():
        rows &= census.holds(lambda each: _script(each) == "LATIN" and each not in adopted)
    return rows


def swap_lookalikes(written: str, adopted: str) -> str:
    if not _LATIN_LETTER.search(text := _masked(written, adopted)):
        return written
    in_text = _scripts(text)

    @functools.cache
    def swapped(word: str) -> str:
        return word if len(_scripts(word)) < 2 else _spelt_in(word, _likely_scripts(word, in_text)[0]) or word

    text = _WORD.sub(lambda match: swapped(match[0]), text)
    if not adopted:
        return text
    return "".join(old if old in adopted else new for old, new in zip(written, text, strict=True))
