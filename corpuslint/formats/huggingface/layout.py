"""What `datasets` makes of the names in a folder: its splits, their files, and an audio folder's metadata."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow.compute as pc

from corpuslint.formats.fields import plain_name
from corpuslint.formats.huggingface.cards import (
    DEFAULT_CONFIG,
    DICT,
    INFO,
    OLD_INFOS,
    README,
    STATE,
    Card,
    config_name,
    listed,
    read_card,
)
from corpuslint.formats.huggingface.shards import has_suffix
from corpuslint.formats.paths import files_in, routes_in
from corpuslint.formats.patterns import routes_matching
from corpuslint.schema.arrays import Array, Mask, holds_any, mask
from corpuslint.schema.urls import is_on_web, is_url
from corpuslint.storage import files

PARQUET = "metadata.parquet"
METADATA = ("metadata.csv", "metadata.jsonl", PARQUET)
_FOLDERS_DEEP = 3
_SPLIT_WORD = r"(?:[^/]*[-._ 0-9])?(?:train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
# A name that has such a word makes its files a split, which only metadata of the same name describes.
SPLIT_FOLDER = re.compile(rf"(?:[^/]+/)*?(?P<split>{_SPLIT_WORD}(?:[-._ 0-9][^/]*)?)/")
SPLIT_FILE = re.compile(rf"{_SPLIT_WORD}[-._ 0-9]")


def is_metadata(path: str) -> bool:
    return files.name_of(path).removesuffix(".gz") in METADATA


def _folders_in(folder: str) -> list[str]:
    if is_url(folder):
        paths = (os.path.join(folder, name) for name in files.listing(folder) if name[0] != ".")
        return list(filter(files.is_folder, paths))
    if not os.access(folder, os.R_OK):
        return []
    with os.scandir(folder) as entries:
        return sorted(entry.path for entry in entries if entry.is_dir() and entry.name[0] != ".")


def metadata_below(folder: str, depth: int = _FOLDERS_DEEP) -> list[str]:
    if found := files_in(folder, METADATA):
        return found
    return metadata_inside(folder, depth) if depth else []


def metadata_inside(folder: str, depth: int, skipped: Collection[str] = ()) -> list[str]:
    """Looks in the folders of a folder. An earlier run's copies are no part of the corpus."""
    inner = (path for path in _folders_in(folder) if files.name_of(path) not in skipped)
    inner = (path for path in inner if not files_in(path, ["utterances.parquet"]))
    return [path for each in inner for path in metadata_below(each, depth - 1)]


def file_columns(columns: Sequence[str]) -> tuple[str, ...]:
    """Returns the columns that name files, the likeliest to be the speech first."""
    found = (name for name in columns if f"_{plain_name(name)}".endswith("_file_name"))
    return tuple(
        sorted(
            found, key=lambda name: (plain_name(name) != "file_name", not re.search("audio|wav|speech", name))
        )
    )


def refused(names: Array) -> Mask:
    names = pc.fill_null(names, "")
    if holds_any(names, ("..", ":", "\\")):
        return mask(pc.match_substring_regex(names, r"^[/\\]|^(\./)*\.\.[/\\]|://"))
    return mask(pc.starts_with(names, "/"))


_SHARDED = re.compile(r"(\w+(?:\.\w+)*)-[0-9]{5}-of-[0-9]{5}[^/]*")
_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_BY_KEYWORD = {split: re.compile(rf"(^|[-._ 0-9/])({words})[-._ 0-9/]") for split, words in _KEYWORDS.items()}


class Split(NamedTuple):
    """Its paths are routes from the dataset's folder."""

    config: str | None  # None where nothing loads it by that
    name: str | None
    files: list[str]
    missing: list[str]
    saved_in: str | None = None  # the folder of its state.json


def split_named_by(route: str) -> str | None:
    if (sharded := _SHARDED.fullmatch(os.path.basename(route))) and sharded[1] != "data":
        return sharded[1]
    places = (os.path.dirname(route) + "/", os.path.basename(route))
    return next(
        (name for place in places for name, words in _BY_KEYWORD.items() if words.search(place)), None
    )


def loads_as_training(folder: str) -> bool:
    """Any word of its name will do, so `train_dev` is trained on."""
    return bool(_BY_KEYWORD["train"].search(f"{folder}/"))


