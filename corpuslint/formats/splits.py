"""The trainers of --to ignore a `split` column, so such a copy also gets a file for each split."""

import os
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import split_name
from corpuslint.formats.writing import Destination, Writer, Written
from corpuslint.model.arrays import map_distinct


class SplitWriter(Writer):
    def __init__(self, format: Format, destination: Destination) -> None:
        super().__init__(destination)
        self._whole, self._parts = format.writer(destination), {}
        self._folder = self.input.name + ".splits"
        folder = os.path.basename(self._folder)
        for split in self.input.splits:
            file = split + (format.suffix or "")
            part = replace(self.input, name=f"{self._folder}/{file}", roles_by_split=False)
            staged = destination.staged.with_name(folder) / file
            final = os.path.join(destination.final_folder, folder)
            self._parts[split] = format.writer(Destination(part, staged, final, destination.options))

    def render(self, rows: pa.Table) -> tuple[Any, dict[str, Any]]:
        splits = map_distinct(rows["split"], split_name)
        parts = {split: rows.filter(pc.equal(splits, split)) for split in self._parts}
        rendered = {split: self._parts[split].render(part) for split, part in parts.items() if len(part)}
        return self._whole.render(rows), rendered

    def append(self, rendered: tuple[Any, dict[str, Any]]) -> None:
        self._whole.append(rendered[0])
        for split, part in rendered[1].items():
            self._parts[split].append(part)

    def close(self) -> Written:
        whole = self._whole.close()
        usable = {split: writer.input.name for split, writer in self._parts.items() if writer.close().usable}
        note = f"each split also has a copy of its own, in clean/{self._folder}."
        return whole._replace(
            notes=(*whole.notes, *[note] * bool(usable)), for_training=usable.get(TRAIN, self._folder + "/")
        )
