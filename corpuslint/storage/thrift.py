"""Thrift's compact protocol, in which Parquet writes its footer and the header of each page."""

from collections.abc import Callable, Iterator
from typing import Any

Read = Callable[[int], bytes]  # gives exactly that many bytes, or raises ValueError

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY = range(1, 9)
LIST, _STRUCT = 9, 12
_MAX_DEPTH, _MAX_FIELDS, _MAX_BINARY = 16, 256, 16 << 20  # the last is also the most that Arrow accepts


def varint(read: Read) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("a number has no end")


def _signed(read: Read) -> int:
    number = varint(read)
    return (number >> 1) ^ -(number & 1)


def fields(read: Read) -> Iterator[tuple[int, int]]:
    """The number and the kind of each field of a struct. Its value must be read before the next."""
    number = 0
    for _ in range(_MAX_FIELDS):
        step, kind = divmod(read(1)[0], 16)
        if not kind:
            return
        number = number + step if step else _signed(read)
        yield number, kind
    raise ValueError("a header has no end")


def read_struct(read: Read, depth: int = 0) -> dict[int, Any]:
    """The values by field number. Raises ValueError for what neither of them can hold."""
    if depth >= _MAX_DEPTH:
        raise ValueError("a header has no end")
    return {number: value(read, kind, depth) for number, kind in fields(read)}


def list_header(read: Read) -> tuple[int, int]:
    """The length, and the kind of the items."""
    size, item = divmod(read(1)[0], 16)
    return varint(read) if size == 15 else size, _BYTE if item in (_TRUE, _FALSE) else item


def value(read: Read, kind: int, depth: int = 0) -> Any:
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
    if kind == LIST and depth < _MAX_DEPTH:
        size, item = list_header(read)
        return [value(read, item, depth + 1) for _ in range(size)]
    raise ValueError("a header is not valid")


def exactly(file: Any, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise ValueError("it ends too soon")
    return data


def number_at(struct: Any, number: int) -> int:
    if not isinstance(struct, dict) or not isinstance(found := struct.get(number), int) or found < 0:
        raise ValueError("a header is not valid")
    return found
