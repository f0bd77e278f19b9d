"""Moving between Arrow and NumPy columns, and building text without a Python loop."""

import functools
import string
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.schema.columns import Columns

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Positions = NDArray[np.intp]
Keys = NDArray[np.uint64]
Array = Any  # an Arrow array, chunked or not

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
_LARGEST_NUMBER = 1e15


@functools.cache
def schema_of(columns: Columns) -> pa.Schema:
    def arrow_type(name: str) -> pa.DataType:
        item = name.removeprefix("list of ")
        return pa.type_for_alias(name) if item == name else pa.list_(pa.type_for_alias(item))

    return pa.schema([(column.name, arrow_type(column.type)) for column in columns])


@functools.lru_cache(maxsize=64)
def nulls(length: int, kind: pa.DataType) -> pa.Array:
    """Returns a column of nulls. It is shared, since most columns of most corpora are empty."""
    return pa.nulls(length, kind)


def flat(column: Array) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_blank(column: Array) -> bool:
    return bool(column.null_count == len(column))


def mask(column: Array) -> Mask:
    """Converts booleans to NumPy. Null counts as false."""
    if is_blank(column):
        return np.zeros(len(column), bool)
    return flat(pc.fill_null(column, False) if column.null_count else column).to_numpy(zero_copy_only=False)


def present(column: Array) -> Mask:
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    return mask(pc.is_valid(column))


def mask_at(length: int, *positions: Positions) -> Mask:
    """Returns a mask that is true at these positions alone."""
    is_set = np.zeros(length, bool)
    for each in positions:
        is_set[each] = True
    return is_set


