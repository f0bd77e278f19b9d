"""The model of a language, learnt from its long recordings: align them, estimate Gaussians anew, and repeat.

Each stretch of text is aligned by the fold that has not learnt from it, so no text vouches for itself.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.aligner import misfit_of
from corpuslint.analyses.alignment.calibration import QUARTILES, Scale, reach_of
from corpuslint.analyses.alignment.gaussians import Gaussians, Statistics, estimate
from corpuslint.analyses.alignment.mfcc import Floats, with_deltas
from corpuslint.analyses.alignment.model import packed_fold, unpacked_fold
from corpuslint.analyses.alignment.states import TRAIT_VALUES, TRAITS
from corpuslint.schema.arrays import Positions
from corpuslint.schema.keys import split_into_runs
from corpuslint.segmenting import LEARNT_SECONDS, Recording
from corpuslint.segmenting.alignment import Alignment, align
from corpuslint.segmenting.anchors import anchors_of
from corpuslint.segmenting.gaps import GAP, GappedLattice
from corpuslint.segmenting.transcript import FOLDS, Reading

SEED = Path(__file__).with_name("seed.npz")
_SCALE_OF_THE_SEED = Scale(-0.5, 0.4)  # as it fits languages that it has not heard
_SHORTEST_EXCERPT = 120 * FRAMES_A_SECOND
_FEWEST_FRAMES = 100  # to learn from
_SURE = 10  # the margin of a word that is learnt from
_PHRASE_FRAMES, _FEWEST_WORDS, _MOST_PHRASES = 400, 4, 150
_MOST_OF_THE_WAY = 0.8  # to a wrong text, at which the threshold lies however much the voices differ
_NO_GAPS = 1000.0  # as a price


class Model(NamedTuple):
    """It has listening's Gaussians, once for each fold of the text, and the scale of their scores."""

    gaussians: Gaussians
    scale: Scale

    def packed(self) -> bytes:
        return msgspec.msgpack.encode((packed_fold(self.gaussians), self.scale))

    @classmethod
    @functools.lru_cache(maxsize=1)  # a child cuts many recordings with one model
    def unpacked(cls, data: bytes) -> "Model":
        gaussians, scale = msgspec.msgpack.decode(data)
        return cls(_gaussians(gaussians), Scale(*scale))


def _gaussians(data: bytes) -> Gaussians:
    model = unpacked_fold(data)
    assert isinstance(model, Gaussians)
    return model


@functools.cache
def _seed() -> Gaussians:
    """Loads the model that has heard a few minutes of several languages. data/seed/make.py builds it."""
    model = _gaussians(SEED.read_bytes())
    return replace(model, effects=model.effects[model.rows][:TRAIT_VALUES], rows=None)


def _joined(folds: Sequence[Gaussians]) -> Gaussians:
    """Puts the folds' rows one after the other, as `Transcript` numbers them, under one whitening."""
    assert len(folds) == FOLDS

    def effects_of(fold: Gaussians) -> Floats:
        return np.column_stack([fold.plain_effects @ folds[0].whitening, fold.effects[:, -1]])

    return replace(folds[0], effects=np.vstack(list(map(effects_of, folds))))


class _Round(NamedTuple):
    doubt: float  # that an anchor must overcome
    price: float  # of a frame in a gap
    traits: int  # that are learnt from it
    minutes: float  # that it aligns, of all recordings together


# With more rounds, the folds can talk each other into a wrong text.
_ROUNDS = (
    _Round(2, 0.6, 5, 8),
    _Round(2.5, 0.33, len(TRAITS), 12),
    _Round(2.7, 0.1, len(TRAITS), LEARNT_SECONDS / 60),
)


def learn(recordings: Sequence[Recording], beat: Callable[[], None]) -> bytes:
    readings = _excerpts(_without_copies(map(Reading.of, recordings)), len(recordings), LEARNT_SECONDS / 60)
    return model_of(list(readings), beat).packed()


def model_of(offered: Sequence[Reading], beat: Callable[[], None]) -> Model:
    model = _joined([_seed()] * FOLDS)
    for doubt, price, traits, minutes in _ROUNDS:
        aligned = [
            (each, align(model, each, anchors_of(model, each, doubt, beat), price, beat, to_cut=False))
            for each in _excerpts(offered, len(offered), minutes)
        ]
        counted = [each for pair in aligned for each in _statistics(*pair)]
        folds = [[own for fold, own in counted if fold != judging] for judging in range(FOLDS)]
        if min(sum(own.frames.sum() for own in fold) for fold in folds) >= _FEWEST_FRAMES:
            model = _joined([estimate(fold, traits, prior=_seed()) for fold in folds])
    return Model(model, _scale(model, aligned, beat))


