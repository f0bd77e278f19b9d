"""The stretches in which a recogniser's words are not those of the transcript."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from anyascii import anyascii

from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.second_opinion.agreement import as_spoken
from corpuslint.text.characters import script

Span = tuple[int, int]


class Stretch(NamedTuple):
    """A stretch is some words of a text, from `first` to before `end`, or the place between two."""

    text: str
    words: list[Span]  # of the whole text
    first: int
    end: int

    @property
    def span(self) -> Span:
        if self.first == self.end:
            return self.before, self.before
        return self.words[self.first][0], self.words[self.end - 1][1]

    @property
    def before(self) -> int:
        """Returns where the word before it ends."""
        return self.words[self.first - 1][1] if self.first else 0

    @property
    def after(self) -> int:
        """Returns where the word after it starts."""
        return self.words[self.end][0] if self.end < len(self.words) else len(self.text)

    @property
    def quoted(self) -> str:
        return self.text[slice(*self.span)]


class Difference(NamedTuple):
    written: Stretch
    heard: Stretch


def _key(word: str) -> str:
    """Chinese characters count by their sound, since a model may write them simplified or traditional."""
    return anyascii(word) if script(word[0]) == "CJK" else as_spoken(word)


def words_of(text: str) -> tuple[list[Span], list[str]]:
    """Returns where each word lies, and what is left of it without case, punctuation and vowel points."""
    spans = pronunciation_of(text).words
    return spans, [_key(text[start:end]) for start, end in spans]


def differences(transcript: str, heard: str) -> Iterator[Difference]:
    """Yields the stretches whose letters differ. Spaces do not count, so "to day" is "today"."""
    from rapidfuzz.distance import LCSseq

    (ours, our_keys), (theirs, their_keys) = words_of(transcript), words_of(heard)
    steps = LCSseq.opcodes(our_keys, their_keys)
    for is_same, group in itertools.groupby(steps, lambda step: step.tag == "equal"):
        first, *_, last = list(group) * 2
        written, said = (first.src_start, last.src_end), (first.dest_start, last.dest_end)
        if not is_same and "".join(our_keys[slice(*written)]) != "".join(their_keys[slice(*said)]):
            yield Difference(Stretch(transcript, ours, *written), Stretch(heard, theirs, *said))
