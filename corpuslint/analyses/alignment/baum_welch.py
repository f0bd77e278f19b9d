"""Training the Gaussians from a flat start, on clips of which some have the wrong text."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment.acoustic_model import USUAL_FRAMES, log_likelihoods, transitions_of
from corpuslint.analyses.alignment.gaussians import Gaussians, Statistics, estimate
from corpuslint.analyses.alignment.hmm import IMPOSSIBLE, Transitions, forward_backward
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.model import fold_of
from corpuslint.analyses.alignment.states import TRAITS, States
from corpuslint.analyses.alignment.utterances import Utterance

_FOLDS = 5
_SHARPNESS = 0.35  # neighbouring frames say much the same, so each counts for less
_EARLY_FRAMES = 40_000  # are enough to find the coarse phones
_LOUD_PAUSE, _QUIET_PHONE = np.log([0.02, 0.3], dtype=np.float32)
_DOUBTFUL_DEVIATIONS = 1.8


class _Round(NamedTuple):
    traits: int
    detail: int
    doubts_texts: bool = False


# Broad kinds of phone in a coarse spectrum come first, since fine ones would lock in a wrong alignment.
_EARLY_ROUNDS = (
    *(_Round(1, detail) for detail in (3, 4, 5, 6)),
    *(_Round(3, detail) for detail in (7, 8, 9)),
    *(_Round(3, detail, True) for detail in (10, 11)),
)
_LATE_ROUNDS = (_Round(len(TRAITS), 13, True),) * 3


def train_gaussians(utterances: Sequence[Utterance], beat: Callable[[], None]) -> list[Gaussians]:
    """Trains one model for each fold on the other folds, so that no clip vouches for its own text."""
    aligned = aligned_from_a_flat_start(utterances, beat)
    folds = [fold_of(utterance.speech, _FOLDS) for utterance in utterances]
    return [
        estimate(
            [
                clip._replace(weight=clip.weight * (own != fold))
                for clip, own in zip(aligned, folds, strict=True)
            ]
        )
        for fold in range(_FOLDS)
    ]


def aligned_from_a_flat_start(utterances: Sequence[Utterance], beat: Callable[[], None]) -> list[Statistics]:
    features = [utterance.speech.features() for utterance in utterances]
    early = int(np.searchsorted(np.cumsum(list(map(len, features))), _EARLY_FRAMES)) + 1
    aligned = [_by_loudness(*each) for each in zip(utterances[:early], features, strict=False)]
    for rounds, count in ((_EARLY_ROUNDS, early), (_LATE_ROUNDS, len(utterances))):
        for each in rounds:
            model, scores = estimate(aligned, each.traits, each.detail), []
            aligned = []
            for (speech, _, states), own in zip(utterances[:count], features, strict=False):
                expected, frames = model.state_terms(states)
                frames = frames if each.traits > 1 else np.full_like(frames, USUAL_FRAMES)
                fits = log_likelihoods(model.terms_of(own, _SHARPNESS), expected, states)
                score, clip = statistics_of(states, own, fits, transitions_of(states, frames))
                aligned.append(clip)
                scores.append(score / speech.loud.sum())
                beat()
            if each.doubts_texts:
                aligned = _doubted(aligned, np.array(scores))
    return aligned


def _by_loudness(utterance: Utterance, features: Floats) -> Statistics:
    loud, states = utterance.speech.loud[:, None], utterance.states
    fits = np.where(states.is_pause, _LOUD_PAUSE * loud, _QUIET_PHONE * ~loud)
    return statistics_of(
        states, features, fits, transitions_of(states, np.full(len(states), USUAL_FRAMES, "f4"))
    )[1]


def statistics_of(
    states: States, features: Floats, fits: Floats, transitions: Transitions
) -> tuple[float, Statistics]:
    score, shares = forward_backward(fits, transitions)
    products = (features.T @ features).astype(float)
    weight = float(score > IMPOSSIBLE)
    return score, Statistics(states.traits, shares.sum(axis=0), shares.T @ features, products, weight)


def _doubted(aligned: list[Statistics], scores: np.ndarray) -> list[Statistics]:
    """Lowers the weight, in the next round, of the clips that fit far worse than most."""
    middle = np.median(scores)
    deviations = (scores - middle) / (1.48 * np.median(abs(scores - middle)) + 1e-6)
    trust = 1 / (1 + np.exp(np.clip(-3 * (deviations + _DOUBTFUL_DEVIATIONS), -20, 20)))
    return [
        clip._replace(weight=clip.weight * each) for clip, each in zip(aligned, trust.tolist(), strict=True)
    ]
