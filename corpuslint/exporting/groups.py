"""Which rows must stay together, and where those must go that are tied to rows with a part.

Parts are numbers. Training is 0, and of two parts that want the same speaker or audio, the higher wins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.schema.arrays import Keys, Mask, Numbers, Positions
from corpuslint.schema.keys import components, firsts

Parts = NDArray[np.int16]
Link = Positions  # for each row, the first that has its speaker, say
FREE, OUT = -1, -2  # in place of a part
_MOST_PADDING = 0.5  # seconds, by which neighbouring segments may overlap


def link_of(keys: Keys) -> Link:
    return np.where(keys != 0, firsts(keys), np.arange(len(keys))) if keys.any() else np.arange(len(keys))


def overlap_link(recording: Keys, start: Numbers, end: Numbers) -> Link:
    """Links the spans of a recording that overlap by more than their padding."""
    file = link_of(recording)
    order = np.lexsort((start, file))
    start, end = (
        np.unique(file, return_inverse=True)[1][order] * 2 * (end.max() + 1) + each[order]
        for each in (start, end)
    )
    slack = np.minimum(np.minimum(end - start, np.roll(end - start, 1)) / 2, _MOST_PADDING)
    is_new = np.append(True, start[1:] >= np.maximum.accumulate(end)[:-1] - slack[1:])
    link = np.empty_like(file)
    link[order] = order[is_new][np.cumsum(is_new) - 1]
    return link


def grouped(links: Sequence[Link], among: Sequence[Mask]) -> Positions:
    """Returns the first row of each row's group. Each link joins only the rows that it is `among`."""
    count, own, other = len(links[0]), [], []
    for link, rows in zip(links, map(np.flatnonzero, among), strict=True):
        one = np.empty(count, np.intp)
        one[link[rows]] = rows
        own.append(rows := rows[one[link[rows]] != rows])
        other.append(one[link[rows]])
    return components(count, np.concatenate(own), np.concatenate(other))


def highest(link: Link, parts: Parts) -> Parts:
    """Returns for each row the highest part among the rows that it is linked with, itself included."""
    top, placed = np.full(len(link), FREE, np.int16), np.flatnonzero(parts >= 0)
    np.maximum.at(top, link[placed], parts[placed])
    return top[link]


def outranked(links: Sequence[Link], parts: Parts) -> Mask:
    return (parts >= 0) & np.any([highest(link, parts) > parts for link in links], axis=0)


class Ties(NamedTuple):
    parts: Parts
    groups: Positions  # of the rows that are still free


def follow_ties(links: Sequence[Link], pins: Parts, seconds: Numbers, targets: Numbers) -> Ties:
    """Gives a part to every row that is tied to a pinned one. What cannot go anywhere is left out."""
    parts = pins
    if (pins > 0).any():
        parts = np.where(pins > 0, highest(grouped(links, [pins > 0] * len(links)), pins), pins)
    owners = np.array([highest(link, parts) for link in links])
    wish = owners.max(axis=0)
    is_torn = ((owners >= 0) & (owners != wish)).any(axis=0)
    parts = np.where(((pins == 0) & (wish > 0)) | ((pins == FREE) & is_torn), OUT, parts)
    while True:
        loose = parts == FREE
        groups = grouped(links, list(loose & (owners < 0)))
        joint = highest(groups, np.where(loose, wish, FREE))
        whole, tied = (np.bincount(groups, seconds * rows)[groups] for rows in (loose, loose & (wish > 0)))
        # In a web of conversations, a few held-out speakers would take all the others with them.
        if not (cut := loose & (wish > 0) & (whole > np.maximum(2 * tied, targets[joint]))).any():
            return Ties(np.where(loose, np.where((wish >= 0) & (wish != joint), OUT, joint), parts), groups)
        parts = np.where(cut, OUT, parts)
