"""Which rows of an audio folder `datasets` skips.

One name with a word such as `test` is enough for it to load only the splits that such names give. A row
keeps its text only if its metadata file lies inside one of them.
"""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

import pyarrow.compute as pc

from corpuslint.formats.huggingface.cards import README, listed, read_card
from corpuslint.formats.huggingface.layout import (
    METADATA,
    SPLIT_FILE,
    SPLIT_FOLDER,
    metadata_inside,
    patterns_in,
)
from corpuslint.formats.paths import files_in
from corpuslint.formats.patterns import routes_matching
from corpuslint.formats.reading import Dialect, Input
from corpuslint.formats.roles import split_folders
from corpuslint.schema.arrays import Array, value_counts
from corpuslint.schema.wording import count
from corpuslint.storage import files

_DEEPEST = 16
_NAMES_A_SPLIT = f"^(?:{SPLIT_FOLDER.pattern}|(?:[^/]+/)*{SPLIT_FILE.pattern})"


class NearbySplit(Dialect, omit_defaults=True):
    nearby_split: str = ""  # the folder of a split elsewhere in the dataset


class SplitsBelow(Dialect, omit_defaults=True):
    has_splits_below: bool = False  # some of its clips lie in the folder of a split, below the metadata


def _configs_in(folder: str) -> list[dict[str, Any]]:
    try:
        cards = map(read_card, files_in(folder, [README]))
        return [config for card in cards for config in listed(card.data.get("configs"))]
    except (OSError, ValueError):
        return []


def _patterns(configs: list[dict[str, Any]]) -> list[str]:
    return [each for config in configs for of_split in patterns_in(config).values() for each in of_split]


def why_skipped(folder: str, route: str, telling_names: Iterable[str | None]) -> str | None:
    """Returns why `datasets`, given the folder, would not read the metadata file at this route.

    `telling_names` are those in the folder that have the word of a split.
    """
    configs = _configs_in(folder)
    if len(configs) > 1 or any(each.get("data_dir") for each in configs):
        return None  # their author has chosen what belongs to each
    if patterns := _patterns(configs):
        is_listed = any(routes_matching(each, [route]) for each in patterns)
        return None if is_listed else f"the data_files of the {README} leave out {route}"
    name = None if SPLIT_FOLDER.match(route) else next(filter(None, telling_names), None)
    return name and f"it takes {name[:200]} for a split, and reads only the metadata inside such splits"


class SkippedRows:
    """Takes in the file names of one metadata file, as they are read."""

    def __init__(self, input: Input) -> None:
        self._input, self._top = input, input.folder or os.path.dirname(input.path)
        self._route = input.path.removeprefix(self._top + "/")
        self._rows_in = Counter[str]()  # by folder
        self._telling_name: str | None = None
        # A server need not list its folders, and of the remote ones `datasets` is given only the Hub's.
        self._can_list = self._top.startswith("hf://") or os.access(self._top, os.R_OK)

    def add(self, names: Array) -> None:
        names = names.drop_null()
        self._rows_in.update(value_counts(pc.replace_substring_regex(names, "[^/]*$", "")))
        telling = names.filter(pc.match_substring_regex(names, _NAMES_A_SPLIT))
        self._telling_name = self._telling_name or next(iter(telling[:1].to_pylist()), None)

    def has_false_split(self) -> bool:
        """Tells whether a folder such as `train_station` has the word of a split by chance."""
        return self._input.dialect_as(SplitsBelow).has_splits_below and not split_folders(self._rows_in)[1]

    def other_metadata(self) -> list[str]:
        """Returns the routes of the files below this one that describe other clips."""
        used = {os.path.normpath(folder).partition("/")[0] for folder in self._rows_in}
        here = os.path.dirname(self._input.path)
        paths = metadata_inside(here, 2, used) if self._can_list else ()
        return [path.removeprefix(f"{here}/") for path in paths]

    def finding(self) -> str | None:
        if not self._can_list:
            return None
        nearby = self._input.dialect_as(NearbySplit).nearby_split
        names = itertools.chain((nearby, self._telling_name), self._telling_neighbours())
        if not (cause := why_skipped(self._top, self._route, names)) or not (rows := self._count()):
            return None
        return f"datasets loses the text of {count(rows, 'row')}: {cause}. Train on the clean copy."

    def _telling_neighbours(self) -> Iterator[str]:
        for name in files.listing(self._top):
            if name[0] != "." and SPLIT_FOLDER.match(f"{name}/"):
                path = os.path.join(self._top, name)
                if files.listing(path) if files.is_folder(path) else SPLIT_FILE.match(name):
                    yield name

    def _count(self) -> int:
        """Leaves out the rows that a deeper metadata file describes again, as it does in a clean copy."""
        here = os.path.dirname(self._input.path)
        inner = {
            each for folder in self._rows_in for each in PurePosixPath(folder, "_").parents[-_DEEPEST:-1]
        }
        described = tuple(f"{each}/" for each in inner if files_in(f"{here}/{each}", METADATA))
        return sum(rows for folder, rows in self._rows_in.items() if not folder.startswith(described))
