"""What a Parquet or Arrow file offers: its rows without their audio, and the same rows whole."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.audio.containers.impostors import describe_content, known_impostor
from corpuslint.formats.huggingface.columns import dotted, is_bytes, is_text, kinds_in, without_views
from corpuslint.schema.arrays import Array, Mask, flat, present
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import has_ending, is_url
from corpuslint.storage import files
from corpuslint.storage.arrow import FILE_MAGIC, STREAM_MAGIC, arrow_address, read_schema, record_batches
from corpuslint.storage.cells import (
    RATE,
    TOO_FEW_ROWS,
    Column,
    arrow_file,
    damage_as_value_error,
    release_memory,
    values_of,
)
from corpuslint.storage.parquet import (
    MAGIC,
    has_checksums,
    parquet_address,
    parquet_file,
    read_footer,
    row_groups,
)

CLIPS_AT_ONCE = 100  # as in the row groups that `datasets` writes
PIECE_BYTES = 32 << 20
VALUES_IN_A_PAGE = 8  # at least. Arrow's own 1,024 clips make pages that are far slower to write and to read
_SMALL_GROUP_BYTES = 64 << 20
SUFFIXES = (".parquet", ".arrow")
_MAGICS = (MAGIC, FILE_MAGIC, STREAM_MAGIC)
_HEAD_BYTES = 64
_BYTES_IN_A_VIEW = 12  # a value of up to this size lies in no buffer
# A column that no rule needs is still read up to this size for each row, to find damage in it.
_LIGHT_ROW_BYTES = 1024
_CODECS = {0: "none", 2: "gzip", 4: "brotli", 6: "zstd"}  # by their numbers in parquet.thrift


class Part(NamedTuple):
    first: int  # its first row, counted from 0
    batch: pa.RecordBatch
    embedded: Mask  # the rows that hold their audio
    places: dict[str, Any]  # the columns of that audio's location


class Damage(NamedTuple):
    what: str  # completes "cannot be read"
    why: str


class Shard:
    """Opening one raises ValueError if it is too damaged to have a schema."""

    path: str
    schema: pa.Schema

    def count(self) -> int:
        raise NotImplementedError

    def unpacked_bytes(self) -> int:
        raise NotImplementedError

    def has_small_groups(self) -> bool:
        """Tells whether reading it is known to take little memory."""
        return False

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        """Yields the `wanted` columns of all rows, and where the audio in `content` lies."""
        raise NotImplementedError

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        """Yields the kept rows whole, a few at a time. Raises ValueError for damage in those."""
        raise NotImplementedError

    def writer(self, target: Path) -> Any:
        """Returns Arrow's own writer, for a file stored as this one is."""
        raise NotImplementedError


