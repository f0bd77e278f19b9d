"""Trainers ignore a `split` column, so a copy with several splits also gets a copy of each."""

import os
import re
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import parts_of
from corpuslint.formats.writers.base import Destination, Writer, Written


def splits_folder(copy: str) -> str:
    """The name of a series of shards is a pattern, which that of their folder must not be."""
    folder, name = os.path.split(copy)
    return os.path.join(folder, re.sub(r"[{}*?\[\]]", "", name) + ".splits")


class SplitWriter(Writer):
    def __init__(self, format: Format, destination: Destination) -> None:
        super().__init__(destination)
        self._whole, self._parts = format.writer(destination), {}
        self.cannot_express = self._whole.cannot_express
        self._folder = splits_folder(self.input.name)
        folder, name = os.path.basename(self._folder), destination.staged.name
        own_suffix = PurePath(name.removesuffix(".gz")).suffix + ".gz" * name.endswith(".gz")
        for split in self.input.splits:
            file = split + (own_suffix if format.name == self.input.format else format.suffix or "")
            # The shards of a table keep their names, so each split's need a folder.
            file = f"{split}/{name}" if len(self.input.files) > 1 and format.shard_suffixes else file
            part = replace(self.input, name=f"{self._folder}/{file}", folder="")
            staged = destination.staged.with_name(folder) / file
            final = os.path.dirname(os.path.join(destination.final_folder, folder, file))
            self._parts[split] = format.writer(
                destination._replace(input=part, staged=staged, final_folder=final)
            )

    def render(self, rows: pa.Table) -> tuple[Any, dict[str, Any]]:
        splits = parts_of(self.input, rows["split"])
        parts = {split: rows.filter(pc.equal(splits, split)) for split in self._parts}
        rendered = {split: self._parts[split].render(part) for split, part in parts.items() if len(part)}
        return self._whole.render(rows), rendered

    def append(self, rendered: tuple[Any, dict[str, Any]]) -> None:
        self._whole.append(rendered[0])
        for split, part in rendered[1].items():
            self._parts[split].append(part)

    def members(self) -> list[Writer]:
        return [self._whole, *self._parts.values()]

    def as_one(self, copies: list[Written]) -> Written:
        whole = copies[0]
        parts = {split: copy for split, copy in zip(self._parts, copies[1:], strict=True) if copy.usable}
        note = f"each split also has a copy of its own, in clean/{self._folder}."
        whole = whole._replace(notes=(*whole.notes, *[note] * bool(parts)))
        if TRAIN not in parts:
            return whole
        return whole._replace(for_training=parts[TRAIN].name, has_splits_apart=True, loads=parts[TRAIN].loads)
