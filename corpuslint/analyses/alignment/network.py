"""The acoustic model that half an hour or more can teach: a small network for speech, and one for text.

The first turns each frame into a vector, and the second each state. Their product says how well the two fit.
Both are written for plain arrays, and `autograd` differentiates the same functions in training.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from autograd.extend import defvjp, primitive
from numpy.typing import NDArray

from corpuslint.analyses.alignment.acoustic_model import USUAL_FRAMES, summed
from corpuslint.analyses.alignment.mfcc import BANDS, Features, Floats
from corpuslint.analyses.alignment.states import TRAITS, Indices, Mask, States
from corpuslint.audio.kernels import kernel

VECTOR = 64
STRIDE = 2  # frames that pass the layers as one, which halves the work
# More layers hear more context, learn the corpus's words by heart, and then doubt every other word.
_WIDTH, _LAYERS, _TEXT_WIDTH = 128, 3, 128
_MARGIN = STRIDE * (_LAYERS + 1)  # the frames that one frame hears on each side
_SHARPNESS = np.float32(0.55)

# Beside the traits, a state is known by these runs of letters around its own, and by its word.
_RUNS = ((-1, 1), (0, 2), (-2, 0), (-1, 2), (-2, 2))
_FINE_TRAITS = len(_RUNS) + 1
_LETTER, _FACTOR = list(TRAITS).index("letter"), np.uint64(0x9E3779B97F4A7C15)
PLAIN_TRAITS = len(TRAITS) - 1  # the last is hashed too coarsely to tell an unseen word from a known one

Keys = NDArray[np.uint64]


class Weights(NamedTuple):
    speech: list[Floats]
    text: list[Floats]

    @classmethod
    def random(cls, dice: np.random.Generator) -> "Weights":
        speech = [
            (3 * STRIDE * BANDS + 1, _WIDTH),
            *[(3 * _WIDTH, _WIDTH)] * _LAYERS,
            (_WIDTH, STRIDE * VECTOR),
        ]
        text = [(VECTOR, _TEXT_WIDTH), (_TEXT_WIDTH, VECTOR)]
        return cls._make(
            [dice.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
            for shapes in (speech, text)
        )


_relu = primitive(lambda values: np.maximum(values, np.zeros(values.shape[1], np.float32)))
defvjp(_relu, lambda result, _: lambda gradient: gradient * (result > 0))


@primitive
def _with_neighbours(steps: Floats) -> Floats:
    """Puts the step before and the step after beside each, so that a product is a convolution."""
    joined = np.empty((len(steps), 3, steps.shape[1]), np.float32)
    joined[1:, 0], joined[:, 1], joined[:-1, 2] = steps[:-1], steps, steps[1:]
    joined[0, 0] = joined[-1, 2] = 0
    return joined.reshape(len(steps), -1)


def _from_neighbours(gradient: Floats) -> Floats:
    before, own, after = np.split(gradient, 3, axis=1)
    own = own.copy()
    own[:-1] += before[1:]
    own[1:] += after[:-1]
    return own


# Built from autograd's own functions, these two would take a quarter of all the time.
defvjp(_with_neighbours, lambda *_: _from_neighbours)


def frame_vectors(weights: list[Floats], bands: Floats) -> Floats:
    """Runs the residual convolutions over a number of frames that STRIDE divides."""
    steps = _with_neighbours(bands.reshape(-1, STRIDE * BANDS))
    hidden = _relu(np.column_stack([steps, np.ones(len(steps), np.float32)]) @ weights[0])
    for layer in weights[1:-1]:
        hidden = hidden + np.float32(0.5) * _relu(_with_neighbours(hidden) @ layer)
    return (hidden @ weights[-1]).reshape(-1, VECTOR)


def state_vectors(weights: list[Floats], embedded: Floats) -> Floats:
    return embedded + _relu(embedded @ weights[0]) @ weights[1]


def keys_of(states: States) -> Keys:
    """Names each state's plain traits, its runs of letters, and its place in its word."""
    keys = np.full((len(states), PLAIN_TRAITS + _FINE_TRAITS), _FACTOR)
    keys[:, :PLAIN_TRAITS] = states.traits[:, :PLAIN_TRAITS]
    letters = keys[:, _LETTER]
    is_first_half = letters % 2 == 0
    _hash_contexts(letters, letters[is_first_half], is_first_half, states.is_pause, keys[:, PLAIN_TRAITS:])
    return keys


