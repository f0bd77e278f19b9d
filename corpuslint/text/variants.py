"""Letters that keyboards and converters write in two ways, and which way a corpus has."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from corpuslint.text.characters import script

_ARABIC_YEH, _PERSIAN_YEH, _MAKSURA = "\u064a", "\u06cc", "\u0649"
# The form that wins a tie comes first.
_YEH, _KAF = _PERSIAN_YEH + _ARABIC_YEH, "\u06a9\u0643"
_COMMA_OR_CEDILLA = ("\u0219\u015f", "\u021b\u0163")
_FOLDED = {_MAKSURA: _PERSIAN_YEH, "著": "着"} | {
    case(old): case(new)
    for new, old in map(tuple, (_YEH, _KAF, *_COMMA_OR_CEDILLA))
    for case in (str.lower, str.upper)
}
SIMPLIFIED, TRADITIONAL = "Simplified", "Traditional"
_OF_TRADITIONAL_CHINESE = ("tw", "hk", "hant", "yue", "nan", "cantonese", "taiwan")
_CANTONESE = "吓啰"  # particles there, and simplified characters elsewhere
_NOT_CHINESE = "japanese or korean"
_FEW_LETTERS = 2


@functools.cache
def _converter(name: str) -> Callable[[str], str]:
    import opencc  # only Chinese text pays for it

    return opencc.OpenCC(name).convert


def _is_han(character: str) -> bool:
    return script(character) == "CJK"


def is_kana_or_hangul(character: str) -> bool:
    return script(character) in ("HIRAGANA", "KATAKANA", "HANGUL")


@functools.cache
def folded(character: str) -> str:
    """Returns the same letter for all the ways to write one."""
    return _FOLDED.get(character) or (_converter("t2s")(character)[0] if _is_han(character) else character)


@functools.cache
def chinese_of(character: str) -> str | None:
    """Names the one way of writing Chinese that has a character. Most are in both, such as 后 and 乾."""
    if not _is_han(character):
        return None
    is_simplified, is_traditional = (bool(character.encode(each, "ignore")) for each in ("gb2312", "big5"))
    if not is_simplified and folded(character) != character:
        return TRADITIONAL
    if is_traditional or not is_simplified or character in _CANTONESE:
        return None
    # Hong Kong's Traditional Chinese has some that Taiwan's lacks, such as 着 and 脱.
    return SIMPLIFIED if character not in (_converter(each)(character) for each in ("s2tw", "s2hk")) else None


class Variants(NamedTuple):
    """The commoner form of each rarer letter, and the rarer way of writing Chinese."""

    letters: Mapping[str, str] = {}
    rarer_chinese: str | None = None

    def is_rarer(self, character: str) -> bool:
        is_rarer_chinese = self.rarer_chinese is not None and chinese_of(character) == self.rarer_chinese
        return is_rarer_chinese or character in self.letters

    def unified(self, text: str) -> str:
        text = text.translate(str.maketrans(dict(self.letters)))
        kinds = set(map(chinese_of, text)) - {None} if self.rarer_chinese else set()
        if self.rarer_chinese not in kinds or any(map(is_kana_or_hangul, text)):
            return text
        converted = _converter("tw2s" if self.rarer_chinese == TRADITIONAL else "s2tw")(text)
        if len(kinds) == 1 or len(converted) != len(text):
            return converted
        # In a text with both, a character that they share is right already.
        return "".join(new if self.is_rarer(old) else old for old, new in zip(text, converted, strict=True))


class Group(NamedTuple):
    """The characters of the rows that one input has in one stated language."""

    input: int
    language: str
    counts: Counter[str]


def _total(counts: Counter[str], letters: Iterable[str]) -> int:
    return sum(counts[letter] for letter in letters)


def _arabic_script(group: Group) -> str | None:
    counts = group.counts
    if not (usual := _total(counts, _YEH + _KAF + _MAKSURA)):
        return None
    own = {"pashto": "ټډړږښځڅڼۍ", "sindhi": "ڪڀٺٽڏڊ", "arabic": "ةأإ", "persian": "پچژگ"}
    found = {name: _total(counts, letters) for name, letters in own.items()}
    for name in ("pashto", "sindhi"):
        if 20 * found[name] > usual:
            return name
    return "arabic" if found["arabic"] > max(found["persian"], usual / 20, _FEW_LETTERS) else "persian"


def _latin_script(group: Group) -> str | None:
    letters = "".join(_COMMA_OR_CEDILLA)
    if not _total(group.counts, letters + letters.upper()):
        return None
    is_turkic = _total(group.counts, "ğıİçəêýň") > _total(group.counts, "ă" + letters[2:])
    return "turkic" if is_turkic else "romanian"


def _han_script(group: Group) -> str | None:
    han, others = (_total(group.counts, filter(test, group.counts)) for test in (_is_han, is_kana_or_hangul))
    if not han or 5 * others > han:
        return _NOT_CHINESE if han else None
    is_stated = any(each in group.language.lower() for each in _OF_TRADITIONAL_CHINESE)
    return "stated traditional" if is_stated else "chinese"


def _pairs(counts: Counter[str], pairs: Iterable[str]) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        totals = {letter: _total(counts, {letter, letter.upper()}) for letter in pair}
        new, old = sorted(pair, key=lambda letter: -totals[letter])
        if totals[old]:
            yield from ((old, new), (old.upper(), new.upper()))


def _letters(language: str, counts: Counter[str]) -> dict[str, str]:
    """Pashto has several kinds of yeh and Sindhi its own kaf. Arabic tells its yeh from the maksura."""
    pairs = {"pashto": [_KAF], "sindhi": [_YEH], "persian": [_YEH, _KAF], "arabic": [_YEH[::-1], _KAF[::-1]]}
    letters = dict(_pairs(counts, pairs.get(language, _COMMA_OR_CEDILLA)))
    if language == "persian" and counts[_PERSIAN_YEH] >= max(counts[_ARABIC_YEH], counts[_MAKSURA], 1):
        letters[_MAKSURA] = _PERSIAN_YEH
    return letters


def _rarer_chinese(counts: Counter[str]) -> str | None:
    totals = Counter[Any]()
    for character, count in counts.items():
        totals[chinese_of(character)] += count
    return min((TRADITIONAL, SIMPLIFIED), key=totals.__getitem__) if totals[TRADITIONAL] else None


def variants_by_input(groups: list[Group]) -> dict[int, Variants]:
    """Compares each input with all in its language. One with two languages in a script has no variants."""
    found = defaultdict[int, Variants](Variants)
    for language_of in (_arabic_script, _latin_script, _han_script):
        counts, languages = defaultdict[str, Counter[str]](Counter), defaultdict[int, set[str]](set)
        for group in groups:
            if language := language_of(group):
                counts[language].update(group.counts)
                languages[group.input].add(language)
        for language in counts.keys() - {_NOT_CHINESE}:
            is_han = language_of is _han_script
            letters = {} if is_han else _letters(language, counts[language])
            chinese = _rarer_chinese(counts[language]) if is_han else None
            for input in (input for input, own in languages.items() if own == {language}):
                found[input] = Variants({**found[input].letters, **letters}, chinese)
    return found
