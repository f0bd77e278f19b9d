"""What `datasets` makes of the names in an audio folder."""

import os
import re
from collections.abc import Sequence

import pyarrow.compute as pc

from corpuslint.formats.fields import plain_name
from corpuslint.formats.paths import files_in
from corpuslint.schema.arrays import Array, Mask, holds_any, mask
from corpuslint.schema.urls import is_url
from corpuslint.storage import files

PARQUET = "metadata.parquet"
_METADATA = ("metadata.csv", "metadata.jsonl", PARQUET)
_FOLDERS_DEEP = 3
_SPLIT_WORD = r"(?:[^/]*[-._ 0-9])?(?:train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
# A name that has such a word makes its files a split, which only metadata of the same name describes.
SPLIT_FOLDER = re.compile(rf"(?:[^/]+/)*?(?P<split>{_SPLIT_WORD}(?:[-._ 0-9][^/]*)?)/")
SPLIT_FILE = re.compile(rf"{_SPLIT_WORD}[-._ 0-9]")


def is_metadata(path: str) -> bool:
    return files.name_of(path).removesuffix(".gz") in _METADATA


def _folders_in(folder: str) -> list[str]:
    if is_url(folder):
        paths = (os.path.join(folder, name) for name in files.listing(folder) if name[0] != ".")
        return list(filter(files.is_folder, paths))
    if not os.access(folder, os.R_OK):
        return []
    with os.scandir(folder) as entries:
        return sorted(entry.path for entry in entries if entry.is_dir() and entry.name[0] != ".")


def metadata_below(folder: str, depth: int = _FOLDERS_DEEP) -> list[str]:
    if found := files_in(folder, _METADATA):
        return found
    inner = _folders_in(folder) if depth else []
    # An earlier run's copies are no part of the corpus.
    inner = [path for path in inner if not files_in(path, ["utterances.parquet"])]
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
