"""Taking lines of valid JSON apart into columns of their values as written, and joining those again."""

import json
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Array, Positions, count_in_rows, flat, map_distinct, mask, utf8_bytes

Values = Mapping[str, pa.Array]  # by key, in order
_MOST_SHAPES, _MOST_KEYS = 8, 100
_SPACE = " \t\r\n"
# A decimal of up to 15 digits is the shortest that gives its float. Below 0.0001, Python writes an exponent.
_FRACTIONS = "|".join(rf"[1-9]\d{{{count - 1}}}\.(0|\d{{0,{14 - count}}}[1-9])" for count in range(1, 8))
_NUMBER = rf"0|0\.0|-?([1-9]\d*|{_FRACTIONS}|0\.0{{0,3}}[1-9](\d{{0,13}}[1-9])?)"
_AS_DUMPED = rf'^("([^"\\]|\\["nt])*"|true|false|null|{_NUMBER})$'

_dumps = json.JSONEncoder(ensure_ascii=False).encode


def by_keys(lines: pa.Array) -> Iterator[tuple[Positions, Values]]:
    """The objects that have the same keys in the same order, with their values. Some may be left out."""
    pieces, firsts, counts = _pieces(lines)
    pending = np.flatnonzero((counts > 0) & (counts <= _MOST_KEYS))
    for _ in range(_MOST_SHAPES):
        if not len(pending):
            return
        example, rows = pending[0], pending[counts[pending] == counts[pending[0]]]
        keys = {2 * index: pieces[firsts[example] + 2 * index] for index in range(counts[example])}
        for place, key in keys.items():
            rows = rows[mask(pc.equal(pieces.take(firsts[rows] + place), key))]
        pending = pending[~np.isin(pending, rows)]
        values = {
            json.loads(key.as_py()[1:]): pc.ascii_ltrim(pieces.take(firsts[rows] + place + 1), f":{_SPACE}")
            for place, key in keys.items()
        }
        yield rows, {key: pc.ascii_rtrim(column, _SPACE) for key, column in values.items()}


def _pieces(lines: pa.Array) -> tuple[pa.Array, Positions, Positions]:
    """Keys and values in turn, each after its mark; each line's first piece; and how many keys it has."""
    octets, offsets = utf8_bytes(lines)
    quotes, backslashes = (np.flatnonzero(octets == ord(each)) for each in '"\\')
    # Of a run of backslashes, every other one escapes what follows it.
    nth = np.arange(len(backslashes))
    nth -= np.maximum.accumulate(nth * (np.diff(backslashes, prepend=-2) > 1))
    escaped = backslashes[nth % 2 == 0] + 1
    quotes = np.delete(quotes, np.searchsorted(quotes, escaped[octets[escaped] == ord('"')]))

    braces = octets | 0x20  # square brackets become these
    marks = np.flatnonzero(
        (braces == ord("{")) | (braces == ord("}")) | (octets == ord(",")) | (octets == ord(":"))
    )
    marks = marks[np.searchsorted(quotes, marks) % 2 == 0]
    opens, closes = braces[marks] == ord("{"), braces[marks] == ord("}")
    marks = marks[np.cumsum(opens.astype(np.int8) - closes) + closes == 1]
    bounds = np.searchsorted(marks, offsets)
    cuts = pa.py_buffer(np.append(marks, len(octets)).astype(np.int32))
    return (
        pa.StringArray.from_buffers(len(marks), cuts, pa.py_buffer(octets)),
        bounds[:-1],
        (np.diff(bounds) - 1) // 2,
    )


def as_dumped(values: pa.Array) -> pa.Array:
    """As `json.dumps` would write them."""
    odd = ~mask(pc.match_substring_regex(pc.fill_null(values, "0"), _AS_DUMPED))
    if not odd.any():
        return values
    return pc.replace_with_mask(
        values, odd, map_distinct(values.filter(odd), lambda text: _dumps(json.loads(text)))
    )


def as_strings(texts: Array) -> pa.Array:
    """As `json.dumps` would write them, and null for null."""
    texts = flat(texts)
    octets, offsets = utf8_bytes(texts)
    is_escaped = (octets < ord(" ")) | (octets == ord('"')) | (octets == ord("\\"))
    odd = count_in_rows(is_escaped, offsets) > 0
    strings = pc.binary_join_element_wise('"', texts, '"', "")
    return (
        pc.replace_with_mask(strings, odd, map_distinct(texts.filter(odd), _dumps)) if odd.any() else strings
    )


def as_objects(values: Values) -> pa.Array:
    """Null where any value is."""
    marks = ["{", *[", "] * (len(values) - 1)]
    pairs = (
        (f"{mark}{_dumps(key)}: ", column) for mark, (key, column) in zip(marks, values.items(), strict=True)
    )
    return pc.binary_join_element_wise(*(each for pair in pairs for each in pair), "}", "")