@kernel("void(uint64[:], uint64[::1], boolean[::1], boolean[::1], uint64[:, :])")
def _hash_contexts(letters: Keys, phones: Keys, is_first_half: Mask, is_pause: Mask, keys: Keys) -> None:
    """Hashes from the letter of each state and of each phone. All pauses stay alike."""
    phone, start, word = -1, 0, _FACTOR
    for state in range(len(letters)):
        phone += is_first_half[state]
        if is_pause[state]:
            for place in range(start, state):
                keys[place, -1] = word * _FACTOR + np.uint64(place - start)
            start, word = state + 1, _FACTOR
            continue
        word = word * _FACTOR + letters[state]
        for run, (first, last) in enumerate(_RUNS):
            key = np.uint64(run + 1) * _FACTOR + letters[state]
            for other in range(max(phone + first, 0), min(phone + last + 1, len(phones))):
                key = key * _FACTOR + phones[other]
            keys[state, run] = key


def rows_of(keys: Keys, known: Keys) -> Indices:
    """Gives each key its row of the embeddings. The unknown ones share row 0, which adds nothing."""
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[places] == keys, places + 1, 0).astype(np.int32)


@dataclass(frozen=True)
class Network:
    weights: Weights
    known: Keys  # sorted
    embeddings: Floats
    durations: Floats  # for each value of each trait
    any_states: Floats  # the vectors of states that were drawn at random from the speech

    contrast: ClassVar[float] = 3.0
    paces: ClassVar[tuple[float, float]] = (0.6, 1.4)
    duration_weight: ClassVar[float] = 1.8
    sound_gains: ClassVar[dict[float, float]] = {1.0: 125, 1.8: 72, 2.3: 47, 2.8: 28.5, 3.4: 13.5}

    def frame_terms(self, speech: Features) -> Floats:
        frames = len(speech.bands)
        taken = np.arange(-_MARGIN, frames + _MARGIN + frames % STRIDE).clip(0, frames - 1)
        vectors = frame_vectors(self.weights.speech, speech.bands[taken].astype(np.float32))
        vectors = vectors[_MARGIN : _MARGIN + frames]
        fits = self.any_states @ vectors.T
        fits -= (best := fits.max(axis=0))
        any_state = best + np.log(np.exp(fits.clip(-30, 0, out=fits), out=fits).mean(axis=0))
        return _SHARPNESS * np.column_stack([vectors, -any_state])

    def state_terms(self, states: States) -> tuple[Floats, Floats]:
        embedded = summed(self.embeddings, rows_of(keys_of(states), self.known))
        terms = np.column_stack([state_vectors(self.weights.text, embedded), np.ones(len(states), "f4")])
        terms[states.is_unknown] = 0
        return terms, np.float32(USUAL_FRAMES) + summed(self.durations, states.traits)[:, 0]

    def arrays(self) -> list[NDArray]:
        floats = self.embeddings, self.durations, self.any_states, *self.weights.text, *self.weights.speech
        return [self.known, *(each.astype(np.float16) for each in floats)]

    @classmethod
    def from_arrays(cls, arrays: list[NDArray]) -> "Network":
        embeddings, durations, any_states, *layers = (each.astype(np.float32) for each in arrays[1:])
        return cls(Weights(layers[2:], layers[:2]), arrays[0], embeddings, durations, any_states)
