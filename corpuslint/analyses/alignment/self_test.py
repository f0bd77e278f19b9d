"""Trying models on clips that they have not learnt from: with their own texts, and with spoiled ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from corpuslint.analyses.alignment import THRESHOLD, TrainedModel
from corpuslint.analyses.alignment.acoustic_model import AcousticModel
from corpuslint.analyses.alignment.aligner import Aligner, Fit
from corpuslint.analyses.alignment.calibration import calibrate
from corpuslint.analyses.alignment.model import Model, judge_of
from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import States, states_of
from corpuslint.analyses.alignment.utterances import TIMES_TO_RECUR, Utterance, fold_keys_of

_MOST_TESTED = 500
_MOST_RECURRING_TEXTS = 50  # of a closed vocabulary, such as digits
_FEWEST_STATES, _LONGEST_WORD, _WORD_IN_A_PHRASE = 8, 18, 5  # the last two count characters
_FEWEST_WORDS = 3  # of a text in which one is planted


def self_tested(
    folds: Sequence[AcousticModel], utterances: list[Utterance], beat: Callable[[], None]
) -> TrainedModel:
    """Gives the models their scale, if they tell true texts from shuffled ones, and says what they catch."""
    tested = utterances[:_MOST_TESTED]
    if len({each.states.key for each in tested}) < 2:
        return TrainedModel(fitting=0.0)
    heard = [judge_of(folds, each.speech).frame_terms(each.speech) for each in tested]

    def aligned(place: int, states: States) -> Aligner:
        beat()
        return Aligner(judge_of(folds, tested[place].speech), heard[place], states)

    own, frame_fits = [], []
    for place, each in enumerate(tested):
        own.append((aligner := aligned(place, each.states)).fit())
        frame_fits.append(aligner.fits_along(aligner.whole.path))
    recurring = _recurring(tested, own)
    own = [
        fit._replace(misfit=fit.misfit - recurring.get(each.states.key, 0))
        for fit, each in zip(own, tested, strict=True)
    ]
    shuffled = [
        aligned(place, states).fit(recurring.get(states.key, 0))
        for place, states in enumerate(_shuffled(tested))
    ]
    scale, fitting = calibrate(folds[0], own, shuffled, np.concatenate(frame_fits), bool(recurring))
    if scale is None:
        return TrainedModel(fitting=fitting)
    model = Model(folds, scale, recurring, fold_keys_of(utterances))

    def is_flagged(place: int, states: States) -> bool:
        aligner = aligned(place, states)
        mismatch = scale.mismatch(aligner.fit(recurring.get(states.key, 0)))
        return max(mismatch, model.words(aligner).mismatch) > THRESHOLD

    # A row that is flagged as it stands would be caught whatever was planted in it.
    caught = [
        is_flagged(place, states_of(pronunciation_of(text)))
        for place, text in _misworded(tested)
        if not is_flagged(place, tested[place].states)
    ]
    return TrainedModel(
        model=model.packed(),
        fitting=fitting,
        shuffled=np.array(list(map(scale.mismatch, shuffled)), np.float32).tobytes(),
        words_planted=len(caught),
        words_caught=sum(caught),
    )


def _recurring(tested: list[Utterance], fits: list[Fit]) -> dict[int, float]:
    """In a closed vocabulary, gives how much worse than others each common text fits."""
    texts = Counter(each.states.key for each in tested)
    common = [key for key, times in texts.most_common(_MOST_RECURRING_TEXTS) if times >= TIMES_TO_RECUR]
    if 2 * sum(texts[key] for key in common) <= len(tested):
        return {}
    misfits, keys = (
        np.array([fit.misfit for fit in fits]),
        np.array([each.states.key for each in tested], "u8"),
    )
    return {key: float(np.median(misfits[keys == key]) - np.median(misfits)) for key in common}


def _shuffled(utterances: list[Utterance]) -> list[States]:
    """Gives each clip another text of nearly the same length, so that length alone tells nothing."""
    lengths = np.array([len(each.states) for each in utterances])
    texts = np.array([each.states.key for each in utterances], np.uint64)
    turns = np.arange(len(utterances))
    apart = abs(lengths[:, None] - lengths) + (turns - turns[:, None]) % len(utterances) / len(utterances)
    return [
        utterances[other].states for other in np.where(texts[:, None] == texts, np.inf, apart).argmin(axis=1)
    ]


def _words(utterance: Utterance) -> Iterator[tuple[tuple[int, int], bool]]:
    """Yields each word, and whether it has four phones. A phrase without spaces is cut into even pieces."""
    sizes = np.diff(np.flatnonzero(utterance.states.is_pause)) - 1
    for (start, end), size in zip(pronunciation_of(utterance.text).words, sizes, strict=True):
        if end - start <= _LONGEST_WORD:
            yield (start, end), size >= _FEWEST_STATES
        else:
            firsts = range(start, end - _WORD_IN_A_PHRASE, _WORD_IN_A_PHRASE)
            yield from (((first, first + _WORD_IN_A_PHRASE), True) for first in firsts)


def _misworded(utterances: list[Utterance]) -> Iterator[tuple[int, str]]:
    """Yields texts with one wrong, missing or extra word, in turns. The new word is as long as the old."""
    dice, by_length, choices = np.random.default_rng(0), defaultdict(list), {}
    for place, each in enumerate(utterances):
        words = list(_words(each))
        spans = [span for span, is_long in words if is_long]
        for start, end in spans:
            by_length[end - start].append(each.text[start:end].lower())
        if spans and len(words) >= _FEWEST_WORDS:
            choices[place] = spans[dice.integers(len(spans))]
    for turn, (place, (start, end)) in enumerate(choices.items()):
        text, alike = utterances[place].text, by_length[end - start]
        old, new = text[start:end], alike[dice.integers(len(alike))]
        if new != old.lower():
            yield place, text[:start] + (new, "", f"{new} {old}")[turn % 3] + text[end:]
