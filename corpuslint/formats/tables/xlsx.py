"""An Excel workbook. Its sheets with a known header are read as one table, and are all that the copy has."""

import contextlib
import functools
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import find_name, missing_column, plain_name
from corpuslint.formats.reading import Dialect, Input, Parsed, Problems
from corpuslint.formats.roles import split_name
from corpuslint.formats.tables.table import Header, Records, TableFormat, TextTable, changed_cells
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.schema.arrays import integers, lists_of, mask, only, present, with_columns
from corpuslint.schema.rows import batch_rows
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.text.spreadsheets import ERROR_VALUES

# calamine holds every cell up to the last filled one, and a copy of its text for each.
_MAX_CELLS, _MAX_BYTES = 20_000_000, 1 << 30
_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br=["\']([A-Z]{1,3})([0-9]{1,10})["\'][^<>/]*>')
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si>.*?</(?:\w+:)?si>", re.DOTALL)
_USE_OF_TEXT = re.compile(rb't=["\']s["\'][^<>]*><(?:\w+:)?v>([0-9]{1,10})<')
_HEADER_SEARCH_ROWS = 50
# XML cannot hold these, so Excel writes them, and what looks like its own escapes, as _x0001_.
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, SyntaxError, ValueError)

Sheet = list[list[Any]]
_Changes = dict[int, dict[int, Any]]  # by row, then by column


class _Sheet(Dialect):
    sheet: str
    header: int  # its line
    audio: int
    text: int
    columns: tuple[str, ...] = ()
    file: str | None = None  # as its rows have it, if there are several sheets


class _LaterSheets(Dialect):
    later_sheets: Sequence[_Sheet] = ()


def _refuse_too_large(path: str, shown: str) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = [each for each in archive.infolist() if each.filename.endswith(".xml")]
        size, cells = sum(each.file_size for each in parts), 0
        shared = (
            each
            for each in parts
            if each.filename.lower().endswith("sharedstrings.xml") and size <= _MAX_BYTES
        )
        lengths = [len(text) for part in shared for text in _SHARED_TEXT.findall(archive.read(part))]
        for part in parts if size <= _MAX_BYTES else ():
            xml, width, height = archive.read(part), b"", 0
            for cell in _CELL.finditer(xml):
                width, height = max(width, cell[1].rjust(3, b"@")), max(height, int(cell[2]))
            cells += height * functools.reduce(lambda total, letter: 26 * total + letter - ord("@"), width, 0)
            uses = (int(use[1]) for use in _USE_OF_TEXT.finditer(xml))
            size += sum(lengths[use] for use in uses if use < len(lengths))
    if size > _MAX_BYTES or cells > _MAX_CELLS:
        raise UsageError(f"{shown} is over the limit of {_MAX_CELLS:,} cells or 1 GiB. Save it as CSV UTF-8.")


def _sheets(input: Input) -> Iterator[tuple[str, Sheet]]:
    import python_calamine

    try:
        _refuse_too_large(path := files.local_copy(input.path), input.given)
        with open(path, "rb") as file:
            workbook = python_calamine.load_workbook(file)
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            yield name, sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (python_calamine.CalamineError, *_DAMAGE) as error:
        raise UsageError(f"{input.given} is a damaged or incomplete Excel workbook: {error}.") from None


def _has_failed(value: Any) -> bool:
    """Tells calamine's value for a failed formula, without importing that library."""
    return hasattr(value, "value")


