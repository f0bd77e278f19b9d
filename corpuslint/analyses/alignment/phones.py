"""A rough guess at the phones of a text in any script. The model learns what each of them really is."""

import functools
import re
import unicodedata
import zlib
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from corpuslint.text.characters import Translation, script
from corpuslint.text.markers import between_markers, markers_in

PAUSE, UNWRITTEN_VOWEL, UNKNOWN_CONSONANT, ANYTHING = " ", "@", "?", "*"
PHONES = f"{PAUSE}abcdefghijklmnopqrstuvwxyz{UNWRITTEN_VOWEL}{UNKNOWN_CONSONANT}{ANYTHING}"

PLACES = 8191

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_KANA = re.compile("[ぁ-ゖァ-ヺ]")
_SPOKEN_SIGNS = "%&@+=°§№×‰"
_JOINERS = "'’ʼ\u00ad\u200c\u200d"
# Of a text in which each character has become its kind: a number, one Chinese character, a sign or a word.
_TOKEN = re.compile(r"0(?:\.?0)*|H|\$|a+")
_PHONES_OF_A_DIGIT, _PHONES_OF_A_CAPITAL, _PHONES_OF_A_SIGN, _PHONES_OF_A_TAG = 7, 2, 5, 2
_LONGEST_INITIALS = 4
_SYLLABIC = ("CJK", "HANGUL", "HIRAGANA", "KATAKANA", "ETHIOPIC", "YI", "CHEROKEE", "CANADIAN")
_ABJADS = ("ARABIC", "HEBREW", "SYRIAC")
_ABUGIDAS = (
    "DEVANAGARI", "BENGALI", "GURMUKHI", "GUJARATI", "ORIYA", "TAMIL", "TELUGU", "KANNADA", "MALAYALAM",
    "SINHALA", "MYANMAR", "KHMER", "TIBETAN",
)  # fmt: skip
_WRITTEN_VOWELS = "اآأإوىيیێۆۇۈېەےאוי"
# Thai and Lao write these vowels before the consonant that they follow in speech.
_EARLY_VOWEL = re.compile("([เ-ไເ-ໄ])([กขคตปพผ][รลว]|ห[งญนมยรลว]|.)")
_SMALL_KANA, _GEMINATE = "ゃゅょぁぃぅぇぉャュョァィゥェォ", "っッ"
_NUMBERS = np.zeros(128, np.int32)
_NUMBERS[list(map(ord, PHONES))] = range(len(PHONES))


class Pronunciation(NamedTuple):
    """In a pronunciation, an optional pause stands before each word and after the last."""

    phones: NDArray[np.int32]  # positions in PHONES
    letters: NDArray[np.int32]  # the code point that each phone comes from
    places: NDArray[np.int32]  # a hash of its word and its position there, below PLACES
    words: list[tuple[int, int]]  # where each starts and ends in the text
    guessed: int  # how many phones are expected where ANYTHING stands: in numbers, signs and tags
    names: list[bool]  # for each word, whether it looks like a name or is in another script

    @property
    def can_be_judged(self) -> bool:
        known = np.count_nonzero((self.phones > 0) & (self.phones != PHONES.index(ANYTHING)))
        return int(known) > self.guessed


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    kinds = (
        ("H", re.match(f"[{_HAN}]", character)),
        ("a", category[0] in "LM" or character in _JOINERS),
        ("0", category[0] == "N"),
        ("$", category == "Sc" or character in _SPOKEN_SIGNS),
        (".", character in ".,:/-"),
    )
    return next((kind for kind, holds in kinds if holds), " ")


_KINDS = Translation(_kind)


