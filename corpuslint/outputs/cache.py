"""Measurements from earlier runs. Each file is named after its own checksum, so damage shows."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from corpuslint.schema.keys import are_first

# `unit` names what was measured; `key` adds the file's size and time.
CACHE_KEYS = pa.schema({"unit": pa.uint64(), "key": pa.uint64(), "cacheable": pa.bool_()})
_MAX_LOOSE_FILES, _ROWS_IN_FILE = 32, 1 << 17
_FEWEST_ROWS = 2048  # in a file that is worth opening on its own


class StagedFile(NamedTuple):
    path: Path
    name: str  # that it will have in the cache
    rows: int


def _temporary_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.part"


class Cache:
    """A cache holds the answers of one kind of job, or of one probe."""

    def __init__(self, folder: Path, name: str, version: str, schema: pa.Schema) -> None:
        self._folder, self._name, self._schema = folder, name, schema
        self._prefix = f"{name}-{xxhash.xxh32_hexdigest(version.encode())}-"
        self._files: list[Path] = []
        self._rows = 0  # in those
        self._rows_found = 0  # of those, how many earlier runs left

    def __getstate__(self) -> dict[str, object]:
        """Pickles it without its list of files, since a worker only stages new ones."""
        return vars(self) | {"_files": []}

    def tables(self) -> Iterator[pa.Table]:
        """Yields each file's table, oldest first. Damaged files, and those of other versions, are removed."""
        found, self._files, self._rows = [], [], 0
        for path in self._folder.glob(f"{self._name}-{'?' * 8}-{'?' * 16}.arrow"):
            with contextlib.suppress(OSError):  # a run that shares the cache may be tidying it
                found.append((path.stat().st_mtime_ns, path))
        for _, path in sorted(found):
            if (table := self._read(path)) is not None:
                self._files.append(path)
                self._rows = self._rows_found = self._rows + len(table)
                yield table

    def table_at(self, place: int) -> pa.Table | None:
        """Reads one of `tables` again, unless it has gone since."""
        return self._read(self._files[place])

    def _read(self, path: Path) -> pa.Table | None:
        with contextlib.suppress(OSError):
            data = path.read_bytes()
            if path.stem == self._prefix + xxhash.xxh3_64_hexdigest(data):
                return pa.ipc.open_stream(data).read_all()
            path.unlink()
        return None

    def load(self) -> pa.Table:
        return pa.concat_tables([self._schema.empty_table(), *self.tables()])

    def add(self, table: pa.Table) -> None:
        if len(table):
            self._folder.mkdir(parents=True, exist_ok=True)
            self.adopt(self.staged(self._folder, table))

    def staged(self, folder: Path, table: pa.Table) -> StagedFile:
        """Writes a file for `adopt` to move into the cache. Any worker can do this, in any folder."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self._schema) as writer:
            writer.write_table(table)
        data, path = sink.getvalue(), _temporary_in(folder)
        try:
            path.write_bytes(data)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return StagedFile(path, f"{self._prefix}{xxhash.xxh3_64_hexdigest(data)}.arrow", len(table))

    def adopt(self, file: StagedFile) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # From another disk it is copied, and no other run may see half of it.
        near = _temporary_in(self._folder)
        try:
            shutil.move(file.path, near, shutil.copyfile)
            os.replace(near, self._folder / file.name)
        finally:
            near.unlink(missing_ok=True)
        self._files.append(self._folder / file.name)
        self._rows += file.rows

    def remove(self, places: Iterable[int]) -> None:
        """Removes the files at these places in the order of `load`."""
        for place in places:
            self._files[place].unlink(missing_ok=True)

    def compact(self, was_added_to: bool = False) -> None:
        """Replaces many small files by a few, with only the newest entry of each unit.

        `was_added_to` says that some of what `tables` found is of this run.
        """
        may_be_stale = was_added_to or 0 < self._rows_found < self._rows
        if len(self._files) <= _MAX_LOOSE_FILES + self._rows // (
            _ROWS_IN_FILE if may_be_stale else _FEWEST_ROWS
        ):
            return
        units = {
            path: table["unit"].to_numpy().copy()
            for path in self._files
            if (table := self._read(path)) is not None
        }
        is_newest = are_first(np.concatenate([np.empty(0, np.uint64), *units.values()])[::-1])[::-1]
        self._files, self._rows, held, start = [], 0, [self._schema.empty_table()], 0
        for path, own in units.items():
            newest, start = is_newest[start : start + len(own)], start + len(own)
            if (table := self._read(path)) is not None:
                held.append(table if newest.all() else table.filter(newest))
            if sum(map(len, held)) >= _ROWS_IN_FILE or start == len(is_newest):
                self.add(pa.concat_tables(held).combine_chunks())
                del held[1:]
        for path in units.keys() - self._files:
            path.unlink(missing_ok=True)
