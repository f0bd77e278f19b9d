"""The mean and the duration of each HMM state: the sum of what each of its traits adds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.hmm import Transitions
from corpuslint.analyses.alignment.mfcc import COEFFICIENTS, DIMENSIONS, Floats
from corpuslint.analyses.alignment.states import TRAIT_VALUES, TRAITS, Indices, States
from corpuslint.audio.kernels import kernel

USUAL_FRAMES = 1.7  # of a state
_DOUBTS = np.array([trait.doubt for trait in TRAITS.values()], np.float32)
_DURATION_DOUBT = 0.45  # of those, as it counts states and not frames
_WORST_FIT = -8.0  # so that a cough or a misspelt letter costs no more than any other wrong phone
_RIDGE = 0.1
_PAUSE_SHARE = 0.2
_PAUSE_STAYS, _PAUSE_HAPPENS, _UNKNOWN_STAYS = 0.85, 0.1, 0.95


class Statistics(NamedTuple):
    """These are the sufficient statistics of one clip."""

    traits: Indices
    frames: Floats  # of each state
    sums: Floats  # of those frames' features
    products: NDArray[np.float64]  # of each pair of features, summed over the clip
    weight: float  # 0 if its text does not seem to belong to it


class AcousticModel(NamedTuple):
    whitening: Floats  # after it, the frames of a state vary alike in every direction
    effects: Floats  # for each value of each trait: what it adds to the mean, then to the duration
    any_means: Floats  # those of all phones, whatever their neighbours
    any_shares: Floats
    rows: Indices | None = None  # of `effects`, for each value, once those that add nothing are left out

    def frame_terms(self, features: Floats, sharpness: float) -> Floats:
        """Whitens the frames and adds two columns, so a product with `state_terms` gives each state's fit."""
        white = features @ self.whitening * np.float32(sharpness)
        fits = self.any_means @ white.T - (sharpness / 2 * np.square(self.any_means).sum(axis=1))[:, None]
        best = fits.max(axis=0)
        any_phone = best + np.log(self.any_shares @ np.exp(_at_least(fits - best, -30)))
        return np.column_stack([white, np.full(len(white), -sharpness / 2, np.float32), -any_phone])

    def state_terms(self, states: States) -> tuple[Floats, Floats]:
        """Returns each state's side of the product with `frame_terms`, and its expected frames."""
        sums = np.zeros((len(states), self.effects.shape[1] + 1), np.float32)
        _add_effects(self.effects, states.traits if self.rows is None else self.rows[states.traits], sums)
        frames = np.float32(USUAL_FRAMES) + sums[:, -2]
        sums[:, -2], sums[:, -1] = np.square(sums[:, :-2]).sum(axis=1), 1
        sums[states.is_unknown] = 0
        return sums, frames


def log_likelihoods(heard: Floats, expected: Floats) -> Floats:
    """Returns the log-likelihood ratio of each frame in each state, against any phone at all."""
    return _at_least(heard @ expected.T, _WORST_FIT)


def transitions_of(states: States, frames: Floats, weight: float) -> Transitions:
    """Makes the transitions. A state expected to be short, such as a silent letter, is cheap to skip."""
    frames = np.maximum(frames, 0.1)
    stay = np.clip(1 - 0.75 / frames, 0.1, 0.8)
    skip = np.clip(0.45 / np.square(frames), 0.03, 0.8)
    stay[states.is_pause], skip[states.is_pause] = _PAUSE_STAYS, 1 - _PAUSE_HAPPENS
    stay[states.is_unknown], skip[states.is_unknown] = _UNKNOWN_STAYS, 0.5
    transitions = Transitions(*weight * np.log([stay, (1 - stay) * (1 - skip), skip]))
    transitions.stay[states.is_pause] = 0  # a long silence says nothing against a text
    return transitions


def estimate(
    clips: Sequence[Statistics], traits: int = len(TRAITS), detail: int = COEFFICIENTS
) -> AcousticModel:
    """Estimates a model from the first `traits` traits and the first `detail` cepstral coefficients."""
    values = np.concatenate([clip.traits for clip in clips])
    weights = np.repeat([clip.weight for clip in clips], [len(clip.traits) for clip in clips]).astype("f4")
    frames = np.concatenate([clip.frames for clip in clips]) * weights
    sums = np.concatenate([clip.sums for clip in clips]) * weights[:, None]
    effects = _effects(values, frames, sums, _DOUBTS[:traits])
    longer = (frames - np.float32(USUAL_FRAMES) * weights)[:, None]
    durations = _effects(values, weights, longer, _DURATION_DOUBT * _DOUBTS[:traits])

    means = np.zeros_like(sums)
    _add_effects(effects, values, means)
    cross = means.T @ (sums - means * frames[:, None] / 2)
    spread = (sum(clip.weight * clip.products for clip in clips) - cross - cross.T) / (frames.sum() + 1)
    used = np.flatnonzero(np.arange(DIMENSIONS) % COEFFICIENTS < detail)
    whitening = np.zeros((DIMENSIONS, len(used)), np.float32)
    whitening[used] = np.linalg.inv(
        np.linalg.cholesky(spread[np.ix_(used, used)] + _RIDGE * np.eye(len(used)))
    ).T
    effects = effects @ whitening

    _, first, phone = np.unique(values[:, 1], return_index=True, return_inverse=True)
    shares = np.bincount(phone, frames) + 1
    shares[0] = shares[1:].sum() * _PAUSE_SHARE / (1 - _PAUSE_SHARE)
    any_means = effects[values[first, :2]].sum(axis=1)
    return AcousticModel(
        whitening, np.hstack([effects, durations]), any_means, (shares / shares.sum()).astype("f4")
    )


def _effects(values: Indices, counts: Floats, sums: Floats, doubts: Floats) -> Floats:
    """Fits each trait in turn to what the others leave unexplained, with shrinkage where it is rare."""
    effects, unexplained = np.zeros((TRAIT_VALUES, sums.shape[1]), np.float32), sums.copy()
    for trait, doubt in 2 * list(enumerate(doubts)):
        value = np.ascontiguousarray(values[:, trait])
        low, high = value.min(), value.max() + 1
        totals = np.zeros((high - low, sums.shape[1]), np.float32)
        _gather(value - low, unexplained, totals)
        seen = np.bincount(value - low, counts).astype(np.float32)[:, None]
        change = (totals - doubt * effects[low:high]) / (seen + doubt)
        effects[low:high] += change
        _take_off(value - low, counts, change, unexplained)
    return effects


@kernel("float32[:, ::1](float32[:, ::1], float32)")
def _at_least(values: Floats, least: float) -> Floats:
    """Floors the values in place. NumPy's `maximum` with one number is several times slower."""
    for row in range(len(values)):
        own = values[row]
        for i in range(len(own)):
            own[i] = max(own[i], least)
    return values


@kernel("void(float32[:, ::1], int32[:, ::1], float32[:, ::1])")
def _add_effects(effects: Floats, traits: Indices, sums: Floats) -> None:
    for state in range(len(traits)):
        total = sums[state]
        for trait in range(traits.shape[1]):
            effect = effects[traits[state, trait]]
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
