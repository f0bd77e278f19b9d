"""Classes of characters, and how to name and show one safely."""

import functools
import re
import unicodedata
from collections.abc import Callable

NON_JOINER = "\u200c"
JOINERS = NON_JOINER + "\u200d"
REPLACEMENT = "\ufffd"
_BLANK_LETTERS = "\u034f\u115f\u1160\u3164\uffa0"
# Format characters that are seen, or that shape their script: Arabic number signs, the Mongolian separator.
_SPELLING_FORMATS = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u08e2\u180e"
# Arabic, Syriac, N'Ko, the Indic scripts, Myanmar, Khmer and Mongolian; and emoji sequences.
_JOINING_RANGES = ((0x600, 0xDFF), (0x1000, 0x109F), (0x1780, 0x18AF), (0xFB50, 0xFDFF), (0xFE70, 0xFEFC),
                   (0x2600, 0x27BF), (0x1F000, 0x1FAFF))  # fmt: skip
_CONTROL_NAMES = {"\0": "NUL", "\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\x1b": "ESCAPE"}
_UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO",
                     "YI ", "THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE")  # fmt: skip


class Translation(dict[int, str | None]):
    """This table for `str.translate` asks about each distinct character once."""

    def __init__(self, change: Callable[[str], str | None]) -> None:
        self._change = change

    def __missing__(self, code: int) -> str | None:
        return self.setdefault(code, self._change(chr(code)))


def is_odd_space(character: str) -> bool:
    return character != " " and character.isspace()


def is_invisible(character: str) -> bool:
    if is_odd_space(character) or character in _SPELLING_FORMATS:
        return False
    return unicodedata.category(character) in ("Cc", "Cf", "Cn", "Co") or character in _BLANK_LETTERS


def is_unprintable(character: str) -> bool:
    """Tells whether it is a control character or unassigned, which a test for printable text refuses."""
    return unicodedata.category(character) in ("Cc", "Cn") and character != "\0"


def is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"


def uses_joiners(character: str) -> bool:
    return any(low <= ord(character) <= high for low, high in _JOINING_RANGES)


def parts_words(character: str) -> bool:
    return character.isspace() or is_punctuation(character)


def is_virama(character: str) -> bool:
    return unicodedata.combining(character) == 9


def may_be_unnormalized(character: str) -> bool:
    """Returns false only if no text of such characters can differ from its NFC form."""
    is_jamo = "\u1100" <= character <= "\u11ff"
    is_mark = unicodedata.category(character)[0] == "M"
    return is_jamo or is_mark or not unicodedata.is_normalized("NFC", character)


@functools.cache
def script(character: str) -> str:
    """Returns the first word of a letter's Unicode name, such as LATIN; empty for anything but a letter."""
    return unicodedata.name(character, " ").partition(" ")[0] if character.isalpha() else ""


@functools.cache
def is_unspaced(character: str) -> bool:
    """Tells whether it is a letter, vowel sign or numeral of a script with no spaces between words."""
    is_written = unicodedata.category(character)[0] in "LMN"
    return is_written and unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def character_name(character: str) -> str:
    return _CONTROL_NAMES.get(character) or unicodedata.name(character, "")


def describe(character: str) -> str:
    label = f"{code_point(character)} {character_name(character)}".strip()
    return label if is_invisible(character) or is_odd_space(character) else f"'{character}' ({label})"


def _acts_on_its_surroundings(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in JOINERS


def visible(text: str) -> str:
    """Spells out the characters that could move a cursor, reorder a line or hide."""
    if text.isprintable():
        return text
    return "".join(f"<{code_point(each)}>" if _acts_on_its_surroundings(each) else each for each in text)


def restored(text: str) -> str:
    """Returns the text that `visible` spelt out."""

    def character(spelt: re.Match[str]) -> str:
        own = chr(int(spelt[1], 16))
        return own if _acts_on_its_surroundings(own) and unicodedata.category(own) != "Cs" else spelt[0]

    return re.sub(r"<U\+([0-9A-F]{4,5})>", character, text)
