"""Splitting delimited lines into records, so that one bad row never costs its neighbours."""

import bisect
import csv
import functools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.tables.table import MAX_COLUMNS, BadRow, Header, Records
from corpuslint.formats.textfile import Lines, TextFile
from corpuslint.schema.arrays import (
    Mask,
    count_in_rows,
    holds_any,
    integers,
    mask,
    mask_at,
    replace_at,
    utf8_bytes,
)

_MAX_LINES_IN_RECORD = 100
_MAX_LINES_AFTER_A_PATH = 100_000  # a book. The next path ends the search, so no line is read often
_BLANKS = " \t\x1a"
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_INSIDE = '(?:[^"]|"")*'
_FILE_NAME = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")


@dataclass(frozen=True, kw_only=True)
class Layout(Header):
    """How the lines of one file are split."""

    delimiter: str
    quoted: bool = True
    padded: bool = False  # a space follows each delimiter
    min_width: int = 0  # if set, a row may end after this many cells
    full_width: int = 0  # of a row with the blank cells that this file's rows usually end in
    has_extensions: bool = True  # whether its audio paths do
    text_runs_on: bool = False  # the last cell is the transcript, whatever delimiters it holds


class _Unclosed(Exception):
    pass


def _split_leniently(record: str, delimiter: str, padded: bool = False, most: int = -1) -> list[str]:
    """Splits what `csv` refuses. A cell with text after its closing quote keeps its quotes."""
    cells: list[str] = []
    position = 0
    while position <= len(record):
        if len(cells) == most:
            return [*cells, record[position:]]
        while padded and record.startswith(" ", position):
            position += 1
        end = -1
        if record.startswith('"', position):
            closing = _QUOTED.match(record, position)
            if closing is None:
                raise _Unclosed
            end = closing.end()
            after = record.find(delimiter, end)
            after = len(record) if after < 0 else after
            if not record[end:after].strip(" "):
                cells.append(closing[1].replace('""', '"'))
                position = after + 1
                continue
        end = record.find(delimiter, max(position, end))
        end = len(record) if end < 0 else end
        cells.append(record[position:end])
        position = end + 1
    return cells


def header_cells(line: str, delimiter: str) -> list[str]:
    """Splits a line near the top. Whatever lies past the limit stays together, as one more cell."""
    try:
        return _split_leniently(line, delimiter, padded=True, most=MAX_COLUMNS)
    except _Unclosed:
        return line.split(delimiter, MAX_COLUMNS)


def _holds_quote(texts: pa.Array) -> Mask:
    octets, offsets = utf8_bytes(texts)
    return count_in_rows(octets == ord('"'), offsets) > 0


