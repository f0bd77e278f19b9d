"""Answers on their way to the batches whose rows asked for them. They wait on disk, in any order."""

import itertools
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.schema.arrays import Array, Positions, by_name, conform, flat, integers, taken

PLACE = "place"  # the column that has each answer's row in its batch


class Parcel(NamedTuple):
    """What one table holds for one batch."""

    path: str
    number: int

    def opened(self) -> pa.Table:
        with pa.OSFile(self.path) as file:
            return pa.Table.from_batches([pa.ipc.open_file(file).get_batch(self.number)])


def packed(
    folder: Path, starts: Positions, table: pa.Table, sources: Positions, rows: Positions
) -> dict[int, Parcel]:
    """By batch, of which `starts` has the first rows. Each of `rows` gets the answer that `sources` names."""
    if (np.diff(rows) < 0).any():
        order = np.argsort(rows)
        sources, rows = sources[order], rows[order]
    if not np.array_equal(sources, np.arange(len(table))):
        table = taken(table, sources)
    batches = np.searchsorted(starts, rows, "right") - 1
    columns = {name: flat(column) for name, column in by_name(table).items()}
    whole = pa.record_batch(columns | {PLACE: (rows - starts[batches]).astype(np.int32)})
    cuts, path = np.flatnonzero(np.diff(batches, prepend=-1)), f"{folder}/parcels-{uuid.uuid4().hex}.arrow"
    with pa.OSFile(path, "wb") as file, pa.ipc.new_file(file, whole.schema) as writer:
        for start, stop in itertools.pairwise([*cuts, len(rows)]):
            writer.write_batch(whole[start:stop])
    return {batch: Parcel(path, number) for number, batch in enumerate(batches[cuts].tolist())}


class Post:
    """Keeps each batch's parcels in the order in which they came."""

    def __init__(self, folder: Path, starts: Positions) -> None:
        self._folder, self._starts = folder, starts
        self.for_batch: list[list[Parcel]] = [[] for _ in starts]

    def send(self, table: pa.Table, sources: Positions, rows: Positions) -> None:
        self.add(packed(self._folder, self._starts, table, sources, rows))

    def add(self, parcels: dict[int, Parcel]) -> None:
        for batch, parcel in parcels.items():
            self.for_batch[batch].append(parcel)


def unpacked(tables: Iterable[pa.Table], schema: pa.Schema, length: int) -> dict[str, Array]:
    """These columns for a batch. Of two answers the later counts, and a row without any gets nulls."""
    index, parts, count = np.full(length, -1), [conform(schema, 0, {})], 0
    for table in tables:
        index[integers(table[PLACE])] = count + np.arange(len(table))
        parts.append(conform(schema, len(table), by_name(table)))
        count += len(table)
    joined = pa.concat_tables(parts).combine_chunks()
    is_in_order = count == length and np.array_equal(index, np.arange(length))
    return by_name(joined if is_in_order else taken(joined, pa.array(index, mask=index < 0)))
