"""An Arrow file or stream. Unless it is compressed, each of its clips is a plain span of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.formats.columnar.columns import kinds_in
from corpuslint.formats.columnar.shard import Damage, Part, Shard, filtered, rows_at_once
from corpuslint.schema.arrays import Array, Mask, present
from corpuslint.schema.urls import is_url
from corpuslint.storage import files
from corpuslint.storage.arrow import FILE_MAGIC, address, read_schema, record_batches
from corpuslint.storage.cells import Column, damage_as_value_error, values_of


def _spans(cells: Array, mapped: pa.Buffer) -> dict[str, Any] | None:
    """Returns where in a mapped file each cell lies, unless Arrow has had to unpack them."""
    if cells.type not in (pa.binary(), pa.large_binary()):
        return None
    _, offsets, data = cells.buffers()
    if data is None or not 0 <= (start := data.address - mapped.address) < mapped.size:
        return None
    offsets = np.frombuffer(offsets, np.int32 if cells.type == pa.binary() else np.int64)
    bounds = start + offsets[cells.offset : cells.offset + len(cells) + 1].astype(np.int64)
    return {"byte_offset": bounds[:-1], "byte_count": np.diff(bounds)}


class ArrowShard(Shard):
    def __init__(self, path: str) -> None:
        self.path, self.schema = path, read_schema(path)
        kinds_in(self.schema)  # raises for a name that is not UTF-8

    def _mapped(self) -> pa.Buffer | None:
        """Maps a file on a disk into memory, so that audio which is not looked at is not read."""
        if is_url(self.path):
            return None
        with pa.memory_map(self.path) as file:
            return file.read_buffer()

    def count(self) -> int:
        return sum(map(len, record_batches(self._mapped() or self.path)))

    def unpacked_bytes(self) -> int:
        return files.size_of(self.path)

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        first, mapped, stamp = 0, self._mapped(), files.stamp(self.path)
        try:
            for batch in record_batches(mapped or self.path):
                if not content:
                    yield Part(first, batch, np.zeros(len(batch), bool), {})
                elif len(batch):
                    cells, rows = values_of(batch, content), first + np.arange(len(batch))
                    in_cells = {"storage": "arrow", "address": address(stamp, content), "byte_offset": rows}
                    yield Part(first, batch, present(cells), (mapped and _spans(cells, mapped)) or in_cells)
                first += len(batch)
        except ValueError as error:
            yield Damage(f"What follows row {first:,}" if first else "It", str(error))

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        first, last = 0, int(np.flatnonzero(kept)[-1])
        for batch in record_batches(self.path):
            size = rows_at_once(len(batch), batch.get_total_buffer_size(), content is not None)
            for start in range(0, len(batch), size):
                piece = batch.slice(start, min(size, last + 1 - first))
                if (wanted := kept[first : first + len(piece)]).any():
                    with damage_as_value_error():
                        yield filtered(piece, wanted)
                if (first := first + len(piece)) > last:
                    return

    def writer(self, target: Path) -> Any:
        is_file = files.read_range(self.path, 0, len(FILE_MAGIC)) == FILE_MAGIC
        return (pa.ipc.new_file if is_file else pa.ipc.new_stream)(str(target), self.schema)
