"""A long text as words and states, with what its layout says about the place between each two words."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import TRAIT_VALUES, Indices, States, states_of
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting import Passage
from corpuslint.text.characters import Translation, is_unspaced, on_one_line
from corpuslint.text.markers import CELL_ERROR, PLACEHOLDER, markers_in

Span = tuple[int, int]

FOLDS = 4
_STATES_OF_A_FOLD = 150  # in a row: about a sentence


class Break(IntEnum):
    """This says what stands at a boundary, which is the place before a word or after the last."""

    NONE = 0  # a hyphen or the like, at which nothing is cut
    SYLLABLE = 1  # in a script without spaces
    WORD = 2
    CLAUSE = 3
    LINE = 4  # or the end of a cue
    SENTENCE = 5
    PARAGRAPH = 6
    PAGE_NUMBER = 7
    TURN = 8  # another speaker, a tag or an end of the text, which no segment spans


_FULL_STOP = re.compile("[.!?…。！？｡؟۔।॥።፧։။។᠃]")
_OPENING = "([{«‹“‘„‚「『（《〈【¿¡"
_CLOSING = re.compile(
    rf"(?:\S*(?=\s)|[^{re.escape(_OPENING)}]*)(?:[^\S\n]+[^\w\s{re.escape(_OPENING)}\"'–—-]+(?=\s))*"
)
_TIME = r"[(\[]?\d{1,2}(?::\d\d){1,2}(?:[.,]\d+)?[)\]]?"
_LABEL = re.compile(
    rf"(?m)^[^\S\n]*(?:(?:>>|[-–—]|{_TIME})[^\S\n]*)?"
    rf"([^\W\d][\w.'’-]*(?: [\w.'’-]+){{0,2}}) ?(?:{_TIME})?(?::(?=\s)|：)"
)
_TIME_STAMP = re.compile(rf"(?m)^[^\S\n]*{_TIME}(?=\s)")
_FEWEST_STAMPS, _FEWEST_LABELS, _FEWEST_CASELESS_LABELS = 3, 2, 3
_NO_WORDS = re.compile(r"(?m)^(?=.*\S)(?:[^\w\n]|[\d_])*(?:[IVXLC]{2,7}(?:[^\w\n]|[\d_])*)?$")
# Of a text in which each character has become its kind. A syllable starts with a vowel that is written
# first, or with a letter that carries a sign, unless that letter ends a cluster.
_SYLLABLE = re.compile(r"(?<=[lrmv])(?=e|[lr]r?[mv])(?<!l(?=r))|(?<=k|m)(?=k)")


def _kind(character: str) -> str:
    if "ぁ" <= character <= "ー" and character.isalpha():
        return "m" if character in "ゃゅょぁぃぅぇぉャュョァィゥェォっッー" else "k"
    if not is_unspaced(character) or unicodedata.east_asian_width(character) == "W":
        return " "
    kinds = (("e", "เแโใไເແໂໃໄ"), ("v", "ะาำະາຳ"), ("r", "รลวຣລວ"), ("s", "្္"))
    usual = "m" if unicodedata.category(character)[0] == "M" else "l"
    return next((kind for kind, members in kinds if character in members), usual)


_KINDS = Translation(_kind)


class Transcript:
    """What is plainly not to be spoken is set aside. The rest is in `words`, with a pause before each."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        texts = ["\n".join(each.text.splitlines()) for each in passages]
        self.text = "\n".join(texts)
        self.passage_starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        self.passage_times = np.array([each.start for each in passages], float)  # NaN where there is none
        asides = _merged(sorted(_asides(self.text)))
        self.asides = np.array([span for span, _ in asides], int).reshape(-1, 2)
        spoken = " ".join(self.text[a:b].ljust(c - a - 1) for a, b, c in self._between_asides())[
            : len(self.text)
        ]
        self.words, self.states = _pronounced(spoken)
        self.pauses = np.flatnonzero(self.states.is_pause).astype(np.int32)
        ends, starts = np.append(0, self.words[:, 1]), np.append(self.words[:, 0], len(spoken))
        between = [
            _boundary(
                spoken[a:b], a > 0 and (is_unspaced(spoken[a - 1]) or is_unspaced(spoken[b : b + 1] or " "))
            )
            for a, b in zip(ends.tolist(), starts.tolist(), strict=True)
        ]
        self.breaks, closings = np.array(between).T
        self.splits = ends + closings  # where the text is parted at each boundary
        self.splits[0], self.splits[-1] = 0, len(self.text) * bool(len(self.words))
        kinds = [kind for _, kind in asides]
        np.maximum.at(self.breaks, self.boundary_at(self.asides[:, 0]), np.array(kinds, int))
        turns = [
            place + 1 for place, (a, b) in enumerate(itertools.pairwise(passages)) if a.speaker != b.speaker
        ]
        self.passage_bounds = self.boundary_at(self.passage_starts)
        self.breaks[[0, -1, *self.passage_bounds[turns]]] = Break.TURN

    def _between_asides(self) -> Iterator[tuple[int, int, int]]:
        starts, ends = self.asides.T.tolist()
        return zip([0, *ends], [*starts, len(self.text)], [*ends, len(self.text) + 1], strict=True)

    def __len__(self) -> int:
        return len(self.words)

    def boundary_at(self, characters: NDArray) -> NDArray[np.intp]:
        """Gives the boundary before the first word that starts at each of these or later."""
        return np.searchsorted(self.words[:, 0], characters)

    def passage_at(self, character: int) -> int:
        return int(np.searchsorted(self.passage_starts, character, "right")) - 1

    def quoted(self, first: int, last: int) -> str:
        """Returns the text between two boundaries, on one line and without what is set aside."""
        start, end = self.splits[[first, last]].tolist()
        own = self.asides[
            np.searchsorted(self.asides[:, 1], start, "right") : np.searchsorted(self.asides[:, 0], end)
        ]
        bounds = [start, *own.ravel().tolist(), end]
        return on_one_line("\n".join(self.text[a:b] for a, b in zip(bounds[::2], bounds[1::2], strict=True)))

    def states_in(self, words: Positions) -> Indices:
        """Lists the states of these words, which may be in any order, with a pause around each."""
        firsts, sizes = self.pauses[words], self.pauses[words + 1] - self.pauses[words]
        ends = np.cumsum(sizes)
        return np.append(
            np.arange(ends[-1]) + np.repeat(firsts - ends + sizes, sizes), self.pauses[words[-1] + 1]
        )