def pronunciation_of(text: str) -> Pronunciation:
    kinds = text.translate(_KINDS)
    if markers := list(markers_in(text)):
        tags = ["$".ljust(len(marker.text)) for marker in markers]
        kinds = "".join(map(str.__add__, between_markers(kinds, markers), [*tags, ""]))
    tag_ends = {marker.start: marker.start + len(marker.text) for marker in markers}
    is_japanese = bool(_KANA.search(text))
    words, parts, guessed = [], [], 0
    for token in _TOKEN.finditer(kinds):
        start, end = token.start(), tag_ends.get(token.start(), token.end())
        word = text[start:end]
        if start in tag_ends:
            unknown = _PHONES_OF_A_TAG + len(word) * (" " in word)
        elif token[0][0] in "0$":
            unknown = _PHONES_OF_A_DIGIT * token[0].count("0") or _PHONES_OF_A_SIGN
        else:
            are_initials = word.isupper() and 1 < len(word) <= _LONGEST_INITIALS and _has_case(text)
            unknown = _PHONES_OF_A_CAPITAL * len(word) * are_initials
        if spelt := ANYTHING * 3 if unknown else _spelt(word, is_japanese):
            words.append((start, end))
            parts.append(spelt)
            guessed += unknown
    joined = (PAUSE * 3).join(["", *parts, ""])
    codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.int32)
    return Pronunciation(_NUMBERS[codes[::3]], codes[1::3], codes[2::3], words, guessed, _names(text, words))


def _names(text: str, words: list[tuple[int, int]]) -> list[bool]:
    """Marks the words with a capital but the first, and those that alone are or are not in Latin letters."""
    names = [place > 0 and text[start:end].istitle() for place, (start, end) in enumerate(words)]
    if 2 * sum(names) > len(names):
        names = [False] * len(names)
    if text.isascii():
        return names
    latin = [script(text[start]) == "LATIN" for start, _ in words]
    usual = 2 * sum(latin) > len(latin)
    return [name or own != usual for name, own in zip(names, latin, strict=True)]


@functools.lru_cache(maxsize=1)
def _has_case(text: str) -> bool:
    return sum(map(str.islower, text)) > len(text) / 2


@functools.lru_cache(maxsize=1 << 16)
def _spelt(word: str, is_japanese: bool) -> str:
    """Returns three characters for each phone of the word: itself, its letter and its place."""
    word = unicodedata.normalize("NFKC", word).lower()
    pairs = _pairs(_EARLY_VOWEL.sub(r"\2\1", word), is_japanese)
    if len(word) == len(pairs) == 1 and word.isascii():  # perhaps the letter's name, which is longer
        pairs = [UNWRITTEN_VOWEL + "<", *pairs, UNWRITTEN_VOWEL + ">"][word in "aeiou" :]
    first = zlib.crc32(word.encode(errors="replace"))
    return "".join(pair + chr((first + place) % PLACES) for place, pair in enumerate(pairs))


def _pairs(word: str, is_japanese: bool) -> list[str]:
    pairs: list[str] = []
    for letter, following in zip(word, word[1:] + " ", strict=True):
        name, phones = script(letter), _romanised(letter)
        if name == "CJK" and is_japanese:
            pairs += _kanji(phones or "a")
            continue
        if letter in _SMALL_KANA:
            del pairs[-1:]
        for phone in phones:
            pair = phone + (phone if name in _SYLLABIC else letter)
            if pairs[-1:] != [pair]:
                pairs.append(pair)
        if phones and phones[-1] not in "aeiou" and letter.isalpha() and _hides_a_vowel(letter, following):
            pairs.append(UNWRITTEN_VOWEL * 2)
    return pairs


def _kanji(chinese: str) -> list[str]:
    """Guesses about two syllables for a kanji. The Chinese reading is only a hint at them."""
    vowel = next((each for each in reversed(chinese) if each in "aeiou"), "a")
    consonant, ending = UNKNOWN_CONSONANT, chinese[-1].upper()
    return [consonant + chinese[0], UNWRITTEN_VOWEL + vowel, consonant + ending, UNWRITTEN_VOWEL + ending]


@functools.cache
def _romanised(letter: str) -> str:
    phones = re.sub("[^a-z]", "", anyascii(letter).lower())
    if letter in _GEMINATE:
        return ""
    if not phones and letter.isalpha() and script(letter) in _ABJADS:
        return "a"  # alef and ayin
    is_one_consonant = script(letter) not in _SYLLABIC and set(phones).isdisjoint("aeiou")
    return phones[:1] if is_one_consonant else phones


def _hides_a_vowel(consonant: str, following: str) -> bool:
    if unicodedata.category(following)[0] == "M":
        return False
    if script(consonant) in _ABJADS:
        return consonant not in _WRITTEN_VOWELS and following not in _WRITTEN_VOWELS
    return script(consonant) in _ABUGIDAS
