"""Words that mix Latin letters with Cyrillic or Greek ones."""

import functools
import re
from collections import Counter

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


@functools.cache
def _script(character: str) -> str:
    return script(character) if script(character) in _TWINS and character not in "μΩ" else ""


def _scripts(text: str) -> Counter[str]:
    return Counter(filter(None, map(_script, text)))


def first_intruder(text: str) -> tuple[str, str, int] | None:
    """The first mixed word, a letter of the wrong script in it, and that letter's column."""
    for match in _WORD.finditer(text):
        if len(_scripts(match[0])) > 1:
            main = _likely_scripts(match[0], _scripts(text))[0]
            others = _TWINS.keys() - {main}
            index = next(i for i, each in enumerate(match[0]) if script(each) in others)
            return match[0], match[0][index], match.start() + index + 1
    return None


def _likely_scripts(word: str, in_text: Counter[str]) -> list[str]:
    """The word's scripts: first those it can be spelt in wholly, then by their share of the text."""
    return sorted(_scripts(word), key=lambda name: (_spelt_in(word, name) is None, -in_text[name]))


def _spelt_in(word: str, name: str) -> str | None:
    swapped = "".join(_TWINS[name].get(each, each) for each in word)
    return swapped if len(_scripts(swapped)) == 1 else None


def may_mix_scripts(census: Census) -> Mask:
    """The rows that `swap_lookalikes` may change."""
    rows = census.matches_any(lambda each: _script(each) not in ("", "LATIN"))
    return rows & census.holds(_LATIN_LETTER.match) if rows.any() else rows


def swap_lookalikes(text: str) -> str:
    if text.isascii() or not _LATIN_LETTER.search(text):
        return text
    in_text = _scripts(text)

    @functools.cache
    def swapped(word: str) -> str:
        return word if len(_scripts(word)) < 2 else _spelt_in(word, _likely_scripts(word, in_text)[0]) or word

    return _WORD.sub(lambda match: swapped(match[0]), text)
