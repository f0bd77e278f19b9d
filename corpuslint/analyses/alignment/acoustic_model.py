"""What the Gaussians and the network share: how a state's fit, and its duration, follow from its traits."""

from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.hmm import Transitions
from corpuslint.analyses.alignment.mfcc import Features, Floats
from corpuslint.analyses.alignment.states import TRAIT_VALUES, TRAITS, Indices, States
from corpuslint.audio.kernels import kernel

USUAL_FRAMES = 1.7  # of a state
DOUBTS = np.array([trait.doubt for trait in TRAITS.values()], np.float32)
_DURATION_DOUBT = 0.45  # of those, as it counts states and not frames
_WORST_FIT = -8.0  # so that a cough or a misspelt letter costs no more than any other wrong phone
_WORST_FIT_OF_A_NAME = -2.0  # its letters may follow the rules of another language
_PAUSE_STAYS, _PAUSE_HAPPENS, _UNKNOWN_STAYS = 0.85, 0.1, 0.95


class AcousticModel(Protocol):
    """The product of the two kinds of terms is the log-likelihood ratio of a state against any phone."""

    contrast: ClassVar[float]  # how much more a wrong frame costs than under the Gaussians
    paces: ClassVar[tuple[float, float]]  # within which the durations follow each clip's own
    duration_weight: ClassVar[float]  # in judging single words
    # By the middle fit of a frame, the gain of a stretch that one sound row in 50 or 60 reaches.
    sound_gains: ClassVar[dict[float, float]]

    def frame_terms(self, speech: Features) -> Floats: ...

    def state_terms(self, states: States) -> tuple[Floats, Floats]:
        """Returns each state's terms, and its expected frames."""

    def arrays(self) -> list[NDArray]:
        """Returns what `from_arrays` needs, in few bytes."""

    @classmethod
    def from_arrays(cls, arrays: list[NDArray]) -> "AcousticModel": ...


def log_likelihoods(heard: Floats, expected: Floats, states: States) -> Floats:
    floors = np.where(states.is_name, np.float32(_WORST_FIT_OF_A_NAME), np.float32(_WORST_FIT))
    fits = heard @ expected.T
    return np.maximum(fits, floors, out=fits)


def transitions_of(states: States, frames: Floats) -> Transitions:
    """Makes the transitions. A state expected to be short, such as a silent letter, is cheap to skip."""
    frames = np.maximum(frames, 0.1)
    stay = np.clip(1 - 0.75 / frames, 0.1, 0.8)
    skip = np.clip(0.45 / np.square(frames), 0.03, 0.8)
    stay[states.is_pause], skip[states.is_pause] = _PAUSE_STAYS, 1 - _PAUSE_HAPPENS
    stay[states.is_unknown], skip[states.is_unknown] = _UNKNOWN_STAYS, 0.5
    transitions = Transitions(*np.log([stay, (1 - stay) * (1 - skip), skip]))
    transitions.stay[states.is_pause] = 0  # a long silence says nothing against a text
    return transitions


def duration_effects(values: Indices, weights: Floats, frames: Floats, traits: int = len(TRAITS)) -> Floats:
    """Returns what each value of the first `traits` traits adds to USUAL_FRAMES. `frames` are weighted."""
    longer = (frames - np.float32(USUAL_FRAMES) * weights)[:, None]
    return effects_of(values, weights, longer, _DURATION_DOUBT * DOUBTS[:traits])


def effects_of(
    values: Indices, counts: Floats, sums: Floats, doubts: Floats, prior: Floats | None = None
) -> Floats:
    """Fits each trait in turn to what the others leave unexplained, with shrinkage where it is rare."""
    effects, unexplained = np.zeros((TRAIT_VALUES, sums.shape[1]), np.float32), sums.copy()
    if prior is not None:
        unexplained -= counts[:, None] * summed(prior, values)
    for trait, doubt in 2 * list(enumerate(doubts)):
        value = np.ascontiguousarray(values[:, trait])
        low, high = value.min(), value.max() + 1
        totals = np.zeros((high - low, sums.shape[1]), np.float32)
        _gather(value - low, unexplained, totals)
        seen = np.bincount(value - low, counts).astype(np.float32)[:, None]
        change = (totals - doubt * effects[low:high]) / (seen + doubt)
        effects[low:high] += change
        _take_off(value - low, counts, change, unexplained)
    return effects if prior is None else effects + prior


def summed(effects: Floats, rows: Indices) -> Floats:
    """Adds up, for each state, its rows of the effects."""
    sums = np.zeros((len(rows), effects.shape[1]), np.float32)
    _sum(effects, rows, sums)
    return sums


@kernel("void(float32[:, ::1], int32[:, ::1], float32[:, ::1])")
def _sum(effects: Floats, rows: Indices, sums: Floats) -> None:
    for state in range(len(rows)):
        total = sums[state]
        for trait in range(rows.shape[1]):
            effect = effects[rows[state, trait]]
            for i in range(len(effect)):
                total[i] += effect[i]


@kernel("void(int32[::1], float32[:, ::1], float32[:, ::1])")
def _gather(value: Indices, sums: Floats, totals: Floats) -> None:
    for state in range(len(value)):
        total, own = totals[value[state]], sums[state]
        for i in range(len(own)):
            total[i] += own[i]


@kernel("void(int32[::1], float32[::1], float32[:, ::1], float32[:, ::1])")
def _take_off(value: Indices, counts: Floats, means: Floats, sums: Floats) -> None:
    for state in range(len(value)):
        mean, own, count = means[value[state]], sums[state], counts[state]
        for i in range(len(own)):
            own[i] -= count * mean[i]
