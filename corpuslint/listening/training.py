"""Learning from clips and their texts, with no alignment to start from and some of the texts wrong."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from corpuslint.listening.acoustics import USUAL_FRAMES, Acoustics, Aligned, fits_of, learn, odds_of
from corpuslint.listening.cepstra import Floats, Speech
from corpuslint.listening.paths import IMPOSSIBLE, Odds, occupancy
from corpuslint.listening.states import TRAITS, Chain

FOLDS = 5
_SHARPNESS = 0.35  # neighbouring frames say much the same, so each counts for less
_EARLY_FRAMES = 40_000  # are enough to find the coarse sounds
_LOUD_PAUSE, _QUIET_SOUND = np.log([0.02, 0.3], dtype=np.float32)
_DOUBTFUL_DEVIATIONS = 1.8


class _Round(NamedTuple):
    traits: int
    detail: int
    doubts_texts: bool = False


# Broad kinds of sound in a coarse spectrum come first, since fine ones would lock in a wrong alignment.
_EARLY_ROUNDS = (
    *(_Round(1, detail) for detail in (3, 4, 5, 6)),
    *(_Round(3, detail) for detail in (7, 8, 9)),
    *(_Round(3, detail, True) for detail in (10, 11)),
)
_LATE_ROUNDS = (_Round(len(TRAITS), 13, True),) * 3


class Lesson(NamedTuple):
    speech: Speech
    chain: Chain


def fold_of(speech: Speech) -> int:
    return speech.key % FOLDS


def train(lessons: Sequence[Lesson], beat: Callable[[], None]) -> list[Acoustics]:
    """One model for each fold, which has learnt from the others. So no clip vouches for its own text."""
    features = [lesson.speech.features() for lesson in lessons]
    early = int(np.searchsorted(np.cumsum(list(map(len, features))), _EARLY_FRAMES)) + 1
    aligned = [_by_loudness(*each) for each in zip(lessons[:early], features, strict=False)]
    for rounds, count in ((_EARLY_ROUNDS, early), (_LATE_ROUNDS, len(lessons))):
        for each in rounds:
            model, scores = learn(aligned, each.traits, each.detail), []
            aligned = []
            for (speech, chain), own in zip(lessons[:count], features, strict=False):
                expected, frames = model.expect(chain)
                frames = frames if each.traits > 1 else np.full_like(frames, USUAL_FRAMES)
                fits = fits_of(model.hear(own, _SHARPNESS), expected)
                score, clip = _aligned(chain, own, fits, odds_of(chain, frames, 1))
                aligned.append(clip)
                scores.append(score / speech.loud.sum())
                beat()
            if each.doubts_texts:
                aligned = _doubted(aligned, np.array(scores))
    folds = [fold_of(lesson.speech) for lesson in lessons]
    return [
        learn(
            [
                clip._replace(weight=clip.weight * (own != fold))
                for clip, own in zip(aligned, folds, strict=True)
            ]
        )
        for fold in range(FOLDS)
    ]


def _by_loudness(lesson: Lesson, features: Floats) -> Aligned:
    loud, chain = lesson.speech.loud[:, None], lesson.chain
    fits = np.where(chain.is_pause, _LOUD_PAUSE * loud, _QUIET_SOUND * ~loud)
    return _aligned(chain, features, fits, odds_of(chain, np.full(len(chain), USUAL_FRAMES, "f4"), 1))[1]


def _aligned(chain: Chain, features: Floats, fits: Floats, odds: Odds) -> tuple[float, Aligned]:
    score, shares = occupancy(fits, odds)
    products = (features.T @ features).astype(float)
    weight = float(score > IMPOSSIBLE)
    return score, Aligned(chain.traits, shares.sum(axis=0), shares.T @ features, products, weight)


def _doubted(aligned: list[Aligned], scores: np.ndarray) -> list[Aligned]:
    """The clips that fit far worse than most count for little in the next round."""
    middle = np.median(scores)
    deviations = (scores - middle) / (1.48 * np.median(abs(scores - middle)) + 1e-6)
    trust = 1 / (1 + np.exp(np.clip(-3 * (deviations + _DOUBTFUL_DEVIATIONS), -20, 20)))
    return [
        clip._replace(weight=clip.weight * each) for clip, each in zip(aligned, trust.tolist(), strict=True)
    ]
