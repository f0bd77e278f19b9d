"""Measurements from earlier runs. Each file is named after its own checksum, so damage shows."""

import contextlib
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import xxhash

from corpuslint.model.arrays import groups

# `unit` names what was measured; `key` adds the file's size and time.
CACHE_KEYS = pa.schema({"unit": pa.uint64(), "key": pa.uint64(), "cacheable": pa.bool_()})
_MAX_LOOSE_FILES = 32


class Cache:
    """Of one survey or one probe."""

    def __init__(self, folder: Path, name: str, version: str, schema: pa.Schema) -> None:
        self._folder, self._name, self._schema = folder, name, schema
        self._prefix = f"{name}-{xxhash.xxh32_hexdigest(version.encode())}-"
        self._files: list[Path] = []

    def load(self) -> pa.Table:
        """Oldest first. Damaged files, and those of other versions, are removed."""
        tables = [self._schema.empty_table()]
        found = []
        for path in self._folder.glob(f"{self._name}-{'?' * 8}-{'?' * 16}.arrow"):
            with contextlib.suppress(OSError):  # a run that shares the cache may be tidying it
                found.append((path.stat().st_mtime_ns, path))
        for _, path in sorted(found):
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                if path.stem == self._prefix + xxhash.xxh3_64_hexdigest(data):
                    tables.append(pa.ipc.open_stream(data).read_all())
                    self._files.append(path)
                else:
                    path.unlink()
        return pa.concat_tables(tables)

    def add(self, table: pa.Table) -> None:
        if not len(table):
            return
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self._schema) as writer:
            writer.write_table(table)
        data = sink.getvalue()
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f".{uuid.uuid4().hex}.part"
        path = self._folder / f"{self._prefix}{xxhash.xxh3_64_hexdigest(data)}.arrow"
        try:
            draft.write_bytes(data)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        self._files.append(path)

    def remove(self, places: Iterable[int]) -> None:
        """The files at these places in the order of `load`."""
        for place in places:
            self._files[place].unlink(missing_ok=True)

    def compact(self, everything: pa.Table) -> None:
        """Replace many small files by a few, with only the newest entry of each unit."""
        rows_in_file = 1 << 17
        if len(self._files) <= _MAX_LOOSE_FILES + len(everything) // rows_in_file:
            return
        from_end, _ = groups(everything["unit"].to_numpy()[::-1].copy())
        newest = len(everything) - 1 - from_end[::-1]
        newest = newest[everything["cacheable"].to_numpy()[newest]]
        loose, self._files = self._files, []
        for start in range(0, len(newest), rows_in_file):
            self.add(everything.take(newest[start : start + rows_in_file]))
        for path in set(loose) - set(self._files):
            path.unlink(missing_ok=True)