def _without_copies(readings: Iterable[Reading]) -> Iterator[Reading]:
    """Drops a text that takes the same time again. Its quirks would seem to be those of the language."""
    seen = set()
    for each in readings:
        if (key := (each.transcript.states.key, round(each.speech.seconds))) not in seen:
            seen.add(key)
            yield each


def _excerpts(readings: Iterable[Reading], count: int, minutes: float) -> Iterator[Reading]:
    """Takes the start of each reading, where its place in the text is known, until it has enough."""
    left = round(60 * minutes * FRAMES_A_SECOND)
    for place, reading in enumerate(readings):
        speech = reading.speech.first(max(left // (count - place), _SHORTEST_EXCERPT))
        yield reading._replace(speech=speech)
        if (left := left - len(speech.loud)) <= 0:
            return


def _statistics(reading: Reading, alignment: Alignment) -> Iterator[tuple[int, Statistics]]:
    """Yields what the sure words of each fold teach, and then the pauses, which belong to none."""
    states, path = reading.transcript.states, alignment.path
    is_sure = np.append(np.repeat(alignment.word_margins > _SURE, np.diff(reading.transcript.pauses)), False)
    is_sure &= ~states.is_unknown
    frames = np.flatnonzero((path != GAP) & is_sure[path] & ~(states.is_pause[path] & reading.speech.loud))
    features = with_deltas(reading.speech.cepstra)[frames]
    folds = np.where(states.is_pause, FOLDS, states.traits[:, 0] // TRAIT_VALUES)
    for fold in range(FOLDS + 1):
        if not (is_own := folds[path[frames]] == fold).any():
            continue
        own, heard = np.flatnonzero(is_sure & (folds == fold)), features[is_own]
        ends = np.searchsorted(path[frames[is_own]], own, "right")
        totals = np.vstack([np.zeros(heard.shape[1]), heard.cumsum(axis=0, dtype=float)])[ends]
        counts, sums = np.diff(ends, prepend=0).astype("f4"), np.diff(totals, axis=0, prepend=0).astype("f4")
        products = (heard.T @ heard).astype(float)
        yield fold, Statistics(states.traits[own] % TRAIT_VALUES, counts, sums, products, 1.0)


def _scale(model: Gaussians, aligned: Sequence[tuple[Reading, Alignment]], beat: Callable[[], None]) -> Scale:
    """Compares how phrases fit with how they fit when their words are in reverse order."""
    phrases = [(reading, alignment, words) for reading, alignment in aligned for words in _phrases(alignment)]
    own: list[float] = []
    backwards: list[float] = []
    for reading, alignment, words in phrases[:: len(phrases) // _MOST_PHRASES + 1]:
        beat()
        heard = reading.speech.heard_by(
            model, np.arange(alignment.starts[words[0]], alignment.ends[words[-1]])
        )
        for misfits, order in ((own, words), (backwards, words[::-1])):
            lattice = GappedLattice(model, heard, reading.transcript, order, _NO_GAPS)
            misfits.append(misfit_of(lattice.score, lattice.is_speech.sum()))
    if not own:
        return _SCALE_OF_THE_SEED
    low, centre, high = np.quantile(own, [0.25, 0.5, 0.75]).tolist()
    way = max(float(np.median(backwards)) - centre, _SCALE_OF_THE_SEED.reach)
    return Scale(centre, min(reach_of((high - low) / QUARTILES, way), _MOST_OF_THE_WAY * way))


def _phrases(alignment: Alignment) -> Iterator[Positions]:
    """Yields runs of sure words that last some seconds and have no gap."""
    gaps = np.cumsum(alignment.path == GAP)
    words = np.flatnonzero(alignment.word_margins > _SURE)
    starts = alignment.starts[words]
    phrases = gaps[starts.clip(max=len(gaps) - 1)] + starts // _PHRASE_FRAMES
    return (each for each in split_into_runs(words, phrases) if len(each) >= _FEWEST_WORDS)
