"""The scale of the scores, which is set by how the corpus's own texts fit, and how shuffled ones do."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.analyses.alignment.acoustic_model import AcousticModel
from corpuslint.analyses.alignment.aligner import Fit
from corpuslint.analyses.alignment.mfcc import Floats

# The threshold is so many deviations from the usual fit, and at least so far on the way to a shuffled text's.
_DEVIATIONS, _SHARE_OF_THE_WAY = 2.4, 0.53
_DEVIATIONS_OF_WORDS = 3.0  # in a closed vocabulary, where one speaker's odd word comes many times
# The gain at an end that reaches it, for speech and for text, unless such gains are usual in the corpus.
_GAINS, _TIMES_THE_USUAL_GAIN = np.array([0.34, 0.3]), 3
_LEAST_FITTING, _LEAST_DEVIATIONS_APART = 0.5, 2.3
QUARTILES = 2 * NormalDist().inv_cdf(0.75)  # in deviations


class Scale(NamedTuple):
    centre: float
    reach: float  # from there to the threshold
    speech_gain: float = math.inf
    text_gain: float = math.inf
    stretch_gain: float = math.inf
    frame_fit: float = 0.0  # the middle one

    def of_misfit(self, misfit: float) -> float:
        return THRESHOLD * (misfit - self.centre) / self.reach

    def of_gains(self, fit: Fit) -> NDArray[np.float64]:
        return THRESHOLD * fit.gains / (self.speech_gain, self.text_gain)

    def mismatch(self, fit: Fit) -> float:
        """Turns a fit into `mismatch`. A gain at an end counts in full only from the threshold on."""
        gain = float(self.of_gains(fit).max())
        return max(self.of_misfit(fit.misfit), min(gain, 3 * gain - 2 * THRESHOLD))

    def of_stretches(self, gains: Floats) -> Floats:
        """Turns gains into `word_mismatch`."""
        return np.maximum(gains, 0) * np.float32(THRESHOLD / self.stretch_gain)


class Calibration(NamedTuple):
    scale: Scale | None  # None if the model cannot be trusted
    fitting: float  # the share of the clips that their texts seem to fit


def reach_of(deviation: float, way: float, texts_recur: bool = False) -> float:
    """Takes the spread of right texts' misfits, and how far from their centre a wrong text lies."""
    return max((_DEVIATIONS_OF_WORDS if texts_recur else _DEVIATIONS) * deviation, _SHARE_OF_THE_WAY * way)


def calibrate(
    model: AcousticModel, own: Sequence[Fit], shuffled: Sequence[Fit], frame_fits: Floats, texts_recur: bool
) -> Calibration:
    gains = np.array([fit.gains for fit in own])
    limits = np.maximum(model.contrast * _GAINS, _TIMES_THE_USUAL_GAIN * np.quantile(gains, 0.4, axis=0))
    misfits = np.sort(np.array([fit.misfit for fit in own])[(gains < limits).all(axis=1)])
    wrong = np.sort([fit.misfit for fit in shuffled])
    # Half of the wrong texts fit worse than the middle one of the shuffled, and hardly any right one does.
    right = len(misfits) - 2 * int((misfits > np.median(wrong)).sum())
    if (fitting := max(right, 0) / len(own)) < _LEAST_FITTING:
        return Calibration(None, fitting)
    wrong_so_far = (len(misfits) - right) * np.searchsorted(wrong, misfits) / len(wrong)
    ranks = np.maximum.accumulate(np.arange(len(misfits)) + 0.5 - wrong_so_far) / right
    low, centre, high = np.interp([0.25, 0.5, 0.75], ranks, misfits).tolist()
    deviation, way = (high - low) / QUARTILES, float(np.median(wrong)) - centre
    if way <= _LEAST_DEVIATIONS_APART * deviation:
        return Calibration(None, fitting)
    reach = reach_of(deviation, way, texts_recur)
    speech_gain, text_gain = limits.tolist()
    # Single words are scaled by how well the model knows the speech, and not by how the rows score. Most rows
    # may be a little wrong, but the middle frame still belongs to a right word.
    frame_fit = float(np.median(frame_fits))
    stretch_gain = float(np.interp(frame_fit, list(model.sound_gains), list(model.sound_gains.values())))
    return Calibration(Scale(centre, reach, speech_gain, text_gain, stretch_gain, frame_fit), fitting)
