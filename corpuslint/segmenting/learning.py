"""Learning a language from its long recordings: align them, estimate the Gaussians anew, and repeat.

Each stretch of text is aligned by the fold that has not learnt from it, so a wrong text cannot come to fit.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.aligner import Fit, misfit_of
from corpuslint.analyses.alignment.calibration import Scale, calibrate
from corpuslint.analyses.alignment.gaussians import Gaussians, Statistics, estimate
from corpuslint.analyses.alignment.states import TRAIT_VALUES, TRAITS
from corpuslint.segmenting import LEARNT_SECONDS, Recording
from corpuslint.segmenting.alignment import Alignment, align
from corpuslint.segmenting.anchors import Reading, anchors_of
from corpuslint.segmenting.gaps import GAP, GappedLattice
from corpuslint.segmenting.model import Model, joined, seed
from corpuslint.segmenting.speech import Speech
from corpuslint.segmenting.transcript import FOLDS, Transcript

_SHORTEST_EXCERPT = 180 * FRAMES_A_SECOND
_FEWEST_FRAMES = 100  # to learn from
_SURE = 10
_PHRASE_FRAMES, _MOST_PHRASES = 400, 150
_NO_GAPS = 1000.0  # as a price
_PRICE = 0.33


class _Round(NamedTuple):
    doubt: float  # that an anchor must overcome
    price: float  # of a frame in a gap
    traits: int  # that are learnt after it


_ROUNDS = (
    _Round(0.5, 1.0, 5),
    _Round(1, 0.8, len(TRAITS)),
    _Round(1.5, 0.6, len(TRAITS)),
    _Round(1.5, 0.5, len(TRAITS)),
)


def learn(recordings: Sequence[Recording], beat: Callable[[], None]) -> bytes:
    return model_of(list(_excerpts(recordings)), beat).packed()


def model_of(readings: Sequence[Reading], beat: Callable[[], None]) -> Model:
    model, prior = joined([seed()] * FOLDS), seed().plain_effects()
    for doubt, price, traits in _ROUNDS:
        alignments = [
            align(model, each, anchors_of(model, each, doubt, beat), price, beat) for each in readings
        ]
        judged = model
        counted = [each for pair in zip(readings, alignments, strict=True) for each in _statistics(*pair)]
        folds = [[own for fold, own in counted if fold != judging] for judging in range(FOLDS)]
        if min(sum(own.frames.sum() for own in fold) for fold in folds) >= _FEWEST_FRAMES:
            model = joined([estimate(fold, traits, prior=prior) for fold in folds])
    return Model(model, _scale(judged, readings, alignments, beat), _PRICE)


def _excerpts(recordings: Sequence[Recording]) -> Iterator[Reading]:
    """Takes the start of each recording, where its place in the text is known, until there is enough."""
    left = LEARNT_SECONDS * FRAMES_A_SECOND
    for place, (features, passages) in enumerate(recordings):
        if left <= 0:
            return
        speech = Speech.load(features).first(max(left // (len(recordings) - place), _SHORTEST_EXCERPT))
        left -= len(speech.loud)
        yield Reading(speech, Transcript(passages), passages)


def _statistics(reading: Reading, alignment: Alignment) -> Iterator[tuple[int | None, Statistics]]:
    """Yields what the sure words of each fold teach, and then the pauses, which belong to none."""
    states, path = reading.transcript.states, alignment.path
    is_sure = np.append(np.repeat(alignment.word_margins > _SURE, np.diff(reading.transcript.pauses)), False)
    is_sure &= ~states.is_unknown
    frames = np.flatnonzero((path != GAP) & is_sure[path] & ~(states.is_pause[path] & reading.speech.loud))
    features = reading.speech.features(np.arange(len(path)))[frames]
    folds = np.where(states.is_pause, FOLDS, states.traits[:, 0] // TRAIT_VALUES)
    for fold in range(FOLDS + 1):
        if not (is_own := folds[path[frames]] == fold).any():
            continue
        own, heard = np.flatnonzero(is_sure & (folds == fold)), features[is_own]
        ends = np.searchsorted(path[frames[is_own]], own, "right")
        totals = np.vstack([np.zeros(heard.shape[1]), heard.cumsum(axis=0, dtype=float)])[ends]
        counts, sums = np.diff(ends, prepend=0).astype("f4"), np.diff(totals, axis=0, prepend=0).astype("f4")
        yield (
            fold,
            Statistics(states.traits[own] % TRAIT_VALUES, counts, sums, (heard.T @ heard).astype(float), 1.0),
        )


def _scale(
    model: Gaussians, readings: Sequence[Reading], alignments: Sequence[Alignment], beat: Callable[[], None]
) -> Scale | None:
    """Compares how phrases fit with how they fit when their words are in reverse order."""
    phrases = [
        (reading, alignment, words)
        for reading, alignment in zip(readings, alignments, strict=True)
        for words in _phrases(alignment)
    ]
    own, backwards, frame_fits = [], [], []
    for reading, alignment, words in phrases[:: len(phrases) // _MOST_PHRASES + 1]:
        beat()
        start, end = alignment.starts[words[0]], alignment.ends[words[-1]]
        heard = reading.heard(model, np.arange(start, end))
        lattice = GappedLattice(model, heard, reading.transcript, words[::-1], _NO_GAPS)
        own.append(Fit(alignment.misfit(start, end), np.zeros(2)))
        backwards.append(Fit(misfit_of(lattice.score, lattice.is_speech.sum()), np.zeros(2)))
        frame_fits.append(alignment.gains[start:end])
    return calibrate(model, own, backwards, np.concatenate(frame_fits), False).scale if own else None


def _phrases(alignment: Alignment) -> Iterator[np.ndarray]:
    gaps = np.cumsum(alignment.path == GAP)
    words = np.flatnonzero(alignment.word_margins > _SURE)
    starts = alignment.starts[words]
    changes = np.flatnonzero(np.diff(gaps[starts.clip(max=len(gaps) - 1)] + starts // _PHRASE_FRAMES)) + 1
    return (each for each in np.split(words, changes) if len(each) >= 4)
