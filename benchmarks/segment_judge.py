"""Judging segments by how their recording was built: a right one has exactly the words spoken in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joined import PLACES, TIMES, Recording, Words, unspaced
from numpy.typing import NDArray

from corpuslint import Segments

TOLERANCE = 0.1  # seconds, by which a cut may reach into a word


def owners(text: str, *sides: Sequence[str]) -> NDArray[np.intp]:
    """Merges lists of rows into the input's text. Gives each character its row in the first list, or -1.

    A row may come from inside one of another list, as a heading does that nobody speaks.
    """
    text, found = unspaced(text), np.empty(len(unspaced(text)), np.intp)
    words = [[(word, row) for row, each in enumerate(side) for word in each.split()] for side in sides]
    # Several lists may go on with the same word, so a wrong choice has to be taken back.
    waiting, seen = [(0, 0, -1, (0,) * len(sides))], set()
    while waiting:
        start, place, owner, taken = waiting.pop()
        found[start:place] = owner
        coming = [
            (count > 0 and own[count - 1][1] == own[count][1], side, *own[count])
            for side, (own, count) in enumerate(zip(words, taken, strict=True))
            if count < len(own)
        ]
        if place == len(text) and not coming:
            return found
        for _, side, word, row in sorted(coming):  # a row that has begun is tried first
            after = (*taken[:side], taken[side] + 1, *taken[side + 1 :])
            if after not in seen and text.startswith(word, place):
                seen.add(after)
                waiting.append((place, place + len(word), -1 if side else row, after))
    raise AssertionError(f"The two files do not hold each word once and in order: {text[:60]}...")


class Cut(NamedTuple):
    """These are the segments of one recording, and the one that each character of its text is in."""

    segments: pd.DataFrame
    owners: NDArray[np.intp]


def verdicts(cut: Cut, words: Words, tolerance: float) -> pd.DataFrame:
    """Counts the `words` of each segment, and those that are `unspoken` in it, `unwritten` or `cut`."""
    (start, end), found = words[:, TIMES].T, []
    first, last = np.append(cut.owners, -1)[np.nan_to_num(words[:, PLACES], nan=-1).astype(int).T]
    middle, is_spoken = (start + end) / 2, ~np.isnan(start)
    for number, each in enumerate(cut.segments.itertuples()):
        is_written = (first == number) | (last == number)
        is_inside = (each.start <= middle) & (middle <= each.end)
        is_touched = np.minimum(end, each.end) - np.maximum(start, each.start) > tolerance
        is_whole = (first == last) & (start >= each.start - tolerance) & (end <= each.end + tolerance)
        is_cut = np.where(is_written, is_inside & ~is_whole, is_touched & ~is_inside)
        counted = is_written & is_spoken, is_written & ~is_inside, is_inside & ~is_written, is_cut
        found.append(list(map(np.count_nonzero, counted)))
    counts = pd.DataFrame(found, cut.segments.index, ["words", "unspoken", "unwritten", "cut"], dtype=int)
    return cut.segments.join(counts).assign(right=counts.iloc[:, 1:].sum(axis=1) == 0)


def tables(output: Path) -> list[pd.DataFrame]:
    """Reads the segments and what is left out, with the name of each row's recording as its `path`."""
    found = Segments(output)
    return [
        each.assign(path=[Path(path).stem for path in each["path"]])
        for each in (found.segments, found.left_out)
    ]


def placed(name: str, text: str, segments: pd.DataFrame, left_out: pd.DataFrame) -> Cut:
    own, others = segments[segments["path"] == name], left_out[left_out["path"] == name]
    is_timed = others["start"].notna()
    return Cut(own, owners(text, own["text"], others["text"][is_timed], others["text"][~is_timed]))


def shared(words: Words) -> Words:
    """Gives the words that are both written and spoken."""
    return words[~np.isnan(words).any(axis=1)]


COLUMNS = "Segments | Mean length | Right | Words kept"


def cells(judged: pd.DataFrame, recordings: Sequence[Recording]) -> str:
    total, kept = sum(len(shared(each.words)) for each in recordings), judged["words"].sum()
    if judged.empty:
        return "0 | | | none"
    return (
        f"{len(judged):,} | {(judged['end'] - judged['start']).mean():.1f} s"
        f" | {judged['right'].mean():.1%} ({(~judged['right']).sum():,} wrong)"
        f" | {kept / max(total, 1):.1%} ({kept:,} of {total:,})"
    )


def list_wrong(judged: pd.DataFrame) -> None:
    for each in judged[~judged["right"]].itertuples():
        print(
            f"    {each.path} {each.start:.2f}-{each.end:.2f}: {each.unspoken} unspoken,"
            f" {each.unwritten} unwritten, {each.cut} cut: {each.text}"
        )
