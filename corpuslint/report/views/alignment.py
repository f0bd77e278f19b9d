"""A row's words as the explorer, the page and notebooks show them: in its transcript, and along its audio."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.errors import UsageError
from corpuslint.report.alignment import Alignment, Utterance, alignments
from corpuslint.report.views.markup import MAX_TRANSCRIPT, marked
from corpuslint.report.views.words import Summary
from corpuslint.text.characters import visible

_CONTEXT = 60  # the characters that are shown after a doubtful word, however long the text


class Word(NamedTuple):
    """A word of the transcript, or the place of speech that has none."""

    first: int  # its characters
    last: int
    start: float
    end: float
    kind: str  # `spoken`, `unspoken` or `unwritten`
    is_doubtful: bool
    mismatch: float

    def described(self) -> dict[str, Any]:
        times = f"{self.start:.2f}–{self.end:.2f} s"
        title = {"spoken": times, "unspoken": "Not spoken", "unwritten": f"Speech with no text, {times}"}
        score = "" if math.isnan(self.mismatch) else f", mismatch {self.mismatch:.1f}"
        return {
            "start": self.start,
            "end": self.end,
            "kind": self.kind,
            "doubtful": self.is_doubtful,
            "title": title[self.kind] + score,
        }


def placed_words(folder: Path, summary: Summary, utterances: list[Utterance]) -> dict[int, list[Word]]:
    """Gives the words that have times, by row. A report whose evidence is gone is still shown."""
    words: dict[int, list[Word]] = {each["row"]: [] for each in utterances}
    aligned = [each for each in utterances if each["mismatch"] is not None]
    with contextlib.suppress(UsageError):
        for each, alignment in zip(aligned, alignments(folder, aligned), strict=True):
            words[each["row"]] = _placed(each, alignment, summary["settings"]["threshold"])
    return words


def _placed(utterance: Utterance, alignment: Alignment, thresholds: dict[str, float]) -> list[Word]:
    threshold, words = thresholds.get("mismatched-words", THRESHOLD), []
    for span, (start, end, score) in zip(alignment.words, alignment.figures.tolist(), strict=True):
        if end > start:
            words.append(Word(*span, start, end, "spoken", score > threshold, score))
        elif end == start:
            is_flagged = utterance["mismatch"] > thresholds.get("mismatched-transcript", THRESHOLD)
            words.append(Word(*span, start, end, "unspoken", score > threshold or is_flagged, score))
    if words and alignment.unwritten and (score := utterance["word_mismatch"]) > threshold:
        before = sum(each.start + each.end < sum(alignment.unwritten) for each in words)
        at = words[before - 1].last if before else words[0].first
        words.insert(before, Word(at, at, *alignment.unwritten, "unwritten", True, score))
    return words


def transcript_runs(
    text: str | None,
    columns: Collection[int],
    missing: set[str],
    words: list[Word],
    most: int = MAX_TRANSCRIPT,
) -> list[tuple[Any, Any]]:
    """Splits text as `marked` does, except that a word is a pair of its own runs and its description."""
    text, runs, done = text or "", list[tuple[Any, Any]](), 0
    most = max([most, *(each.last + _CONTEXT for each in words if each.is_doubtful)])

    def between(first: int, last: int) -> list[tuple[str, bool]]:
        return marked(text[first:last], {each - first for each in columns}, missing, most - first)

    for word in (each for each in words if each.last <= most):
        runs += [*between(done, word.first), (between(word.first, word.last), word.described())]
        done = word.last
    return runs + between(done, len(text))


def labels(text: str, words: list[Word]) -> list[dict[str, Any]]:
    """Labels the timeline. Words in a row that are not spoken lie on one spot, and so share a label."""
    return [each.described() | {"text": visible(text[each.first : each.last])} for each in _joined(words)]


def _joined(words: list[Word]) -> Iterator[Word]:
    for kind, group in itertools.groupby(words, lambda word: word.kind):
        run = list(group)
        if kind == "unspoken":
            worst = max(run, key=lambda word: (word.is_doubtful, word.mismatch))
            run = [worst._replace(first=run[0].first, last=run[-1].last)]
        yield from run
