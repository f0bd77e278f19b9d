"""How much less likely a model finds a transcript's words than its own.

Each stretch in which they differ is put into the model's own text, and costs what that text then loses in
log-likelihood. The rest keeps the model's case, punctuation and spelling, so those cost nothing.
"""

import functools
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.analyses.second_opinion import Scores
from corpuslint.analyses.second_opinion.differences import Stretch, differences, words_of

_SUPPORTED_LOSS = 2.0  # in nats: the model finds its own words at most seven times as likely
_DOUBLING_DOUBT = 0.1  # a model that loses so much on each character of its own text counts for half
_WEIGHT_OF_A_GAP = 1.5  # a model passes over speech more readily than it makes words up


class Hearing(NamedTuple):
    """This is what a model made of one piece of a clip."""

    text: str
    loss: Callable[[str], float]  # of any text, in nats. It is NaN if the model cannot write that
    # The loss at the threshold. It owes nothing to a corpus, and so excuses no bad one.
    telling_loss: float


def joined(texts: list[str]) -> str:
    return " ".join(filter(None, texts))


def scores(transcript: str, hearings: list[Hearing]) -> Scores:
    pieces = [each._replace(loss=functools.cache(each.loss)) for each in hearings]
    of_words, is_supported, worst = np.zeros(len(words_of(transcript)[0])), True, Scores(asr_mismatch=0.0)
    for difference in differences(transcript, joined([each.text for each in pieces])):
        written, heard = difference
        tried = _losses(written, heard, pieces) if difference.is_comparable else ()
        loss, weight = min((each for each in tried if np.isfinite(each[0])), default=(np.nan, np.nan))
        # Words that are spelt much alike are likelier a variant, or a name that the model cannot spell.
        score = THRESHOLD * max(loss, 0) * weight * difference.distance
        of_words[written.first : written.end] = score = score * (_WEIGHT_OF_A_GAP if written.is_empty else 1)
        is_supported &= loss <= _SUPPORTED_LOSS
        if score > (worst.asr_mismatch or 0):
            worst = Scores(round(score, 2), written.first, written.end, heard.quoted)
    return worst._replace(asr_word_scores=of_words.astype("<f2").tobytes(), asr_supports=is_supported)


def _losses(written: Stretch, heard: Stretch, pieces: list[Hearing]) -> Iterator[tuple[float, float]]:
    """Yields the loss and its weight for each way to write the words. No stretch may span two pieces."""
    start = 0
    for piece in pieces:
        first, end = (bisect_left(heard.words, (at,)) for at in (start, start + len(piece.text)))
        if first <= heard.first and heard.end <= end:
            words = [(begins - start, ends - start) for begins, ends in heard.words[first:end]]
            own = piece.loss(piece.text)
            doubt = own / max(len(piece.text), 1) / _DOUBLING_DOUBT
            for text in _rewritten(
                Stretch(piece.text, words, heard.first - first, heard.end - first), written
            ):
                yield piece.loss(text) - own, 1 / (1 + doubt) / piece.telling_loss
        start += len(piece.text) + bool(piece.text)


def _rewritten(heard: Stretch, written: Stretch) -> Iterator[str]:
    """Yields the model's text with the transcript's words, in each way that it might write them."""
    text, (start, end) = heard.text, heard.span
    plain = " ".join(written.spoken).replace("’", "'")
    forms = [plain.lower(), plain.capitalize(), written.quoted] * (not text.isupper())
    forms += [plain.upper()] * (text == text.upper())
    # Punctuation may belong before or after the words that are added or taken out.
    if heard.is_empty:
        places = [(heard.before, heard.before), (heard.after, heard.after)]
    else:
        places = [(start, heard.after), (heard.before, end)] if written.is_empty else [(start, end)]
    space = " " * (heard.is_empty and " " in text + written.text)
    for first, last in places:
        for form in forms:
            spaced = space + form if first == heard.before else form + space
            yield " ".join((text[:first] + spaced + text[last:]).split())
