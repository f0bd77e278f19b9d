"""The files of a Shar folder: FIELD.SHARD.EXTENSION, where the files of one shard are read in step."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from corpuslint.formats.lhotse.kinds import CUTS
from corpuslint.storage import files

RECORDING, FEATURES = "recording", "features"
_NAME = re.compile(r"([^.]+)((?:\.[^.]+)*?)(\.(?i:jsonl|tar)(?i:\.gz)?)")


class SharName(NamedTuple):
    field: str
    shard: str  # such as .000012, or empty where there is only one
    extension: str

    @property
    def is_tar(self) -> bool:
        return self.extension.lower().startswith(".tar")


def shar_name(path: str) -> SharName | None:
    found = _NAME.fullmatch(files.name_of(path))
    return SharName(*found.groups()) if found else None


class Layout:
    """`paths` has each file by its shard and field. `fields` has a name for each field but the cuts."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths: dict[str, dict[str, str]] = {}
        self.fields: dict[str, SharName] = {}
        for path in paths:
            if name := shar_name(path):
                self.paths.setdefault(name.shard, {})[name.field] = path
                self.fields[name.field] = name
        self._cuts = self.fields.pop(CUTS, None)

    @property
    def is_shar(self) -> bool:
        has_tars = any(self.fields[each].is_tar for each in (RECORDING, FEATURES) if each in self.fields)
        return has_tars and bool(self._cuts and not self._cuts.is_tar)

    @property
    def shards(self) -> list[dict[str, str]]:
        """Those that have cuts."""
        return [paths for _, paths in sorted(self.paths.items()) if CUTS in paths]

    def files(self) -> list[str]:
        return [path for paths in self.paths.values() for path in paths.values()]

    def missing(self, folder: str) -> list[str]:
        return [
            os.path.join(folder, "".join(name._replace(shard=shard)))
            for shard, paths in self.paths.items()
            for name in (self._cuts, *self.fields.values())
            if name and name.field not in paths
        ]


def layout_of(folder: str) -> Layout:
    """A manifest that has no shard's number, among files that have one, is no field."""
    paths = [os.path.join(folder, name) for name in files.listing(folder or ".")]
    whole = Layout(paths)
    is_numbered = any(CUTS in each for shard, each in whole.paths.items() if shard)
    unnumbered = set(whole.paths.get("", {}).values()) if is_numbered else set()
    return Layout(path for path in paths if path not in unnumbered)
