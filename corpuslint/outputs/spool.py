"""Batches on disk, so that memory holds one at a time."""

import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.schema.arrays import Array, Positions, by_name, conform, is_blank, taken

TEMPORARY = ".part"


def write_table(path: Path | str, table: pa.Table, compressed: bool = False) -> None:
    """Writes a table whole or not at all, since a worker may be killed and a task may run twice."""
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compressed else None, use_threads=False)
    temporary = f"{path}.{uuid.uuid4().hex}{TEMPORARY}"
    with pa.OSFile(temporary, "wb") as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write_table(table)
    os.replace(temporary, path)


def read_table(path: Path | str, wanted: Collection[str] | None = None) -> pa.Table:
    # Read, not mapped: a mapped file on a failing mount ends the process instead of raising.
    with pa.OSFile(str(path)) as file:
        names = pa.ipc.open_file(file).schema.names
        fields = [index for index, name in enumerate(names) if wanted is None or name in wanted or index == 0]
        return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields)).read_all()


class Spool:
    """A spool holds numbered batches on disk.

    With a schema, columns of nothing but nulls are not stored. That is also how a batch from before a column
    was added still opens.
    """

    def __init__(
        self, folder: Path, name: str, schema: pa.Schema | None = None, compressed: bool = False
    ) -> None:
        self._folder, self._name, self._schema, self._compressed = folder, name, schema, compressed

    def path(self, index: int) -> Path:
        return self._folder / f"{self._name}-{index:05}.arrow"

    def write(self, index: int, table: pa.Table) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._schema:
            table = table.select(
                [i for i, column in enumerate(table.columns) if i == 0 or not is_blank(column)]
            )
        write_table(self.path(index), table, self._compressed)

    def write_columns(self, index: int, length: int, columns: Mapping[str, Any]) -> None:
        """Writes those of the columns that the schema has."""
        self.write(index, conform(self._schema, length, columns))

    def write_answers(self, index: int, columns: Mapping[str, Array]) -> None:
        """Writes as `write_columns` does, where every value is a column."""
        self.write_columns(index, len(next(iter(columns.values()))), columns)

    def get(self, index: int) -> pa.Table | None:
        return self.read(index) if self.path(index).exists() else None

    def read(self, index: int, columns: list[str] | None = None) -> pa.Table:
        if self._schema is None:
            return read_table(self.path(index))
        schema = pa.schema([self._schema.field(name) for name in columns]) if columns else self._schema
        table = read_table(self.path(index), set(schema.names))
        return conform(schema, len(table), by_name(table))

    def gather(self, starts: Positions, rows: Positions) -> Iterator[tuple[Positions, pa.Table]]:
        """Yields, for each batch that has some of these rows, their places in `rows` and the rows."""
        batches = np.searchsorted(starts, rows, "right") - 1
        for index in np.flatnonzero(np.bincount(batches)).tolist():
            places = np.flatnonzero(batches == index)
            yield places, taken(self.read(index), rows[places] - starts[index])

    def rows_at(self, starts: Positions, rows: Positions) -> pa.Table:
        """Returns these rows, in this order. `starts` has the first row of each batch."""
        if not len(rows):
            return conform(self._schema, 0, {})
        places, tables = zip(*self.gather(starts, rows), strict=True)
        gathered, order = pa.concat_tables(tables), np.concatenate(places)
        return taken(gathered, np.argsort(order)) if (np.diff(order) < 0).any() else gathered
