"""What every kind of label set can answer, and the vocabulary of `--lang`."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.schema.arrays import Mask, Positions, utf8_bytes
from corpuslint.text.census import Census, count_repeats


def read_words(lang: str) -> pa.Array:
    path = Path(lang, "words.txt")
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise UsageError(f"--lang: cannot read {path}: {error.strerror}.") from None
    return pa.array([line.split()[0].decode(errors="replace") for line in lines if line.strip()], pa.string())


class LabelCounts(NamedTuple):
    labels: Positions
    repeats: Positions
    unknown: Mask | None = None  # rows with an unknown id, where the characters alone cannot tell


class LabelFault(NamedTuple):
    line: int | None
    fatal: bool
    message: str


class Labels:
    """These labels are characters, with no alphabet to check them against."""

    name = "characters"
    restricts = False  # whether `lacks` can ever be true
    upper_cases = False  # a text, before it looks anything up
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
