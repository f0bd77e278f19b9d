"""The stretches in which a recogniser's words are not those of the transcript."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from anyascii import anyascii

from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.second_opinion.agreement import as_spoken
from corpuslint.text.characters import script

Span = tuple[int, int]

_LONGEST_ABBREVIATION = 4


class Stretch(NamedTuple):
    """A stretch is some words of a text, from `first` to before `end`, or the place between two."""

    text: str
    words: list[Span]  # of the whole text
    first: int
    end: int

    @property
    def is_empty(self) -> bool:
        return self.first == self.end

    @property
    def span(self) -> Span:
        if self.is_empty:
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

    @property
    def spoken(self) -> list[str]:
        """Returns its words without the tags."""
        words = (self.text[start:end] for start, end in self.words[self.first : self.end])
        return [word for word in words if _key(word)]

    @property
    def letters(self) -> str:
        return "".join(map(_key, self.spoken))

    def may_stand_for(self, other: "Stretch") -> bool:
        """Tells whether it has a number, a sign or a tag, or abbreviates the other, as Mr and BBC do."""
        letters, words = self.letters, self.spoken
        if len(words) < self.end - self.first or any(map(str.isdigit, letters)):
            return True
        if len(words) != 1 or len(letters) > min(len(other.letters), _LONGEST_ABBREVIATION):
            return False
        are_initials = len(letters) > 1 and words[0].isupper() and not self.text.isupper()
        has_dot = self.end < len(self.words) and self.text.startswith(".", self.span[1])
        has_no_vowel = letters.isascii() and set(letters).isdisjoint("aeiouy")
        return are_initials or ((has_dot or has_no_vowel) and letters[0] == other.letters[0])


class Difference(NamedTuple):
    written: Stretch
    heard: Stretch

    @property
    def is_comparable(self) -> bool:
        """Tells whether other letters mean other speech."""
        written, heard = self
        if not (written.letters and heard.letters):
            return written.is_empty or heard.is_empty
        return not (written.may_stand_for(heard) or heard.may_stand_for(written))

    @property
    def distance(self) -> float:
        """Returns the share of the letters that differ."""
        from rapidfuzz.distance import Levenshtein

        return Levenshtein.normalized_distance(self.written.letters, self.heard.letters)


def _key(word: str) -> str:
    """Chinese characters count by their sound, since a model may write them simplified or traditional."""
    return anyascii(word) if script(word[0]) == "CJK" else as_spoken(word)


def words_of(text: str) -> tuple[list[Span], list[str]]:
    """Returns where each word lies, and what is left of it without case, punctuation and vowel points."""
    spans = pronunciation_of(text).words
    return spans, [_key(text[start:end]) for start, end in spans]


def _shared(ours: list[str], theirs: list[str]) -> Iterator[tuple[int, int]]:
    """Pairs the words that both have. It aligns letters: by words, any "the" would do for another."""
    from rapidfuzz.distance import Levenshtein

    our_starts, their_starts = (
        list(itertools.accumulate((len(word) + 1 for word in words), initial=0)) for words in (ours, theirs)
    )
    their_word_at = {start: place for place, start in enumerate(their_starts[:-1])}
    for start, other, size in Levenshtein.opcodes(" ".join(ours), " ".join(theirs)).as_matching_blocks():
        for own in range(bisect_left(our_starts, start), bisect_right(our_starts, start + size + 1) - 1):
            place = their_word_at.get(our_starts[own] - start + other)
            if place is not None and ours[own] == theirs[place]:
                yield own, place


def differences(transcript: str, heard: str) -> Iterator[Difference]:
    """Yields the stretches whose letters differ. Spaces do not count, so "to day" is "today"."""
    from rapidfuzz.distance import Postfix, Prefix

    (ours, our_keys), (theirs, their_keys) = words_of(transcript), words_of(heard)
    pairs = [(-1, -1), *_shared(our_keys, their_keys), (len(ours), len(theirs))]
    for (own, other), (end, their_end) in itertools.pairwise(pairs):
        written, said = our_keys[own + 1 : end], their_keys[other + 1 : their_end]
        if "".join(written) != "".join(said):
            # The letters of a word may have been aligned with those of its neighbour.
            head = Prefix.similarity(written, said)
            tail = Postfix.similarity(written[head:], said[head:])
            yield Difference(
                Stretch(transcript, ours, own + 1 + head, end - tail),
                Stretch(heard, theirs, other + 1 + head, their_end - tail),
            )
