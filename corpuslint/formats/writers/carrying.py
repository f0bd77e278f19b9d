"""The other columns of an input, which --to carries into the copy under their own names."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.schema.arrays import Array, flat, mask, only

Record = dict[str, Any]
Values = dict[str, Array]  # by the input's name
OTHERS = "others"  # the column in which a writer finds them, as a struct

_MOST_COLUMNS = 1000
_MOST_FIELDS = 100  # beyond that, the keys of an object are data, and it is no struct
JSON_TEXT = pa.large_string()  # stands for values that no one type holds


class Carried(NamedTuple):
    """One column."""

    source: str
    name: str  # in the copy
    type: pa.DataType


def in_cells(cells: Array, names: Iterable[str], skipped: Collection[int]) -> Values:
    """An empty cell has no value. A column without a name, or with that of another, gets its number."""
    values: Values = {}
    for place, name in enumerate(names):
        if place not in skipped:
            column = flat(pc.list_element(cells, place))
            name = name if name and name not in values else f"{name or 'column'}_{place + 1}"
            values[name] = only(mask(pc.not_equal(column, "")), column)
    return values


def in_records(records: Iterable[Record]) -> Values:
    by_key, count = defaultdict[str, dict[int, Any]](dict), 0
    for count, record in enumerate(records, 1):
        for key, value in record.items():
            by_key[key][count] = value
        require_few(len(by_key))
    return {key: _typed(list(map(own.get, range(1, count + 1)))) for key, own in by_key.items()}


def require_few(columns: int) -> None:
    if columns > _MOST_COLUMNS:
        raise UsageError(
            f"An input has over {_MOST_COLUMNS:,} different columns or keys, the limit for --to."
        )


def parsed_records(texts: Array) -> Iterable[Record]:
    return (json.loads(text) if text else {} for text in texts.to_pylist())


def _typed(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    try:
        if (len(kinds) < 2 or kinds == {int, float}) and _is_plain(kind := pa.infer_type(values)):
            return pa.array(values, kind)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return _as_json(values)


def _is_plain(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return 0 < len(kind) <= _MOST_FIELDS and all(_is_plain(field.type) for field in kind)
    return _is_plain(kind.value_type) if pa.types.is_list(kind) else True


def _as_json(values: list[Any]) -> pa.Array:
    texts = (None if each is None else json.dumps(each, ensure_ascii=False) for each in values)
    return pa.array([text and text.encode(errors="replace") for text in texts], JSON_TEXT)


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if pa.null() in (one, other) or one == other:
        return other if one == pa.null() else one
    try:
        both = pa.unify_schemas(
            [pa.schema({"": each}) for each in (one, other)], promote_options="permissive"
        )
    except pa.ArrowException:
        return JSON_TEXT
    return both.types[0] if _is_plain(both.types[0]) else JSON_TEXT


def as_struct(values: Values, carried: Iterable[Carried], count: int) -> pa.Array:
    columns = {
        each.name: _of_type(values[each.source], each.type)
        if each.source in values
        else pa.nulls(count, each.type)
        for each in carried
    }
    return pa.StructArray.from_arrays(list(columns.values()), list(columns))


def _of_type(column: Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return flat(column)
    if kind == pa.string():
        return as_texts(column)
    if kind == JSON_TEXT:
        return _as_json(column.to_pylist())
    return (
        pa.array(column.to_pylist(), kind)
        if pa.types.is_nested(kind)
        else flat(column).cast(kind, safe=False)
    )


def carried_columns(rows: pa.Table) -> Values:
    if OTHERS not in rows.column_names:
        return {}
    struct = flat(rows[OTHERS])
    return {field.name: column for field, column in zip(struct.type, struct.flatten(), strict=True)}


def carried_records(rows: pa.Table) -> list[Record]:
    """Returns each row's values for JSON, without those that it lacks."""
    records: list[Record] = [{} for _ in range(len(rows))]
    for name, column in carried_columns(rows).items():
        for record, value in zip(records, _values_in(column), strict=True):
            if value is not None:
                record[name] = value
    return records


def _values_in(column: Array) -> list[Any]:
    values = column.to_pylist()
    if column.type == JSON_TEXT:
        return [text and json.loads(text) for text in values]
    return _without_gaps(values) if pa.types.is_nested(column.type) else values


def _without_gaps(value: Any) -> Any:
    """A struct has the keys of all rows."""
    if isinstance(value, dict):
        return {key: _without_gaps(each) for key, each in value.items() if each is not None}
    return list(map(_without_gaps, value)) if isinstance(value, list) else value


def carried_texts(rows: pa.Table) -> Mapping[str, pa.Array]:
    return {name: as_texts(column) for name, column in carried_columns(rows).items()}


def as_texts(column: Array) -> pa.Array:
    """Returns a column for a table of text. What is not text already is written as JSON."""
    return column if column.type == pa.string() else pa.array(map(_as_text, _values_in(column)), pa.string())


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