def count_in_rows(flags: Mask, offsets: NDArray[Any]) -> Positions:
    """Counts the flags between each offset and the next. It is fast where few are set."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), offsets))


def are_whitespace(texts: Array) -> Mask:
    """Marks the texts that are empty or hold only whitespace."""
    return mask(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))


def numbers(column: Array) -> Numbers:
    """Converts a column to floats. Null becomes NaN, which fails every comparison."""
    return flat(pc.cast(column, pa.float64(), safe=False)).to_numpy(zero_copy_only=False)


def integers(column: Array, null: int = 0) -> NDArray[Any]:
    return flat(pc.fill_null(column, null)).to_numpy(zero_copy_only=False)


def nullable(values: Numbers, kind: pa.DataType) -> pa.Array:
    """Converts floats to Arrow. NaN and infinity become null."""
    missing = ~np.isfinite(values)
    return pa.array(
        np.where(missing, 0, values).astype(np.float64 if pa.types.is_floating(kind) else np.int64),
        kind,
        mask=missing,
    )


def parse_numbers(texts: Array) -> Numbers:
    """Parses texts as numbers, with NaN for any that is not a plain decimal of sane size."""
    try:
        values = numbers(texts)
    except pa.ArrowInvalid:
        values = numbers(only(mask(pc.match_substring_regex(texts, _NUMBER)), texts))
    return np.where(np.abs(values) < _LARGEST_NUMBER, values, np.nan)


def only(where: Mask, column: Array) -> Array:
    """Returns the column, null elsewhere."""
    if where.all():
        return column
    # From a slice of strings and a null scalar, Arrow 19 makes an invalid array.
    is_sliced = any(chunk.offset for chunk in getattr(column, "chunks", [column]))
    return pc.if_else(
        where, column, nulls(len(column), column.type) if is_sliced else pa.scalar(None, column.type)
    )


def replace_at(column: Array, positions: Positions, values: list[Any]) -> pa.Array:
    """Replaces the values at these positions, which must ascend."""
    if not len(positions):
        return flat(column)
    index = np.arange(len(column))
    index[positions] = len(column) + np.arange(len(positions))
    return pa.concat_arrays([flat(column), pa.array(values, column.type)]).take(index)


def map_where(column: Array, where: Mask, change: Callable[[Any], Any]) -> pa.Array:
    positions = np.flatnonzero(where)
    return replace_at(column, positions, [change(value) for value in column.take(positions).to_pylist()])


def map_distinct(values: Any, change: Callable[[Any], str | None]) -> pa.Array:
    """Calls `change` once for each distinct value."""
    encoded = pc.dictionary_encode(pa.array(values) if isinstance(values, np.ndarray) else flat(values))
    return pa.array([change(value) for value in encoded.dictionary.to_pylist()], pa.string()).take(
        encoded.indices
    )


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    return pa.table({**by_name(table), **columns})


def by_name(table: pa.Table) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


def taken(table: pa.Table, positions: Any) -> pa.Table:
    """Takes these rows of a table, without spending time on its empty columns."""
    columns = [
        nulls(len(positions), each.type) if is_blank(each) else each.take(positions) for each in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema)


def conform(schema: pa.Schema, length: int, columns: Mapping[str, Any]) -> pa.Table:
    """Builds a table of this schema. A single value is repeated, and an absent column is null."""
    arrays = []
    for field in schema:
        value = columns.get(field.name)
        if value is None:
            arrays.append(nulls(length, field.type))
        elif isinstance(value, pa.Array | pa.ChunkedArray):
            arrays.append(value if value.type == field.type else value.cast(field.type))
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
            arrays.append(nullable(value, field.type))
        elif isinstance(value, np.ndarray | list):
            arrays.append(pa.array(value, field.type))
        else:
            arrays.append(pa.repeat(pa.scalar(value, field.type), length))
    return pa.Table.from_arrays(arrays, schema=schema)


def declared(columns: Columns, length: int, values: Mapping[str, Any]) -> pa.Table:
    """Builds a table as `conform` does, but refuses a column that was never declared."""
    schema = schema_of(columns)
    if unknown := values.keys() - set(schema.names):
        raise KeyError(f"No column is declared as {min(unknown)!r}.")
    return conform(schema, length, values)


def from_tuples(schema: pa.Schema, records: list[Any]) -> pa.Table:
    if not records:
        return schema.empty_table()
    struct = pa.struct(list(schema))
    return pa.Table.from_struct_array(pa.array(records, struct))


def lists_of(columns: list[Array]) -> pa.ListArray:
    """Returns, for each row, the list of its values in these columns."""
    length, width = len(columns[0]), len(columns)
    order = (np.arange(length)[:, None] + length * np.arange(width)).ravel()
    values = pa.concat_arrays([flat(column) for column in columns]).take(order)
    return pa.ListArray.from_arrays(np.arange(length + 1, dtype=np.int32) * width, values)


def value_counts(column: Array) -> dict[Any, int]:
    counted = pc.value_counts(pc.drop_null(column))
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def as_text(value: Any, decimals: int | None = None) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return _decimal_text(value, decimals or 0)
    if isinstance(value, np.ndarray | list):
        value = pa.array(value)
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return flat(value).cast(pa.string())
    return str(value) if decimals is None else f"{value:.{decimals}f}"


def _decimal_text(values: Numbers, decimals: int) -> pa.Array:
    scaled = np.rint(np.clip(values, -1e12, 1e12) * 10**decimals)
    digits = nullable(np.abs(scaled), pa.int64()).cast(pa.string())
    if decimals:
        digits = pc.binary_replace_slice(pc.ascii_lpad(digits, decimals + 1, "0"), -decimals, -decimals, ".")
    if (scaled < 0).any():
        digits = pc.binary_join_element_wise(pc.if_else(scaled < 0, "-", ""), digits, "")
    return digits


def fill(template: str, **values: Any) -> Any:
    """Applies `str.format` to columns. `{seconds:2}` has two decimals; other floats are rounded whole."""
    pieces: list[Any] = []
    for literal, name, decimals, _ in string.Formatter().parse(template):
        pieces.append(literal)
        if name:
            pieces.append(as_text(values[name], int(decimals) if decimals else None))
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    return pc.binary_join_element_wise(*pieces, "", null_handling="replace", null_replacement="?")


def hexadecimal(hashes: Array) -> pa.Array:
    digits = integers(hashes).astype(">u8").tobytes().hex().encode()
    offsets = np.arange(len(hashes) + 1, dtype=np.int32) * 16
    texts = pa.StringArray.from_buffers(len(hashes), pa.py_buffer(offsets), pa.py_buffer(digits))
    return only(present(hashes), texts)


def utf8_bytes(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Returns the bytes of a column without nulls, and the offsets of its rows in them."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def holds_any(column: Array, texts: Iterable[str]) -> bool:
    """Searches the raw bytes for any of the texts, to spare most columns a regular expression."""
    if not len(column):
        return False
    data = utf8_bytes(flat(column))[0].tobytes()
    # One byte is found many times faster than several.
    return any(text[:1] in data and text in data for text in map(str.encode, texts))
