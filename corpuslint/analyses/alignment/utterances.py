"""Choosing what to learn from: each clip with its likeliest text, once, and within a budget.

After one lost line most rows may hold another's text, so a clip may be paired with a neighbour's.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import Example
from corpuslint.analyses.alignment.mfcc import Features
from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import States, states_of

_PACE_DEVIATION, _WORST_COST = 0.22, 3.0
_COST_OF_AN_OFFSET, _COST_OF_A_CHANGE = 0.15, 14.0
_STATES_OF_A_PHRASE, _LIKE_A_DUPLICATE = 24, 0.04  # a difference in the frames of speech
TIMES_TO_RECUR = 8  # of a prompt that many read, or a word of a closed vocabulary
FEWEST_CLIPS = 20
_MOST_CELLS_OF_A_CLIP = 6_000_000  # a cell is one state at one frame


class Utterance(NamedTuple):
    speech: Features
    text: str
    states: States


def _likeliest_texts(speech_frames: NDArray, lengths: NDArray) -> NDArray[np.intp]:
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


def utterances_of(examples: Sequence[Example]) -> list[Utterance]:
    """Reads examples that are in the order of their rows."""
    clips = [(Features.unpacked(each.speech), [each.text, *each.neighbours]) for each in examples]
    if not (clips := [(speech, texts) for speech, texts in clips if speech.varies]):
        return []
    lengths = np.array([[len(text or "") or np.nan for text in texts] for _, texts in clips])
    chosen = _likeliest_texts(np.array([speech.loud.sum() for speech, _ in clips]), lengths)
    return [
        Utterance(speech, text, states_of(pronunciation))
        for (speech, texts), place in zip(clips, chosen, strict=True)
        if (pronunciation := pronunciation_of(text := texts[place] or "")).can_be_judged
    ]


def without_duplicates(utterances: list[Utterance]) -> list[Utterance]:
    """Drops duplicates, orders the rest by hash, and gives each the key of its fold.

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
    keys = fold_keys_of(kept)
    return [
        each._replace(speech=each.speech._replace(key=keys.get(each.states.key, each.speech.key)))
        for each in kept
    ]


def fold_keys_of(utterances: list[Utterance]) -> dict[int, int]:
    """Gives each phrase the key of its first clip, unless many say it.

    All its clips then fall into one fold, so a slower or noisier copy cannot vouch for a wrong word.
    """
    times = Counter(each.states.key for each in utterances)
    return {
        each.states.key: each.speech.key
        for each in reversed(utterances)
        if len(each.states) >= _STATES_OF_A_PHRASE and times[each.states.key] < TIMES_TO_RECUR
    }


def within_budget(utterances: list[Utterance], most_frames: int, most_cells: int) -> list[Utterance]:
    utterances = [
        each for each in utterances if len(each.speech.loud) * len(each.states) <= _MOST_CELLS_OF_A_CLIP
    ]
    frames, states = (
        np.array([(len(each.speech.loud), len(each.states)) for each in utterances]).reshape(-1, 2).T
    )
    fit = (np.cumsum(frames) <= most_frames) & (np.cumsum(frames * states) <= most_cells)
    return utterances[: max(int(fit.sum()), 2 * FEWEST_CLIPS)]
