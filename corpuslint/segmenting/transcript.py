"""A long text as words and states, with the kind of break between each two words."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import TRAIT_VALUES, States, states_of
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting import Passage, Recording
from corpuslint.segmenting.layout import Break, asides_in, break_of, syllable_starts, unwrapped
from corpuslint.segmenting.speech import Speech
from corpuslint.text.characters import is_unspaced

FOLDS = 4
_STATES_OF_A_FOLD = 150  # in a row: about a sentence


class Transcript:
    """What is plainly not to be spoken is set aside. The rest is in `words`, with a pause before each.

    `words` and `asides` are spans of `text`. `pauses`, `breaks` and `splits` have a value for each boundary.
    """

    def __init__(self, passages: Sequence[Passage]) -> None:
        texts = ["\n".join(each.text.splitlines()) + " \n" for each in passages]
        self.text = "".join(texts)
        asides = np.array(asides_in(self.text), np.intp).reshape(-1, 3)
        self.asides = asides[:, :2]
        parts = _cut(self.text, self.asides.ravel().tolist())
        parts[1::2] = (" " * len(each) for each in parts[1::2])
        self.words, self.states = _pronounced(spoken := "".join(parts))
        self.pauses = np.flatnonzero(self.states.is_pause)
        self.breaks, self.splits = _boundaries(spoken, self.words)

        self._passage_starts = np.cumsum([0, *map(len, texts)])
        self.passage_bounds = self._boundary_at(self._passage_starts)
        self.passage_times = np.array([each.start for each in passages], float)  # NaN where there is none
        is_turn = np.array([a.speaker != b.speaker for a, b in itertools.pairwise(passages)], bool)
        turns = [*self.passage_bounds[1:-1][is_turn], *self._boundary_at(asides[asides[:, 2] > 0, 0])]
        self.breaks[turns] = Break.TURN

    def __len__(self) -> int:
        return len(self.words)

    def _boundary_at(self, characters: ArrayLike) -> Positions:
        """Gives the boundary before the first word that starts at each of these or later."""
        return np.asarray(np.searchsorted(self.words[:, 0], characters))

    def passage_at(self, character: int) -> int:
        return int(np.searchsorted(self._passage_starts, character, "right")) - 1

    def quoted(self, first: int, last: int) -> str:
        """Returns the text between two boundaries, on one line and without what is set aside."""
        start, end = self.splits[[first, last]]
        own = self.asides[slice(*np.searchsorted(self.asides[:, 0], [start, end]))]
        return unwrapped("".join(_cut(self.text[start:end], (own - start).ravel().tolist())[::2]))

    def states_in(self, words: Positions) -> Positions:
        """Lists the states of these words, which may be in any order, with a pause around each."""
        firsts, sizes = self.pauses[words], self.pauses[words + 1] - self.pauses[words]
        ends = np.cumsum(sizes)
        states = np.arange(ends[-1]) + np.repeat(firsts - ends + sizes, sizes)
        return np.append(states, self.pauses[words[-1] + 1])


class Reading(NamedTuple):
    """A reading is a recording with its text, as the aligner takes them."""

    speech: Speech
    transcript: Transcript

    @classmethod
    def of(cls, recording: Recording) -> "Reading":
        return cls(Speech.load(recording.features), Transcript(recording.passages))


def _cut(text: str, places: list[int]) -> list[str]:
    return [text[start:end] for start, end in itertools.pairwise([0, *places, len(text)])]


def _pronounced(text: str) -> tuple[Positions, States]:
    """Gives the span of each word, and the states. Those take turns among the folds of the model."""
    # The short words of a heading in capitals are no initials.
    lines = (
        line.lower() if line.isupper() and len(line.lower()) == len(line) else line
        for line in text.split("\n")
    )
    syllables = syllable_starts(text := "\n".join(lines))
    pronunciation = pronunciation_of(" ".join(_cut(text, syllables)))
    words = np.array(pronunciation.words, np.intp).reshape(-1, 2)
    words -= np.searchsorted(syllables + np.arange(len(syllables)), words)
    states = states_of(pronunciation)
    folds = np.arange(len(states), dtype=np.int32) // _STATES_OF_A_FOLD + states.key % FOLDS
    folds = folds % FOLDS * ~states.is_pause  # all folds share the pause
    states.traits[:] += TRAIT_VALUES * folds[:, None]
    return words, states


def _boundaries(text: str, words: Positions) -> tuple[Positions, Positions]:
    """Gives the break at each boundary, and the character at which the text is parted there."""
    ends, starts = np.append(0, words[:, 1]), np.append(words[:, 0], len(text) - 1)
    lacks_spaces = functools.cache(is_unspaced)
    inner = (
        break_of(text[end:start], lacks_spaces(text[end - 1]) or lacks_spaces(text[start]))
        for end, start in zip(ends[1:-1].tolist(), starts[1:-1].tolist(), strict=True)
    )
    outer = (Break.TURN, 0), (Break.TURN, len(text) - ends[-1])
    breaks, closings = np.array([outer[0], *inner, outer[1]][: len(ends)], np.intp).T
    return breaks, ends + closings
