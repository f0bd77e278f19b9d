"""A Parquet file, row group by row group, so that damage in one costs no other."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.formats.columnar.columns import dotted, is_bytes, is_text, kinds_in
from corpuslint.formats.columnar.shard import Damage, Part, Shard, filtered, rows_at_once, with_values
from corpuslint.schema.arrays import Mask, present
from corpuslint.schema.rows import batch_rows
from corpuslint.storage import files
from corpuslint.storage.columnar import RATE, Column, damage_as_value_error, values_of
from corpuslint.storage.footer import RowGroup, parquet_file, read_footer, row_groups
from corpuslint.storage.pages import CODECS, ENCODINGS, Chunk, PagedCells
from corpuslint.storage.parquet import Address
from corpuslint.storage.ranges import open_ranges

# A column that no rule needs is still read up to this size for each row, to find damage in it.
_LIGHT_ROW_BYTES = 1024


class ParquetShard(Shard):
    def __init__(self, path: str) -> None:
        self.path, self._footer = path, read_footer(path)
        self._groups, self._end, stored = (
            row_groups(self._footer),
            self._footer.start,
            self._footer.parsed.schema,
        )
        with damage_as_value_error():
            self.schema = stored.to_arrow_schema()
        self._names = [stored.column(index).path for index in range(len(stored))]
        self._kinds = kinds_in(self.schema)

    def count(self) -> int:
        return sum(group.rows for group in self._groups)

    def unpacked_bytes(self) -> int:
        return sum(group.unpacked_size for group in self._groups)

    def _paged(self, group: RowGroup, column: Column) -> Chunk | None:
        """None unless `pages` can read it."""
        if not is_bytes(self._kinds[column]):
            return None
        index = self._names.index(dotted(column))
        chunk, depth = group.columns[index], self._footer.parsed.schema.column(index).max_definition_level
        if chunk.codec not in CODECS or any(each not in ENCODINGS for each in chunk.encodings):
            return None
        start = min(chunk.start, self._end)
        return Chunk(start, min(chunk.size, self._end - start), group.rows, CODECS[chunk.codec], depth)

    def _filled(self, group: RowGroup, content: Column, chunk: Chunk | None) -> Mask | None:
        """Which rows hold their audio. None if only reading the column can tell."""
        if not is_bytes(self._kinds[content]):
            return np.ones(group.rows, bool)
        if (nulls := group.columns[self._names.index(dotted(content))].nulls) in (0, group.rows):
            return np.full(group.rows, not nulls)
        if not chunk:
            return None
        with contextlib.closing(PagedCells(self.path, chunk)) as cells:
            return cells.filled()

    def _light_columns(self, wanted: list[Column], content: Column | None) -> tuple[list[str], list[int]]:
        """Their names, and where the others start, which is how far reading ahead may go."""
        needed, names, stops = set(map(dotted, wanted)), [], [self._end]
        for index, name in enumerate(self._names):
            chunks = [group.columns[index] for group in self._groups]
            is_audio = content and f"{name}.".startswith(f"{dotted(content)}.") and not name.endswith(RATE)
            is_light = sum(chunk.unpacked_size for chunk in chunks) <= _LIGHT_ROW_BYTES * self.count()
            if name in needed or (is_light and not is_audio):
                names.append(name)
            else:
                stops += [min(chunk.start, self._end) for chunk in chunks]
        return names, sorted(stops)

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        names, stops = self._light_columns(wanted, content)
        # As dictionaries, so that one long text on a million rows is measured before it is spelled out.
        texts = [column[0] for column in wanted if len(column) == 1 and is_text(self._kinds[column])]
        stamp, end = files.stamp(self.path), 0
        with open_ranges(self.path, stops) as file:
            reader = parquet_file(file, self._footer, read_dictionary=texts)
            for number, group in enumerate(self._groups):
                done, end = end, end + group.rows
                try:
                    with damage_as_value_error():
                        for part in (
                            self._parts_of(reader, number, names, content, stamp) if end > done else ()
                        ):
                            yield part._replace(first=done)
                            done += len(part.batch)
                    if done < end:
                        raise ValueError("it has fewer rows than it declares")
                except ValueError as error:
                    yield Damage(f"Rows {done + 1:,} to {end:,}", str(error))

    def _parts_of(
        self, reader: pq.ParquetFile, number: int, names: list[str], content: Column | None, stamp: Any
    ) -> Iterator[Part]:
        group, first, places = self._groups[number], 0, {}
        filled: Mask | None = np.zeros(group.rows, bool)
        if content:
            chunk = self._paged(group, content)
            places = {"storage": "parquet", "address": Address(stamp, number, content, chunk).text()}
            if (filled := self._filled(group, content, chunk)) is None:
                cells = reader.iter_batches(1, [number], [dotted(content)], use_threads=False)
                filled = np.concatenate([present(values_of(each, content)) for each in cells])
        assert filled is not None
        for batch in reader.iter_batches(batch_rows(), [number], names, use_threads=False):
            rows = np.arange(first, first := first + len(batch))
            if first > len(filled):
                raise ValueError("it has more rows than it declares")
            for column in filter(lambda each: pa.types.is_dictionary(each.type), batch.columns):
                pa.nulls(len(column.dictionary)).take(column.indices)  # raises for an index past the end
            yield Part(0, batch, filled[rows], places | {"byte_offset": rows})

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        end = 0
        with open_ranges(self.path, [self._end], ahead=0) as file, damage_as_value_error():
            reader = parquet_file(file, self._footer)
            for number, group in enumerate(self._groups):
                if (wanted := kept[end : (end := end + group.rows)]).any():
                    yield from self._pieces_of(reader, number, wanted, content is not None)

    def _pieces_of(
        self, reader: pq.ParquetFile, number: int, kept: Mask, has_clips: bool
    ) -> Iterator[pa.RecordBatch]:
        group, first, last = self._groups[number], 0, int(np.flatnonzero(kept)[-1])
        chunks = {column: chunk for column in self._kinds if (chunk := self._paged(group, column))}
        names = [name for name in self._names if name not in set(map(dotted, chunks))]
        size = rows_at_once(group.rows, group.unpacked_size, has_clips)
        with contextlib.ExitStack() as stack:
            paged = {
                column: stack.enter_context(contextlib.closing(PagedCells(self.path, chunk)))
                for column, chunk in chunks.items()
            }
            for batch in reader.iter_batches(size, [number], names, use_threads=False):
                wanted = kept[first : first + len(batch)]
                if rows := (first + np.flatnonzero(wanted)).tolist():
                    values = {
                        column: pa.array(list(map(cells.cell, rows)), self._kinds[column])
                        for column, cells in paged.items()
                    }
                    yield with_values(filtered(batch[: len(wanted)], wanted), self.schema, values)
                if (first := first + len(batch)) > last:
                    return
        raise ValueError("it has fewer rows than it declares")

    def writer(self, target: Path) -> pq.ParquetWriter:
        stored = zip(self._names, self._groups[0].columns, strict=True)
        codecs = {name: CODECS.get(chunk.codec, "snappy") or "none" for name, chunk in stored}
        clips = {dotted(column) for column, kind in self._kinds.items() if is_bytes(kind)}
        repetitive = [name for name in self._names if name not in clips]
        return pq.ParquetWriter(target, self.schema, compression=codecs, use_dictionary=repetitive)