def _as_text(value: Any) -> str:
    """Writes a value as the sheet shows it, where a whole number has no point."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if _has_failed(value):
        return str(value.value) if value.value in ERROR_VALUES else "#VALUE!"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _filled(sheet: Sheet, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    rows = enumerate((list(map(_as_text, row)) for row in itertools.islice(sheet, after, None)), after + 1)
    return ((number, cells) for number, cells in rows if "".join(cells).strip())


def _named(sheets: list[str]) -> str:
    return f"sheets {', '.join(map(repr, sheets))} were" if sheets[1:] else f"sheet '{sheets[0]}' was"


def _names_as_in(first: Header, header: Header) -> list[str]:
    """Sheets may call their audio and their text by different names."""
    names = [name.strip() for name in header.columns]
    names[header.audio], names[header.text] = (first.columns[at].strip() for at in (first.audio, first.text))
    return names


class Workbook(TableFormat):
    name = "xlsx"
    rereads_input = True
    order = 93  # before any format that reads the file as lines

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if input.files or not files.is_file(input.path) or not _is_workbook(input.path):
            return None
        sheets = {name: sheet for name, sheet in _sheets(input) if any(_filled(sheet))}
        headers = {
            name: header for name, sheet in sheets.items() if (header := self._header_in(sheet, options))
        }
        if not sheets:
            return iter(())
        if not headers:
            top = [cells for _, cells in itertools.islice(_filled(next(iter(sheets.values()))), 50)]
            names = max(top[:8], key=lambda cells: sum(map(bool, map(str.strip, cells))))
            records = [dict(zip(names, cells, strict=False)) for cells in top if cells is not names]
            raise missing_column(input.given, list(filter(str.strip, names)), options, records=records)
        if others := [each for each in sheets if each not in headers]:
            input.notes.append(
                f"{input.given}: only the {_named(list(headers))} read and copied, not"
                f" {', '.join(map(repr, others))}, where no header names the audio and the text."
            )
        for header in reversed(headers.values()):
            self.take_columns(input, header, options)
        input.notes[:] = dict.fromkeys(input.notes)
        first, *later = headers.values()
        for header in later:
            known = set(map(plain_name, input.columns))
            names = _names_as_in(first, header)
            input.columns += dict.fromkeys(name for name in names if name and plain_name(name) not in known)
        parts = [
            _Sheet(
                name,
                each.line,
                each.audio,
                each.text,
                each.columns,
                f"{input.given}[{name}]" if later else None,
            )
            for name, each in headers.items()
        ]
        input.note_dialect(parts[0])
        input.note_dialect(_LaterSheets(parts[1:]))
        batches = (
            self._joined(input, sheets, headers)
            if later
            else self._rows(input, sheets[next(iter(headers))], first, input.given)
        )
        return self.located(batches, input, options)

    def _header_in(self, sheet: Sheet, options: Reading) -> Header | None:
        rows = itertools.islice(_filled(sheet), _HEADER_SEARCH_ROWS)
        return next(filter(None, (self.header_of(cells, options, number) for number, cells in rows)), None)

    def _joined(self, input: Input, sheets: dict[str, Sheet], headers: dict[str, Header]) -> Iterator[Parsed]:
        """Yields the rows of several sheets, with their `cells` in the order of `input.columns`."""
        first = next(iter(headers.values()))
        has_splits = any(map(split_name, headers))
        for name, header in headers.items():
            file, names = f"{input.given}[{name}]", _names_as_in(first, header)
            places = [find_name(names, (column,)) for column in input.columns]
            for rows, problems in self._rows(input, sheets[name], header, file):
                blank = pa.repeat("", len(rows))
                cells = [blank if at is None else pc.list_element(rows["cells"], at) for at in places]
                columns = {
                    "file": pa.repeat(file, len(rows)),
                    "cells": only(present(rows["cells"]), lists_of(cells)),
                }
                if has_splits:
                    columns["split"] = pc.fill_null(rows["split"], name)
                yield Parsed(with_columns(rows, columns), problems)

    def _rows(self, input: Input, sheet: Sheet, header: Header, file: str) -> Iterator[Parsed]:
        problems, columns = Problems(file), list(map(plain_name, header.columns))
        filled = _filled(sheet, header.line)
        rows = (row for row in filled if plain_name(row[1][header.audio]) != columns[header.audio])

        @functools.cache
        def has_numbers(names: tuple[str, ...]) -> bool:
            return any(type(row[find_name(columns, names) or 0]) in (int, float) for row in sheet)

        while batch := list(itertools.islice(rows, batch_rows())):
            lines, cells = zip(*batch, strict=True)
            records = Records(np.array(lines), pa.array(cells, pa.list_(pa.string())), {})
            yield Parsed(
                self.rows_of(TextTable(records, header, has_numbers), input, problems),
                problems.take(),
            )

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


def _is_workbook(path: str) -> bool:
    with contextlib.suppress(PermissionError), open(files.local_copy(path), "rb") as file:
        head = file.read(1 << 16)
        return head.startswith(b"PK\x03\x04") and (b"xl/" in head or path.lower().endswith(".xlsx"))
    return False


class _Writer(Writer):
    """Numbers and dates keep their types, so the cells come from the input again."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        input = self.input
        self._parts = []
        if input.columns:  # an empty workbook has none
            self._parts = [input.dialect_as(_Sheet), *input.dialect_as(_LaterSheets).later_sheets]
        self._changes: dict[str, _Changes] = {part.sheet: {part.header: {}} for part in self._parts}

    def render(self, rows: pa.Table) -> list[_Changes]:
        return [
            self._changes_in(
                rows.filter(mask(pc.equal(rows["file"], part.file))) if part.file else rows, part
            )
            for part in self._parts
        ]

    def _changes_in(self, rows: pa.Table, part: _Sheet) -> _Changes:
        if not len(rows):
            return {}
        audio, text = part.audio, part.text
        changes = changed_cells(rows, part.columns or self.input.columns, text)
        columns = {
            index: each if index == text else each.cast(pa.float64()) for index, each in changes.items()
        }
        columns[audio] = self.audio_paths(rows)
        by_row = zip(*(each.to_pylist() for each in columns.values()), strict=True)
        return {
            line: {index: value for index, value in zip(columns, values, strict=True) if value is not None}
            for line, values in zip(integers(rows["line"]).tolist(), by_row, strict=True)
        }

    def append(self, rendered: list[_Changes]) -> None:
        for changes, more in zip(self._changes.values(), rendered, strict=True):
            changes |= more

    def close(self) -> Written:
        import openpyxl
        from openpyxl.cell import WriteOnlyCell

        input = self.input
        sources, workbook = dict(_sheets(input)), openpyxl.Workbook(write_only=True)

        def cell_of(value: Any) -> Any:
            if not isinstance(value, str):
                return _as_text(value) if _has_failed(value) else value
            cell = WriteOnlyCell(sheet, _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
            if cell.data_type == "f":  # text that starts with = is no formula
                cell.data_type = "s"
            return cell if value else None

        filled = {name: rows for name, rows in self._changes.items() if len(rows) > 1}  # beyond the header
        for name, rows in (filled or self._changes or {"Sheet1": {}}).items():
            sheet = workbook.create_sheet(re.sub(r"[\0-\x1f\\*?:/\[\]]", "_", name)[:31])
            for line, changes in rows.items():
                source = sources[name][line - 1]
                sheet.append([cell_of(changes.get(index, value)) for index, value in enumerate(source)])
        self.destination.staged.parent.mkdir(parents=True, exist_ok=True)
        workbook.save(self.destination.staged)
        if len(filled) < 2:
            return Written()
        note = f"its copy has {len(filled)} sheets, and loaders read the first. --to writes them as one."
        return Written(notes=(note,), loads=False)
