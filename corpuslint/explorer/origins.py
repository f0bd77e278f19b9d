"""Where a row and its audio come from. The evidence knows more of that than the report's tables do."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.registry import all_formats
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.schema.arrays import nulls

_READ = ["file", "member", "command", "cells", "recording_id"]


class Origin(NamedTuple):
    file: str | None = None  # that holds its record, if its input has several
    member: str | None = None
    recording: str | None = None


class Origins:
    def __init__(self, folder: Path) -> None:
        self._evidence = Evidence.load(folder / EVIDENCE) if (folder / EVIDENCE).is_dir() else None

    def of(self, row: int) -> Origin:
        if self._evidence is None:
            return Origin()
        extent = self._evidence.extent_of(row)
        input = self._evidence.inputs[extent.input]
        format, rows = all_formats()[input.format], self._evidence.rows.read(extent.number, _READ)
        rows = rows.slice(row - extent.first_row, 1)
        file = rows["file"][0].as_py() or format.file_of(input, "transcript")
        return Origin(file, rows["member"][0].as_py(), format.recordings(input, rows)[0].as_py())

    def names(self, count: int) -> Iterator[pa.Array]:
        """Yields the other names of the audio of each of the `count` rows, in order."""
        if self._evidence is None:
            yield nulls(count, pa.string())
            return
        for extent in self._evidence.extents:
            input, rows = self._evidence.inputs[extent.input], self._evidence.rows.read(extent.number, _READ)
            names = rows["member"], all_formats()[input.format].recordings(input, rows), rows["command"]
            yield pc.binary_join_element_wise(*names, " | ", null_handling="replace")
