"""How columns are declared: as the annotated fields of a record.

    class Level(NamedTuple):
        peak: Annotated[float, Public("The largest sample.")]

The record is what the decoder child sends. The Arrow schemas and the manual's tables derive from it.
"""

import functools
import types
from typing import Any, NamedTuple, NewType, get_args, get_type_hints

Hash = NewType("Hash", int)  # 64 bits, which a report shows as hexadecimal text

_ARROW_TYPES: dict[Any, str] = {
    str: "string",
    int: "int64",
    float: "float64",
    bool: "bool",
    bytes: "large_binary",
    Hash: "uint64",
    list[str]: "list of string",
    list[int]: "list of int64",
}


class Public(str):
    """This wraps the meaning of a column that reports hold, whose name and type are promised to users."""


class Column(NamedTuple):
    name: str
    type: str
    meaning: str

    @property
    def is_public(self) -> bool:
        return isinstance(self.meaning, Public)

    @property
    def public_type(self) -> str:
        return "string" if self.type == _ARROW_TYPES[Hash] else self.type


Columns = tuple[Column, ...]


@functools.cache
def columns_of(record: type, prefix: str = "") -> Columns:
    columns = []
    for name, annotation in get_type_hints(record, include_extras=True).items():
        if not hasattr(annotation, "__metadata__"):
            raise TypeError(f"{record.__qualname__}.{name} needs a meaning: Annotated[TYPE, 'what it holds']")
        kind, meaning = get_args(annotation)
        if types.NoneType in get_args(kind):
            kind = get_args(kind)[0]
        if kind not in _ARROW_TYPES:
            raise TypeError(f"{record.__qualname__}.{name}: no column can hold a {kind}")
        columns.append(Column(prefix + name, _ARROW_TYPES[kind], meaning))
    return tuple(columns)


def joined(*groups: Columns) -> Columns:
    """Joins groups of columns, and refuses two different columns of one name."""
    by_name: dict[str, Column] = {}
    for column in (column for group in groups for column in group):
        if by_name.setdefault(column.name, column) != column:
            raise TypeError(f"Two columns are called '{column.name}'.")
    return tuple(by_name.values())
