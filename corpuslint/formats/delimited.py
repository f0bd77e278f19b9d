"""Delimited tables. Any table with common column names is read here; known ones refine this."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.cells import Cells, has_numbers
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    ID_NAMES,
    LANGUAGE_NAMES,
    NO_PATH,
    PREDICTION_NAMES,
    RATE_NAMES,
    SPEAKER_NAMES,
    SPLIT_NAMES,
    TEXT_NAMES,
    Oddities,
    find_name,
    missing_column,
    name_among,
    note_choice,
    plain_name,
)
from corpuslint.formats.quoting import detect_quoting
from corpuslint.formats.reading import Dialect, Input, Parsed, Problems
from corpuslint.formats.records import MAX_COLUMNS, Layout, RecordSplitter, fitted_layout, header_cells
from corpuslint.formats.spans import CHANNEL, NO_END, NO_START, are_extracted
from corpuslint.formats.swapped import swapped_message, swapped_rows
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.traits import Traits, traits_in_cells
from corpuslint.formats.writers.base import Destination, FileWriter, Writer, as_lines, csv_quoted
from corpuslint.formats.writers.carrying import Values, in_cells
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Numbers,
    as_text,
    is_blank,
    mask,
    only,
    present,
)
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading

_DELIMITERS = ",\t;|"
_HEADER_SEARCH_LINES = 50
_SHOWN_CHARACTERS = 300
START_NAMES, END_NAMES = ("start", "start_time", "offset"), ("end", "end_time")


class CsvDialect(Dialect):
    """How the lines of the clean copy are written."""

    delimiter: str = ","
    quoted: bool = True
    header: bool = True


class ColumnRoles(Dialect):
    """The places of the audio and of the transcript among the input's columns."""

    audio: int
    text: int


