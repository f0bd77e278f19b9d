"""The text that each row is held to, and the few keys by which rows are sampled."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.alignment import LONGEST_CHARACTERS, SkipReason
from corpuslint.analyses.alignment.language_groups import Subset, subsets_of
from corpuslint.engine.fixes.text import with_repaired_text
from corpuslint.engine.workspace import Workspace
from corpuslint.measure.requests import audio_requests
from corpuslint.measure.tasks import REQUESTS
from corpuslint.outputs.evidence import Extent
from corpuslint.schema.arrays import Array, Keys, Positions, integers, only
from corpuslint.schema.keys import keys, mix

_TEXTS = pa.schema({"text": pa.string(), "obstacle": pa.string(), "edit": pa.string()})


class _OfBatch(NamedTuple):
    extent: Extent
    subsets: dict[Subset, Counter[str]]
    subset_of_row: Positions
    characters: Positions
    sample_keys: Keys
    recordings: Keys


class References:
    """These are the rows' texts, by subset. `subset_of_row` is -1 for a row that cannot be aligned.

    A row's sample key is a hash of its id and its text. Rows with the same key in `recordings` are decoded
    together.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._evidence, rows = workspace.evidence, workspace.evidence.row_count
        self._texts = workspace.spool("references", _TEXTS)
        self._requests = workspace.spool("audio", REQUESTS)
        self._starts = np.array([extent.first_row for extent in self._evidence.extents])
        self._numbers: dict[Subset, int] = {}
        self.subsets: dict[Subset, Counter[str]] = {}
        self.subset_of_row, self.characters = np.zeros((2, rows), np.intp)
        self.sample_keys, self.recordings = np.zeros((2, rows), np.uint64)
        workspace.each_batch(_of_batch, self._merge)

    def _merge(self, batch: _OfBatch) -> None:
        for subset, letters in batch.subsets.items():
            self.subsets.setdefault(subset, Counter()).update(letters)
        numbers = [self._numbers.setdefault(subset, len(self._numbers)) for subset in batch.subsets]
        rows = batch.extent.span
        self.subset_of_row[rows] = np.array([*numbers, -1])[batch.subset_of_row]
        self.characters[rows], self.sample_keys[rows] = batch.characters, batch.sample_keys
        self.recordings[rows] = batch.recordings

    def of_batch(self, extent: Extent) -> pa.Table:
        """Gives each row's `text`, the `obstacle` to listening to it, and the `edit` that it comes from."""
        return self._texts.read(extent.number)

    def inputs_of(self, rows: Positions) -> Positions:
        ends = np.cumsum([input.rows for input in self._evidence.inputs])
        return np.where(rows < 0, -1, np.searchsorted(ends, rows, "right"))

    def texts_at(self, rows: Positions, offsets: Positions) -> Array:
        """Returns the texts at these offsets from these rows, and null beyond the ends of an input."""
        is_inside = self.inputs_of(rows + offsets) == self.inputs_of(rows)
        return only(is_inside, self._texts.rows_at(self._starts, rows + offsets * is_inside)["text"])

    def requests_at(self, rows: Positions) -> pa.Table:
        return self._requests.rows_at(self._starts, rows)


def _of_batch(workspace: Workspace, extent: Extent) -> _OfBatch:
    batch = with_repaired_text(workspace.as_measured(extent))[0]
    requests = audio_requests(workspace.evidence, extent)
    characters = integers(pc.utf8_length(batch["transcript"]))
    is_long = characters > LONGEST_CHARACTERS
    texts = only(~is_long & ~batch.has("translated_into"), batch["transcript"])
    subsets, subset_of_row = subsets_of(extent.input, texts, batch["language"])
    obstacles = pa.array([SkipReason.NO_LETTERS.value, SkipReason.TOO_LONG.value]).take(is_long.astype(int))
    obstacles = pc.if_else(batch.has("translated_into"), SkipReason.TRANSLATED.value, obstacles)
    columns = {"text": texts, "obstacle": only(batch.has("transcript") & (subset_of_row < 0), obstacles)}
    columns["edit"] = batch["edited_transcript"]
    workspace.spool("references", _TEXTS).write_columns(extent.number, extent.rows, columns)
    workspace.spool("audio", REQUESTS).write(extent.number, requests)
    sample_keys = mix(keys(texts), keys(batch["id"]), np.zeros(extent.rows, np.uint64))
    is_part = batch.has("start") | batch.has("storage")
    recordings = np.where(is_part, keys(pc.coalesce(requests["path"], requests["address"])), sample_keys)
    return _OfBatch(extent, subsets, subset_of_row, characters, sample_keys, recordings)