def _rows_at_once(rows: int, size: int, has_clips: bool) -> int:
    return max(min(PIECE_BYTES * rows // max(size, 1), CLIPS_AT_ONCE if has_clips else rows), 1)


def _filtered(batch: pa.RecordBatch, kept: Mask) -> pa.RecordBatch:
    """Views are made anew even if all rows stay, as a slice of them keeps the bytes of the whole batch."""
    plain = pa.schema([field.with_type(without_views(field.type)) for field in batch.schema])
    if plain == batch.schema:
        return batch if kept.all() else batch.filter(kept)
    return batch.cast(plain).filter(kept).cast(batch.schema)


def with_values(batch: pa.RecordBatch, values: Mapping[Column, Array]) -> pa.RecordBatch:
    """Replaces some columns, at any depth."""
    columns = [_assembled((field.name,), field.type, batch[field.name], values) for field in batch.schema]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _assembled(column: Column, kind: pa.DataType, old: Array, values: Mapping[Column, Array]) -> Array:
    # As a closure this would be a cycle, which keeps gigabytes of clips until the collector runs.
    if column in values:
        new, plain = flat(values[column]), without_views(kind)
        return (new.cast(plain.value_type) if pa.types.is_dictionary(kind) else new).cast(plain).cast(kind)
    if not any(each[: len(column)] == column for each in values):
        return old
    children = [_assembled((*column, each.name), each.type, old.field(each.name), values) for each in kind]
    return pa.StructArray.from_arrays(children, fields=list(kind), mask=old.is_null())


def _lies_in(column: Column | None, name: str) -> bool:
    return bool(column and f"{name}.".startswith(f"{dotted(column)}."))


class ParquetShard(Shard):
    """It is read row group by row group, so that damage in one costs no other."""

    def __init__(self, path: str) -> None:
        self.path, self._footer = path, read_footer(path)
        self._groups, self._end = row_groups(self._footer), self._footer.start
        with damage_as_value_error(path):  # the footer's own schema lacks UUID and JSON
            self.schema = parquet_file(pa.BufferReader(b""), self._footer).schema_arrow
        self._stored = list(self._footer.parsed.schema)
        self._names = [column.path for column in self._stored]
        self._kinds = kinds_in(self.schema)

    def count(self) -> int:
        return sum(group.rows for group in self._groups)

    def unpacked_bytes(self) -> int:
        return sum(group.unpacked_size for group in self._groups)

    def has_small_groups(self) -> bool:
        return all(group.unpacked_size <= _SMALL_GROUP_BYTES for group in self._groups)

    def reader(self, file: pa.NativeFile, wanted: list[Column]) -> pq.ParquetFile:
        """It gives the `wanted` texts as dictionaries, which Arrow can unless they are delta-encoded.

        So one long text on a million rows is measured before it is spelled out.
        """
        texts = {column[0] for column in wanted if len(column) == 1 and is_text(self._kinds[column])}
        for group in self._groups:
            stored = zip(self._names, group.columns, strict=True)
            texts -= {name for name, chunk in stored if chunk.is_delta_encoded}
        return parquet_file(file, self._footer, read_dictionary=list(texts))

    def _filled(self, reader: pq.ParquetFile, number: int, content: Column) -> Mask:
        """Returns which rows of a group hold their audio. Damage is left for the decoder to report."""
        group = self._groups[number]
        filled = np.ones(group.rows, bool)
        if not is_bytes(self._kinds[content]):
            return filled
        if (nulls := group.columns[self._names.index(dotted(content))].nulls) in (0, group.rows):
            return np.full(group.rows, not nulls)
        with contextlib.suppress(ValueError), damage_as_value_error(self.path):
            cells = reader.iter_batches(1, [number], [dotted(content)], use_threads=False)
            for row, cell in zip(range(group.rows), cells, strict=False):
                filled[row] = not values_of(cell, content).null_count
        return filled

    def _light_columns(self, wanted: list[Column], content: Column | None) -> tuple[list[str], list[int]]:
        """Returns their names, and where the others start, which is how far reading ahead may go."""
        needed, names, stops = set(map(dotted, wanted)), [], [self._end]
        for index, name in enumerate(self._names):
            chunks = [group.columns[index] for group in self._groups]
            is_audio = _lies_in(content, name) and not name.endswith(RATE)
            is_light = sum(chunk.unpacked_size for chunk in chunks) <= _LIGHT_ROW_BYTES * self.count()
            if name in needed or (is_light and not is_audio):
                names.append(name)
            else:
                stops += [min(chunk.start, self._end) for chunk in chunks]
        return names, sorted(stops)

    def _read_for_checksums(self, light: list[str], content: Column | None) -> list[str]:
        """Returns the heavy columns beside the audio, if their pages can tell damage."""
        stored = zip(self._names, self._groups[0].columns, strict=True) if self._groups else ()
        heavy = ((name, chunk) for name, chunk in stored if name not in light and not _lies_in(content, name))
        return [name for name, chunk in heavy if has_checksums(self.path, chunk)]

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        names, stops = self._light_columns(wanted, content)
        heavy = self._read_for_checksums(names, content)
        stamp, end = files.stamp(self.path), 0
        with arrow_file(self.path, stops) as file:
            reader = self.reader(file, wanted)
            for number, group in enumerate(self._groups):
                done, end = end, end + group.rows
                try:
                    with damage_as_value_error(self.path):
                        if heavy:
                            size = _rows_at_once(group.rows, group.unpacked_size, has_clips=True)
                            deque(reader.iter_batches(size, [number], heavy, use_threads=False), maxlen=0)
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
            places = {"storage": "parquet", "address": parquet_address(stamp, number, content)}
        for batch in reader.iter_batches(batch_rows(), [number], names, use_threads=False):
            rows = np.arange(first, first := first + len(batch))
            if first > len(filled):
                raise ValueError("it has more rows than it declares")
            for column in filter(lambda each: pa.types.is_dictionary(each.type), batch.columns):
                pa.nulls(len(column.dictionary)).take(column.indices)  # raises for an index past the end
            yield Part(0, batch, filled[rows], places | {"byte_offset": rows})

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        end = 0
        with arrow_file(self.path) as file, damage_as_value_error(self.path):
            reader = parquet_file(file, self._footer)
            for number, group in enumerate(self._groups):
                if (wanted := kept[end : (end := end + group.rows)]).any():
                    yield from self._pieces_of(reader, number, wanted, content is not None)
                    if group.unpacked_size > _SMALL_GROUP_BYTES:
                        release_memory()

    def _pieces_of(
        self, reader: pq.ParquetFile, number: int, kept: Mask, has_clips: bool
    ) -> Iterator[pa.RecordBatch]:
        group, first, last = self._groups[number], 0, int(np.flatnonzero(kept)[-1])
        size = _rows_at_once(group.rows, group.unpacked_size, has_clips)
        # The dropped rows at the end may be damaged, so Arrow must not read on into them.
        step = 1 if has_clips and last + 1 < group.rows else size
        batches = reader.iter_batches(step, [number], use_threads=False)
        while parts := list(itertools.islice(batches, min(size // step, last + 1 - first))):
            batch = pa.concat_batches(parts) if len(parts) > 1 else parts[0]
            if (wanted := kept[first : first + len(batch)]).any():
                yield _filtered(batch[: len(wanted)], wanted)
            if (first := first + len(batch)) > last:
                return
        raise ValueError(TOO_FEW_ROWS)

    def writer(self, target: Path) -> pq.ParquetWriter:
        stored = zip(self._names, self._groups[0].columns, strict=True)
        codecs = {name: _CODECS.get(chunk.codec, "snappy") for name, chunk in stored}
        clips = {dotted(column) for column, kind in self._kinds.items() if is_bytes(kind)}
        repetitive = [name for name in self._names if name not in clips]
        has_lists = any(each.max_repetition_level for each in self._stored)  # each item of which is a value
        return pq.ParquetWriter(
            target,
            self.schema,
            compression=codecs,
            use_dictionary=repetitive,
            write_batch_size=VALUES_IN_A_PAGE if clips and not has_lists else None,
            write_page_checksum=has_checksums(self.path, self._groups[0].columns[0]),
            # Spark writes its times so, and refuses the nanoseconds that Arrow makes of them.
            use_deprecated_int96_timestamps=any(each.physical_type == "INT96" for each in self._stored),
        )


def _spans(cells: Array, mapped: pa.Buffer) -> dict[str, Any] | None:
    """Returns where in a mapped file each cell lies, unless Arrow has had to unpack them."""
    if not is_bytes(cells.type):
        return None
    _, places, *data = cells.buffers()
    starts = np.array([each.address - mapped.address if each else -1 for each in data], np.int64)
    if not len(data) or ((starts < 0) | (starts >= mapped.size)).any():
        return None
    rows = slice(cells.offset, cells.offset + len(cells))
    if cells.type == pa.binary_view():
        counts, _, buffers, offsets = np.frombuffer(places, np.int32, 4 * rows.stop).reshape(-1, 4)[rows].T
        if (present(cells) & (counts <= _BYTES_IN_A_VIEW)).any():
            return None
        return {"byte_offset": starts.take(buffers, mode="clip") + offsets, "byte_count": counts}
    bounds = np.frombuffer(places, np.int32 if cells.type == pa.binary() else np.int64, rows.stop + 1)
    return {"byte_offset": starts[0] + bounds[rows].astype(np.int64), "byte_count": np.diff(bounds)[rows]}


class ArrowShard(Shard):
    """It is a file or a stream. On a disk, each clip is a plain span of it unless it is compressed."""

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
        return sum(map(len, record_batches(self.path, self._mapped())))

    def unpacked_bytes(self) -> int:
        return files.size_of(self.path)

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        first, mapped, stamp = 0, self._mapped(), files.stamp(self.path)
        try:
            for batch in record_batches(self.path, mapped):
                if not content:
                    yield Part(first, batch, np.zeros(len(batch), bool), {})
                elif len(batch):
                    cells, rows = values_of(batch, content), first + np.arange(len(batch))
                    in_cells = {
                        "storage": "arrow",
                        "address": arrow_address(stamp, content),
                        "byte_offset": rows,
                    }
                    yield Part(first, batch, present(cells), (mapped and _spans(cells, mapped)) or in_cells)
                first += len(batch)
        except ValueError as error:
            yield Damage(f"What follows row {first:,}" if first else "It", str(error))

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        first, last = 0, int(np.flatnonzero(kept)[-1])
        for batch in record_batches(self.path):
            size = _rows_at_once(len(batch), batch.get_total_buffer_size(), content is not None)
            for start in range(0, len(batch), size):
                piece = batch.slice(start, min(size, last + 1 - first))
                if (wanted := kept[first : first + len(piece)]).any():
                    with damage_as_value_error(self.path):
                        yield _filtered(piece, wanted)
                if (first := first + len(piece)) > last:
                    return

    def writer(self, target: Path) -> Any:
        is_file = files.read_range(self.path, 0, len(FILE_MAGIC)) == FILE_MAGIC
        return (pa.ipc.new_file if is_file else pa.ipc.new_stream)(str(target), self.schema)


def has_suffix(path: str) -> bool:
    return has_ending(path, SUFFIXES)


def _head(path: str) -> bytes:
    return files.read_range(path, 0, _HEAD_BYTES)


def is_columnar(path: str) -> bool:
    """A damaged one is known by its name. A text manifest under such a name is none."""
    if not has_suffix(path):
        head = _head(path) if os.path.isfile(path) and os.access(path, os.R_OK) else b""
        return head.startswith(_MAGICS) and b"\0" in head
    if not files.is_file(path):
        return False
    head = _head(path)
    return bool(known_impostor(head)) or describe_content(head) not in ("plain text", "JSON text")


def open_shard(path: str) -> Shard:
    """Raises ValueError, which says what is wrong with it."""
    is_parquet = has_ending(path, ".parquet") if has_suffix(path) else MAGIC in _head(path)
    try:
        return ParquetShard(path) if is_parquet else ArrowShard(path)
    except ValueError as error:
        head = _head(path)
        if head.startswith(MAGIC if is_parquet else _MAGICS[1:]):
            raise
        raise ValueError(f"it is {describe_content(head)}" if head else "it is empty") from error


def count_rows(path: str) -> int | None:
    """Returns None for a damaged shard."""
    try:
        return open_shard(path).count()
    except ValueError:
        return None
