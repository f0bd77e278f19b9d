"""An Arrow file or stream. Unless it is compressed, each of its clips is a plain span of it."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpuslint.formats.columnar.columns import is_bytes, kinds_in
from corpuslint.formats.columnar.shard import Damage, Part, Shard, filtered, rows_at_once, with_values
from corpuslint.schema.arrays import Array, Mask, present
from corpuslint.schema.urls import is_url
from corpuslint.storage import files
from corpuslint.storage.arrow import address
from corpuslint.storage.cells import Column, damage_as_value_error, values_of
from corpuslint.storage.ipc import FILE_MAGIC, read_schema, record_batches


def _bounds(cells: Array, hole: int) -> NDArray[np.int64]:
    """Where in the file each cell starts, and where the last ends."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32 if cells.type == pa.binary() else np.int64)
    return hole + offsets[cells.offset : cells.offset + len(cells) + 1].astype(np.int64)


class ArrowShard(Shard):
    def __init__(self, path: str) -> None:
        self.path, self.schema = path, read_schema(path)
        self._kinds = kinds_in(self.schema)

    def count(self) -> int:
        return sum(len(batch) for batch, _ in record_batches(self.path))

    def unpacked_bytes(self) -> int:
        return files.size_of(self.path)

    def _holds_bytes(self, content: Column | None) -> bool:
        return content is not None and is_bytes(self._kinds[content])

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        # Behind a URL, each span would be a request.
        first, has_spans = 0, self._holds_bytes(content) and not is_url(self.path)
        stamp = files.stamp(self.path)
        try:
            for batch, hole in record_batches(self.path, content):
                if not content:
                    yield Part(first, batch, np.zeros(len(batch), bool), {})
                elif len(batch):
                    cells = values_of(batch, content)
                    if has_spans and hole is not None:
                        bounds = _bounds(cells, hole)
                        places: dict[str, Any] = {"byte_offset": bounds[:-1], "byte_count": np.diff(bounds)}
                    else:
                        rows = first + np.arange(len(batch))
                        places = {"storage": "arrow", "address": address(stamp, content), "byte_offset": rows}
                    yield Part(first, batch, present(cells), places)
                first += len(batch)
        except ValueError as error:
            yield Damage(f"What follows row {first:,}" if first else "It", str(error))

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        first, last = 0, int(np.flatnonzero(kept)[-1])
        left_out = content if self._holds_bytes(content) else None
        with damage_as_value_error():
            for batch, hole in record_batches(self.path, left_out):
                size = rows_at_once(len(batch), batch.get_total_buffer_size(), content is not None)
                for start in range(0, len(batch), size):
                    piece = batch.slice(start, min(size, last + 1 - first))
                    if (wanted := kept[first : first + len(piece)]).any():
                        is_blank = left_out and hole is not None
                        yield filtered(self._filled(piece, left_out, hole) if is_blank else piece, wanted)
                    if (first := first + len(piece)) > last:
                        return

    def _filled(self, piece: pa.RecordBatch, content: Any, hole: Any) -> pa.RecordBatch:
        blank = values_of(piece, content)
        bounds = _bounds(blank, hole).tolist()
        data = files.read_range(self.path, bounds[0], bounds[-1] - bounds[0])
        cells = [data[start - bounds[0] : end - bounds[0]] for start, end in pairwise(bounds)]
        return with_values(piece, self.schema, {content: pa.array(cells, blank.type, mask=~present(blank))})

    def writer(self, target: Path) -> Any:
        is_file = files.read_range(self.path, 0, len(FILE_MAGIC)) == FILE_MAGIC
        return (pa.ipc.new_file if is_file else pa.ipc.new_stream)(str(target), self.schema)
