"""Delimited tables. Any table with common column names is read here; known ones refine this."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import (
    Faults,
    Format,
    Part,
    Source,
    Writer,
    Written,
    csv_quoted,
    holds_any,
    open_output,
    write_lines,
)
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    ID_NAMES,
    NO_PATH,
    RATE_NAMES,
    SPEAKER_NAMES,
    TEXT_NAMES,
    Quirks,
    find_name,
    located,
    missing_column,
    note_choice,
    plain_name,
)
from corpuslint.formats.quoting import detect_quoting
from corpuslint.formats.records import Layout, Records, RecordSplitter, fitted_layout, header_cells
from corpuslint.formats.textfile import TextFile
from corpuslint.model.arrays import (
    Array,
    as_text,
    conform,
    flat,
    mask,
    only,
    parse_numbers,
    present,
    replace_at,
)
from corpuslint.model.schema import ROWS, WARNING
from corpuslint.settings.options import Reading

_DELIMITERS = ",\t;|"
_HEADER_SEARCH_LINES = 50
_CLOCK = r"^(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[\d.]+)$"
_SHOWN_CHARACTERS = 300


class Table(Format):
    name = "table"
    read_by_pandas = True
    audio_names: tuple[str, ...] = AUDIO_NAMES
    text_names: tuple[str, ...] = TEXT_NAMES
    folders: tuple[str, ...] = ("",)  # where relative paths may start, beside the manifest
    delimiter: str | None = None  # of the clean copy; None keeps the input's
    trainer: str | None = None  # the strict reader that this format is made for
    quoted_by_default = True

    def read(self, source: Source, file: TextFile, options: Reading) -> Iterator[Part] | None:
        layout = self.layout(file, options)
        if layout is None:
            return None
        source.columns = [column.strip() for column in layout.columns]
        for index, rivals, flag, stated in (
            (layout.audio, AUDIO_NAMES, "--audio-column", options.audio_column),
            (layout.text, TEXT_NAMES, "--text-column", options.text_column),
        ):
            name = plain_name(layout.columns[index])
            if [plain_name(column) for column in layout.columns].count(name) > 1:
                raise UsageError(f"{source.given} has two columns called '{name}'. Rename one.")
            if not stated and layout.header_line and self.trainer is None:
                note_choice(source, source.columns, index, rivals, flag)
        return self._parts(source, file, layout, options)

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        audio_names = (options.audio_column,) if options.audio_column else self.audio_names
        text_names = (options.text_column,) if options.text_column else self.text_names
        for number, line in enumerate(file.head(_HEADER_SEARCH_LINES), 1):
            for delimiter in _DELIMITERS:
                columns = header_cells(line, delimiter)
                audio, text = find_name(columns, audio_names), find_name(columns, text_names)
                if (
                    audio is not None
                    and text is not None
                    and audio != text
                    and self.claims(columns, audio, text)
                ):
                    layout = Layout(delimiter, True, tuple(columns), audio, text, number)
                    return fitted_layout(layout, line, file.head(number + _HEADER_SEARCH_LINES)[number:])
        return None

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        """A column named by a flag makes a known format an ordinary table, unless it is the usual one."""
        usual = (
            plain_name(columns[audio]) in self.audio_names and plain_name(columns[text]) in self.text_names
        )
        return usual or type(self) is Table

    def _parts(self, source: Source, file: TextFile, layout: Layout, options: Reading) -> Iterator[Part]:
        faults, quirks = Faults(source.given), Quirks()
        if layout.delimiter in "\t|":
            layout = self.with_quoting(file, layout, faults)
        delimiter = self.delimiter or layout.delimiter
        source.dialect = {
            "delimiter": delimiter,
            "quoted": layout.quoted or delimiter == ",",
            "header": bool(layout.header_line),
            "audio": layout.audio,
            "text": layout.text,
        }
        for records in RecordSplitter(layout, quirks.add).split(file.blocks()):
            yield Part(self._rows(records, source, layout, options, faults, quirks), faults.take())
        self.inspect(source, file, layout, quirks)
        quirks.report(file, faults, self.trainer)
        yield Part(ROWS.empty_table(), faults.take())

    def with_quoting(self, file: TextFile, layout: Layout, faults: Faults) -> Layout:
        default = self.quoted_by_default
        quoting = detect_quoting(file, layout.delimiter, layout.audio, default)
        if quoting.swallowed_rows:
            message = (
                f"A sentence opens a quote and does not close it, so a reader with CSV quoting would lose"
                f" {quoting.swallowed_rows} rows. Read this file, and its clean copy, with quoting off."
            )
            line, lost = quoting.first_open_line, str(quoting.swallowed_rows)
            faults.add("manifest-dialect", message, severity=WARNING, line=line, found=lost)
        return replace(layout, quoted=quoting.quoted)

    def _rows(
        self,
        records: Records,
        source: Source,
        layout: Layout,
        options: Reading,
        faults: Faults,
        quirks: Quirks,
    ) -> pa.Table:
        cells = Cells(records, layout)
        written = cells.trimmed(layout.audio)
        self.inspect_rows(cells, quirks)
        fields = {
            "line": records.lines,
            "id": written,
            "transcript": cells.column(layout.text),
            "speaker": cells.named(SPEAKER_NAMES),
        } | self.fields(cells, source)
        for position in np.flatnonzero(mask(pc.equal(written, ""))).tolist():
            cells.problems.setdefault(position, ("malformed-row", NO_PATH, ""))
        sound = np.ones(len(written), bool)
        for position, (rule, message, record) in cells.problems.items():
            sound[position] = False
            line = int(records.lines[position])
            faults.add(rule, message, position=position, line=line, found=record[:_SHOWN_CHARACTERS] or None)
        if malformed := [at for at, (rule, *_) in cells.problems.items() if rule == "malformed-row"]:
            fields["transcript"] = only(~np.isin(np.arange(len(sound)), malformed), fields["transcript"])
        # A row with bad bytes still has audio, unless they are in its path.
        has_audio = sound | ~mask(pc.match_substring(written, "\\x")) if cells.problems else sound
        fields |= located(self.audio_paths(only(has_audio, written)), source, options, self.folders)
        return conform(ROWS, len(written), fields | {"cells": only(sound, records.cells)})

    def audio_paths(self, written: Array) -> Array:
        return written

    def fields(self, cells: "Cells", source: Source) -> dict[str, Any]:
        """Further columns of ROWS."""
        fields = {"explicit_id": cells.named(ID_NAMES), "declared_rate": cells.numbers(RATE_NAMES)}
        duration = cells.numbers(("duration",))
        start = cells.numbers(("start", "start_time", "offset"), required=True)
        end = cells.numbers(("end", "end_time"), required=True)
        if start is None or (end is None and duration is None) or cells.named(("stop",)) is not None:
            return fields | {"declared_duration": duration}
        if not source.has_spans:
            source.notes.append(
                f"{source.given}: its rows are spans of their files, with times read as seconds."
            )
        source.has_spans = True
        if end is None:
            assert duration is not None
            return fields | {"start": start, "length": duration, "end": start + duration}
        return fields | {"start": start, "end": end, "declared_duration": duration}

    def inspect(self, source: Source, file: TextFile, layout: Layout, quirks: Quirks) -> None:
        """Note what `trainer` could not read."""

    def inspect_rows(self, cells: "Cells", quirks: Quirks) -> None:
        """The same, for one batch."""

    def writer(self, source: Source, target: Path, final_folder: str) -> Writer:
        return TableWriter(source, target)


class Cells:
    """A batch of records, by column."""

    def __init__(self, records: Records, layout: Layout) -> None:
        self.records, self.layout = records, layout
        self.problems = dict(records.problems)

    def column(self, index: int) -> pa.Array:
        return pc.list_element(self.records.cells, index)

    def trimmed(self, index: int) -> pa.Array:
        return pc.ascii_trim_whitespace(self.column(index))

    def named(self, names: tuple[str, ...]) -> pa.Array | None:
        """Null where the cell is empty."""
        index = find_name(self.layout.columns, names)
        if index is None or index in (self.layout.audio, self.layout.text):
            return None
        column = self.trimmed(index)
        return only(mask(pc.not_equal(column, "")), column)

    def numbers(self, names: tuple[str, ...], required: bool = False) -> Any:
        column = self.named(names)
        if column is None:
            return None
        column = pc.replace_substring(column, ",", ".")
        values = parse_numbers(column)
        if holds_any(pc.fill_null(column, ""), ":"):
            clock = pc.extract_regex(column, _CLOCK)
            hours, minutes, seconds = (parse_numbers(pc.struct_field(clock, index)) for index in range(3))
            values = np.where(np.isnan(values), 3600 * np.nan_to_num(hours) + 60 * minutes + seconds, values)
        if required and np.isnan(values).all():
            return None  # a column of something else, such as dates
        for position in np.flatnonzero(np.isnan(values) & present(column) & required).tolist():
            message = f"Its {names[0]} is {column[position].as_py()!r}, which is not a number of seconds."
            self.problems.setdefault(position, ("malformed-row", message, ""))
        return values

    def first_line(self, rows: Any) -> int:
        return int(self.records.lines[np.argmax(rows)])


class TableWriter(Writer):
    def __init__(self, source: Source, target: Path) -> None:
        self._columns, self._dialect = source.columns, source.dialect
        self._file = open_output(target)
        if self._dialect["header"]:
            self._write([pa.array([name]) for name in self._columns])

    def cells(self, rows: pa.Table) -> list[Array]:
        cells = [pc.list_element(rows["cells"], index) for index in range(len(self._columns))]
        cells[self._dialect["audio"]] = rows["path"]
        cells[self._dialect["text"]] = rows["transcript"]
        changed = np.flatnonzero(mask(rows["redeclared"]))
        for names, column in ((("duration",), "declared_duration"), (RATE_NAMES, "declared_rate")):
            index = find_name(self._columns, names)
            if index is not None and len(changed):
                values = pc.coalesce(as_text(rows[column]), flat(cells[index]))
                cells[index] = replace_at(cells[index], changed, values.take(changed).to_pylist())
        return cells

    def add(self, rows: pa.Table) -> None:
        self._write(self.cells(rows))

    def _write(self, cells: list[Array]) -> None:
        delimiter = self._dialect["delimiter"]
        if self._dialect["quoted"]:
            cells = [csv_quoted(column, delimiter) for column in cells]
        write_lines(self._file, delimiter, *cells)

    def close(self) -> Written:
        self._file.close()
        return Written()


def unreadable_header(file: TextFile, options: Reading) -> UsageError:
    """Why no format took this file: judged from the line that looks most like a header."""
    lines = [
        line
        for line in file.head(_HEADER_SEARCH_LINES)
        if line.strip() and not line.lower().startswith("sep=")
    ]
    splits = [
        [cell.strip() for cell in header_cells(line, delimiter) if cell.strip()]
        for line in lines[:8]
        for delimiter in _DELIMITERS
    ]

    def promise(cells: list[str]) -> tuple[bool, bool]:
        return len(cells) > 1, find_name(cells, AUDIO_NAMES + TEXT_NAMES) is not None

    return missing_column(file.shown, max(splits, key=promise, default=[]), options)
