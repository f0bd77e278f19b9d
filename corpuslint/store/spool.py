"""Batches on disk, so that memory holds one at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpuslint.model.arrays import Positions, conform, is_blank


def write_table(path: Path | str, table: pa.Table, compressed: bool = False) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compressed else None)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write_table(table)


def read_table(path: Path | str, columns: list[str] | None = None) -> pa.Table:
    # Read, not mapped: a mapped file on a failing mount ends the process instead of raising.
    with pa.OSFile(str(path)) as file:
        names = pa.ipc.open_file(file).schema.names
        wanted = [
            index for index, name in enumerate(names) if columns is None or name in columns or index == 0
        ]
        return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=wanted)).read_all()


class Spool:
    """Numbered batches. With a schema, columns of nothing but nulls are not stored; that is also
    how a batch from before a column was added still opens."""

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

    def has(self, index: int) -> bool:
        return self.path(index).exists()

    def read(self, index: int, columns: list[str] | None = None) -> pa.Table:
        table = read_table(self.path(index), columns)
        if self._schema is None:
            return table
        schema = pa.schema([self._schema.field(name) for name in columns]) if columns else self._schema
        return conform(schema, len(table), dict(zip(table.column_names, table.columns, strict=True)))

    def gather(self, starts: Positions, rows: Positions) -> Iterator[tuple[Positions, pa.Table]]:
        """For each batch that has some of these rows: their places in `rows`, and the rows themselves."""
        batches = np.searchsorted(starts, rows, "right") - 1
        for index in np.flatnonzero(np.bincount(batches)).tolist():
            places = np.flatnonzero(batches == index)
            yield places, self.read(index).take(rows[places] - starts[index])
