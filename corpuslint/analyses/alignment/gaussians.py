"""The acoustic model that a few minutes can teach. A state's mean is the sum of what its traits add."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.acoustic_model import (
    DOUBTS,
    USUAL_FRAMES,
    duration_effects,
    effects_of,
    summed,
)
from corpuslint.analyses.alignment.mfcc import COEFFICIENTS, DIMENSIONS, Features, Floats
from corpuslint.analyses.alignment.states import TRAITS, Indices, States

_SHARPNESS = 0.4  # neighbouring frames say much the same, so each counts for less
_RIDGE = 0.1
_PAUSE_SHARE = 0.2
_FRAMES_OF_A_PRIOR = 1500  # in the spread


class Statistics(NamedTuple):
    """These are the sufficient statistics of one clip."""

    traits: Indices
    frames: Floats  # of each state
    sums: Floats  # of those frames' features
    products: NDArray[np.float64]  # of each pair of features, summed over the clip
    weight: float  # 0 if its text does not seem to belong to it


@dataclass(frozen=True)
class Gaussians:
    whitening: Floats  # after it, the frames of a state vary alike in every direction
    effects: Floats  # for each value of each trait: what it adds to the mean, then to the duration
    any_means: Floats  # those of all phones, whatever their neighbours
    any_shares: Floats
    rows: Indices | None = None  # of `effects`, for each value, once those that add nothing are left out

    contrast: ClassVar[float] = 1.0
    paces: ClassVar[tuple[float, float]] = (1, 1)  # a wrong length is much of what tells a wrong text
    duration_weight: ClassVar[float] = 1.0
    sound_gains: ClassVar[dict[float, float]] = {1.5: 52, 2.0: 40, 2.5: 30}

    def frame_terms(self, speech: Features) -> Floats:
        return self.terms_of(speech.features())

    def terms_of(self, features: Floats, sharpness: float = _SHARPNESS) -> Floats:
        white = features @ self.whitening * np.float32(sharpness)
        fits = self.any_means @ white.T - (sharpness / 2 * np.square(self.any_means).sum(axis=1))[:, None]
        best = fits.max(axis=0)
        any_phone = best + np.log(self.any_shares @ np.exp((fits - best).clip(-30, 0)))
        return np.column_stack([white, -any_phone, np.full(len(white), -sharpness / 2, np.float32)])

    def state_terms(self, states: States) -> tuple[Floats, Floats]:
        sums = summed(self.effects, states.traits if self.rows is None else self.rows[states.traits])
        frames = np.float32(USUAL_FRAMES) + sums[:, -1]
        terms = np.column_stack([sums, np.square(sums[:, :-1]).sum(axis=1)])
        terms[:, -2] = 1
        terms[states.is_unknown] = 0
        return terms, frames

    @functools.cached_property
    def plain_effects(self) -> Floats:
        """Returns what each value adds to the mean before whitening. The effects must have all rows."""
        return self.effects[:, :-1] @ np.linalg.inv(self.whitening)

    def arrays(self) -> list[NDArray]:
        used = self.effects.any(axis=1)
        floats = self.whitening, self.effects[used], self.any_means, self.any_shares
        return [np.packbits(used), *(each.astype(np.float16) for each in floats)]

    @classmethod
    def from_arrays(cls, arrays: list[NDArray]) -> "Gaussians":
        whitening, effects, any_means, any_shares = (each.astype(np.float32) for each in arrays[1:])
        used = np.unpackbits(arrays[0])
        rows = used * used.cumsum(dtype=np.int32)  # the unused values share a row of zeros
        return cls(whitening, np.pad(effects, ((1, 0), (0, 0))), any_means, any_shares, rows)


def estimate(
    clips: Sequence[Statistics],
    traits: int = len(TRAITS),
    detail: int = COEFFICIENTS,
    prior: Gaussians | None = None,
) -> Gaussians:
    """Estimates a model from the first `traits` traits and the first `detail` cepstral coefficients.

    What is seen rarely stays near the `prior`.
    """
    values = np.concatenate([clip.traits for clip in clips])
    weights = np.repeat([clip.weight for clip in clips], [len(clip.traits) for clip in clips]).astype("f4")
    frames = np.concatenate([clip.frames for clip in clips]) * weights
    sums = np.concatenate([clip.sums for clip in clips]) * weights[:, None]
    effects = effects_of(values, frames, sums, DOUBTS[:traits], prior.plain_effects if prior else None)
    durations = duration_effects(values, weights, frames, traits)

    means = summed(effects, values)
    cross = means.T @ (sums - means * frames[:, None] / 2)
    spread = (sum(clip.weight * clip.products for clip in clips) - cross - cross.T) / (frames.sum() + 1)
    if prior:
        share = _FRAMES_OF_A_PRIOR / (_FRAMES_OF_A_PRIOR + frames.sum())
        spread += share * (np.linalg.inv(prior.whitening @ prior.whitening.T) - spread)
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
    return Gaussians(
        whitening, np.hstack([effects, durations]), any_means, (shares / shares.sum()).astype("f4")
    )
