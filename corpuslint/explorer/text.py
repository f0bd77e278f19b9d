"""Corpus text as the page may show it, and how what was heard differs from it."""

import itertools
import math
import unicodedata
from typing import Any

from rapidfuzz.distance import Levenshtein

from corpuslint.report.views.markup import by_direction
from corpuslint.text.characters import is_punctuation, is_unspaced, visible

SAME, WRITTEN, HEARD = "same", "written", "heard"

_MOST_CHARACTERS = 2000


def _words(text: str) -> list[str]:
    """Splits a text into words, each with its space. In a script without spaces, each letter is one."""
    words: list[str] = []
    for before, character in itertools.pairwise(" " + text.strip()):
        is_attached = character.isspace() or unicodedata.category(character)[0] in "MP"
        if not words or (
            not is_attached and (before.isspace() or any(map(is_unspaced, (before, character))))
        ):
            words.append("")
        words[-1] += character
    return words


def _key(word: str) -> str:
    plain = unicodedata.normalize("NFKC", word).casefold()
    return "".join(each for each in plain if not is_punctuation(each)).strip()


def differences(transcript: str, heard: str) -> list[tuple[str, str]]:
    """Returns runs of text, and which side has each. Case, punctuation and Unicode form do not count."""
    ours, theirs = _words(transcript), _words(heard)
    steps = Levenshtein.opcodes(list(map(_key, ours)), list(map(_key, theirs)))
    runs = []
    for is_same, group in itertools.groupby(steps, lambda step: step.tag == "equal"):
        first, *_, last = list(group) * 2
        written = "".join(ours[first.src_start : last.src_end])
        said = theirs[first.dest_start : last.dest_end]
        runs += [(written, SAME)] if is_same else [(written, WRITTEN), ("".join(said), HEARD)]
    return [(visible(text), side) for text, side in runs if text]


def shown(value: Any, most: int = _MOST_CHARACTERS) -> str:
    """Formats any value as text that cannot act on what surrounds it."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"
    text = "" if value is None else str(value)
    return visible(text[:most]) + ("…" if len(text) > most else "")


def sentence(text: str) -> list[str]:
    return by_direction(shown(text))
