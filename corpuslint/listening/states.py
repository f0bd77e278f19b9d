"""A text as a chain of states, and the traits by which a model knows how each of them sounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.text.sounds import ANYTHING, PLACES, SOUNDS, UNKNOWN_CONSONANT, Spelling

Indices = NDArray[np.int32]

_BROAD_KINDS = (" ", "aeo@", "iuy", "lrwv", "mn", "szxcfjh", "ptkq", "bdg", UNKNOWN_CONSONANT, ANYTHING)
_KIND = np.array([next(i for i, kind in enumerate(_BROAD_KINDS) if each in kind) for each in SOUNDS])
_IS_VOWEL = np.isin(_KIND, (1, 2))
_LETTER_SLOTS = 1021
_KINDS, _SOUNDS = len(_BROAD_KINDS), len(SOUNDS)


class Trait(NamedTuple):
    values: int
    doubt: float  # as if this many frames had shown that a value makes no difference


# From the coarse to the fine. The near neighbour is the sound that a half touches, and the far one the other.
TRAITS = {
    "broad kind": Trait(_KINDS, 1),
    "sound": Trait(_SOUNDS, 8),
    "letter": Trait(_LETTER_SLOTS, 16),
    "near neighbour of a vowel or a consonant": Trait(2 * _SOUNDS, 24),
    "far neighbour": Trait(_SOUNDS, 48),
    "sound with its near neighbour": Trait(_SOUNDS * _SOUNDS, 12),
    "sound at the edge of a word": Trait(_SOUNDS * 4, 24),
    "sound with the kind of its far neighbour": Trait(_SOUNDS * _KINDS, 24),
    "place in a word": Trait(PLACES, 12),
}
_STARTS = np.cumsum([0, *(2 * trait.values for trait in TRAITS.values())])
TRAIT_VALUES = int(_STARTS[-1])


class Chain(NamedTuple):
    """A sound has two states, its halves. A pause has one, and so has a word whose sounds are unknown."""

    traits: Indices  # for each state, one row of the model for each trait
    is_pause: NDArray[np.bool_]
    is_unknown: NDArray[np.bool_]
    guessed: int  # how many sounds are expected in those

    def __len__(self) -> int:
        return len(self.traits)


def chain_of(spelling: Spelling) -> Chain:
    sounds = spelling.sounds
    is_pause, is_unknown = sounds == 0, sounds == SOUNDS.index(ANYTHING)
    is_plain = ~is_pause & ~is_unknown
    sound_of = np.repeat(np.arange(len(sounds), dtype=np.int32), 1 + is_plain)
    half = np.append(False, sound_of[1:] == sound_of[:-1])
    spoken = np.flatnonzero(~is_pause)
    before, after, edges = np.zeros((3, len(sounds)), np.int32)
    before[spoken[1:]], after[spoken[:-1]] = sounds[spoken[:-1]], sounds[spoken[1:]]
    edges[spoken] = 2 * is_pause[spoken - 1] + is_pause[spoken + 1]
    sound, before, after = sounds[sound_of], before[sound_of], after[sound_of]
    near, far = np.where(half, after, before), np.where(half, before, after)
    values = [
        _KIND[sound],
        sound,
        (spelling.letters[sound_of] + 401 * sound) % _LETTER_SLOTS,
        np.where(sound > 0, near, _SOUNDS - 1) * 2 + _IS_VOWEL[sound],
        np.where(sound > 0, far, _SOUNDS - 1),
        sound * _SOUNDS + near,
        sound * 4 + edges[sound_of],
        sound * _KINDS + _KIND[far],
        spelling.places[sound_of],
    ]
    traits = (2 * np.array(values) + half).T + _STARTS[:-1]
    return Chain(
        np.ascontiguousarray(traits, np.int32), is_pause[sound_of], is_unknown[sound_of], spelling.guessed
    )
