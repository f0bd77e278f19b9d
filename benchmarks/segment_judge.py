"""Judging segments by how their recording was built: a right one has exactly the words spoken in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from joined import Recording, Words, unspaced

TOLERANCE = 0.1  # seconds, by which a cut may reach into a word


def starts_in(text: str, kept: Sequence[str], left_out: Sequence[str]) -> list[int]:
    """Merges the texts of the two files into the input's, and gives the place of each one that is kept."""
    text, sides = unspaced(text), [list(map(unspaced, kept)), list(filter(None, map(unspaced, left_out)))]
    # Both files may go on with the same words, so a wrong choice has to be taken back.
    waiting, seen = [(0, (0, 0), ())], set()
    while waiting:
        place, taken, starts = waiting.pop()
        if place == len(text) and taken == tuple(map(len, sides)):
            return list(starts)
        for side, after in enumerate([(taken[0] + 1, taken[1]), (taken[0], taken[1] + 1)]):
            for piece in sides[side][taken[side] : after[side]]:
                if after not in seen and text.startswith(piece, place):
                    seen.add(after)
                    waiting.append((place + len(piece), after, starts if side else (*starts, place)))
    raise AssertionError(f"The two files do not hold each word once and in order: {text[:60]}...")


def verdicts(segments: pd.DataFrame, words: Words, tolerance: float) -> pd.DataFrame:
    """Takes segments with their `place` in the text, and counts the `words` of each and their faults."""
    (first, last, start, end), found = words.T, []
    middle, is_spoken = (start + end) / 2, ~np.isnan(start)
    for each in segments.itertuples():
        stop = each.place + len(unspaced(each.text))
        is_written = (last >= each.place) & (first < stop)
        is_inside = (each.start <= middle) & (middle <= each.end)
        is_touched = np.minimum(end, each.end) - np.maximum(start, each.start) > tolerance
        is_whole = (start >= each.start - tolerance) & (end <= each.end + tolerance)
        is_whole &= (first >= each.place) & (last < stop)
        is_cut = np.where(is_written, is_inside & ~is_whole, is_touched & ~is_inside)
        counted = is_written & is_spoken, is_written & ~is_inside, is_inside & ~is_written, is_cut
        found.append(list(map(np.count_nonzero, counted)))
    counts = pd.DataFrame(found, segments.index, ["words", "unspoken", "unwritten", "cut"], dtype=int)
    return segments.join(counts).assign(right=counts.iloc[:, 1:].sum(axis=1) == 0)


def tables(output: Path) -> list[pd.DataFrame]:
    """Reads the segments and what is left out, with the name of each row's recording as its `path`."""
    found = [
        pd.read_csv(
            output / name, dtype={"text": str}, keep_default_na=False, na_values={"start": "", "end": ""}
        )
        for name in ("segments.csv", "left-out.csv")
    ]
    return [each.assign(path=[Path(path).stem for path in each["path"]]) for each in found]


def placed(name: str, text: str, segments: pd.DataFrame, left_out: pd.DataFrame) -> pd.DataFrame:
    own, others = segments[segments["path"] == name], left_out[left_out["path"] == name]
    return own.assign(place=starts_in(text, own["text"], others["text"]))


def shared(words: Words) -> Words:
    """Gives the words that are both written and spoken."""
    return words[~np.isnan(words).any(axis=1)]


COLUMNS = "Segments | Mean length | Right | Words kept"


def cells(judged: pd.DataFrame, recordings: Sequence[Recording]) -> str:
    total, kept = sum(len(shared(each.words)) for each in recordings), judged["words"].sum()
    if judged.empty:
        return f"0 | | | 0 of {total:,}"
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
