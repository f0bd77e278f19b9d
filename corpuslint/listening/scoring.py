"""How well one text fits one clip, and whether leaving out an end of either would mend it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.listening.acoustics import Acoustics, fits_of, odds_of
from corpuslint.listening.cepstra import Floats, Speech
from corpuslint.listening.paths import Odds, best_ending, best_path, best_scores, with_text_said
from corpuslint.listening.states import Chain
from corpuslint.model.listening import Misfit

_SHARPNESS, _DURATION_WEIGHT = 0.4, 1.8
_WORST_SCORE = -9.0  # for each frame, of a text that is too long to be said in the time
_MOST_FRAMES_OF_A_GUESSED_SOUND = 6
# A few frames prove little, so a clip starts with some that fit well.
_HEAD_START, _HEAD_START_FRAMES = 40, 25
# What is gained at an end counts against the whole of a short clip, but only against so much of a long one.
_END_FRAMES = (55, 450)


class Reading(NamedTuple):
    """The best path through the text, or through all but one end of the text or of the speech."""

    kind: Misfit
    score: float  # the logarithm of how much likelier it makes the clip than any sounds at all
    frames: float  # of speech that it explains
    path: NDArray[np.int32]  # the state at each frame, or -1

    @property
    def misfit(self) -> float:
        return -(self.score + _HEAD_START) / (self.frames + _HEAD_START_FRAMES)


class Fit(NamedTuple):
    whole: Reading
    without_speech: Reading
    without_text: Reading

    def gains(self) -> NDArray[np.float64]:
        """For each frame, of leaving out some speech and of leaving out some text."""
        frames = min(self.whole.frames + _END_FRAMES[0], _END_FRAMES[1])
        return (np.array([self.without_speech.score, self.without_text.score]) - self.whole.score) / frames


class _End(NamedTuple):
    score: float
    frame: int
    state: int


class _Pass:
    """Through the clip in one direction. It can leave out only what comes last."""

    def __init__(self, fits: Floats, odds: Odds, step: int) -> None:
        self.step, self.odds = step, odds.of(slice(None, None, step))
        self.scores = best_scores(fits[::step, ::step], self.odds)

    def whole(self) -> _End:
        return self.said_by(len(self.scores) - 1)

    def said_by(self, frame: int) -> _End:
        state = best_ending(self.scores[frame])
        return _End(float(self.scores[frame, state]), frame, state)

    def without_speech(self) -> _End:
        return self.said_by(int(with_text_said(self.scores).argmax()))

    def without_text(self) -> _End:
        state = int(self.scores[-1].argmax())
        return _End(float(self.scores[-1, state]), len(self.scores) - 1, state)

    def path(self, end: _End) -> NDArray[np.int32]:
        frames, states = self.scores.shape
        path, taken = np.full(frames, -1, np.int32), best_path(self.scores, self.odds, end.frame, end.state)
        path[: len(taken)] = taken if self.step > 0 else states - 1 - taken
        return path[:: self.step]


def fit_of(model: Acoustics, speech: Speech, chain: Chain) -> Fit:
    expected, frames = model.expect(chain)
    fits = fits_of(model.hear(speech.features(), _SHARPNESS), expected)
    is_speech = fits[:, 0] < 0
    fits -= np.maximum(fits[:, :1], 0)  # any text explains silence, so it earns nothing
    odds = odds_of(chain, frames, _DURATION_WEIGHT)
    forward, backward = _Pass(fits, odds, 1), _Pass(fits, odds, -1)

    def reading(kind: Misfit, along: _Pass, end: _End) -> Reading:
        path = along.path(end)
        covered = path[is_speech & (path >= 0)]
        guessed = min(int(chain.is_unknown[covered].sum()), _MOST_FRAMES_OF_A_GUESSED_SOUND * chain.guessed)
        return Reading(kind, max(end.score, _WORST_SCORE * len(fits)), len(covered) - guessed, path)

    def better(after: Misfit, before: Misfit, ends: tuple[_End, _End]) -> Reading:
        return (
            reading(after, forward, ends[0])
            if ends[0].score >= ends[1].score
            else reading(before, backward, ends[1])
        )

    return Fit(
        reading(Misfit.NOWHERE, forward, forward.whole()),
        better(
            Misfit.SPEECH_AFTER, Misfit.SPEECH_BEFORE, (forward.without_speech(), backward.without_speech())
        ),
        better(Misfit.TEXT_AFTER, Misfit.TEXT_BEFORE, (forward.without_text(), backward.without_text())),
    )
