"""The Parquet files of a report as DuckDB views. The database can open no other file."""

import contextlib
import glob
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.measure.children import default_workers
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Mask, Numbers, mask_at, numbers

# A condition on `row`, whose parameter is `bits` of a mask.
AMONG = "get_bit(?::BLOB::BIT, row::INTEGER) = 1"

_SETTINGS: dict[str, Any] = {
    "memory_limit": "400MB",  # what does not fit goes to the temporary folder
    "threads": min(default_workers(), 4),
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,  # the system has one
}


def bits(rows: Mask) -> bytes:
    return np.packbits(rows).tobytes() or b"\0"


class Tables:
    """`columns` are those of the utterances that we know. No other name goes into a statement."""

    columns: list[str] = UTTERANCES.names

    def __init__(self, folder: Path, scratch: Path) -> None:
        paths = {view: str(path) for view, path in ReportFiles(folder).paths._asdict().items()}
        spill, self.folded = tempfile.mkdtemp(dir=scratch), str(scratch / "folded.parquet")
        allowed = [*paths.values(), self.folded]
        self._database = database = duckdb.connect(config=_SETTINGS | {"temp_directory": spill})
        database.execute("SET GLOBAL parquet_metadata_cache = true")
        database.execute("SET allowed_paths = ?", [[*allowed, *map(glob.escape, allowed)]])
        database.execute("SET enable_external_access = false")
        self._cursors, self._turn = 0, threading.Condition()
        try:
            for view, path in paths.items():
                file = database.read_parquet(glob.escape(path), file_row_number=True, hive_partitioning=False)
                file.create_view(view)
            self.rows: int = self.records("SELECT count(*) AS rows FROM utterances")[0]["rows"]
        except duckdb.Error as error:
            raise UsageError(f"The report in {folder} is damaged: {str(error).splitlines()[0]}") from None

    def close(self) -> None:
        """Waits for the queries that are under way, as DuckDB refuses to close beneath them."""
        with self._turn:
            self._turn.wait_for(lambda: not self._cursors)
            self._database.close()

    def quoted(self, column: str) -> str:
        if column not in self.columns:
            raise UsageError(f"The report has no column {column!r}.")
        return f'"{column}"'

    @contextlib.contextmanager
    def cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Opens a cursor, since each thread needs its own."""
        with self._turn:
            cursor = self._database.cursor()
            self._cursors += 1
        try:
            with cursor:
                cursor.execute("SET enable_progress_bar = false")
                yield cursor
        finally:
            with self._turn:
                self._cursors -= 1
                self._turn.notify_all()

    def table(self, statement: str, *parameters: Any) -> pa.Table:
        with self.cursor() as cursor:
            return cursor.sql(statement, params=parameters).to_arrow_table()

    def numbers(self, column: str) -> Numbers:
        return numbers(self.table(f"SELECT {self.quoted(column)} FROM utterances")[0])

    def records(self, statement: str, *parameters: Any) -> list[dict[str, Any]]:
        return self.table(statement, *parameters).to_pylist()

    def mask(self, source: str, condition: str, *parameters: Any) -> Mask:
        """Marks the rows that meet the condition."""
        found = self.table(f"SELECT row FROM {source} WHERE {condition}", *parameters)
        return mask_at(self.rows, found["row"].to_numpy())
