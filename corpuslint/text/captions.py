"""Rolling captions, in which each cue starts with the last words of the one before."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Positions
from corpuslint.text.characters import is_unspaced

_FEWEST_BYTES = 10
_MOST_BYTES = 1000  # far above two lines of a caption; it bounds the work on long texts
_CHARACTERS_FOR_A_WORD = 2  # in scripts without spaces


def repeated_words(texts: pa.Array) -> Positions:
    """Counts, for each text but the first, the distinct words that it repeats from the end of the last."""
    octets = pc.ascii_trim_whitespace(texts).cast(pa.binary())
    whole, heads = (
        each.to_numpy(zero_copy_only=False) for each in (octets, pc.binary_slice(octets, 0, _FEWEST_BYTES))
    )
    counts = np.fromiter(map(bytes.find, whole[:-1], heads[1:]), np.intp, len(whole) - 1)
    rows = np.flatnonzero(counts >= 0)
    counts[:] = 0
    counts[rows] = list(map(_repeated, whole[rows], whole[rows + 1]))
    return counts


def without_repeats(texts: list[str]) -> list[str]:
    """Takes from each text what it repeats from the last, if most do. Otherwise that was said twice."""
    shared = ["", *(_shared(a.encode(), b.encode()) for a, b in itertools.pairwise(texts))]
    if sum(map(bool, shared)) <= max(len(texts) / 2, 2):
        return texts
    return [text[len(own) :].lstrip() for text, own in zip(texts, shared, strict=True)]


def _repeated(before: bytes, text: bytes) -> int:
    words = _shared(before, text)
    return len(set(words)) // _CHARACTERS_FOR_A_WORD if _lacks_spaces(words) else len(set(words.split()))


def _lacks_spaces(words: str) -> bool:
    return bool(words) and (is_unspaced(words[0]) or is_unspaced(words[-1]))


def _shared(before: bytes, text: bytes) -> str:
    if len(text) < _FEWEST_BYTES or text == before:  # a prompt may be read twice
        return ""
    start = max(len(before) - _MOST_BYTES, 0)
    while (start := before.find(text[:_FEWEST_BYTES], start)) >= 0:
        if text.startswith(shared := before[start:]):
            beside = before[start - 1 : start] + text[len(shared) : len(shared) + 1]
            if _lacks_spaces(words := shared.decode()) or not beside.strip():
                return words
        start += 1
    return ""
