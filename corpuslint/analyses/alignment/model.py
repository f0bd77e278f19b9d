"""A model that has learnt a corpus, and what it says of one row.

Fits become `mismatch` on a scale that is set by how the corpus's own texts fit, and how shuffled ones do.
"""

import functools
import io
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND, THRESHOLD, Misfit
from corpuslint.analyses.alignment.acoustic_model import AcousticModel
from corpuslint.analyses.alignment.aligner import Aligner, Alignment, Fit
from corpuslint.analyses.alignment.mfcc import Features
from corpuslint.analyses.alignment.phones import Pronunciation
from corpuslint.analyses.alignment.states import States, states_of

# The threshold is so many deviations from the usual fit, and at least so far on the way to a shuffled text's.
_DEVIATIONS, _SHARE_OF_THE_WAY = 2.4, 0.53
_DEVIATIONS_OF_WORDS = 3.0  # in a closed vocabulary, where one speaker's odd word comes many times
# The gain at an end that reaches it, for speech and for text, unless such gains are usual in the corpus.
_GAINS, _TIMES_THE_USUAL_GAIN = np.array([0.34, 0.3]), 3
_LEAST_FITTING, _LEAST_DEVIATIONS_APART = 0.5, 2.3
_QUARTILES = 2 * NormalDist().inv_cdf(0.75)  # in deviations

FOLDS = 5
_WITHOUT_SPEECH = 4 * THRESHOLD
_FEWEST_FRAMES_OF_SPEECH = 3
_MOST_EXCESS = 0.2
# An end is blamed if leaving it out gains this much, on the scale of `mismatch`, and the rest then fits.
_TELLING_GAIN, _FITTING_REST = 0.6 * THRESHOLD, 0.75 * THRESHOLD


class Scale(NamedTuple):
    centre: float
    reach: float  # from there to the threshold
    speech_gain: float
    text_gain: float

    def of_misfit(self, misfit: float) -> float:
        return THRESHOLD * (misfit - self.centre) / self.reach

    def of_gains(self, fit: Fit) -> NDArray[np.float64]:
        return THRESHOLD * fit.gains / (self.speech_gain, self.text_gain)

    def mismatch(self, fit: Fit) -> float:
        """Turns a fit into `mismatch`. A gain at an end counts in full only from the threshold on."""
        gain = float(self.of_gains(fit).max())
        return max(self.of_misfit(fit.misfit), min(gain, 3 * gain - 2 * THRESHOLD))


class Calibration(NamedTuple):
    scale: Scale | None  # None if the model cannot be trusted
    fitting: float  # the share of the clips that their texts seem to fit


def calibrate(own: Sequence[Fit], shuffled: Sequence[Fit], texts_recur: bool) -> Calibration:
    gains = np.array([fit.gains for fit in own])
    limits = np.maximum(_GAINS, _TIMES_THE_USUAL_GAIN * np.quantile(gains, 0.4, axis=0))
    misfits = np.sort(np.array([fit.misfit for fit in own])[(gains < limits).all(axis=1)])
    wrong = np.sort([fit.misfit for fit in shuffled])
    # Half of the wrong texts fit worse than the middle one of the shuffled, and hardly any right one does.
    right = len(misfits) - 2 * int((misfits > np.median(wrong)).sum())
    if (fitting := max(right, 0) / len(own)) < _LEAST_FITTING:
        return Calibration(None, fitting)
    wrong_so_far = (len(misfits) - right) * np.searchsorted(wrong, misfits) / len(wrong)
    ranks = np.maximum.accumulate(np.arange(len(misfits)) + 0.5 - wrong_so_far) / right
    low, centre, high = np.interp([0.25, 0.5, 0.75], ranks, misfits).tolist()
    deviation, way = (high - low) / _QUARTILES, float(np.median(wrong)) - centre
    if way <= _LEAST_DEVIATIONS_APART * deviation:
        return Calibration(None, fitting)
    reach = max((_DEVIATIONS_OF_WORDS if texts_recur else _DEVIATIONS) * deviation, _SHARE_OF_THE_WAY * way)
    return Calibration(Scale(centre, reach, *limits.tolist()), fitting)


class Score(NamedTuple):
    mismatch: float
    misfit: Misfit
    seconds: float | None = None  # where the text ends or starts, if speech lies beyond it
    unspoken: tuple[int, int] | None = None  # the stretch of the text that is not spoken
    word_frames: NDArray[np.int16] | None = None  # where each word starts and ends, or twice the same


