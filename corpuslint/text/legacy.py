"""Telling legacy encodings apart.

General detectors guess badly on a few short lines, and cannot use an alphabet. So each candidate
here prices the same bytes under a small model of its language, in bits; the cheapest wins if it
wins clearly and fits well.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

# Occurrences in a thousand letters of Russian, with room for Ukrainian and its neighbours.
_CYRILLIC_SHARES = dict(zip(
    "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфъёіїєґўјљњћђ",
    (110, 85, 80, 74, 67, 63, 55, 47, 45, 44, 35, 32, 30, 28, 26, 20, 19, 17, 17, 16, 16, 14, 12, 10, 9, 7, 6,
     5, 4, 3, 3, 2, 4, 25, 5, 4, 1, 5, 8, 3, 3, 3, 2),
    strict=True,
))  # fmt: skip
_TYPOGRAPHY = "‘’“”„«»–—…№°\xa0¿¡€£"
_WESTERN_LETTERS = "éèêëáàâãäåæçíìîïñóòôõöøúùûüßœ"
_CENTRAL_LETTERS = "áâäăąćčçďđéęěíîłľńňóôöőřśšşťţúůüűýźżž"
_UNLIKELY = 20.0
_LISTED_LETTER = 4.2  # in an alphabet file, every letter is as likely as any other
_CLEAR_MARGIN = 10.0


class Guess(NamedTuple):
    encoding: str
    bits: float  # for each byte outside ASCII
    sample: str


def _is_latin(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _cyrillic(previous: str, character: str) -> float:
    share = _CYRILLIC_SHARES.get(character.lower())
    if share is None:
        return 7.0 if character in _TYPOGRAPHY else _UNLIKELY
    capital = (8 if previous.islower() else 0.3) if character.isupper() else 0
    return math.log2(1000 / share) + capital + 8 * _is_latin(previous)


def _latin(letters: str, bits: float, previous: str, character: str) -> float:
    if character.lower() not in letters:
        return 5.0 if character in _TYPOGRAPHY else 14.0
    in_a_row = previous > "\x7f" and previous.isalpha()
    return bits + 8 * (character.isupper() and previous.islower()) + 4 * in_a_row


def _chinese(previous: str, character: str) -> float:
    code = character.encode("gb2312", "ignore")
    if not code:
        return 18.0 if "\u4e00" <= character <= "\u9fff" else 2 * _UNLIKELY
    common = 12.0 if 0xB0 <= code[0] <= 0xD7 else 9.0 if code[0] in (0xA1, 0xA3) else 19.0
    return common + 6 * _is_latin(previous)


def _korean(previous: str, character: str) -> float:
    is_common = "가" <= character <= "힣" and len(character.encode("euc-kr", "ignore")) == 2
    return (11.0 if is_common else _UNLIKELY) + 6 * _is_latin(previous)


def _japanese(previous: str, character: str) -> float:
    code = character.encode("cp932", "ignore")
    if len(code) < 2:
        return 11.0
    return (8.0 if code[0] <= 0x83 else 13.0 if 0x88 <= code[0] <= 0x98 else 20.0) + 6 * _is_latin(previous)


# The model of each encoding, and the most bits for each byte that its own language costs.
_MODELS: dict[str, tuple[Callable[[str, str], float], float]] = {
    "cp1251": (_cyrillic, 5.5),
    "koi8-r": (_cyrillic, 5.5),
    "cp1252": (functools.partial(_latin, _WESTERN_LETTERS, 4.0), 6.0),
    "cp1250": (functools.partial(_latin, _CENTRAL_LETTERS, 4.5), 6.0),
    "gb18030": (_chinese, 6.6),
    "cp932": (_japanese, 6.6),
    "cp949": (_korean, 6.0),  # or Korean would pass for Chinese
}


def encoding_label(encoding: str) -> str:
    return "Shift-JIS (cp932)" if encoding == "cp932" else encoding


def guess_encoding(
    lines: list[bytes], alphabet: Collection[str] = (), prose: bool = True
) -> tuple[list[Guess], bool]:
    """The candidates, best first, and whether the first is certain. A list of letters is not `prose`."""
    data = b"\n".join(lines)
    high_bytes = sum(byte > 127 for byte in data)
    alphabet_tells = max(alphabet, default="") > "\x7f"
    guesses = []
    for encoding, (price, _) in _MODELS.items():
        text = data.decode(encoding, "replace")
        bits = 0.0
        for previous, character in zip(" " + text, text, strict=False):
            if character == "\ufffd":
                bits += 2 * _UNLIKELY
            elif character > "\x7f":
                cost = price(previous, character)
                if not prose and character.lower() in _CYRILLIC_SHARES:
                    cost = _LISTED_LETTER + character.isupper()
                if any(form in alphabet for form in (character, character.lower(), character.upper())):
                    cost = min(cost - 1, 8)
                elif character.isalpha() and alphabet_tells:
                    cost += 4
                bits += cost
        guesses.append(Guess(encoding, bits / high_bytes, _sample(lines[0], encoding)))
    guesses.sort(key=lambda guess: guess.bits)
    best = guesses[0]
    # Most Western text also reads as passable cp1250, which therefore counts only where it wins.
    guesses = [guess for guess in guesses if guess is best or guess.encoding != "cp1250"]
    # Candidates that read these bytes alike, such as cp1251 and cp1252 for quotes, are no rivals.
    alike = [
        guess
        for guess in guesses
        if data.decode(guess.encoding, "replace") == data.decode(best.encoding, "replace")
    ]
    rivals = [guess for guess in guesses if guess not in alike]
    clear = not rivals or (rivals[0].bits - best.bits) * high_bytes >= _CLEAR_MARGIN
    fits = best.bits <= _MODELS[best.encoding][1]
    if clear and fits:
        return guesses, True
    return [best, *rivals[:2], *_other_guesses(data, lines[0])], False


def _sample(line: bytes, encoding: str) -> str:
    text = line.decode(encoding, "replace")
    start = next((index for index, character in enumerate(text) if character > "\x7f"), 0)
    return text[max(start - 10, 0) : start + 40]


def _other_guesses(data: bytes, line: bytes) -> list[Guess]:
    import charset_normalizer

    with contextlib.suppress(LookupError):
        names = [match.encoding for match in charset_normalizer.from_bytes(data)]
        others = [
            name for name in names if name.replace("_", "-") not in _MODELS and not name.startswith("utf")
        ]
        return [Guess(name, math.inf, _sample(line, name)) for name in others[:2]]
    return []