class Delimited(Format):
    name = "table"
    order = 160
    read_by_pandas = True
    audio_names: tuple[str, ...] = AUDIO_NAMES
    text_names: tuple[str, ...] = TEXT_NAMES
    delimiter: str | None = None  # of the clean copy; None keeps the input's
    trainer: str | None = None  # the strict reader that this format is made for
    has_fixed_names = False  # so there is no choice among its columns
    has_header = quoted_by_default = True

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        file = candidate.text
        layout = self.layout(file, options)
        if layout is None:
            return None
        self.take_columns(input, layout, options)
        return self.located(self._batches(input, file, layout), input, options)

    def take_columns(self, input: Input, layout: Layout, options: Reading) -> None:
        if len(layout.columns) > MAX_COLUMNS:
            raise UsageError(f"{input.given} has over {MAX_COLUMNS:,} columns, the limit for a table.")
        input.columns = [column.strip() for column in layout.columns]
        names = list(map(plain_name, layout.columns))
        for index in (layout.audio, layout.text):
            if names.count(names[index]) > 1:
                raise UsageError(f"{input.given} has two columns called '{names[index]}'. Rename one.")
        self.note_columns(input, layout, options)

    def note_columns(self, input: Input, layout: Layout, options: Reading) -> None:
        for index, rivals, flag, stated in (
            (layout.audio, AUDIO_NAMES, "--audio-column", options.audio_column),
            (layout.text, TEXT_NAMES, "--text-column", options.text_column),
        ):
            if not stated and self.has_header and not self.has_fixed_names:
                note_choice(input, input.columns, index, rivals, flag)

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        text_names = (options.text_column,) if options.text_column else self.text_names
        for number, line in enumerate(file.head(_HEADER_SEARCH_LINES), 1):
            for delimiter in _DELIMITERS:
                columns = header_cells(line, delimiter)
                audio_names = (options.audio_column,) if options.audio_column else self.audio_choices(columns)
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

    def audio_choices(self, columns: list[str]) -> tuple[str, ...]:
        return self.audio_names

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        """A column named by a flag makes a known format an ordinary table, unless it is the usual one."""
        usual = (
            plain_name(columns[audio]) in self.audio_names and plain_name(columns[text]) in self.text_names
        )
        return usual or type(self) is Delimited

    def _batches(self, input: Input, file: TextFile, layout: Layout) -> Iterator[Parsed]:
        problems, oddities = Problems(input.given), Oddities()
        if layout.delimiter in "\t|":
            layout = self.with_quoting(file, layout, problems)
        delimiter = self.delimiter or layout.delimiter
        input.note_dialect(CsvDialect(delimiter, layout.quoted or delimiter == ",", self.has_header))
        input.note_dialect(ColumnRoles(layout.audio, layout.text))
        numbers_anywhere = functools.cache(functools.partial(has_numbers, file, layout))
        for records in RecordSplitter(layout, oddities.add).split(file.blocks()):
            rows = self.rows_of(Cells(records, layout, numbers_anywhere), input, problems, oddities)
            yield Parsed(rows, problems.take())
        self.inspect(input, file, layout, oddities)
        oddities.report(file, problems, self.trainer_of(input))
        yield Parsed(problems=problems.take())

    def with_quoting(self, file: TextFile, layout: Layout, problems: Problems) -> Layout:
        default = self.quoted_by_default
        quoting = detect_quoting(file, layout.delimiter, layout.audio, default)
        if quoting.swallowed_rows:
            message = (
                f"A sentence opens a quote and does not close it, so a reader with CSV quoting would lose"
                f" {quoting.swallowed_rows} rows. Read this file, and its clean copy, with quoting off."
            )
            line, lost = quoting.first_open_line, str(quoting.swallowed_rows)
            problems.add("manifest-dialect", message, severity=WARNING, line=line, found=lost)
        return replace(layout, quoted=quoting.quoted)

    def rows_of(self, cells: Cells, input: Input, problems: Problems, oddities: Oddities) -> pa.Table:
        records, layout = cells.records, cells.layout
        written = cells.trimmed(layout.audio)
        self.inspect_rows(cells, oddities)
        input.split_column = name_among(layout.columns, SPLIT_NAMES)
        cells.report_errors()
        fields = {
            "line": records.lines,
            "id": written,
            "transcript": cells.column(layout.text),
            "speaker": cells.named(SPEAKER_NAMES),
            "language": cells.named(LANGUAGE_NAMES),
            "pred_text": cells.named(PREDICTION_NAMES),
            "split": cells.named(SPLIT_NAMES),
            "channel": cells.channels(),
        } | self.fields(cells, input)
        input.note_unread(*cells.unread())
        swapped = swapped_rows(written, fields["transcript"])
        for position in np.flatnonzero(swapped).tolist():
            message = swapped_message(
                layout.columns[layout.audio].strip(), layout.columns[layout.text].strip(), self.has_header
            )
            cells.problems.setdefault(position, ("malformed-row", message, ""))
        for position, message in cells.warnings.items():
            if position in cells.problems:
                continue
            line = int(records.lines[position])
            problems.add("malformed-row", message, severity=WARNING, position=position, line=line)
        for position in np.flatnonzero(mask(pc.equal(written, ""))).tolist():
            cells.problems.setdefault(position, ("malformed-row", NO_PATH, ""))
        sound = np.ones(len(written), bool)
        for position, (rule, message, record) in cells.problems.items():
            sound[position] = False
            line = int(records.lines[position])
            problems.add(
                rule, message, position=position, line=line, found=record[:_SHOWN_CHARACTERS] or None
            )
        if malformed := [at for at, (rule, *_) in cells.problems.items() if rule == "malformed-row"]:
            fields["transcript"] = only(~np.isin(np.arange(len(sound)), malformed), fields["transcript"])
        # A row with bad bytes still has audio, unless they are in its path.
        has_audio = sound | ~mask(pc.match_substring(written, "\\x")) if cells.problems else sound
        fields["audio"] = self.file_names(only(has_audio & ~swapped, written))
        return self.rows(len(written), fields | {"cells": only(sound, records.cells)})

    def looks_up_ids(self, input: Input) -> bool:
        """A table with SpeechBrain's columns is made for it, though it needs no reading of its own."""
        return self.unique_ids or {"ID", "duration", "wav"} <= set(input.columns)

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        return traits_in_cells(rows["cells"], input.columns)

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        roles = input.dialect_as(ColumnRoles)
        return in_cells(rows["cells"], input.columns, (roles.audio, roles.text))

    def bare_separator(self, input: Input) -> str:
        dialect = input.dialect_as(CsvDialect)
        return "" if dialect.quoted else dialect.delimiter

    def file_names(self, written: Array) -> Array:
        return written

    def fields(self, cells: Cells, input: Input) -> dict[str, Any]:
        """Further columns of the rows."""
        fields = {"explicit_id": cells.named(ID_NAMES), "declared_rate": cells.numbers(RATE_NAMES)}
        duration = cells.numbers(("duration",))
        start, end = cells.numbers(START_NAMES, required=True), cells.numbers(END_NAMES, required=True)
        if start is None and end is not None:  # a column of starts in which none is filled in
            start = cells.numbers(START_NAMES)
        # With a stop in place of an end, the times may be in samples.
        if start is None or (end is None and (duration is None or cells.named(("stop",)) is not None)):
            return fields | {"declared_duration": duration}
        if not input.has_spans:
            input.notes.append(
                f"{input.given}: its rows are spans of their files, with times read as seconds."
            )
        input.has_spans = True
        cells.understood |= {find_name(cells.layout.columns, names) for names in (START_NAMES, END_NAMES)}
        is_whole = np.isnan(start)
        if duration is not None:
            fields["unplaced_length"] = np.where(is_whole & (duration > 0), duration, np.nan)
        if end is None:
            _require_ends(cells, start, ~(duration > 0), "duration above 0")
            length = np.where(~is_whole & (duration > 0), duration, np.nan)
            span = {"start": start, "length": length, "end": start + length}
            return fields | span | {"declared_duration": fields["unplaced_length"]}
        cells.refuse(is_whole & ~np.isnan(end), lambda at: NO_START.format(end=end[at]))
        if duration is not None:
            end = np.where(np.isnan(end), start + duration, end)
        _require_ends(cells, start, np.isnan(end), "end")
        return fields | {"start": start, "end": end, "declared_duration": duration}

    def trainer_of(self, input: Input) -> str | None:
        return self.trainer

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        """Note what `trainer` could not read."""

    def inspect_rows(self, cells: Cells, oddities: Oddities) -> None:
        """The same, for one batch."""

    def writer(self, destination: Destination) -> Writer:
        return DelimitedWriter(destination, destination.input.columns)


def _require_ends(cells: Cells, start: Numbers, lacking: Mask, what: str) -> None:
    for position in np.flatnonzero(lacking & ~np.isnan(start)).tolist():
        message = NO_END.format(start=start[position], what=what)
        if start[position]:
            cells.problems.setdefault(position, ("malformed-row", message, ""))
        else:  # the whole file may well be what is meant
            cells.warnings[position] = message


def changed_cells(rows: pa.Table, columns: list[str], text: int) -> dict[int, Array]:
    """By column, the values that fixes have changed, and null for the other rows."""
    changes = {text: only(present(rows["original_transcript"]), rows["transcript"])}
    if (redeclared := mask(rows["redeclared"])).any():
        for names, column in ((("duration",), "declared_duration"), (RATE_NAMES, "declared_rate")):
            if (index := find_name(columns, names)) is not None:
                changes[index] = only(redeclared, as_text(rows[column]))
    if (index := find_name(columns, (CHANNEL,))) is not None:
        changes[index] = only(are_extracted(rows), pa.repeat("0", len(rows)))
    return {index: values for index, values in changes.items() if not is_blank(values)}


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
