"""How well one text fits one clip, and whether leaving out an end of either would mend it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import Misfit
from corpuslint.analyses.alignment.acoustic_model import AcousticModel, log_likelihoods, transitions_of
from corpuslint.analyses.alignment.hmm import Transitions, backtrace, best_ending, viterbi, with_text_said
from corpuslint.analyses.alignment.mfcc import Features, Floats
from corpuslint.analyses.alignment.states import States

_SHARPNESS, _DURATION_WEIGHT = 0.4, 1.8
_WORST_SCORE = -9.0  # for each frame, of a text that is too long to be said in the time
_MOST_FRAMES_OF_A_GUESSED_PHONE = 6
# A few frames prove little, so a clip starts with some that fit well.
_HEAD_START, _HEAD_START_FRAMES = 40, 25
# What is gained at an end counts against all frames of a short clip, and half of those beyond so many.
_END_HEAD_START, _END_FRAMES = 55, 450


class Alignment(NamedTuple):
    """This is the best path through the text, or through all but one end of the text or of the speech."""

    kind: Misfit
    score: float  # the logarithm of how much likelier it makes the clip than any phones at all
    frames: float  # of speech that it explains
    excess: int  # further frames of speech, where a number or a tag stands for more than is likely
    path: NDArray[np.int32]  # the state at each frame, or -1

    @property
    def misfit(self) -> float:
        return -(self.score + _HEAD_START) / (self.frames + _HEAD_START_FRAMES)


class _End(NamedTuple):
    kind: Misfit
    along: "_Pass"
    frame: int
    state: int

    def score(self) -> float:
        return float(self.along.scores[self.frame, self.state])

    def path(self) -> NDArray[np.int32]:
        scores, steps, direction = self.along
        path, taken = np.full(len(scores), -1, np.int32), backtrace(scores, steps, self.frame, self.state)
        path[: len(taken)] = taken if direction > 0 else scores.shape[1] - 1 - taken
        return path[::direction]


class _Pass(NamedTuple):
    """A pass runs Viterbi through the clip in one direction. It can leave out only what comes last."""

    scores: Floats
    steps: Floats
    direction: int

    @classmethod
    def through(cls, fits: Floats, transitions: Transitions, direction: int) -> "_Pass":
        steps = transitions.of(slice(None, None, direction)).steps()
        return cls(viterbi(fits[::direction, ::direction], steps), steps, direction)

    def with_all_text(self, kind: Misfit, frame: int | None = None) -> _End:
        frame = int(with_text_said(self.scores).argmax()) if frame is None else frame
        return _End(kind, self, frame, best_ending(self.scores[frame]))

    def with_all_speech(self, kind: Misfit) -> _End:
        return _End(kind, self, len(self.scores) - 1, int(self.scores[-1].argmax()))


class Fit(NamedTuple):
    misfit: float  # of the whole text to the whole clip
    gains: NDArray[np.float64]  # for each frame, of leaving out some speech and of leaving out some text


class Aligner:
    def __init__(self, model: AcousticModel, speech: Features, states: States) -> None:
        expected, frames = model.state_terms(states)
        heard = model.frame_terms(speech.features(), _SHARPNESS)
        silence = heard @ expected[0]
        self._states, self._is_speech = states, silence < 0
        fits = log_likelihoods(heard, expected)
        fits -= np.maximum(silence, 0)[:, None]  # any text explains silence, so it earns nothing
        transitions = transitions_of(states, frames, _DURATION_WEIGHT)
        forward, backward = _Pass.through(fits, transitions, 1), _Pass.through(fits, transitions, -1)
        self.whole = self._alignment(forward.with_all_text(Misfit.NOWHERE, len(fits) - 1))
        speech_ends = forward.with_all_text(Misfit.SPEECH_AFTER), backward.with_all_text(Misfit.SPEECH_BEFORE)
        text_ends = forward.with_all_speech(Misfit.TEXT_AFTER), backward.with_all_speech(Misfit.TEXT_BEFORE)
        self._ends = [max(ends, key=_End.score) for ends in (speech_ends, text_ends)]

    def fit(self, usual: float = 0.0) -> Fit:
        """Measures the fit. `usual` is how much worse than others this text is known to fit."""
        frames = self.whole.frames + _END_HEAD_START
        frames = min(frames, (frames + _END_FRAMES) / 2)
        gains = np.array([end.score() - self.whole.score for end in self._ends])
        return Fit(self.whole.misfit - usual, np.maximum(gains, 0) / frames)

    def mended(self, gain: int) -> Alignment:
        """Returns the alignment that has this one of the `gains`."""
        return self._alignment(self._ends[gain])

    def _alignment(self, end: _End) -> Alignment:
        path, states = end.path(), self._states
        covered = path[self._is_speech & (path >= 0)]
        unknown = int(states.is_unknown[covered].sum())
        guessed = min(unknown, _MOST_FRAMES_OF_A_GUESSED_PHONE * states.guessed)
        score = max(end.score(), _WORST_SCORE * len(path))
        return Alignment(end.kind, score, len(covered) - guessed, unknown - guessed, path)
