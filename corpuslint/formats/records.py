"""Splitting delimited lines into records, so that one bad row never costs its neighbours."""

import csv
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.quoted_lines import split_quoted
from corpuslint.formats.textfile import Lines
from corpuslint.schema.arrays import Positions, holds_any, integers, mask, replace_at

MAX_COLUMNS = 16_384  # as in a spreadsheet
_MAX_LINES_IN_RECORD = 100
_BLANKS = " \t\x1a"
_FILE_NAME = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quoted: bool
    columns: tuple[str, ...]
    audio: int
    text: int
    header_line: int  # 0 without a header
    padded: bool = False  # a space follows each delimiter
    min_width: int = 0  # if set, a row may end after this many cells
    full_width: int = 0  # of a row with the blank cells that this file's rows usually end in
    has_extensions: bool = True  # whether its audio paths do
    text_runs_on: bool = False  # all that follows the path is the transcript


class Records(NamedTuple):
    lines: Positions
    cells: pa.ListArray  # null for a malformed record
    problems: dict[int, tuple[str, str, str]]  # by position: rule, message, the record as written


class _Unclosed(Exception):
    pass


def split_cells(record: str, delimiter: str, padded: bool = False, most: int = -1) -> list[str]:
    """As `csv` splits it, but a cell with text after its closing quote keeps its quotes."""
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


_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')


def header_cells(line: str, delimiter: str) -> list[str]:
    """Whatever lies past the limit stays together, as one more cell."""
    try:
        return split_cells(line, delimiter, padded=True, most=MAX_COLUMNS)
    except _Unclosed:
        return line.split(delimiter, MAX_COLUMNS)


