"""Text as a search compares it: whatever its case, Unicode form or diacritics, in any script."""

import contextlib
import functools
import re
import unicodedata

import numpy as np
import pyarrow as pa

from corpuslint.schema.arrays import Array, utf8_bytes
from corpuslint.text.census import Census
from corpuslint.text.characters import is_invisible

# Dotless i has the same capital as i. Arabic's stretch is mere layout, and its yeh and kaf have two codes.
_ALIKE = {"ı": "i", "’": "'", "ʼ": "'", "\u0640": "", "\u06cc": "\u064a", "\u06a9": "\u0643", "ٱ": "ا"}
_ALIKE |= {"‘": "'", "‚": "'"} | dict.fromkeys("“”„‟«»「」『』〝〞", '"')
# Unicode does not take these diacritics apart, as it does accents.
_WITH_DIACRITIC = re.compile(r"((?:LATIN|CYRILLIC) SMALL LETTER \w+) WITH ")
# The combining classes of vowels that are letters of their scripts: Telugu, Thai, Lao and Tibetan.
_VOWELS = (84, 91, 103, 118, 129, 130, 132)


def _base(character: str) -> str:
    name = unicodedata.name(character, "")
    if character.isspace():
        return " "
    if unicodedata.combining(character) not in (0, *_VOWELS) or "VARIATION SELECTOR" in name:
        return ""
    if name and is_invisible(character):
        return ""
    if letter := _WITH_DIACRITIC.match(name):
        with contextlib.suppress(KeyError):
            return unicodedata.lookup(letter[1])
    return str(unicodedata.decimal(character)) if character.isdecimal() else _ALIKE.get(character, character)


@functools.cache
def _folded_character(character: str) -> str:
    apart = unicodedata.normalize("NFKD", character)
    # A mark goes before folding can make a letter of it, as it would of the Greek iota below.
    lower = "".join(map(_base, apart)).casefold()
    return "".join(map(_base, unicodedata.normalize("NFKD", lower)))


def folded(text: str) -> str:
    return "".join(map(_folded_character, text))


def folded_column(texts: Array) -> pa.Array:
    """The same as `folded` on each text, but Python sees each distinct character only once."""
    census = Census(texts)
    distinct = np.flatnonzero(np.bincount(census.codes))
    places = np.zeros(distinct.max(initial=0) + 1, np.int32)
    places[distinct] = np.arange(len(distinct))
    pieces = pa.array([_folded_character(chr(code)) for code in distinct.tolist()], pa.string())
    data, offsets = utf8_bytes(pieces.take(places[census.codes]))
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets[census.offsets]), pa.py_buffer(data))
