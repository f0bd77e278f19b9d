"""How far a recogniser's text is from a transcript."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corpuslint.schema.arrays import Numbers
from corpuslint.text.characters import Translation
from corpuslint.text.markers import between_markers, markers_in, may_have_markers

_SPOKEN_SIGNS = "%&+=°@§"
_NUMBER = re.compile(r"[0-9]+")
_FEWEST_LETTERS_FOR_A_DIGIT, _LETTERS_FOR_A_DIGIT = 3, 12  # "six", and the "seven hundred" of 700
# Whisper's own test for a text that goes round in circles, and the length from which it means anything.
_LOOP_COMPRESSION, _SHORTEST_LOOP = 2.4, 40


class Agreement(NamedTuple):
    """These are the errors of each pair. The last two are NaN where too little can be compared."""

    cer: Numbers
    char_errors: Numbers
    reference_chars: Numbers


def _without_punctuation(character: str) -> str | None:
    category = unicodedata.category(character)
    if character.isspace() or category in ("Pd", "Pc") or character in "/|":
        return " "
    if character in "ʼʻ\u0640\u0307":  # apostrophes, Arabic's stretch, and what folding leaves of İ
        return None
    if character == "ı":  # it has the same capital as i
        return "i"
    return character if category[0] in "LMN" or category == "Sc" or character in _SPOKEN_SIGNS else None


def _as_spoken(character: str) -> str | None:
    """Drops spaces and vowel points, which are only spelling. A sign stands for a word, as a digit does."""
    if character == " " or unicodedata.combining(character):
        return None
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    return character if unicodedata.category(character)[0] in "LM" else "0"


_PLAIN, _SPOKEN = Translation(_without_punctuation), Translation(_as_spoken)


def _plain(text: str) -> str:
    if may_have_markers(text):
        text = " ".join(between_markers(text, list(markers_in(text))))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(folded.translate(_PLAIN).split())


def as_spoken(text: str) -> str:
    return _plain(text).translate(_SPOKEN)


def _room_in_markers(text: str) -> int:
    """Counts the letters that may have been said where a tag such as <unk> or ((maybe this)) stands."""
    return sum(max(len(each.text), _LETTERS_FOR_A_DIGIT) for each in markers_in(text))


def _apart(text: str, other: str) -> tuple[str, str]:
    """Returns the text without the numbers that the other lacks, and their digits."""
    shared = set(_NUMBER.findall(other))
    digits = "".join(each for each in _NUMBER.findall(text) if each not in shared)
    return _NUMBER.sub(lambda found: found[0] if found[0] in shared else "", text), digits


def _forgiving(written: str, heard: str, rooms: tuple[int, int]) -> tuple[float, float]:
    """Counts errors and characters, where either side may spell out a number or a tag of the other."""
    from rapidfuzz.distance import Levenshtein

    (text, digits), (other, other_digits) = _apart(written, heard), _apart(heard, written)
    edits = Counter(edit.tag for edit in Levenshtein.editops(text, other))
    added = min(edits["insert"], _LETTERS_FOR_A_DIGIT * len(digits) + rooms[0])
    lost = min(edits["delete"], _LETTERS_FOR_A_DIGIT * len(other_digits) + rooms[1])
    in_both = min(len(digits), len(other_digits))
    compared = len(text) - lost + in_both
    if compared < added + lost:  # such as a phone number, which would agree with any other
        return np.nan, np.nan
    # Each digit but a zero takes some letters, so one that has none on the other side was not said.
    unheard, unwritten = (
        _FEWEST_LETTERS_FOR_A_DIGIT * max(len(each.replace("0", "")) - in_both - letters, 0)
        for each, letters in ((digits, added), (other_digits, lost))
    )
    in_numbers = min(Levenshtein.distance(digits, other_digits), in_both) + unheard + unwritten
    return edits.total() - added - lost + in_numbers, compared + unheard


def _loops(text: str) -> bool:
    data = text.encode()
    return len(text) >= _SHORTEST_LOOP and len(data) > _LOOP_COMPRESSION * len(zlib.compress(data))


def agreement(transcripts: Sequence[str], heard: Sequence[str]) -> Agreement:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    def distances(ours: list[str], theirs: list[str]) -> tuple[Numbers, Numbers]:
        lengths = np.fromiter(map(len, ours), float, len(ours))
        return cpdist(ours, theirs, scorer=Levenshtein.distance).astype(float), lengths

    plain = list(map(_plain, transcripts))
    plain_heard = [
        same if other == text else _plain(other)
        for text, same, other in zip(transcripts, plain, heard, strict=True)
    ]
    errors, lengths = distances(plain, plain_heard)
    spoken, spoken_heard = ([text.translate(_SPOKEN) for text in side] for side in (plain, plain_heard))
    char_errors, reference_chars = distances(spoken, spoken_heard)
    for row in np.flatnonzero(char_errors).tolist():
        text, other = spoken[row], spoken_heard[row]
        if len(other) > 2 * len(text) and _loops(other):
            char_errors[row] = np.nan
        elif _NUMBER.search(text + other) or may_have_markers(transcripts[row] + heard[row]):
            rooms = _room_in_markers(transcripts[row]), _room_in_markers(heard[row])
            char_errors[row], reference_chars[row] = _forgiving(text, other, rooms)
    is_void = np.isnan(char_errors) | ~(reference_chars > 0)
    char_errors[is_void] = reference_chars[is_void] = np.nan
    return Agreement(errors / np.where(lengths > 0, lengths, np.nan), char_errors, reference_chars)