def patterns_in(config: dict[str, Any]) -> dict[str, list[str]]:
    """Returns each split's patterns. There are none where `datasets` goes by the names of the files."""
    stated, folder = config.get("data_files"), str(config.get("data_dir") or "")
    by_split = {str(each.get("split")): listed(each.get("path"), str) for each in listed(stated)}
    return {
        split: [os.path.normpath(os.path.join(folder, pattern)) for pattern in patterns]
        for split, patterns in (by_split or {"train": listed(stated, str)}).items()
        if patterns
    }


class DatasetLayout:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        routes = routes_in(folder)
        if is_on_web(folder) and README not in routes and files.is_file(os.path.join(folder, README)):
            routes.append(README)  # Apache leaves it out of its index pages
        self._routes, self.shards = set(routes), list(filter(_is_data, routes))
        self.cards: dict[str, Card] = {}  # by route
        self.broken: dict[str, str] = {}  # the others, with the reason
        self.splits = list(self._splits()) if self.shards else []

    def _card(self, route: str) -> dict[str, Any]:
        if route in self._routes and route not in self.cards:
            try:
                self.cards[route] = read_card(os.path.join(self.folder, route))
            except ValueError as error:
                self.broken[route] = str(error)
        return self.cards[route].data if route in self.cards else {}

    def _splits(self) -> Iterator[Split]:
        self._card(OLD_INFOS)
        configs, by_folder = listed(self._card(README).get("configs")), defaultdict(list)
        for route in self.shards:
            by_folder[os.path.dirname(route)].append(route)
        saved = [folder for folder in by_folder if "_data_files" in self._card(os.path.join(folder, STATE))]
        yield from map(self._saved, saved)
        for top in sorted(
            os.path.dirname(route) for route in self._routes if os.path.basename(route) == DICT
        ):
            for name in listed(self._card(os.path.join(top, DICT)).get("splits"), str):
                if (folder := os.path.join(top, name)) not in by_folder:
                    yield Split(None, name, [], [folder], folder)
        # Beside a state.json, other files are caches.
        loose = [route for folder, routes in by_folder.items() if folder not in saved for route in routes]
        named = [split for config in configs for split in self._of_config(config, loose)] if loose else []
        yield from named
        taken = {route for split in named for route in split.files}
        yield from _by_name(
            None if configs else DEFAULT_CONFIG, [each for each in loose if each not in taken]
        )

    def _saved(self, folder: str) -> Split:
        state = self._card(os.path.join(folder, STATE))
        self._card(os.path.join(folder, INFO))
        routes = [os.path.join(folder, str(each.get("filename"))) for each in listed(state["_data_files"])]
        is_in_dict = folder and os.path.join(os.path.dirname(folder), DICT) in self._routes
        name = os.path.basename(folder) if is_in_dict else next(iter(listed(state.get("_split"), str)), None)
        there = [route for route in dict.fromkeys(routes) if route in self._routes]
        return Split(None, name, there, [route for route in routes if route not in self._routes], folder)

    def _of_config(self, config: dict[str, Any], shards: list[str]) -> Iterator[Split]:
        if not (by_split := patterns_in(config)):
            folder = os.path.normpath(str(config.get("data_dir") or "."))
            inside = [route for route in shards if folder == "." or route.startswith(f"{folder}/")]
            yield from _by_name(config_name(config), inside, 0 if folder == "." else len(folder) + 1)
        found = {each: routes_matching(each, shards) for patterns in by_split.values() for each in patterns}
        # Users often fetch one config of many, so only a config that is here in part lacks files.
        for name, patterns in by_split.items() if any(found.values()) else ():
            there = list(dict.fromkeys(route for each in patterns for route in found[each]))
            yield Split(config_name(config), name, there, [each for each in patterns if not found[each]])


def _is_data(route: str) -> bool:
    return has_suffix(route) and not is_metadata(route)


def _by_name(config: str | None, routes: list[str], start: int = 0) -> Iterator[Split]:
    by_split = defaultdict(list)
    for route in routes:
        by_split[split_named_by(route[start:])].append(route)
    return (Split(config, name, found, []) for name, found in by_split.items())
