"""Splitting a whole column of lines that have CSV quoting."""

import numpy as np
import pyarrow as pa

from corpuslint.schema.arrays import Mask, utf8_bytes

_QUOTE = ord('"')


def split_quoted(lines: pa.Array, delimiter: str) -> tuple[pa.ListArray, Mask]:
    """The cells, and the lines for which they may be wrong.

    They are right where each quote opens a cell, closes one or is doubled inside one.
    """
    octets, offsets = utf8_bytes(lines)
    quotes, delimiters = (np.flatnonzero(octets == each) for each in (_QUOTE, ord(delimiter)))
    quotes_before = np.searchsorted(quotes, offsets)
    counts = np.diff(quotes_before)
    line = np.repeat(np.arange(len(lines)), counts)
    # A doubled quote counts as one that closes and one that opens again.
    opens = (np.arange(len(quotes)) - quotes_before[line]) % 2 == 0
    at_edge = np.where(opens, quotes == offsets[line], quotes + 1 == offsets[line + 1])
    outside = octets.take(np.where(opens, quotes - 1, quotes + 1), mode="clip")
    is_doubled = ~at_edge & (outside == _QUOTE)
    unsure = counts % 2 == 1
    unsure[line[~(at_edge | is_doubled | (outside == ord(delimiter)))]] = True

    quotes_above = np.repeat(quotes_before[:-1], np.diff(np.searchsorted(delimiters, offsets)))
    separators = delimiters[(np.searchsorted(quotes, delimiters) - quotes_above) % 2 == 0]
    syntax = np.sort(np.concatenate((separators, quotes[~(opens & is_doubled)])), kind="stable")
    starts = np.sort(np.concatenate((offsets, separators + 1)), kind="stable")
    starts = (starts - np.searchsorted(syntax, starts)).astype(np.int32)
    cells = pa.StringArray.from_buffers(
        len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(np.delete(octets, syntax))
    )
    firsts = np.searchsorted(separators, offsets) + np.arange(len(offsets))
    return pa.ListArray.from_arrays(firsts.astype(np.int32), cells), unsure
