"""What every kind of label set can answer."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from corpuslint.schema.arrays import Mask, Positions, utf8_bytes
from corpuslint.text.census import Census, count_repeats


class LabelCounts(NamedTuple):
    labels: Positions
    repeats: Positions
    unknown: Mask | None = None  # rows with an unknown id, where the characters alone cannot tell


class LabelFault(NamedTuple):
    line: int | None
    fatal: bool
    message: str


class Labels:
    """Characters, with no alphabet to check them against."""

    name = "characters"
    restricts = False  # whether `lacks` can ever be true
    path: str | None = None
    library: str | None = None  # an optional one that it needs
    faults: tuple[LabelFault, ...] = ()
    tags: frozenset[str] = frozenset()  # longer tokens that it matches whole, such as [noise]
    reserved: Mapping[str, str] = {"▁": "SentencePiece's word separator"}  # what each is, in words

    def lacks(self, character: str) -> bool:
        return False

    def count(self, census: Census) -> LabelCounts | None:
        return LabelCounts(np.diff(census.offsets), count_repeats(census.codes, census.offsets))


class Bytes(Labels):
    name = "UTF-8 bytes"

    def count(self, census: Census) -> LabelCounts:
        octets, offsets = utf8_bytes(census.texts)
        return LabelCounts(np.diff(offsets), count_repeats(octets, offsets))


class UnknownSubwords(Labels):
    name = "subwords (no tokenizer given)"

    def count(self, census: Census) -> None:
        return None
