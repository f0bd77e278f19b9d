"""The acoustic model that half an hour or more can teach: a small network for speech, and one for text.

The first turns each frame into a vector, and the second each state. Their product says how well the two fit.
Both are written for plain arrays, and `autograd` differentiates the same functions in training.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import autograd.numpy as anp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corpuslint.analyses.alignment.acoustic_model import USUAL_FRAMES, summed
from corpuslint.analyses.alignment.mfcc import BANDS, Features, Floats
from corpuslint.analyses.alignment.states import TRAITS, Indices, States

VECTOR = 64
STRIDE = 2  # frames that pass the layers as one, which halves the work
# More layers hear more context, learn the corpus's words by heart, and then doubt every other word.
_WIDTH, _LAYERS, _TEXT_WIDTH = 128, 3, 128
_MARGIN = STRIDE * (_LAYERS + 1)  # the frames that one frame hears on each side
_SHARPNESS = np.float32(0.55)

# Beside the traits, a state is known by these runs of letters around its own, and by its word.
_RUNS = ((-1, 1), (0, 2), (-2, 0), (-1, 2), (-2, 2))
_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_RUN_FACTORS = np.array([[first <= at <= last for first, last in _RUNS] for at in range(-2, 3)]) * (
    _FACTOR ** np.arange(1, 1 + 5 * len(_RUNS), dtype=np.uint64).reshape(5, -1)
)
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


def _relu(values: Floats) -> Floats:
    return values * (values > 0)  # the gradient of `maximum` is several times slower


def _with_neighbours(steps: Floats) -> Floats:
    return anp.concatenate([anp.roll(steps, 1, axis=0), steps, anp.roll(steps, -1, axis=0)], axis=1)


def frame_vectors(weights: list[Floats], bands: Floats) -> Floats:
    """Runs the residual convolutions over a number of frames that STRIDE divides. The two ends meet."""
    steps = _with_neighbours(bands.reshape(-1, STRIDE * BANDS))
    hidden = _relu(np.column_stack([steps, np.ones(len(steps), np.float32)]) @ weights[0])
    for layer in weights[1:-1]:
        hidden = hidden + np.float32(0.5) * _relu(_with_neighbours(hidden) @ layer)
    return (hidden @ weights[-1]).reshape(-1, VECTOR)


def state_vectors(weights: list[Floats], embedded: Floats) -> Floats:
    return embedded + _relu(embedded @ weights[0]) @ weights[1]


def keys_of(states: States) -> Keys:
    """Names each state's plain traits, its runs of letters, and its place in its word."""
    letters, halves = np.divmod(states.traits[:, list(TRAITS).index("letter")].astype(np.uint64), 2)
    runs = sliding_window_view(np.pad(letters[halves == 0], 2), 5) @ _RUN_FACTORS
    starts, word = np.flatnonzero(states.is_pause), np.cumsum(states.is_pause) - 1
    places = (np.arange(len(states)) - starts[word]).astype(np.uint64)
    words = np.add.reduceat(letters * _FACTOR ** (places + 1), starts)
    fine = np.column_stack([runs[np.cumsum(halves == 0) - 1] + halves[:, None], words[word] + places])
    fine[states.is_pause] = -np.arange(1, 1 + fine.shape[1], dtype=np.uint64)  # all pauses are alike
    return np.hstack([states.traits[:, :PLAIN_TRAITS].astype(np.uint64), fine])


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
    sound_gain: ClassVar[float] = 250.0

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
