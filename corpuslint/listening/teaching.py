"""From a sample of a corpus to a model, which is given out only if it tells true texts from shuffled ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from corpuslint.listening.cepstra import Speech
from corpuslint.listening.judging import Model, can_be_judged
from corpuslint.listening.pairing import likeliest_texts
from corpuslint.listening.scale import calibrate
from corpuslint.listening.scoring import Alignment, Fit
from corpuslint.listening.states import Chain, chain_of
from corpuslint.listening.training import Lesson, fold_of, train
from corpuslint.schema.listening import FRAMES_A_SECOND, Example, Learnt
from corpuslint.text.sounds import spelling_of

_FEWEST_CLIPS, _FEWEST_SECONDS_OF_SPEECH = 20, 25
_MOST_FRAMES, _MOST_CELLS = 200_000, 60_000_000  # a cell is one state at one frame
_MOST_CELLS_OF_A_CLIP = 6_000_000
_MOST_TESTED = 500
_STATES_OF_A_PHRASE, _LIKE_A_COPY = 24, 0.04  # a difference in the frames of speech
_MOST_RECURRING_TEXTS, _TIMES_TO_RECUR = 50, 8  # a closed vocabulary, such as digits


def teach(examples: Sequence[Example], beat: Callable[[], None]) -> Learnt:
    """`examples` are in the order of their rows."""
    offered = _lessons(examples)
    lessons = _within_budget(distinct := _without_copies(offered))
    seconds = sum(len(each.speech.loud) for each in lessons) / FRAMES_A_SECOND
    spoken = sum(int(each.speech.loud.sum()) for each in lessons) / FRAMES_A_SECOND
    learnt = Learnt(clips=len(lessons), seconds=seconds)
    if len(offered) >= _FEWEST_CLIPS and len({each.chain.key for each in offered}) == 1:
        return learnt._replace(fitting=0.0)  # there is nothing to shuffle
    if len(lessons) < _FEWEST_CLIPS or spoken < _FEWEST_SECONDS_OF_SPEECH:
        copies = len(offered) - len(distinct)
        return learnt._replace(unsuitable=len(examples) - copies >= _FEWEST_CLIPS > len(lessons))
    tested = lessons[:_MOST_TESTED]
    if not (wrong := _shuffled(tested)):
        return learnt._replace(fitting=0.0)
    texts = Counter(each.chain.key for each in tested)
    common = [key for key, times in texts.most_common(_MOST_RECURRING_TEXTS) if times >= _TIMES_TO_RECUR]
    texts_recur = 2 * sum(texts[key] for key in common) > len(tested)
    folds = train(lessons, beat)

    def fit(lesson: Lesson, chain: Chain, usual: float = 0.0) -> Fit:
        beat()
        return Alignment(folds[fold_of(lesson.speech)], lesson.speech, chain).fit(usual)

    own = [fit(each, each.chain) for each in tested]
    misfits, keys = (
        np.array([each.misfit for each in own]),
        np.array([each.chain.key for each in tested], "u8"),
    )
    recurring = {
        key: float(np.median(misfits[keys == key]) - np.median(misfits)) for key in common if texts_recur
    }
    own = [
        each._replace(misfit=each.misfit - recurring.get(key, 0))
        for each, key in zip(own, keys.tolist(), strict=True)
    ]
    shuffled = [fit(each, chain, recurring.get(chain.key, 0)) for each, chain in wrong]
    scale, fitting = calibrate(own, shuffled, texts_recur)
    if scale is None:
        return learnt._replace(fitting=fitting)
    scores = np.array(list(map(scale.mismatch, shuffled)), np.float32)
    return learnt._replace(
        model=Model(folds, scale, recurring).packed(), fitting=fitting, shuffled=scores.tobytes()
    )


def _lessons(examples: Sequence[Example]) -> list[Lesson]:
    clips = [(Speech.unpacked(each.speech), [each.text, *each.neighbours]) for each in examples]
    if not (clips := [(speech, texts) for speech, texts in clips if speech.varies]):
        return []
    lengths = np.array([[len(text or "") or np.nan for text in texts] for _, texts in clips])
    chosen = likeliest_texts(np.array([speech.loud.sum() for speech, _ in clips]), lengths)
    spellings = (spelling_of(texts[place] or "") for (_, texts), place in zip(clips, chosen, strict=True))
    return [
        Lesson(speech, chain_of(spelling))
        for (speech, _), spelling in zip(clips, spellings, strict=True)
        if can_be_judged(spelling)
    ]


def _without_copies(lessons: list[Lesson]) -> list[Lesson]:
    """In an order that follows from their samples. A copy in another fold would vouch for its original.

    One phrase that takes the same time twice is taken for a copy, which a single word is not.
    """
    by_text = sorted(lessons, key=lambda each: each.chain.key)
    times: defaultdict[int, list[int]] = defaultdict(list)
    kept = []
    for _, lesson in sorted({each.speech.key: each for each in by_text}.items()):
        earlier, own = times[lesson.chain.key], int(lesson.speech.loud.sum())
        if len(lesson.chain) < _STATES_OF_A_PHRASE or all(
            abs(each / own - 1) > _LIKE_A_COPY for each in earlier
        ):
            earlier.append(own)
            kept.append(lesson)
    return kept


def _within_budget(lessons: list[Lesson]) -> list[Lesson]:
    lessons = [each for each in lessons if len(each.speech.loud) * len(each.chain) <= _MOST_CELLS_OF_A_CLIP]
    frames, states = np.array([(len(each.speech.loud), len(each.chain)) for each in lessons]).reshape(-1, 2).T
    fit = (np.cumsum(frames) <= _MOST_FRAMES) & (np.cumsum(frames * states) <= _MOST_CELLS)
    return lessons[: max(int(fit.sum()), 2 * _FEWEST_CLIPS)]


def _shuffled(lessons: list[Lesson]) -> list[tuple[Lesson, Chain]]:
    """Each clip with another text of nearly the same length, so that length alone tells nothing."""
    lengths = np.array([len(each.chain) for each in lessons])
    texts = np.array([each.chain.key for each in lessons], np.uint64)
    turns = np.arange(len(lessons))
    apart = abs(lengths[:, None] - lengths) + (turns - turns[:, None]) % len(lessons) / len(lessons)
    others = np.where(texts[:, None] == texts, np.inf, apart).argmin(axis=1)
    return [
        (each, lessons[other].chain)
        for each, own, other in zip(lessons, texts, others, strict=True)
        if texts[other] != own
    ]