def _asides(text: str) -> Iterator[tuple[Span, Break]]:
    """Finds tags, speakers' names, time stamps, and lines without a word, such as page numbers."""
    for marker in markers_in(text):
        if marker.kind in (PLACEHOLDER, CELL_ERROR) or marker.text[0] in ">♪♫":
            yield (marker.start, marker.start + len(marker.text)), Break.TURN
    labels = list(_LABEL.finditer(text))
    times = Counter(label[1] for label in labels)
    for label in labels:
        is_name = all(not word[0].islower() for word in label[1].split())
        fewest = _FEWEST_LABELS if label[1][0].isupper() else _FEWEST_CASELESS_LABELS
        if is_name and times[label[1]] >= fewest:
            yield label.span(), Break.TURN
    if len(stamps := list(_TIME_STAMP.finditer(text))) >= _FEWEST_STAMPS:
        yield from ((stamp.span(), Break.PAGE_NUMBER) for stamp in stamps)
    yield from ((line.span(), Break.PAGE_NUMBER) for line in _NO_WORDS.finditer(text))


def _merged(asides: list[tuple[Span, Break]]) -> list[tuple[Span, Break]]:
    merged: list[tuple[Span, Break]] = []
    for (start, end), kind in asides:
        if merged and start <= merged[-1][0][1]:
            (start, earlier_end), earlier_kind = merged.pop()
            end, kind = max(end, earlier_end), max(kind, earlier_kind)
        merged.append(((start, end), kind))
    return merged


def _is_a_heading(line: str) -> bool:
    """Tells whether it is all in capitals, so that its short words are no initials."""
    return line.isupper() and len(line.lower()) == len(line)


def _pronounced(text: str) -> tuple[NDArray[np.intp], States]:
    """Gives the span of each word, and the states. A long phrase without spaces becomes its syllables.

    The states take turns among the folds, each of which has its own rows in the model.
    """
    text = "\n".join(line.lower() if _is_a_heading(line) else line for line in text.split("\n"))
    kinds = "" if text.isascii() else text.translate(_KINDS)
    cuts = [each.start() for each in _SYLLABLE.finditer(kinds)]
    pronunciation = pronunciation_of(
        " ".join(text[a:b] for a, b in itertools.pairwise([0, *cuts, len(text)]))
    )
    words = np.array(pronunciation.words, np.intp).reshape(-1, 2)
    words -= np.searchsorted(cuts + np.arange(len(cuts)), words)
    states = states_of(pronunciation)
    folds = np.arange(len(states), dtype=np.int32) // _STATES_OF_A_FOLD % FOLDS * ~states.is_pause
    states.traits[:] += TRAIT_VALUES * folds[:, None]
    return words, states


@functools.lru_cache(maxsize=4096)
def _boundary(between: str, is_unspaced: bool) -> tuple[Break, int]:
    """Reads what stands between two words, and counts the characters that belong to the first."""
    marks = between.strip()
    closing = between.find("\n") if "\n" in between else len((_CLOSING.match(between) or [""])[0])
    if between == "-\n" or (marks == between and not is_unspaced):
        return Break.NONE, closing
    kinds = (
        (Break.PARAGRAPH, between.count("\n") > 1),
        (Break.SENTENCE, _FULL_STOP.search(marks)),
        (Break.LINE, "\n" in between),
        (Break.CLAUSE, marks or (between and is_unspaced)),
        (Break.WORD, between),
    )
    return next((kind for kind, holds in kinds if holds), Break.SYLLABLE), closing
