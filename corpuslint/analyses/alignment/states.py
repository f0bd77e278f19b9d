"""A text as a chain of states, and the traits by which a model knows how each of them sounds."""

from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from corpuslint.analyses.alignment.phones import (
    ANYTHING,
    PAUSE,
    PLACES,
    SOUNDS,
    UNKNOWN_CONSONANT,
    UNWRITTEN_VOWEL,
    Pronunciation,
)
from corpuslint.audio.kernels import kernel

Indices = NDArray[np.int32]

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
_KIND = np.array([next(i for i, kind in enumerate(_BROAD_KINDS) if each in kind) for each in SOUNDS])
_IS_VOWEL = np.isin(_KIND, (1, 2))
_LETTER_SLOTS = 1021
_PAUSE, _ANYTHING = SOUNDS.index(PAUSE), SOUNDS.index(ANYTHING)
_CODES = "Array(int32, 1, 'A', readonly=True)"
_KINDS, _SOUNDS = len(_BROAD_KINDS), len(SOUNDS)


class Trait(NamedTuple):
    values: int
    doubt: float  # as if this many frames had shown that a value makes no difference


# From the coarse to the fine. The near neighbour is the sound that a half touches, and the far one the other.
TRAITS = {
    "broad kind": Trait(_KINDS, 1),
    "sound": Trait(_SOUNDS, 8),
    "letter": Trait(_LETTER_SLOTS, 16),
    "near neighbour of a vowel or a consonant": Trait(2 * (_SOUNDS + 1), 24),
    "far neighbour": Trait(_SOUNDS + 1, 48),
    "sound with its near neighbour": Trait(_SOUNDS * _SOUNDS, 12),
    "sound at the edge of a word": Trait(_SOUNDS * 4, 24),
    "sound with the kind of its far neighbour": Trait(_SOUNDS * _KINDS, 24),
    "place in a word": Trait(PLACES, 12),
}
_STARTS = np.cumsum([0, *(2 * trait.values for trait in TRAITS.values())])
TRAIT_VALUES = int(_STARTS[-1])


class States(NamedTuple):
    """A sound has two states, its halves. A pause has one, and so has a word whose sounds are unknown."""

    traits: Indices  # for each state, one row of the model for each trait
    is_pause: NDArray[np.bool_]
    is_unknown: NDArray[np.bool_]
    guessed: int  # how many sounds are expected in those
    key: int  # of its sounds

    def __len__(self) -> int:
        return len(self.traits)


def states_of(pronunciation: Pronunciation) -> States:
    traits = np.empty((2 * len(pronunciation.sounds), len(TRAITS)), np.int32)
    traits = traits[: _describe(pronunciation.sounds, pronunciation.letters, pronunciation.places, traits)]
    sounds = (traits[:, 1] - _STARTS[1]) // 2
    key = xxhash.xxh3_64_intdigest(pronunciation.sounds.tobytes())
    return States(traits, sounds == _PAUSE, sounds == _ANYTHING, pronunciation.guessed, key)


@kernel(f"int64({_CODES}, {_CODES}, {_CODES}, int32[:, ::1])")
def _describe(sounds: Indices, letters: Indices, places: Indices, traits: Indices) -> int:
    """Fills a row for each state, in the order of TRAITS, and counts them. No two pauses are neighbours."""
    states, last = 0, len(sounds) - 1
    for i in range(len(sounds)):
        sound, before, after, edges = sounds[i], _PAUSE, _PAUSE, 0
        if sound != _PAUSE:
            starts, ends = sounds[i - 1] == _PAUSE, sounds[i + 1] == _PAUSE
            before, after = sounds[max(i - 1 - starts, 0)], sounds[min(i + 1 + ends, last)]
            edges = 2 * starts + ends
        for half in range(1 if sound in (_PAUSE, _ANYTHING) else 2):
            near, far = (after, before) if half else (before, after)
            row = traits[states]
            row[0], row[1], row[2] = _KIND[sound], sound, (letters[i] + 401 * sound) % _LETTER_SLOTS
            row[3] = 2 * (_SOUNDS if sound == _PAUSE else near) + _IS_VOWEL[sound]
            row[4] = _SOUNDS if sound == _PAUSE else far
            row[5], row[6], row[7] = sound * _SOUNDS + near, sound * 4 + edges, sound * _KINDS + _KIND[far]
            row[8] = places[i]
            for trait in range(len(row)):
                row[trait] = _STARTS[trait] + 2 * row[trait] + half
            states += 1
    return states
