"""The text that each row is held to, and the few keys by which rows are sampled."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.fixes.text import with_repaired_text
from corpuslint.engine.workspace import Workspace
from corpuslint.measure.tasks import REQUESTS
from corpuslint.outputs.evidence import Extent
from corpuslint.pipeline.listen.tongues import Cell, cells_of
from corpuslint.pipeline.measure import audio_requests
from corpuslint.schema.arrays import Array, Keys, Positions, integers, only
from corpuslint.schema.keys import keys, mix
from corpuslint.schema.listening import LONGEST_CHARACTERS, Unheard

_TEXTS = pa.schema({"text": pa.string(), "obstacle": pa.string()})


class _OfBatch(NamedTuple):
    extent: Extent
    cells: dict[Cell, Counter[str]]
    cell_of_row: Positions
    characters: Positions
    lots: Keys
    recordings: Keys


class Claims:
    """`cells` has the letters of each cell, and `cell_of_row` is -1 for a row that cannot be listened to.

    A row's lot is a hash of its id and its text. Rows with the same key in `recordings` are decoded together.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._evidence, rows = workspace.evidence, workspace.evidence.row_count
        self._texts, self._requests = workspace.spool("claims", _TEXTS), workspace.spool("audio", REQUESTS)
        self._starts = np.array([extent.first_row for extent in self._evidence.extents])
        self._numbers: dict[Cell, int] = {}
        self.cells: dict[Cell, Counter[str]] = {}
        self.cell_of_row, self.characters = np.zeros((2, rows), np.intp)
        self.lots, self.recordings = np.zeros((2, rows), np.uint64)
        workspace.each_batch(_claim_batch, self._merge)

    def _merge(self, batch: _OfBatch) -> None:
        for cell, letters in batch.cells.items():
            self.cells.setdefault(cell, Counter()).update(letters)
        numbers = [self._numbers.setdefault(cell, len(self._numbers)) for cell in batch.cells]
        rows = batch.extent.span
        self.cell_of_row[rows] = np.array([*numbers, -1])[batch.cell_of_row]
        self.characters[rows], self.lots[rows] = batch.characters, batch.lots
        self.recordings[rows] = batch.recordings

    def texts(self, extent: Extent) -> Array:
        return self._texts.read(extent.number, ["text"])["text"]

    def obstacles(self, extent: Extent) -> Array:
        return self._texts.read(extent.number, ["obstacle"])["obstacle"]

    def inputs_of(self, rows: Positions) -> Positions:
        ends = np.cumsum([input.rows for input in self._evidence.inputs])
        return np.where(rows < 0, -1, np.searchsorted(ends, rows, "right"))

    def texts_at(self, rows: Positions, offsets: Positions) -> Array:
        """Of the rows so far on from these. Null beyond the ends of an input."""
        is_inside = self.inputs_of(rows + offsets) == self.inputs_of(rows)
        return only(is_inside, self._texts.rows_at(self._starts, rows + offsets * is_inside)["text"])

    def requests_at(self, rows: Positions) -> pa.Table:
        return self._requests.rows_at(self._starts, rows)


def _claim_batch(workspace: Workspace, extent: Extent) -> _OfBatch:
    batch, requests = (
        with_repaired_text(workspace.as_measured(extent))[0],
        audio_requests(workspace.evidence, extent),
    )
    characters = integers(pc.utf8_length(batch["transcript"]))
    is_long = characters > LONGEST_CHARACTERS
    texts = only(~is_long, batch["transcript"])
    cells, cell_of_row = cells_of(extent.input, texts, batch["language"])
    obstacles = pa.array([Unheard.NO_LETTERS.value, Unheard.TOO_LONG.value]).take(is_long.astype(int))
    columns = {"text": texts, "obstacle": only(batch.has("transcript") & (cell_of_row < 0), obstacles)}
    workspace.spool("claims", _TEXTS).write_columns(extent.number, extent.rows, columns)
    workspace.spool("audio", REQUESTS).write(extent.number, requests)
    lots = mix(keys(texts), keys(batch["id"]), np.zeros(extent.rows, np.uint64))
    is_part = batch.has("start") | batch.has("storage")
    recordings = np.where(is_part, keys(pc.coalesce(requests["path"], requests["address"])), lots)
    return _OfBatch(extent, cells, cell_of_row, characters, lots, recordings)
