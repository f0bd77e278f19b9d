"""What a Parquet or Arrow file offers: its rows without their audio, and the same rows whole."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.schema.arrays import Array, Mask, flat
from corpuslint.storage.cells import Column

CLIPS_AT_ONCE = 100  # as in the row groups that `datasets` writes
PIECE_BYTES = 32 << 20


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

    def parts(self, wanted: list[Column], content: Column | None) -> Iterator[Part | Damage]:
        raise NotImplementedError

    def pieces(self, kept: Mask, content: Column | None) -> Iterator[pa.RecordBatch]:
        """The kept rows with all their columns, a few at a time. Raises ValueError for damage in those."""
        raise NotImplementedError

    def writer(self, target: Path) -> Any:
        """Arrow's own, for a file stored as this one is."""
        raise NotImplementedError


def rows_at_once(rows: int, size: int, has_clips: bool) -> int:
    return max(min(PIECE_BYTES * rows // max(size, 1), CLIPS_AT_ONCE if has_clips else rows), 1)


def without_views(kind: pa.DataType) -> pa.DataType:
    """Polars stores text and bytes as views, among which Arrow cannot choose."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_views(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = kind.value_field.with_type(without_views(kind.value_type))
        return pa.list_(item) if pa.types.is_list(kind) else pa.large_list(item)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def filtered(batch: pa.RecordBatch, kept: Mask) -> pa.RecordBatch:
    plain = pa.schema([field.with_type(without_views(field.type)) for field in batch.schema])
    return batch.filter(kept) if plain == batch.schema else batch.cast(plain).filter(kept).cast(batch.schema)


def with_values(batch: pa.RecordBatch, schema: pa.Schema, values: Mapping[Column, Array]) -> pa.RecordBatch:
    """A batch of the whole schema. `values` replace its columns, or fill those that it was read without."""
    read = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [_assembled((field.name,), field.type, read.get(field.name), values) for field in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _assembled(column: Column, kind: pa.DataType, old: Array, values: Mapping[Column, Array]) -> Array:
    # As a closure this would be a cycle, which keeps gigabytes of clips until the collector runs.
    if column in values:
        new = flat(values[column])
        return (new.cast(kind.value_type) if pa.types.is_dictionary(kind) else new).cast(kind)
    if not any(each[: len(column)] == column for each in values):
        return old
    held = {} if old is None else {field.name: old.field(field.name) for field in old.type}
    children = [_assembled((*column, each.name), each.type, held.get(each.name), values) for each in kind]
    return pa.StructArray.from_arrays(
        children, fields=list(kind), mask=None if old is None else old.is_null()
    )
