"""Finding and undoing text that went through the wrong codec."""

import contextlib
import re

import numpy as np
import pyarrow.compute as pc

from corpuslint.schema.arrays import Mask, mask
from corpuslint.text.census import Census

_WESTERN, _CYRILLIC = "sloppy-windows-1252", "sloppy-windows-1251"
_TAILS = bytes(range(0x80, 0xC0))
_WESTERN_TAIL = "[" + "".join(sorted(set(_TAILS.decode("cp1252", "ignore") + _TAILS.decode("latin-1")))) + "]"
_CYRILLIC_TAIL = "[" + _TAILS.decode("cp1251", "ignore") + "\x98]"
_UTF8_AS_WESTERN = f"[Â-ß]{_WESTERN_TAIL}|[à-ï]{_WESTERN_TAIL}{{2}}|ð{_WESTERN_TAIL}{{3}}"
# Only the lead bytes of Cyrillic, Latin-1 and punctuation: other pairs are everyday Russian.
_UTF8_AS_CYRILLIC = f"[РСГ]{_CYRILLIC_TAIL}|в[Ђ„]{_CYRILLIC_TAIL}"
_CYRILLIC_AS_WESTERN = "(?:^|[^A-Za-zÀ-ÿ])[À-ÿ¨¸]{3,}(?:$|[^A-Za-zÀ-ÿ])"

# For RE2. Only text that it finds can be mojibake.
_SUSPECT = f"{_UTF8_AS_WESTERN}|{_UTF8_AS_CYRILLIC}|{_CYRILLIC_AS_WESTERN}"
_SEQUENCE = re.compile(f"{_UTF8_AS_WESTERN}|{_UTF8_AS_CYRILLIC}")
_WESTERN_WORD = re.compile(_CYRILLIC_AS_WESTERN)
_HIGH_LETTER, _ASCII_LETTER = re.compile("[À-ÿ]"), re.compile("[A-Za-z]")
# A capital before a closing quote, a dash or a no-break space is as likely to be real: «IRMÃ».
_INNOCENT = re.compile(
    "(?<=[A-ZА-Я])[ÃÂÄÅÇÉÊÍÑÓÔÖÚÜРСГ][»”’“…—–®™\xa0](?![a-zà-ÿ])|ß[«»“”’…—–\xa0]|(?<![^\\W\\d])С\xa0|[РСГ][іїєёјљњ]"
)
_SURE_SEQUENCES = 3
# Whatever it finds holds one of these pairs of neighbours.
_PAIRS = [
    (re.compile(first), re.compile(second))
    for first, second in (
        ("[À-ÿ¨¸]", f"{_WESTERN_TAIL}|[À-ÿ]"),
        ("[РСГ]", _CYRILLIC_TAIL),
        ("в", "[Ђ„]"),
    )
]


def suspects(census: Census) -> Mask:
    """Marks the rows that may be mojibake."""
    rows = np.zeros(len(census.texts), bool)
    for first, second in _PAIRS:
        if census.has(first.match):
            seconds = census.positions(second.match)
            rows |= census.rows_with(seconds[census.passing(census.codes[seconds - 1], first.match)])
    if rows.any():
        rows[rows] = mask(pc.match_substring_regex(census.texts.filter(rows), _SUSPECT))
    return rows


def undo_mojibake(text: str) -> str:
    """Returns the original, or the same text if it is not mojibake."""
    for _ in range(0 if text.isascii() else 3):  # text can be mangled more than once
        restored = _undo_once(text)
        if restored == text:
            break
        text = restored
    return text


def _has_mostly_high_letters(text: str) -> bool:
    return len(_HIGH_LETTER.findall(text)) > max(3, len(_ASCII_LETTER.findall(text)))


def _undo_once(text: str) -> str:
    import ftfy  # slow to load. It also registers the sloppy codecs, which keep undefined bytes

    if sequences := len(_SEQUENCE.findall(text)):
        doubtful = sequences <= len(_INNOCENT.findall(text))
        if sequences >= _SURE_SEQUENCES or not doubtful:
            for codec in (_WESTERN, "latin-1", _CYRILLIC):
                with contextlib.suppress(UnicodeError):
                    restored = text.encode(codec).decode("utf-8")
                    if sequences >= _SURE_SEQUENCES or codec == _CYRILLIC or max(restored) < "ſ":
                        return restored
        if not doubtful and (restored := ftfy.fix_encoding(text, fix_c1_controls=False)) != text:
            return restored
    if _WESTERN_WORD.search(text) and _has_mostly_high_letters(text):
        for codec in (_WESTERN, "latin-1"):
            with contextlib.suppress(UnicodeError):
                return text.encode(codec).decode("cp1251")
    return text
