"""Baum-Welch training from a flat start, on clips of which some have the wrong text.

A model is given out only if it tells true texts from shuffled ones. After one lost line most rows may hold
another's text, so each clip is first paired with the likeliest of its neighbours' texts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND, Example, TrainedModel
from corpuslint.analyses.alignment.acoustic_model import (
    USUAL_FRAMES,
    AcousticModel,
    Statistics,
    estimate,
    log_likelihoods,
    transitions_of,
)
from corpuslint.analyses.alignment.aligner import Aligner, Fit
from corpuslint.analyses.alignment.hmm import IMPOSSIBLE, Transitions, forward_backward
from corpuslint.analyses.alignment.mfcc import Features, Floats
from corpuslint.analyses.alignment.model import FOLDS, Model, calibrate, can_be_judged, fold_of
from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import TRAITS, States, states_of

_PACE_DEVIATION, _WORST_COST = 0.22, 3.0
_COST_OF_AN_OFFSET, _COST_OF_A_CHANGE = 0.15, 14.0

_SHARPNESS = 0.35  # neighbouring frames say much the same, so each counts for less
_EARLY_FRAMES = 40_000  # are enough to find the coarse phones
_LOUD_PAUSE, _QUIET_PHONE = np.log([0.02, 0.3], dtype=np.float32)
_DOUBTFUL_DEVIATIONS = 1.8

_FEWEST_CLIPS, _FEWEST_SECONDS_OF_SPEECH = 20, 25
_MOST_FRAMES, _MOST_CELLS = 200_000, 60_000_000  # a cell is one state at one frame
_MOST_CELLS_OF_A_CLIP = 6_000_000
_MOST_TESTED = 500
_STATES_OF_A_PHRASE, _LIKE_A_DUPLICATE = 24, 0.04  # a difference in the frames of speech
_MOST_RECURRING_TEXTS, _TIMES_TO_RECUR = 50, 8  # a closed vocabulary, such as digits


def likeliest_texts(speech_frames: NDArray, lengths: NDArray) -> NDArray[np.intp]:
    """Picks for each clip a column of `lengths`, by length alone. The first is that of its own text.

    The clips are in the order of their rows, and the choice changes only where many in a row ask for it.
    """
    paces = np.log(lengths / speech_frames[:, None])
    costs = np.fmin(((paces - np.nanmedian(paces)) / _PACE_DEVIATION) ** 2 / 2, _WORST_COST)
    costs[:, 1:] += _COST_OF_AN_OFFSET
    choices = np.arange(lengths.shape[1])
    totals, came_from = np.where(choices == 0, 0, np.inf), []
    for row in costs:
        changes = totals.min() + _COST_OF_A_CHANGE < totals
        came_from.append(np.where(changes, totals.argmin(), choices))
        totals = np.minimum(totals, totals.min() + _COST_OF_A_CHANGE) + row
    chosen = [totals.argmin()]
    for earlier in came_from[:0:-1]:
        chosen.append(earlier[chosen[-1]])
    return np.array(chosen[::-1])


class _Round(NamedTuple):
    traits: int
    detail: int
    doubts_texts: bool = False


# Broad kinds of phone in a coarse spectrum come first, since fine ones would lock in a wrong alignment.
_EARLY_ROUNDS = (
    *(_Round(1, detail) for detail in (3, 4, 5, 6)),
    *(_Round(3, detail) for detail in (7, 8, 9)),
    *(_Round(3, detail, True) for detail in (10, 11)),
)
_LATE_ROUNDS = (_Round(len(TRAITS), 13, True),) * 3


class Utterance(NamedTuple):
    speech: Features
    states: States


def train_folds(utterances: Sequence[Utterance], beat: Callable[[], None]) -> list[AcousticModel]:
    """Trains one model for each fold on the other folds, so that no clip vouches for its own text."""
    features = [utterance.speech.features() for utterance in utterances]
    early = int(np.searchsorted(np.cumsum(list(map(len, features))), _EARLY_FRAMES)) + 1
    aligned = [_by_loudness(*each) for each in zip(utterances[:early], features, strict=False)]
    for rounds, count in ((_EARLY_ROUNDS, early), (_LATE_ROUNDS, len(utterances))):
        for each in rounds:
            model, scores = estimate(aligned, each.traits, each.detail), []
            aligned = []
            for (speech, states), own in zip(utterances[:count], features, strict=False):
                expected, frames = model.state_terms(states)
                frames = frames if each.traits > 1 else np.full_like(frames, USUAL_FRAMES)
                fits = log_likelihoods(model.frame_terms(own, _SHARPNESS), expected)
                score, clip = _aligned(states, own, fits, transitions_of(states, frames, 1))
                aligned.append(clip)
                scores.append(score / speech.loud.sum())
                beat()
            if each.doubts_texts:
                aligned = _doubted(aligned, np.array(scores))
    folds = [fold_of(utterance.speech) for utterance in utterances]
    return [
        estimate(
            [
                clip._replace(weight=clip.weight * (own != fold))
                for clip, own in zip(aligned, folds, strict=True)
            ]
        )
        for fold in range(FOLDS)
    ]


def _by_loudness(utterance: Utterance, features: Floats) -> Statistics:
    loud, states = utterance.speech.loud[:, None], utterance.states
    fits = np.where(states.is_pause, _LOUD_PAUSE * loud, _QUIET_PHONE * ~loud)
    return _aligned(
        states, features, fits, transitions_of(states, np.full(len(states), USUAL_FRAMES, "f4"), 1)
    )[1]


def _aligned(
    states: States, features: Floats, fits: Floats, transitions: Transitions
) -> tuple[float, Statistics]:
    score, shares = forward_backward(fits, transitions)
    products = (features.T @ features).astype(float)
    weight = float(score > IMPOSSIBLE)
    return score, Statistics(states.traits, shares.sum(axis=0), shares.T @ features, products, weight)


def _doubted(aligned: list[Statistics], scores: np.ndarray) -> list[Statistics]:
    """Lowers the weight, in the next round, of the clips that fit far worse than most."""
    middle = np.median(scores)
    deviations = (scores - middle) / (1.48 * np.median(abs(scores - middle)) + 1e-6)
    trust = 1 / (1 + np.exp(np.clip(-3 * (deviations + _DOUBTFUL_DEVIATIONS), -20, 20)))
    return [
        clip._replace(weight=clip.weight * each) for clip, each in zip(aligned, trust.tolist(), strict=True)
    ]


def train_model(examples: Sequence[Example], beat: Callable[[], None]) -> TrainedModel:
    """Trains and calibrates a model on examples that are in the order of their rows."""
    offered = _utterances(examples)
    utterances = _within_budget(distinct := _without_duplicates(offered))
    seconds = sum(len(each.speech.loud) for each in utterances) / FRAMES_A_SECOND
    spoken = sum(int(each.speech.loud.sum()) for each in utterances) / FRAMES_A_SECOND
    learnt = TrainedModel(clips=len(utterances), seconds=seconds)
    if len(offered) >= _FEWEST_CLIPS and len({each.states.key for each in offered}) == 1:
        return learnt._replace(fitting=0.0)  # there is nothing to shuffle
    if len(utterances) < _FEWEST_CLIPS or spoken < _FEWEST_SECONDS_OF_SPEECH:
        duplicates = len(offered) - len(distinct)
        return learnt._replace(unsuitable=len(examples) - duplicates >= _FEWEST_CLIPS > len(utterances))
    tested = utterances[:_MOST_TESTED]
    if not (wrong := _shuffled(tested)):
        return learnt._replace(fitting=0.0)
    texts = Counter(each.states.key for each in tested)
    common = [key for key, times in texts.most_common(_MOST_RECURRING_TEXTS) if times >= _TIMES_TO_RECUR]
    texts_recur = 2 * sum(texts[key] for key in common) > len(tested)
    folds = train_folds(utterances, beat)

    def fit(utterance: Utterance, states: States, usual: float = 0.0) -> Fit:
        beat()
        return Aligner(folds[fold_of(utterance.speech)], utterance.speech, states).fit(usual)

    own = [fit(each, each.states) for each in tested]
    misfits = np.array([each.misfit for each in own])
    keys = np.array([each.states.key for each in tested], "u8")
    recurring = {
        key: float(np.median(misfits[keys == key]) - np.median(misfits)) for key in common if texts_recur
    }
    own = [
        each._replace(misfit=each.misfit - recurring.get(key, 0))
        for each, key in zip(own, keys.tolist(), strict=True)
    ]
    shuffled = [fit(each, states, recurring.get(states.key, 0)) for each, states in wrong]
    scale, fitting = calibrate(own, shuffled, texts_recur)
    if scale is None:
        return learnt._replace(fitting=fitting)
    scores = np.array(list(map(scale.mismatch, shuffled)), np.float32)
    return learnt._replace(
        model=Model(folds, scale, recurring).packed(), fitting=fitting, shuffled=scores.tobytes()
    )


def _utterances(examples: Sequence[Example]) -> list[Utterance]:
    clips = [(Features.unpacked(each.speech), [each.text, *each.neighbours]) for each in examples]
    if not (clips := [(speech, texts) for speech, texts in clips if speech.varies]):
        return []
    lengths = np.array([[len(text or "") or np.nan for text in texts] for _, texts in clips])
    chosen = likeliest_texts(np.array([speech.loud.sum() for speech, _ in clips]), lengths)
    pronunciations = (
        pronunciation_of(texts[place] or "") for (_, texts), place in zip(clips, chosen, strict=True)
    )
    return [
        Utterance(speech, states_of(pronunciation))
        for (speech, _), pronunciation in zip(clips, pronunciations, strict=True)
        if can_be_judged(pronunciation)
    ]


def _without_duplicates(utterances: list[Utterance]) -> list[Utterance]:
    """Drops duplicates, which would vouch for each other across folds, and orders the rest by hash.

    One phrase that takes the same time twice is taken for a duplicate, which a single word is not.
    """
    by_text = sorted(utterances, key=lambda each: each.states.key)
    times: defaultdict[int, list[int]] = defaultdict(list)
    kept = []
    for _, utterance in sorted({each.speech.key: each for each in by_text}.items()):
        earlier, own = times[utterance.states.key], int(utterance.speech.loud.sum())
        if len(utterance.states) < _STATES_OF_A_PHRASE or all(
            abs(each / own - 1) > _LIKE_A_DUPLICATE for each in earlier
        ):
            earlier.append(own)
            kept.append(utterance)
    return kept


def _within_budget(utterances: list[Utterance]) -> list[Utterance]:
    utterances = [
        each for each in utterances if len(each.speech.loud) * len(each.states) <= _MOST_CELLS_OF_A_CLIP
    ]
    frames, states = (
        np.array([(len(each.speech.loud), len(each.states)) for each in utterances]).reshape(-1, 2).T
    )
    fit = (np.cumsum(frames) <= _MOST_FRAMES) & (np.cumsum(frames * states) <= _MOST_CELLS)
    return utterances[: max(int(fit.sum()), 2 * _FEWEST_CLIPS)]


def _shuffled(utterances: list[Utterance]) -> list[tuple[Utterance, States]]:
    """Pairs each clip with another text of nearly the same length, so that length alone tells nothing."""
    lengths = np.array([len(each.states) for each in utterances])
    texts = np.array([each.states.key for each in utterances], np.uint64)
    turns = np.arange(len(utterances))
    apart = abs(lengths[:, None] - lengths) + (turns - turns[:, None]) % len(utterances) / len(utterances)
    others = np.where(texts[:, None] == texts, np.inf, apart).argmin(axis=1)
    return [
        (each, utterances[other].states)
        for each, own, other in zip(utterances, texts, others, strict=True)
        if texts[other] != own
    ]