def filled_width(cells: Sequence[str]) -> int:
    return next((len(cells) - at for at, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def fitted_layout(layout: Layout, header: str, lines: list[str]) -> Layout:
    """The layout with what the first rows show. Unnamed last columns count only if most rows fill them."""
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
        self._names = [name.strip().lower() for name in layout.columns] if layout.header_line else []
        self._later_names: list[str] | None = None  # of a repeated header, where they differ
        # Each of a run of open quotes asks about the same lines below it.
        self._inside_quote = functools.lru_cache(_MAX_LINES_IN_RECORD)(self._read_inside_quote)

    def split(self, blocks: Iterable[Lines]) -> Iterator[Records]:
        held: Lines | None = None  # the start of a record that may go on in the next block
        for block in blocks:
            if skip := max(self._layout.header_line + 1 - block.first, 0):
                invalid = {
                    line: why for line, why in block.invalid.items() if line > self._layout.header_line
                }
                block = Lines(block.first + skip, block.texts[skip:], invalid)
            if held:
                block = Lines(
                    held.first, pa.concat_arrays([held.texts, block.texts]), held.invalid | block.invalid
                )
            records, held = self._quickly(block), None
            if records is None:
                records, held = self._carefully(block, is_last=False)
            if len(records.lines):
                yield records
        if held:
            yield self._carefully(held, is_last=True)[0]

    def _quickly(self, block: Lines) -> Records | None:
        layout = self._layout
        if block.invalid or layout.padded or self._later_names or holds_any(block.texts, "\r"):
            return None
        lines = block.first + np.arange(len(block.texts))
        if layout.quoted and holds_any(block.texts, '"'):
            return self._if_regularly_quoted(lines, block.texts)
        if records := self._if_regular(lines, block.texts):
            return records
        blank = mask(pc.equal(pc.ascii_trim(block.texts, _BLANKS + layout.delimiter), ""))
        if (has_cells := blank & mask(pc.not_equal(block.texts, ""))).any():
            self._oddity("empty rows", int(lines[np.argmax(has_cells)]))
        return self._if_regular(lines[~blank], block.texts.filter(~blank)) if blank.any() else None

    def _if_regular(self, lines: Positions, texts: pa.Array) -> Records | None:
        layout = self._layout
        cells = pc.split_pattern(texts, layout.delimiter)
        if (integers(pc.list_value_length(cells)) != self._width).any():
            return None
        audio = pc.ascii_trim_whitespace(pc.list_element(cells, layout.audio))
        if mask(pc.is_in(pc.ascii_lower(audio), pa.array(["", *self._names]))).any():
            return None
        return Records(lines, cells, {})

    def _if_regularly_quoted(self, lines: Positions, texts: pa.Array) -> Records | None:
        if not (filled := mask(pc.not_equal(texts, ""))).all():
            lines, texts = lines[filled], texts.filter(filled)
        cells, unsure = split_quoted(texts, self._layout.delimiter)
        at = np.flatnonzero(unsure)
        cells = replace_at(cells, at, list(map(self._cells, texts.take(at).to_pylist())))
        if (integers(pc.list_value_length(cells)) != self._width).any():
            return None
        audio = pc.utf8_trim_whitespace(pc.list_element(cells, self._layout.audio))
        # Arrow's lower case is Python's only for ASCII.
        may_be_name = mask(pc.is_in(pc.ascii_lower(audio), pa.array(["", *self._names])))
        others = audio.filter(pc.invert(pc.string_is_ascii(audio))).to_pylist()
        if may_be_name.any() or not set(self._names).isdisjoint(map(str.lower, others)):
            return None
        return Records(lines, cells, {})

    def _carefully(self, block: Lines, is_last: bool) -> tuple[Records, Lines | None]:
        texts = block.texts.to_pylist()
        lines: list[int] = []
        records: list[list[str] | None] = []
        problems: dict[int, tuple[str, str, str]] = {}
        index, held = 0, None
        while index < len(texts):
            line, used = block.first + index, 1
            cells = self._cells(texts[index])
            if cells is None:
                if not is_last and index + _MAX_LINES_IN_RECORD > len(texts):
                    held = Lines(
                        line, block.texts[index:], {n: why for n, why in block.invalid.items() if n >= line}
                    )
                    break
                cells, used = self._joined(texts[index : index + _MAX_LINES_IN_RECORD])
            invalid = next(filter(None, map(block.invalid.get, range(line, line + used))), None)
            for row in self._rows(cells, texts[index], line):
                if isinstance(row, str):
                    problems[len(records)] = ("malformed-row", row, texts[index])
                elif invalid:
                    problems[len(records)] = ("invalid-encoding", invalid, texts[index])
                lines.append(line)
                records.append(None if isinstance(row, str) else row)
            index += used
        return Records(np.array(lines, np.intp), pa.array(records, pa.list_(pa.string())), problems), held

    def _cells(self, record: str) -> list[str] | None:
        """None if a quote is still open at the end."""
        layout = self._layout
        if not layout.quoted or '"' not in record:
            cells = record.split(layout.delimiter)
            return [cell.lstrip(" ") for cell in cells] if layout.padded else cells
        try:
            return next(
                csv.reader([record], delimiter=layout.delimiter, skipinitialspace=layout.padded, strict=True)
            )
        except csv.Error:
            try:
                return split_cells(record, layout.delimiter, layout.padded)
            except _Unclosed:
                return None

    def _joined(self, texts: list[str]) -> tuple[list[str] | None, int]:
        """A record with a quoted newline. Two lines that each look like a row are never joined."""
        rows = int(self._looks_like_row(texts[0]))
        for count, (is_row, closes) in enumerate(map(self._inside_quote, texts[1:]), 2):
            if (rows := rows + is_row) > 1:
                break
            if closes:
                cells = self._cells("\n".join(texts[:count]))
                return (cells, count) if cells and isinstance(self._fitted(cells), list) else (None, 1)
        return None, 1

    def _read_inside_quote(self, text: str) -> tuple[bool, bool]:
        """Whether a line looks like a row of its own, and whether it ends the record."""
        return self._looks_like_row(text), '"' in text and self._cells('"' + text) is not None

    def _looks_like_row(self, text: str) -> bool:
        cells = text.split(self._layout.delimiter)
        if not self._layout.has_extensions:
            return len(cells) >= self._width
        if len(cells) < 2 or len(cells) <= self._layout.audio:
            return False
        # Cells before the audio column may hold stray delimiters, so it is also sought from the right.
        from_right = cells[self._layout.audio - self._width] if len(cells) >= self._width else ""
        return any(_FILE_NAME.search(cell.strip('" ')) for cell in (cells[self._layout.audio], from_right))

    def _rows(self, cells: list[str] | None, text: str, line: int) -> list[list[str] | str]:
        """What one record comes to: no row, a row, or the reason why it is malformed."""
        if cells is None:
            return [
                "A quote opens here and is never closed. Close it, or double it if it is part of the text."
            ]
        audio = cells[self._layout.audio].strip() if len(cells) > self._layout.audio else ""
        if not audio and not "".join(cells).strip(_BLANKS):
            if text:
                self._oddity("empty rows", line)
            return []
        if (audio.lower() in self._names or not audio) and self._is_header(
            names := [cell.strip().lower() for cell in cells]
        ):
            self._oddity("a repeated header", line)
            same = [name for name in names if name] == [name for name in self._names if name]
            self._later_names = None if same else names
            return []
        if self._later_names:
            return [self._rearranged(cells, self._later_names)]
        row = self._fitted(cells)
        pieces = text.split("\r") if isinstance(row, str) else []
        if len(pieces) > 1:  # files with CR and with LF line ends, joined
            return [row for piece in pieces for row in self._rows(self._cells(piece), piece, line)]
        return [row]

    def _is_header(self, names: list[str]) -> bool:
        layout = self._layout
        return (
            bool(self._names)
            and self._names[layout.audio] in names
            and (self._names[layout.text] in names or names.index(self._names[layout.audio]) == layout.audio)
        )

    def _rearranged(self, cells: list[str], names: list[str]) -> list[str] | str:
        """A row under a later header, in the order of the first."""
        if not {self._names[self._layout.text]} <= set(names) <= {"", *self._names}:
            return "It follows a header with other columns than the first. Check the joined files separately."
        if len(cells) != len(names):
            return f"It has {len(cells)} fields, and the header above it has {len(names)}."
        by_name = dict(zip(names, cells, strict=True))
        return [by_name.get(name, "") for name in self._names]

    def _fitted(self, cells: list[str]) -> list[str] | str:
        width = self._width
        layout = self._layout
        # A blank surplus may be an empty last cell, pushed along by a stray delimiter in the text.
        harmless = len(cells) in (width, layout.full_width) or layout.text == width - 1
        if len(cells) >= width and harmless and not "".join(cells[width:]).strip():
            return cells[:width]
        if layout.text_runs_on and len(cells) > width:
            separator = layout.delimiter + " " * layout.padded
            return [cells[0], separator.join(cells[1:]).rstrip(separator)]
        if 0 < self._layout.min_width <= len(cells) < width:
            return cells + [""] * (width - len(cells))
        remedy = (
            f"Quote a cell that holds {self._layout.delimiter!r}."
            if len(cells) > width
            else "Complete the row."
        )
        return (
            f"It has {len(cells)} field{'s' * (len(cells) != 1)}, and the manifest has {width} columns."
            f" {remedy}"
        )
