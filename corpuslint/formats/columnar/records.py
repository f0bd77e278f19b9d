"""The other columns of a typed table, as JSON records for --to."""

import json
from collections.abc import Collection, Iterator

import pyarrow as pa

from corpuslint.formats.columnar.columns import features_of, is_bytes, kinds_in
from corpuslint.formats.reading import Input
from corpuslint.storage.cells import Column, values_of

_LARGEST_VALUE = 16 << 10  # beyond this many bytes a row, a column holds features or images


def records_of(batch: pa.RecordBatch, schema: pa.Schema, used: Collection[Column], input: Input) -> pa.Array:
    """Without the `used` columns. Those that no record can hold are noted in `input`."""
    classes, read, columns = features_of(schema, "names"), kinds_in(batch.schema), {}
    for column, kind in _others(schema, used):
        name = "_".join(column)
        try:
            if read.get(column) != kind or _holds_bytes(kind):
                raise ValueError
            if (values := values_of(batch, column)).get_total_buffer_size() > _LARGEST_VALUE * max(
                len(batch), 64
            ):
                raise ValueError
            columns[name] = values.to_pylist()
        except (ValueError, OverflowError, pa.ArrowException):
            input.note_uncarried(name)
            continue
        if isinstance(names := classes.get(name), list) and pa.types.is_integer(kind):  # a ClassLabel
            columns[name] = list(map(dict(enumerate(names)).get, columns[name]))
    rows = zip(*columns.values(), strict=True) if columns else [()] * len(batch)
    return pa.array(
        [json.dumps(dict(zip(columns, row, strict=True)), default=str) for row in rows], pa.string()
    )


def _others(schema: pa.Schema, used: Collection[Column]) -> Iterator[tuple[Column, pa.DataType]]:
    """A struct that holds a used column gives its other fields."""
    holders = {column[:depth] for column in used for depth in range(len(column))} - set(used)
    for column, kind in kinds_in(schema).items():
        if column[:-1] in holders and column not in holders and column not in used:
            yield column, kind


def _holds_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return is_bytes(kind) or pa.types.is_fixed_size_binary(kind) or any(map(_holds_bytes, inner))
