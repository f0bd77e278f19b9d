"""How well one text fits one clip, and whether leaving out an end of either would mend it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import Misfit
from corpuslint.analyses.alignment.acoustic_model import AcousticModel, log_likelihoods, transitions_of
from corpuslint.analyses.alignment.hmm import Lattice, Pass, Transitions
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices, Mask, States
from corpuslint.analyses.alignment.stretches import Mending, mended

_DURATION_WEIGHT = 1.8  # in judging a whole text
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
    path: Indices  # the state at each frame, or -1

    @property
    def misfit(self) -> float:
        return misfit_of(self.score, self.frames)


class _End(NamedTuple):
    """An end of a pass, which can leave out only what comes last in its direction."""

    kind: Misfit
    along: Pass
    frame: int
    state: int

    @classmethod
    def with_all_text(cls, kind: Misfit, along: Pass) -> "_End":
        return cls(kind, along, frame := int(along.with_text_said().argmax()), along.best_ending(frame))

    @classmethod
    def with_all_speech(cls, kind: Misfit, along: Pass) -> "_End":
        return cls(kind, along, len(along.scores) - 1, int(along.scores[-1].argmax()))

    def score(self) -> float:
        return float(self.along.scores[self.frame, self.state])


class Fit(NamedTuple):
    misfit: float  # of the whole text to the whole clip
    gains: NDArray[np.float64]  # for each frame, of leaving out some speech and of leaving out some text


def fits_of(model: AcousticModel, heard: Floats, states: States) -> tuple[Floats, Transitions, Mask]:
    """Scores each state at each frame of `model.frame_terms`, and tells which frames are speech."""
    expected, frames = model.state_terms(states)
    silence, fits = heard @ expected[0], log_likelihoods(heard, expected, states)
    fits -= np.maximum(silence, 0)[:, None]  # any text explains silence, so it earns nothing
    is_speech = silence < 0
    pace = np.float32(is_speech.sum() / max(frames[~states.is_pause].sum(), 1)).clip(*model.paces)
    return fits, transitions_of(states, pace * frames), is_speech


def lattice_of(model: AcousticModel, heard: Floats, states: States) -> tuple[Lattice, Mask]:
    fits, transitions, is_speech = fits_of(model, heard, states)
    return Lattice(fits, transitions, _DURATION_WEIGHT), is_speech


def misfit_of(score: float, frames: float) -> float:
    """Spreads a path's score over its frames of speech."""
    return -(score + _HEAD_START) / (frames + _HEAD_START_FRAMES)


class Aligner:
    def __init__(self, model: AcousticModel, heard: Floats, states: States) -> None:
        self.states, self._duration_weight = states, model.duration_weight
        self._lattice, self._is_speech = lattice_of(model, heard, states)
        forward, backward = self._lattice.forward, self._lattice.backward
        self.whole = self._alignment(Misfit.NOWHERE, self._lattice.score, self._lattice.path())
        speech_ends = map(
            _End.with_all_text, (Misfit.SPEECH_AFTER, Misfit.SPEECH_BEFORE), (forward, backward)
        )
        text_ends = map(_End.with_all_speech, (Misfit.TEXT_AFTER, Misfit.TEXT_BEFORE), (forward, backward))
        self._ends = [max(ends, key=_End.score) for ends in (speech_ends, text_ends)]

    def fit(self, usual: float = 0.0) -> Fit:
        """Measures the fit. `usual` is how much worse than others this text is known to fit."""
        frames = self.whole.frames + _END_HEAD_START
        frames = min(frames, (frames + _END_FRAMES) / 2)
        gains = np.array([end.score() - self.whole.score for end in self._ends])
        return Fit(self.whole.misfit - usual, np.maximum(gains, 0) / frames)

    def fits_along(self, path: Indices, among: Mask | bool = True) -> Floats:
        """Returns the fit of each frame that a path gives to a known phone."""
        frames = np.flatnonzero(among & ~(self.states.is_pause | self.states.is_unknown)[path])
        return self._lattice.fits[frames, path[frames]]

    def without_end(self, gain: int) -> Alignment:
        """Returns the alignment that has this one of the `gains`."""
        end = self._ends[gain]
        return self._alignment(end.kind, end.score(), end.along.path(end.frame, end.state))

    def without_stretches(self, limit: float) -> Mending:
        """Leaves out the stretches that gain more than the limit."""
        return mended(self._lattice, self.states, self._is_speech, self._duration_weight, limit)

    def _alignment(self, kind: Misfit, score: float, path: Indices) -> Alignment:
        covered = path[self._is_speech & (path >= 0)]
        unknown = int(self.states.is_unknown[covered].sum())
        guessed = min(unknown, _MOST_FRAMES_OF_A_GUESSED_PHONE * self.states.guessed)
        score = max(score, self._lattice.least_score)
        return Alignment(kind, score, len(covered) - guessed, unknown - guessed, path)
