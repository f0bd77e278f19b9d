"""A Parquet file, row group by row group, so that damage in one costs no other."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.formats.columnar.columns import dotted, is_bytes, is_text, kinds_in
from corpuslint.formats.columnar.shard import Damage, Part, Shard, filtered, rows_at_once
from corpuslint.schema.arrays import Mask
from corpuslint.schema.rows import batch_rows
from corpuslint.storage import files
from corpuslint.storage.cells import RATE, TOO_FEW_ROWS, Column, arrow_file, damage_as_value_error, values_of
from corpuslint.storage.parquet import address, parquet_file, read_footer, row_groups

# A column that no rule needs is still read up to this size for each row, to find damage in it.
_LIGHT_ROW_BYTES = 1024
_CODECS = {0: "none", 2: "gzip", 4: "brotli", 6: "zstd"}  # by their numbers in parquet.thrift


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

    def _filled(self, reader: pq.ParquetFile, number: int, content: Column) -> Mask:
        """Returns which rows of a group hold their audio. Damage is left for the decoder to report."""
        group = self._groups[number]
        filled = np.ones(group.rows, bool)
        if not is_bytes(self._kinds[content]):
            return filled
        if (nulls := group.columns[self._names.index(dotted(content))].nulls) in (0, group.rows):
            return np.full(group.rows, not nulls)
        with contextlib.suppress(ValueError), damage_as_value_error():
            cells = reader.iter_batches(1, [number], [dotted(content)], use_threads=False)
            for row, cell in zip(range(group.rows), cells, strict=False):
                filled[row] = not values_of(cell, content).null_count
        return filled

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
        with arrow_file(self.path, stops) as file:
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
                        raise ValueError(TOO_FEW_ROWS)
                except ValueError as error:
                    yield Damage(f"Rows {done + 1:,} to {end:,}", str(error))

    def _parts_of(
        self, reader: pq.ParquetFile, number: int, names: list[str], content: Column | None, stamp: Any
    ) -> Iterator[Part]:
        first, filled, places = 0, np.zeros(self._groups[number].rows, bool), {}
        if content:
            filled = self._filled(reader, number, content)
            places = {"storage": "parquet", "address": address(stamp, number, content)}
        for batch in reader.iter_batches(batch_rows(), [number], names, use_threads=False):
            rows = np.arange(first, first := first + len(batch))
            if first > len(filled):
                raise ValueError("it has more rows than it declares")
            for column in filter(lambda each: pa.types.is_dictionary(each.type), batch.columns):
                pa.nulls(len(column.dictionary)).take(column.indices)  # raises for an index past the end
            yield Part(0, batch, filled[rows], places | {"byte_offset": rows})

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        end = 0
        with arrow_file(self.path) as file, damage_as_value_error():
            reader = parquet_file(file, self._footer)
            for number, group in enumerate(self._groups):
                if (wanted := kept[end : (end := end + group.rows)]).any():
                    yield from self._pieces_of(reader, number, wanted, content is not None)

    def _pieces_of(
        self, reader: pq.ParquetFile, number: int, kept: Mask, has_clips: bool
    ) -> Iterator[pa.RecordBatch]:
        group, first, last = self._groups[number], 0, int(np.flatnonzero(kept)[-1])
        size = rows_at_once(group.rows, group.unpacked_size, has_clips)
        # The dropped rows at the end may be damaged, so Arrow must not read on into them.
        step = 1 if has_clips and last + 1 < group.rows else size
        batches = reader.iter_batches(step, [number], use_threads=False)
        while parts := list(itertools.islice(batches, min(size // step, last + 1 - first))):
            batch = pa.concat_batches(parts) if len(parts) > 1 else parts[0]
            if (wanted := kept[first : first + len(batch)]).any():
                yield filtered(batch[: len(wanted)], wanted)
            if (first := first + len(batch)) > last:
                return
        raise ValueError(TOO_FEW_ROWS)

    def writer(self, target: Path) -> pq.ParquetWriter:
        stored = zip(self._names, self._groups[0].columns, strict=True)
        codecs = {name: _CODECS.get(chunk.codec, "snappy") for name, chunk in stored}
        clips = {dotted(column) for column, kind in self._kinds.items() if is_bytes(kind)}
        repetitive = [name for name in self._names if name not in clips]
        return pq.ParquetWriter(target, self.schema, compression=codecs, use_dictionary=repetitive)