def fold_of(speech: Features) -> int:
    return speech.key % FOLDS


def can_be_judged(pronunciation: Pronunciation) -> bool:
    return pronunciation.known > pronunciation.guessed


class Model(NamedTuple):
    folds: list[AcousticModel]
    scale: Scale
    recurring: dict[int, float]  # in a closed vocabulary, how much worse than others each text usually fits

    def packed(self) -> bytes:
        """Serialises the model. The same one always gives the same bytes, which an .npz file would not."""
        file, is_used = io.BytesIO(), np.any([fold.effects.any(axis=1) for fold in self.folds], axis=0)
        np.save(file, np.array([len(self.folds), *self.scale]))
        np.save(file, np.array(list(self.recurring.items()), "u8, f8"))
        np.save(file, is_used)
        for fold in self.folds:
            for array in (fold.whitening, fold.effects[is_used], fold.any_means, fold.any_shares):
                np.save(file, array.astype(np.float16))
        return file.getvalue()

    def score(self, speech: Features, pronunciation: Pronunciation) -> Score | None:
        """Scores a row, or returns None if a number or a tag would have to stand for much of the speech."""
        if not speech.varies:
            return Score(_WITHOUT_SPEECH, Misfit.NO_SPEECH)
        states = states_of(pronunciation)
        aligner = Aligner(self.folds[fold_of(speech)], speech, states)
        fit = aligner.fit(self.recurring.get(states.key, 0.0))
        mismatch, alignment = self.scale.mismatch(fit), self._likeliest(aligner, fit)
        if mismatch <= THRESHOLD and aligner.whole.excess > _MOST_EXCESS * aligner.whole.frames:
            return None
        frames = _word_frames(alignment.path, states, len(pronunciation.words))
        score = Score(mismatch, alignment.kind, word_frames=frames)
        said = np.flatnonzero(frames[:, 1] > frames[:, 0])
        if aligner.whole.frames < _FEWEST_FRAMES_OF_SPEECH and not pronunciation.guessed:
            return Score(mismatch, Misfit.NO_SPEECH)
        if not len(said):
            return score._replace(misfit=Misfit.NOWHERE)
        words, first, last = pronunciation.words, int(said[0]), int(said[-1])
        match alignment.kind:
            case Misfit.SPEECH_AFTER:
                return score._replace(seconds=int(frames[last, 1]) / FRAMES_A_SECOND)
            case Misfit.SPEECH_BEFORE:
                return score._replace(seconds=int(frames[first, 0]) / FRAMES_A_SECOND)
            case Misfit.TEXT_AFTER:
                return score._replace(unspoken=(words[min(last + 1, len(words) - 1)][0], words[-1][1]))
            case Misfit.TEXT_BEFORE:
                return score._replace(unspoken=(words[0][0], words[max(first - 1, 0)][1]))
        return score

    def _likeliest(self, aligner: Aligner, fit: Fit) -> Alignment:
        if (gains := self.scale.of_gains(fit)).max() > _TELLING_GAIN:
            mended = aligner.mended(int(gains.argmax()))
            if mended.score > 0 and self.scale.of_misfit(mended.misfit) < _FITTING_REST:
                return mended
        return aligner.whole


@functools.lru_cache(maxsize=32)
def model_at(path: str) -> Model:
    with open(path, "rb") as file:
        folds, *scale = np.load(file).tolist()
        recurring, is_used = dict(np.load(file).tolist()), np.load(file)
        arrays = [
            [np.load(file).astype(np.float32) for _ in AcousticModel._fields[:-1]] for _ in range(int(folds))
        ]
    rows = (np.cumsum(is_used) * is_used).astype(np.int32)  # the unused values share a row of zeros
    padded = (
        AcousticModel._make([first, np.pad(effects, ((1, 0), (0, 0))), *rest, rows])
        for first, effects, *rest in arrays
    )
    return Model(list(padded), Scale(*scale), recurring)


def _word_frames(path: NDArray[np.int32], states: States, words: int) -> NDArray[np.int16]:
    covered = np.flatnonzero(path >= 0)
    pauses = np.flatnonzero(states.is_pause)
    bounds = np.column_stack([pauses[:words] + 1, pauses[1:]])
    return (covered[0] + np.searchsorted(path[covered], bounds)).astype(np.int16)
