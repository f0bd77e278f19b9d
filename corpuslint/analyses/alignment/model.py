"""A model that has learnt a corpus, and what it says of one row."""

import functools
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND, THRESHOLD, Misfit
from corpuslint.analyses.alignment.acoustic_model import AcousticModel
from corpuslint.analyses.alignment.aligner import Aligner, Alignment, Fit
from corpuslint.analyses.alignment.calibration import Scale
from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.mfcc import Features, Floats
from corpuslint.analyses.alignment.network import Network
from corpuslint.analyses.alignment.phones import Pronunciation
from corpuslint.analyses.alignment.states import States, states_of
from corpuslint.analyses.alignment.stretches import Mending

_KINDS: dict[str, type[AcousticModel]] = {"Gaussians": Gaussians, "Network": Network}
_WITHOUT_SPEECH = 4 * THRESHOLD
_FEWEST_FRAMES_OF_SPEECH = 3
_MOST_EXCESS = 0.2
# An end is blamed if leaving it out gains this much, on the scale of `mismatch`, and the rest then fits.
_TELLING_GAIN, _FITTING_REST = 0.6 * THRESHOLD, 0.75 * THRESHOLD
# A text fits but for some stretches if so much of it is left, and has this share of the usual fit.
_LEAST_TEXT_LEFT, _LEAST_FIT_LEFT = 0.6, 0.8


class Words(NamedTuple):
    frames: NDArray[np.int16]  # where each starts and ends, or twice the same
    scores: Floats  # NaN for a number, a sign or a tag
    mismatch: float  # of the worst stretch
    worst: slice  # its words
    worst_frames: slice
    rest_fits: bool


class Score(NamedTuple):
    mismatch: float
    misfit: Misfit
    words: Words | None = None
    seconds: float | None = None  # where the text ends or starts, if speech lies beyond it
    unspoken: tuple[int, int] | None = None  # the stretch of the text that is not spoken


def packed_fold(fold: AcousticModel) -> bytes:
    np.savez(file := io.BytesIO(), np.array(type(fold).__name__), *fold.arrays())
    return file.getvalue()


def unpacked_fold(data: bytes) -> AcousticModel:
    kind, *arrays = np.load(io.BytesIO(data)).values()
    return _KINDS[str(kind)].from_arrays(arrays)


def fold_of(speech: Features, folds: int) -> int:
    return speech.key % folds


def judge_of(folds: Sequence[AcousticModel], speech: Features) -> AcousticModel:
    """Picks the one model that has not learnt from this clip."""
    return folds[fold_of(speech, len(folds))]