def filled_width(cells: Sequence[str]) -> int:
    return next((len(cells) - at for at, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def fitted_layout(layout: Layout, header: str, lines: list[str]) -> Layout:
    """Adds what the first rows show. Unnamed last columns count only if most rows fill them."""
    rows = [header_cells(line, layout.delimiter) for line in lines if line.strip(f" {layout.delimiter}")]
    filled = sorted(map(filled_width, rows), reverse=True)
    columns = layout.columns[: max(filled_width(layout.columns), filled[len(rows) // 2] if rows else 0)]
    widths = set(map(len, rows))
    paths = [row[layout.audio].strip() for row in rows if len(row) > layout.audio]
    return replace(
        layout,
        columns=columns,
        padded=header.count(layout.delimiter + " ") >= len(columns) - 1,
        full_width=widths.pop() if len(widths) == 1 and len(rows) > 2 else len(layout.columns),
        has_extensions=any(map(_FILE_NAME.search, paths)),
    )


class RecordSplitter:
    """`oddity` is told of whatever is forgiven here that a strict reader would not forgive."""

    def __init__(self, layout: Layout, oddity: Callable[[str, int], None]) -> None:
        self._layout = layout
        self._oddity = oddity
        self._width = len(layout.columns)
        self._names = [name.strip().lower() for name in layout.columns] if layout.line else []
        self._later_names: list[str] | None = None  # of a repeated header, where they differ
        # One reader serves all lines. It finds no further line here when a quote stays open.
        self._unread: deque[str] = deque()
        self._reader = csv.reader(
            iter(self._unread.popleft, None),
            delimiter=layout.delimiter,
            skipinitialspace=layout.padded,
            strict=True,
        )
        # Each of a run of open quotes asks about the same lines below it.
        self._inside_quote = functools.lru_cache(_MAX_LINES_IN_RECORD)(self._read_inside_quote)

    def split(self, blocks: Iterable[Lines]) -> Iterator[Records]:
        held: Lines | None = None  # the start of a record that may go on in the next block
        for block in blocks:
            if skip := max(self._layout.line + 1 - block.first, 0):
                invalid = {line: why for line, why in block.invalid.items() if line > self._layout.line}
                block = Lines(block.first + skip, block.texts[skip:], invalid)
            if held:
                texts = pa.concat_arrays([held.texts, block.texts])
                block = Lines(held.first, texts, held.invalid | block.invalid)
            records, held = self._records(block, is_last=False)
            if len(records.lines):
                yield records
        if held:
            yield self._records(held, is_last=True)[0]

    def _line_cells(self, texts: pa.Array) -> pa.ListArray:
        """Splits each line by itself. One that leaves a quote open is null."""
        layout = self._layout
        cells = pc.split_pattern(texts, layout.delimiter)
        if layout.padded:
            cells = pa.ListArray.from_arrays(cells.offsets, pc.ascii_ltrim(cells.values, " "))
        quoted = np.flatnonzero(_holds_quote(texts) & layout.quoted)
        return replace_at(cells, quoted, list(map(self._cells, texts.take(quoted).to_pylist())))

    def _are_rows(self, cells: pa.ListArray) -> Mask:
        """Returns the lines that are rows as they stand: of the right width, not blank and no header."""
        fits = integers(pc.list_value_length(cells)) == self._width
        audio = cells.values.take(cells.offsets.to_numpy()[:-1][fits] + self._layout.audio)
        names = pa.array(["", *self._names])
        fits[fits] = ~mask(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(audio)), names))
        return fits

    def _records(self, block: Lines, is_last: bool) -> tuple[Records, Lines | None]:
        """Also returns the lines of a last record that may go on in the next block."""
        count, cells = len(block.texts), self._line_cells(block.texts)
        is_row = self._are_rows(cells)
        is_row[[line - block.first for line in block.invalid]] = False
        odd = [*np.flatnonzero(~is_row & mask(pc.not_equal(block.texts, ""))).tolist(), count]
        texts = block.texts.to_pylist() if odd[0] < count or self._later_names else []
        resplit: list[tuple[int, list[str] | None, BadRow | None]] = []
        index, held = 0, None
        # Under a later header with other names, no line is a row as it stands.
        while (index := index if self._later_names else odd[bisect.bisect_left(odd, index)]) < count:
            line, used = block.first + index, 1
            if (own := self._cells(texts[index])) is None:
                own, used = self._joined(texts, index)
                if not is_last and index + used > count:
                    later = {number: why for number, why in block.invalid.items() if number >= line}
                    held, is_row[index:] = Lines(line, block.texts[index:], later), False
                    break
                used = used if own else 1
            invalid = next(filter(None, map(block.invalid.get, range(line, line + used))), None)
            for row in self._rows(own, texts[index], line):
                if isinstance(row, str):
                    resplit.append((index, None, BadRow(row, record=texts[index])))
                else:
                    fault = BadRow(invalid, "invalid-encoding", texts[index]) if invalid else None
                    resplit.append((index, row, fault))
            is_row[index : index + used] = False
            index += used
        rows = np.flatnonzero(is_row)
        if len(rows) == count:
            return Records(block.first + rows, cells, {}), None
        indices = np.array([index for index, *_ in resplit], np.intp)
        places = np.searchsorted(rows, indices)
        cells = pa.concat_arrays([cells, pa.array([row for _, row, _ in resplit], cells.type)])
        cells = cells.take(np.insert(rows, places, count + np.arange(len(resplit))))
        positions = (places + np.arange(len(resplit))).tolist()
        faults = {at: fault for at, (*_, fault) in zip(positions, resplit, strict=True) if fault}
        return Records(block.first + np.insert(rows, places, indices), cells, faults), held

    def _cells(self, record: str) -> list[str] | None:
        """Returns None if a quote is still open at the end."""
        layout = self._layout
        if not layout.quoted or '"' not in record:
            cells = record.split(layout.delimiter)
            return [cell.lstrip(" ") for cell in cells] if layout.padded else cells
        self._unread.append(record)
        try:
            return next(self._reader)
        except (csv.Error, IndexError):
            try:
                return _split_leniently(record, layout.delimiter, layout.padded)
            except _Unclosed:
                return None

    def _joined(self, texts: list[str], first: int) -> tuple[list[str] | None, int]:
        """Joins a record with a quoted newline. Two lines that each look like a row are never joined.

        Also returns how many lines it takes to tell, which may be more than there are.
        """
        rows = int(self._looks_like_row(texts[first]))
        most = _MAX_LINES_AFTER_A_PATH if rows else _MAX_LINES_IN_RECORD
        for count, at in enumerate(range(first + 1, min(first + most, len(texts))), 2):
            is_row, closes = self._inside_quote(texts[at])
            if (rows := rows + is_row) > 1:
                return None, count
            if closes:
                cells = self._cells("\n".join(texts[first : at + 1]))
                return cells if cells and isinstance(self._fitted(cells), list) else None, count
        return None, most

    def _read_inside_quote(self, text: str) -> tuple[bool, bool]:
        """Returns whether a line looks like a row of its own, and whether it ends the record."""
        return self._looks_like_row(text), '"' in text and self._cells('"' + text) is not None

    def _looks_like_row(self, text: str) -> bool:
        cells, audio, width = text.split(self._layout.delimiter), self._layout.audio, self._width
        if self._later_names:
            audio, width = self._later_names.index(self._names[audio]), len(self._later_names)
        if not self._layout.has_extensions:
            return len(cells) >= width
        if len(cells) < 2 or len(cells) <= audio:
            return False
        # Cells before the audio column may hold stray delimiters, so it is also sought from the right.
        from_right = cells[audio - width] if len(cells) >= width else ""
        return any(_FILE_NAME.search(cell.strip('" ')) for cell in (cells[audio], from_right))

    def _rows(self, cells: list[str] | None, text: str, line: int) -> list[list[str] | str]:
        """Returns what one record comes to: no row, a row, or the reason why it is malformed."""
        if cells is None:
            return [
                "A quote opens here and is never closed. Close it, or double it if it is part of the text."
            ]
        audio = cells[self._layout.audio].strip() if len(cells) > self._layout.audio else ""
        if not "".join(cells).strip(_BLANKS):
            if text:
                self._oddity("empty rows", line)
            return []
        may_be_header = audio.lower() in self._names or not audio
        if may_be_header and self._is_header(names := [cell.strip().lower() for cell in cells]):
            self._oddity("a repeated header", line)
            is_same = names[: filled_width(names)] == self._names[: filled_width(self._names)]
            self._later_names = None if is_same else names
            self._inside_quote.cache_clear()
            return []
        if self._later_names:
            return [self._rearranged(cells, self._later_names)]
        row = self._fitted(cells)
        pieces = text.split("\r") if isinstance(row, str) else []
        if len(pieces) > 1:  # files with CR and with LF line ends, joined
            return [row for piece in pieces for row in self._rows(self._cells(piece), piece, line)]
        return [row]

    def _is_header(self, names: list[str]) -> bool:
        if not self._names:
            return False
        audio, text = self._names[self._layout.audio], self._names[self._layout.text]
        return audio in names and (text in names or names.index(audio) == self._layout.audio)

    def _rearranged(self, cells: list[str], names: list[str]) -> list[str] | str:
        """Puts a row under a later header in the order of the first."""
        if not {self._names[self._layout.text]} <= set(names) <= {"", *self._names}:
            return "It follows a header with other columns than the first. Check the joined files separately."
        if len(cells) != len(names):
            return f"It has {len(cells)} fields, and the header above it has {len(names)}."
        by_name = dict(zip(names, cells, strict=True))
        return [by_name.get(name, "") for name in self._names]

    def _fitted(self, cells: list[str]) -> list[str] | str:
        layout, width = self._layout, self._width
        # A blank surplus may be an empty last cell, pushed along by a stray delimiter in the text.
        harmless = len(cells) in (width, layout.full_width) or layout.text == width - 1
        if len(cells) >= width and harmless and not "".join(cells[width:]).strip():
            return cells[:width]
        if layout.text_runs_on and len(cells) > width:
            separator = f"{layout.delimiter} " if layout.padded else layout.delimiter
            return [*cells[: width - 1], separator.join(cells[width - 1 :]).rstrip(separator)]
        if 0 < layout.min_width <= len(cells) < width:
            return cells + [""] * (width - len(cells))
        remedy = (
            f"Quote a cell that holds {layout.delimiter!r}." if len(cells) > width else "Complete the row."
        )
        fields = "1 field" if len(cells) == 1 else f"{len(cells)} fields"
        return f"It has {fields}, and the manifest has {width} columns. {remedy}"


class Quoting(NamedTuple):
    quoted: bool
    swallowed_rows: int = 0  # what a quoting reader would lose of a raw file
    first_open_line: int | None = None


def detect_quoting(file: TextFile, delimiter: str, audio: int, default: bool) -> Quoting:
    """Tells whether the quotes in a tab- or pipe-separated file are syntax or text.

    Common Voice wrote CSV quoting in its older releases and raw sentences in its newer ones.
    """
    escapes = strays = swallowed = last_line = 0
    opened: int | None = None
    first_opened: int | None = None
    for block in file.blocks():
        last_line = block.first + len(block.texts) - 1
        if not holds_any(block.texts, '"'):
            continue
        rows = np.flatnonzero(_holds_quote(block.texts))
        split = pc.split_pattern(texts := block.texts.take(rows), delimiter)
        at = np.flatnonzero(_holds_quote(split.values))
        cells, owners = split.values.take(at), pc.list_parent_indices(split).to_numpy()[at]
        whole, opening, closing = (
            mask(pc.match_substring_regex(cells, f"^{each}$"))
            for each in (f'"{_INSIDE}"', f'"{_INSIDE}', f'{_INSIDE}"')
        )
        is_audio = at - split.offsets.to_numpy()[owners] == audio
        has_inner_quote = mask(pc.greater(pc.count_substring(cells, '"'), 2))
        escapes += int(np.count_nonzero(whole & (is_audio | has_inner_quote)))
        # An open or closed half may be a quoted newline or delimiter: it counts for neither.
        strays += int(np.count_nonzero(~whole & ~((opening | closing) & default)))
        opens = mask_at(len(rows), owners[opening])
        closes = _holds_quote(pc.replace_substring(texts, '""', ""))
        for line, does_open, does_close in zip((block.first + rows).tolist(), opens, closes, strict=True):
            if opened is not None:
                if does_close:
                    swallowed, opened = swallowed + line - opened, None
            elif does_open:
                opened, first_opened = line, first_opened or line
    if escapes > strays or (default and not strays):
        return Quoting(True)
    return Quoting(False, swallowed + (last_line - opened if opened else 0), first_opened)
