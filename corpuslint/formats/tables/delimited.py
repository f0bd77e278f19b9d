"""CSV and its kin. Any such file with common column names is read here, and the dialects refine this."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import AUDIO_NAMES, TEXT_NAMES, find_name, missing_column, plain_name
from corpuslint.formats.reading import Dialect, Input, Parsed, Problems
from corpuslint.formats.tables.csv_splitter import (
    Layout,
    RecordSplitter,
    detect_quoting,
    fitted_layout,
    header_cells,
)
from corpuslint.formats.tables.table import ColumnRoles, Header, TableFormat, TextTable, changed_cells
from corpuslint.formats.textfile import Oddities, TextFile
from corpuslint.formats.writers.base import Destination, FileWriter, Writer, as_lines, csv_quoted
from corpuslint.schema.arrays import Array
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading

_DELIMITERS = ",\t;|"
_HEADER_SEARCH_LINES = 50
_DELIMITER_NAMES = {";": "semicolons", "\t": "tabs", "|": "pipes"}


class CsvDialect(Dialect):
    """How the lines of the clean copy are written."""

    delimiter: str = ","
    quoted: bool = True
    header: bool = True


class Delimited(TableFormat):
    name = "table"
    order = 160
    read_by_pandas = True
    delimiter: str | None = None  # of the clean copy; None keeps the input's
    trainer: str | None = None  # the strict reader that this format is made for
    quoted_by_default = True

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if (layout := self.layout(candidate.text, options)) is None:
            return None
        self.take_columns(input, layout, options)
        return self.located(self.batches(input, candidate.text, layout), input, options)

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        for number, line in enumerate(file.head(_HEADER_SEARCH_LINES), 1):
            for delimiter in _DELIMITERS:
                header = self.header_of(header_cells(line, delimiter), options)
                if header and self.claims(header):
                    layout = Layout(header.columns, header.audio, header.text, number, delimiter=delimiter)
                    return fitted_layout(layout, line, file.head(number + _HEADER_SEARCH_LINES)[number:])
        return None

    def claims(self, header: Header) -> bool:
        """A column named by a flag makes a known format an ordinary table, unless it is the usual one."""
        audio, text = (plain_name(header.columns[index]) for index in (header.audio, header.text))
        return (audio in self.audio_names and text in self.text_names) or type(self) is Delimited

    def batches(self, input: Input, file: TextFile, layout: Layout) -> Iterator[Parsed]:
        problems, oddities = Problems(input.given), Oddities()
        if layout.quoted and layout.delimiter in "\t|":
            layout = self._with_quoting(file, layout, problems)
        delimiter = self.delimiter or layout.delimiter
        is_quoted = layout.quoted or delimiter != layout.delimiter
        input.note_dialect(CsvDialect(delimiter, is_quoted, self.has_header))
        input.note_dialect(ColumnRoles(layout.audio, layout.text))
        numbers_anywhere = functools.cache(functools.partial(_has_numbers, file, layout))
        for records in RecordSplitter(layout, oddities.add).split(file.blocks()):
            table = TextTable(records, layout, numbers_anywhere)
            if not input.is_to_be_cut:
                self.inspect_rows(table, oddities)
            yield Parsed(self.rows_of(table, input, problems), problems.take())
        if layout.delimiter != ",":
            oddities.add(f"{_DELIMITER_NAMES[layout.delimiter]} between the fields")
        if layout.line > 1:
            oddities.add("lines above the header", 1)
        self.inspect(input, file, layout, oddities)
        oddities.report(file, problems, self.trainer_of(input))
        yield Parsed(problems=problems.take())

    def _with_quoting(self, file: TextFile, layout: Layout, problems: Problems) -> Layout:
        quoting = detect_quoting(file, layout.delimiter, layout.audio, self.quoted_by_default)
        if quoting.swallowed_rows:
            message = (
                f"A sentence opens a quote and does not close it, so a reader with CSV quoting would lose"
                f" {quoting.swallowed_rows} rows. Read this file, and its clean copy, with quoting off."
            )
            line, lost = quoting.first_open_line, str(quoting.swallowed_rows)
            problems.add("manifest-dialect", message, severity=WARNING, line=line, found=lost)
        return replace(layout, quoted=quoting.quoted)

    def trainer_of(self, input: Input) -> str | None:
        return self.trainer

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        """Notes what else `trainer` could not read."""

    def inspect_rows(self, table: TextTable, oddities: Oddities) -> None:
        """Does the same for one batch."""

    def bare_separator(self, input: Input) -> str:
        dialect = input.dialect_as(CsvDialect)
        return "" if dialect.quoted else dialect.delimiter

    def writer(self, destination: Destination) -> Writer:
        return DelimitedWriter(destination, destination.input.columns)


def _has_numbers(file: TextFile, layout: Layout, names: tuple[str, ...]) -> bool:
    batches = RecordSplitter(layout, lambda *_: None).split(file.blocks())
    return any(not np.isnan(TextTable(records, layout, bool).numbers(names)).all() for records in batches)


class DelimitedWriter(FileWriter):
    def __init__(
        self, destination: Destination, columns: list[str], dialect: CsvDialect | None = None
    ) -> None:
        self._columns, self.dialect = columns, dialect or destination.input.dialect_as(CsvDialect)
        header = self.joined([pa.array([name]) for name in columns]) if self.dialect.header else b""
        super().__init__(destination, header)

    def cells(self, rows: pa.Table) -> list[Array]:
        cells = [pc.list_element(rows["cells"], index) for index in range(len(self._columns))]
        roles = self.input.dialect_as(ColumnRoles)
        cells[roles.audio] = self.audio_paths(rows)
        for index, values in changed_cells(rows, self._columns, roles.text).items():
            cells[index] = pc.coalesce(values, cells[index])
        return cells

    def content(self, rows: pa.Table) -> bytes:
        return self.joined(self.cells(rows))

    def joined(self, cells: list[Array]) -> bytes:
        delimiter = self.dialect.delimiter
        if self.dialect.quoted:
            cells = [csv_quoted(column, delimiter) for column in cells]
        return as_lines(delimiter, *cells)


def unreadable_header(file: TextFile, options: Reading) -> UsageError:
    """Says why no format took this file, judged from the line that looks most like a header."""
    head = file.head(_HEADER_SEARCH_LINES)
    lines = [line for line in head if line.strip() and not line.lower().startswith("sep=")]

    def cells(at: int, delimiter: str) -> list[str]:
        return [cell.strip() for cell in header_cells(lines[at], delimiter)] if at < len(lines) else []

    def promise(choice: tuple[int, str]) -> tuple[bool, bool]:
        names = list(filter(None, cells(*choice)))
        return len(names) > 1, find_name(names, AUDIO_NAMES + TEXT_NAMES) is not None

    first, delimiter = max(itertools.product(range(8), _DELIMITERS), key=promise)
    header, *rows = (cells(at, delimiter) for at in range(first, first + _HEADER_SEARCH_LINES))
    records = [dict(zip(header, row, strict=False)) for row in rows]
    return missing_column(file.shown, list(filter(None, header)), options, records=records)
