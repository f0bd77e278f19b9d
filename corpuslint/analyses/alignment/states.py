"""A text as a sequence of HMM states, and the traits from which a model predicts each of them."""

from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from corpuslint.analyses.alignment.phones import (
    ANYTHING,
    PAUSE,
    PHONES,
    PLACES,
    UNKNOWN_CONSONANT,
    UNWRITTEN_VOWEL,
    Pronunciation,
)
from corpuslint.audio.kernels import kernel

Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]

_BROAD_KINDS = (
    PAUSE,
    f"aeo{UNWRITTEN_VOWEL}",
    "iuy",
    "lrwv",
    "mn",
    "szxcfjh",
    "ptkq",
    "bdg",
    UNKNOWN_CONSONANT,
    ANYTHING,
)
_KIND = np.array([next(i for i, kind in enumerate(_BROAD_KINDS) if each in kind) for each in PHONES])
_IS_VOWEL = np.isin(_KIND, (1, 2))
_LETTER_SLOTS = 1021
_PAUSE, _ANYTHING = PHONES.index(PAUSE), PHONES.index(ANYTHING)
_CODES = "Array(int32, 1, 'A', readonly=True)"
_KINDS, _PHONES = len(_BROAD_KINDS), len(PHONES)


class Trait(NamedTuple):
    values: int
    doubt: float  # as if this many frames had shown that a value makes no difference


# From the coarse to the fine. The near neighbour is the phone that a half touches, and the far one the other.
TRAITS = {
    "broad kind": Trait(_KINDS, 1),
    "phone": Trait(_PHONES, 8),
    "letter": Trait(_LETTER_SLOTS, 16),
    "near neighbour of a vowel or a consonant": Trait(2 * (_PHONES + 1), 24),
    "far neighbour": Trait(_PHONES + 1, 48),
    "phone with its near neighbour": Trait(_PHONES * _PHONES, 12),
    "phone at the edge of a word": Trait(_PHONES * 4, 24),
    "phone with the kind of its far neighbour": Trait(_PHONES * _KINDS, 24),
    "place in a word": Trait(PLACES, 12),
}
_STARTS = np.cumsum([0, *(2 * trait.values for trait in TRAITS.values())])
TRAIT_VALUES = int(_STARTS[-1])


class States(NamedTuple):
    """A phone has two states, its halves. A pause has one, and so has a word whose phones are unknown."""

    traits: Indices  # for each state, one row of the model for each trait
    is_pause: Mask
    is_unknown: Mask
    guessed: int  # how many phones are expected in those
    is_name: Mask
    key: int  # of its phones

    def __len__(self) -> int:
        return len(self.traits)

    def take(self, chosen: NDArray[np.intp]) -> "States":
        traits, is_pause, is_unknown, guessed, is_name, key = self
        return States(traits[chosen], is_pause[chosen], is_unknown[chosen], guessed, is_name[chosen], key)


def states_of(pronunciation: Pronunciation) -> States:
    traits = np.empty((2 * len(pronunciation.phones), len(TRAITS)), np.int32)
    traits = traits[: _describe(pronunciation.phones, pronunciation.letters, pronunciation.places, traits)]
    phones = (traits[:, 1] - _STARTS[1]) // 2
    key = xxhash.xxh3_64_intdigest(pronunciation.phones.tobytes())
    is_pause = phones == _PAUSE
    is_name = np.array([*pronunciation.names, False])[np.cumsum(is_pause) - 1] & ~is_pause
    return States(traits, is_pause, phones == _ANYTHING, pronunciation.guessed, is_name, key)


@kernel(f"int64({_CODES}, {_CODES}, {_CODES}, int32[:, ::1])")
def _describe(phones: Indices, letters: Indices, places: Indices, traits: Indices) -> int:
    """Fills a row for each state, in the order of TRAITS, and counts them. No two pauses are neighbours."""
    states, last = 0, len(phones) - 1
    for i in range(len(phones)):
        phone, before, after, edges = phones[i], _PAUSE, _PAUSE, 0
        if phone != _PAUSE:
            starts, ends = phones[i - 1] == _PAUSE, phones[i + 1] == _PAUSE
            before, after = phones[max(i - 1 - starts, 0)], phones[min(i + 1 + ends, last)]
            edges = 2 * starts + ends
        for half in range(1 if phone in (_PAUSE, _ANYTHING) else 2):
            near, far = (after, before) if half else (before, after)
            row = traits[states]
            row[0], row[1], row[2] = _KIND[phone], phone, (letters[i] + 401 * phone) % _LETTER_SLOTS
            row[3] = 2 * (_PHONES if phone == _PAUSE else near) + _IS_VOWEL[phone]
            row[4] = _PHONES if phone == _PAUSE else far
            row[5], row[6], row[7] = phone * _PHONES + near, phone * 4 + edges, phone * _KINDS + _KIND[far]
            row[8] = places[i]
            for trait in range(len(row)):
                row[trait] = _STARTS[trait] + 2 * row[trait] + half
            states += 1
    return states
