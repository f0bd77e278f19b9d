"""How well one text fits one clip, and whether leaving out an end of either would mend it."""

from typing import NamedTuple

import numpy as np

from corpuslint.listening.acoustics import Acoustics, fits_of, odds_of
from corpuslint.listening.cepstra import Floats, Speech
from corpuslint.listening.paths import IMPOSSIBLE, Odds, at_the_end, best_path, best_scores
from corpuslint.listening.states import Chain

_SHARPNESS, _DURATION_WEIGHT = 0.4, 1.8
_TH, _MIX, _ADD, _PAUSE_WORST = 0, 1, 5, -8
_ANY_SPEECH = 0.0  # the fit of a frame that the text does not cover
_WORST_SCORE = -9.0  # for each frame


class Mending(NamedTuple):
    """What is gained by leaving out one end of the speech or of the text, and where that end begins."""

    gain: float
    frame: int
    state: int


class Fit(NamedTuple):
    score: float
    decoy: float  # the score of the same sounds in other orders
    frames: float  # of speech
    pace: float  # the logarithm of the frames that the text should take, over those
    speech_after: Mending
    speech_before: Mending
    text_after: Mending
    text_before: Mending


def fit_of(model: Acoustics, speech: Speech, chain: Chain) -> Fit:
    expected, frames = model.expect(chain)
    fits = fits_of(model.hear(speech.features(), _SHARPNESS), expected)
    odds = odds_of(chain, frames, _DURATION_WEIGHT)
    silence = fits[:, 0].copy()
    spoken = int((silence < _TH).sum() * _MIX + speech.loud.sum() * (1 - _MIX)) + _ADD
    fits[:, chain.is_pause] = np.maximum(silence, _PAUSE_WORST)[:, None]
    fits -= np.maximum(silence, 0)[:, None]
    uncovered = np.maximum(fits[:, 0], _ANY_SPEECH * (silence < -2)) if _ANY_SPEECH < 0 else np.where(silence < -2, _ANY_SPEECH, 0).astype("f4")
    forward = best_scores(fits, odds)
    backward = best_scores(fits[::-1, ::-1], odds.of(slice(None, None, -1)))
    floor = _WORST_SCORE * len(fits)
    score = max(float(at_the_end(forward[-1:])[0]), floor)
    decoys = [max(_score(fits.take(order, axis=1), odds.of(order)), floor) for order in _decoys(chain)]
    return Fit(
        score, decoys, spoken, float(np.log(np.maximum(frames[~chain.is_pause], .1).sum() / spoken)),
        _without_speech(forward, uncovered, score), _without_speech(backward, uncovered[::-1], score),
        _without_text(forward, score), _without_text(backward, score),
    )  # fmt: skip


def _score(fits: Floats, odds: Odds) -> float:
    return float(at_the_end(best_scores(fits, odds)[-1:])[0])


def _decoys(chain: Chain) -> list[np.ndarray]:
    inner = np.arange(1, len(chain) - 1)
    backwards = inner[np.argsort(-chain.sound_of[inner], kind="stable")]
    orders = (backwards, np.roll(inner, len(inner) // 2), np.roll(backwards, len(inner) // 3))
    return [np.concatenate([[0], order, [len(chain) - 1]]) for order in orders]


def _without_speech(scores: Floats, uncovered: Floats, whole: float) -> Mending:
    totals = at_the_end(scores) + (uncovered.sum() - np.cumsum(uncovered))
    frame = int(totals.argmax())
    return Mending(float(totals[frame]) - whole, frame, scores.shape[1] - 1)


def _without_text(scores: Floats, whole: float) -> Mending:
    state = int(scores[-1].argmax())
    return Mending(float(scores[-1, state]) - whole, len(scores) - 1, state)
