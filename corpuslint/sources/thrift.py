"""Thrift's compact protocol, in which Parquet writes its footer and the header of each page."""

from collections.abc import Callable
from typing import Any

Read = Callable[[int], bytes]  # gives exactly that many bytes, or raises ValueError

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY = range(1, 9)
_LIST, _STRUCT = 9, 12
_MAX_DEPTH, _MAX_FIELDS, _MAX_BINARY = 16, 256, 16 << 20  # the last is also the most that Arrow accepts


def varint(read: Read) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number has no end")


def _signed(read: Read) -> int:
    value = varint(read)
    return (value >> 1) ^ -(value & 1)


def read_struct(read: Read, depth: int = 0) -> dict[int, Any]:
    """The values by field number. Raises ValueError for what neither of them can hold."""
    fields, number = dict[int, Any](), 0
    for _ in range(_MAX_FIELDS if depth < _MAX_DEPTH else 0):
        step, kind = divmod(read(1)[0], 16)
        if not kind:
            return fields
        number = number + step if step else _signed(read)
        fields[number] = _value(read, kind, depth)
    raise ValueError("a header has no end")


def _value(read: Read, kind: int, depth: int) -> Any:
    if kind in (_TRUE, _FALSE):
        return kind == _TRUE
    if kind in (_I16, _I32, _I64):
        return _signed(read)
    if kind in (_BYTE, _DOUBLE):
        return read(1 if kind == _BYTE else 8)
    if kind == _BINARY and (size := varint(read)) <= _MAX_BINARY:
        return read(size)
    if kind == _STRUCT:
        return read_struct(read, depth + 1)
    if kind == _LIST and depth < _MAX_DEPTH:
        size, item = divmod(read(1)[0], 16)
        item = _BYTE if item in (_TRUE, _FALSE) else item
        return [_value(read, item, depth + 1) for _ in range(varint(read) if size == 15 else size)]
    raise ValueError("a header is not valid")


def exactly(file: Any, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise ValueError("it ends too soon")
    return data


def number_at(fields: Any, number: int) -> int:
    if not isinstance(fields, dict) or not isinstance(value := fields.get(number), int) or value < 0:
        raise ValueError("a header is not valid")
    return value
