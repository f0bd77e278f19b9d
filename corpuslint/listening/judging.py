"""A model that has learnt a corpus, and what it says of one row."""

import functools
import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.listening.acoustics import Acoustics
from corpuslint.listening.cepstra import Speech
from corpuslint.listening.scale import Scale
from corpuslint.listening.scoring import Alignment, Fit, Reading
from corpuslint.listening.states import Chain, chain_of
from corpuslint.listening.training import fold_of
from corpuslint.schema.listening import FRAMES_A_SECOND, THRESHOLD, Misfit
from corpuslint.text.sounds import Spelling

_WITHOUT_SPEECH = 4 * THRESHOLD
_FEWEST_FRAMES_OF_SPEECH = 3
_MOST_EXCESS = 0.2
# An end is blamed if leaving it out gains this much, on the scale of `mismatch`, and the rest then fits.
_TELLING_GAIN, _FITTING_REST = 0.6 * THRESHOLD, 0.75 * THRESHOLD


class Verdict(NamedTuple):
    mismatch: float
    misfit: Misfit
    seconds: float | None = None  # where the text ends or starts, if speech lies beyond it
    unspoken: tuple[int, int] | None = None  # the stretch of the text that is not spoken
    word_frames: NDArray[np.int16] | None = None  # where each word starts and ends, or twice the same


def can_be_judged(spelling: Spelling) -> bool:
    return spelling.known > spelling.guessed


class Model(NamedTuple):
    folds: list[Acoustics]
    scale: Scale
    recurring: dict[int, float]  # in a closed vocabulary, how much worse than others each text usually fits

    def packed(self) -> bytes:
        """The same model always gives the same bytes, which an .npz file would not."""
        file, is_used = io.BytesIO(), np.any([fold.effects.any(axis=1) for fold in self.folds], axis=0)
        np.save(file, np.array([len(self.folds), *self.scale]))
        np.save(file, np.array(list(self.recurring.items()), "u8, f8"))
        np.save(file, is_used)
        for fold in self.folds:
            for array in (fold.whitening, fold.effects[is_used], fold.any_means, fold.any_shares):
                np.save(file, array.astype(np.float16))
        return file.getvalue()

    def verdict(self, speech: Speech, spelling: Spelling) -> Verdict | None:
        """None if a number or a tag would have to stand for much of the speech."""
        if not speech.varies:
            return Verdict(_WITHOUT_SPEECH, Misfit.NO_SPEECH)
        chain = chain_of(spelling)
        alignment = Alignment(self.folds[fold_of(speech)], speech, chain)
        fit = alignment.fit(self.recurring.get(chain.key, 0.0))
        mismatch, reading = self.scale.mismatch(fit), self._likeliest(alignment, fit)
        if mismatch <= THRESHOLD and alignment.whole.excess > _MOST_EXCESS * alignment.whole.frames:
            return None
        frames = _word_frames(reading.path, chain, len(spelling.words))
        verdict = Verdict(mismatch, reading.kind, word_frames=frames)
        said = np.flatnonzero(frames[:, 1] > frames[:, 0])
        if alignment.whole.frames < _FEWEST_FRAMES_OF_SPEECH and not spelling.guessed:
            return Verdict(mismatch, Misfit.NO_SPEECH)
        if not len(said):
            return verdict._replace(misfit=Misfit.NOWHERE)
        words, first, last = spelling.words, int(said[0]), int(said[-1])
        match reading.kind:
            case Misfit.SPEECH_AFTER:
                return verdict._replace(seconds=int(frames[last, 1]) / FRAMES_A_SECOND)
            case Misfit.SPEECH_BEFORE:
                return verdict._replace(seconds=int(frames[first, 0]) / FRAMES_A_SECOND)
            case Misfit.TEXT_AFTER:
                return verdict._replace(unspoken=(words[min(last + 1, len(words) - 1)][0], words[-1][1]))
            case Misfit.TEXT_BEFORE:
                return verdict._replace(unspoken=(words[0][0], words[max(first - 1, 0)][1]))
        return verdict

    def _likeliest(self, alignment: Alignment, fit: Fit) -> Reading:
        if (gains := self.scale.of_gains(fit)).max() > _TELLING_GAIN:
            mended = alignment.mended(int(gains.argmax()))
            if mended.score > 0 and self.scale.of_misfit(mended.misfit) < _FITTING_REST:
                return mended
        return alignment.whole


@functools.lru_cache(maxsize=32)
def model_at(path: str) -> Model:
    with open(path, "rb") as file:
        folds, *scale = np.load(file).tolist()
        recurring, is_used = dict(np.load(file).tolist()), np.load(file)
        arrays = [
            [np.load(file).astype(np.float32) for _ in Acoustics._fields[:-1]] for _ in range(int(folds))
        ]
    rows = (np.cumsum(is_used) * is_used).astype(np.int32)  # the unused values share a row of zeros
    padded = (
        Acoustics._make([first, np.pad(effects, ((1, 0), (0, 0))), *rest, rows])
        for first, effects, *rest in arrays
    )
    return Model(list(padded), Scale(*scale), recurring)


def _word_frames(path: NDArray[np.int32], chain: Chain, words: int) -> NDArray[np.int16]:
    covered = np.flatnonzero(path >= 0)
    pauses = np.flatnonzero(chain.is_pause)
    bounds = np.column_stack([pauses[:words] + 1, pauses[1:]])
    return (covered[0] + np.searchsorted(path[covered], bounds)).astype(np.int16)