class Model(NamedTuple):
    folds: Sequence[AcousticModel]
    scale: Scale
    recurring: dict[int, float]  # in a closed vocabulary, how much worse than others each text usually fits
    fold_keys: dict[int, int]  # for a phrase of the sample, the key of the clip whose fold it is in

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(
            (list(map(packed_fold, self.folds)), self.scale, self.recurring, self.fold_keys)
        )

    @classmethod
    def unpacked(cls, data: bytes) -> "Model":
        folds, scale, *tables = msgspec.msgpack.decode(data)
        return cls(list(map(unpacked_fold, folds)), Scale(*scale), *tables)

    def score(self, speech: Features, pronunciation: Pronunciation) -> Score | None:
        """Scores a row, or returns None if a number or a tag would have to stand for much of the speech."""
        if not speech.varies:
            return Score(_WITHOUT_SPEECH, Misfit.NO_SPEECH)
        states = states_of(pronunciation)
        judge = judge_of(self.folds, speech._replace(key=self.fold_keys.get(states.key, speech.key)))
        aligner = Aligner(judge, judge.frame_terms(speech), states)
        fit = aligner.fit(self.recurring.get(states.key, 0.0))
        mismatch, words = self.scale.mismatch(fit), self.words(aligner)
        is_flagged = max(mismatch, words.mismatch) > THRESHOLD
        if not is_flagged and aligner.whole.excess > _MOST_EXCESS * aligner.whole.frames:
            return None
        if aligner.whole.frames < _FEWEST_FRAMES_OF_SPEECH and not pronunciation.guessed:
            return Score(mismatch, Misfit.NO_SPEECH)
        score = Score(mismatch, Misfit.NOWHERE, words)
        is_inside = words.worst.start > 0 and words.worst.stop < len(pronunciation.words)
        if not (words.rest_fits and is_inside) and (end := self._blamed_end(aligner, fit)):
            frames = _word_frames(end.path, states)
            at_an_end = score._replace(words=words._replace(frames=frames) if mismatch > THRESHOLD else words)
            return _with_end(at_an_end, end.kind, frames, pronunciation.words)
        return score._replace(misfit=Misfit.STRETCHES) if words.rest_fits else score

    def words(self, aligner: Aligner) -> Words:
        mending, states = aligner.without_stretches(self.scale.stretch_gain), aligner.states
        pauses, worst = np.flatnonzero(states.is_pause), mending.worst
        gains = np.maximum.reduceat(np.where(states.is_pause, 0, mending.gains), pauses[:-1])
        scores = np.where(states.is_unknown[pauses[:-1] + 1], np.nan, self.scale.of_stretches(gains))
        first, stop = np.searchsorted(pauses, [worst.states.start, worst.states.stop]).tolist()
        if worst.states.start < worst.states.stop:
            own = slice(first - 1, stop)
        else:  # inside a phrase, the speech without text counts as coming after it
            own = slice(*[first - int(states.is_pause[worst.states.start - 1])] * 2)
        return Words(
            _word_frames(mending.path, states),
            scores,
            float(self.scale.of_stretches(np.array(worst.gain))),
            own,
            worst.frames,
            worst.gain > self.scale.stretch_gain and self._rest_fits(aligner, mending),
        )

    def _rest_fits(self, aligner: Aligner, mending: Mending) -> bool:
        if np.mean(mending.gains[~aligner.states.is_pause] <= self.scale.stretch_gain) < _LEAST_TEXT_LEFT:
            return False
        fits = aligner.fits_along(mending.path, mending.is_left)
        return bool(len(fits) and fits.mean() >= _LEAST_FIT_LEFT * self.scale.frame_fit)

    def _blamed_end(self, aligner: Aligner, fit: Fit) -> Alignment | None:
        if (gains := self.scale.of_gains(fit)).max() <= _TELLING_GAIN:
            return None
        rest = aligner.without_end(int(gains.argmax()))
        return rest if rest.score > 0 and self.scale.of_misfit(rest.misfit) < _FITTING_REST else None


@functools.lru_cache(maxsize=32)
def model_at(path: str) -> Model:
    return Model.unpacked(Path(path).read_bytes())


def _with_end(score: Score, end: Misfit, frames: NDArray[np.int16], words: list[tuple[int, int]]) -> Score:
    if not len(said := np.flatnonzero(frames[:, 1] > frames[:, 0])):
        return score
    score, first, last = score._replace(misfit=end), int(said[0]), int(said[-1])
    match end:
        case Misfit.SPEECH_AFTER:
            return score._replace(seconds=int(frames[last, 1]) / FRAMES_A_SECOND)
        case Misfit.SPEECH_BEFORE:
            return score._replace(seconds=int(frames[first, 0]) / FRAMES_A_SECOND)
        case Misfit.TEXT_AFTER:
            return score._replace(unspoken=(words[min(last + 1, len(words) - 1)][0], words[-1][1]))
    return score._replace(unspoken=(words[0][0], words[max(first - 1, 0)][1]))


def _word_frames(path: NDArray[np.int32], states: States) -> NDArray[np.int16]:
    covered, pauses = np.flatnonzero(path >= 0), np.flatnonzero(states.is_pause)
    bounds = np.column_stack([pauses[:-1] + 1, pauses[1:]])
    return (covered[0] + np.searchsorted(path[covered], bounds)).astype(np.int16)
