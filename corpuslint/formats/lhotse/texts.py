"""Giving each supervision of a cut its share of the transcript, after a fix has changed that."""

import bisect
import difflib
import itertools
import re

_WORD = re.compile(r"\S+")


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def shared_out(texts: list[str], fixed: str) -> list[str]:
    """`fixed` was made from the texts joined by spaces. Every word of it goes to exactly one of them."""
    if len(texts) == 1:
        return [fixed]
    words = list(_WORD.finditer(fixed))
    old = [[_letters(word) for word in text.split()] for text in texts]
    before, after = list(itertools.chain(*old)), [_letters(word[0]) for word in words]
    ends = list(itertools.accumulate(map(len, old)))[:-1]
    if before != after:
        changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
        starts = [change[1] for change in changes]
        for at, end in enumerate(ends):
            _, first, last, new_first, new_last = changes[bisect.bisect_right(starts, end) - 1]
            ends[at] = new_first + _same_share(before[first:last], end - first, after[new_first:new_last])
    bounds = itertools.pairwise(itertools.accumulate([0, *ends, len(words)], max))
    return [
        fixed[words[first].start() : words[last - 1].end()] if last > first else "" for first, last in bounds
    ]


def _same_share(before: list[str], count: int, after: list[str]) -> int:
    """How many words of `after` hold the share of letters that the first `count` of `before` do."""
    if len(before) == len(after):
        return count
    share = sum(map(len, before[:count])) / max(sum(map(len, before)), 1)
    letters = list(itertools.accumulate(map(len, after), initial=0))
    return min(range(len(letters)), key=lambda at: abs(letters[at] - share * letters[-1]))
