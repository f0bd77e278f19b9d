"""A table of named cells, and the rows that it gives. Each way of storing a table only supplies the cells."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Format
from corpuslint.formats.fields import (
    AUDIO_FILE,
    AUDIO_NAMES,
    CHANNEL,
    CLOCK,
    END_NAMES,
    FIELD_NAMES,
    RATE_NAMES,
    SPLIT_NAMES,
    START_NAMES,
    TEXT_NAMES,
    find_name,
    may_select_audio,
    name_among,
    names_a_channel,
    note_choice,
    plain_name,
)
from corpuslint.formats.reading import MAX_UNREAD, Dialect, Input, Problems
from corpuslint.formats.traits import Traits, traits_in_cells
from corpuslint.formats.writers.carrying import Values, in_cells
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Numbers,
    Positions,
    as_text,
    holds_any,
    is_blank,
    mask,
    mask_at,
    only,
    parse_numbers,
    present,
)
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading
from corpuslint.text.spreadsheets import ERROR_VALUES

MAX_COLUMNS = 16_384  # as in a spreadsheet
MALFORMED = "malformed-row"
NO_PATH = "It names no audio file. Fill in the path, or remove the row."
NO_START = "It ends at {end:g} s but has no start, so it may take in other rows' speech. Fill that in."
NO_END = (
    "It starts at {start:g} s but has no {what}, so the rest of the file would be taken for its audio."
    " Fill that in."
)
_BAD_CHANNEL = "Its channel is {value!r}, which is not a whole number counted from 0."
_MOST_CHANNELS, _SHOWN_CHARACTERS = 1024, 300
# Without a space, or with a folder: a sentence may end in the name of a file.
_PATH_ALONE = r"^\s*(\S+|.*[/\\].*)$"


class BadRow(NamedTuple):
    message: str
    rule: str = MALFORMED
    record: str = ""  # as it is written


class Table:
    """A batch of records by column, with what is wrong with each. A row keeps its first fault."""

    def __init__(self, lines: Positions) -> None:
        self.lines = lines
        self.faults: dict[int, BadRow] = {}
        self.warnings: dict[int, str] = {}

    def field(self, name: str) -> Array | Numbers | None:
        """Returns one of `FIELD_NAMES`, or None if the table has no column for it."""
        raise NotImplementedError

    def fields(self, *names: str) -> dict[str, Any]:
        return {name: self.field(name) for name in names}

    def written(self, position: int) -> str:
        """Returns a record as a finding quotes it."""
        return ""

    def text_at(self, position: int) -> str | None:
        """Returns the transcript of a record that is refused, if that can be told."""
        return None

    def first_line(self, rows: Mask) -> int:
        return int(self.lines[np.argmax(rows)])

    def refuse_row(self, position: int, message: str, rule: str = MALFORMED) -> None:
        self.faults.setdefault(position, BadRow(message, rule, self.written(position)))

    def refuse(self, rows: Mask, message: str | Callable[[int], str]) -> None:
        for position in np.flatnonzero(rows).tolist():
            self.refuse_row(position, message if isinstance(message, str) else message(position))

    def checked_channels(self, values: Numbers, is_stated: Mask, written: Callable[[int], Any]) -> Numbers:
        is_valid = (values >= 0) & (values < _MOST_CHANNELS) & (values % 1 == 0)
        self.refuse(is_stated & ~is_valid, lambda at: _BAD_CHANNEL.format(value=written(at)))
        return np.where(is_valid, values, np.nan)

    def refuse_swapped(
        self, paths: Array, texts: Array, audio: str, text: str, has_names: bool = True
    ) -> Mask:
        """Refuses and returns the rows that have their path and their transcript in each other's place."""
        texts, rows = pc.fill_null(texts, ""), np.zeros(len(texts), bool)
        if holds_any(texts, "."):
            rows = mask(pc.match_substring_regex(pc.binary_slice(texts.cast(pa.binary()), -6), AUDIO_FILE))
        if rows.any():
            rows = rows & mask(pc.match_substring_regex(texts, _PATH_ALONE))
            rows &= ~mask(pc.match_substring_regex(paths, AUDIO_FILE))
        message = f"Its audio and text columns are swapped: '{text}' holds the path."
        if has_names:
            flags = f"--audio-column {shlex.quote(text)} --text-column {shlex.quote(audio)}"
            message += f" If all rows are so, pass {flags}"
        self.refuse(rows, message)
        return rows

    def valid(self) -> Mask:
        return ~mask_at(len(self.lines), np.array(list(self.faults), np.intp))

    def report(self, problems: Problems) -> None:
        for at, message in self.warnings.items():
            if at not in self.faults:
                problems.add(MALFORMED, message, severity=WARNING, position=at, line=int(self.lines[at]))
        for at, (message, rule, record) in self.faults.items():
            quoted = {"found": record[:_SHOWN_CHARACTERS] or None, "whole_text": self.text_at(at) or record}
            problems.add(rule, message, position=at, line=int(self.lines[at]), **quoted)


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and the places of its audio and its transcript among them."""

    columns: tuple[str, ...]
    audio: int
    text: int
    line: int = 0  # 0 if the names stand on no line


class Records(NamedTuple):
    lines: Positions
    cells: pa.ListArray  # in the order of the header, and null for a record that cannot be split
    faults: dict[int, BadRow]


class TextTable(Table):
    """A table whose cells are all text.

    `numbers_anywhere` says whether the column of some names has a number in any batch of the file.
    """

    def __init__(
        self, records: Records, header: Header, numbers_anywhere: Callable[[tuple[str, ...]], bool]
    ) -> None:
        super().__init__(records.lines)
        self.cells, self.header, self.faults = records.cells, header, dict(records.faults)
        self.understood: set[int | None] = {header.audio, header.text}  # the columns that select the audio
        self._numbers_anywhere = numbers_anywhere
        self._columns: dict[int, pa.Array] = {}
        self._has_errors = holds_any(records.cells.values, "#")

    def column(self, index: int) -> pa.Array:
        if index not in self._columns:
            self._columns[index] = pc.list_element(self.cells, index)
        return self._columns[index]

    def text_at(self, position: int) -> str | None:
        return self.column(self.header.text)[position].as_py()

    def trimmed(self, index: int) -> pa.Array:
        return pc.ascii_trim_whitespace(self.column(index))

    def field(self, name: str) -> Array | Numbers | None:
        names = FIELD_NAMES[name]
        return self.numbers(names) if name.startswith("declared_") else self.named(names)

    def named(self, names: tuple[str, ...]) -> pa.Array | None:
        """Returns a column that is null where the cell is empty, or holds a spreadsheet's error."""
        index = find_name(self.header.columns, names)
        if index is None or index in (self.header.audio, self.header.text):
            return None
        column = self.trimmed(index)
        is_filled = mask(pc.not_equal(column, ""))
        return only(is_filled & ~_are_errors(column) if self._has_errors else is_filled, column)

    def numbers(self, names: tuple[str, ...], required: bool = False) -> Any:
        column = self.named(names)
        if column is None:
            return None
        column = pc.replace_substring(column, ",", ".")
        values = parse_numbers(column)
        if holds_any(pc.fill_null(column, ""), ":"):
            clock = pc.extract_regex(column, f"^{CLOCK.pattern}$")
            hours, minutes, seconds = (parse_numbers(pc.struct_field(clock, index)) for index in range(3))
            values = np.where(np.isnan(values), 3600 * np.nan_to_num(hours) + 60 * minutes + seconds, values)
        if required and np.isnan(values).all() and not self._numbers_anywhere(names):
            return None  # a column of something else, such as dates
        self.refuse(
            np.isnan(values) & present(column) & required,
            lambda at: f"Its {names[0]} is {column[at].as_py()!r}, which is not a number of seconds.",
        )
        return values

    def channels(self) -> Numbers | None:
        """Returns None for a column without numbers, such as the names of broadcasters."""
        written, values = self.named((CHANNEL,)), self.numbers((CHANNEL,))
        if written is None or (np.isnan(values).all() and not self._numbers_anywhere((CHANNEL,))):
            return None
        self.understood.add(find_name(self.header.columns, (CHANNEL,)))
        return self.checked_channels(values, present(written), lambda at: written[at].as_py())

    def refuse_errors(self) -> None:
        """A failed formula costs its row where it leaves the audio or the split in doubt.

        In a transcript, `leftover-markup` finds it, as in any format.
        """
        if not self._has_errors:
            return
        values = pc.ascii_trim_whitespace(self.cells.flatten())
        rows, width = np.flatnonzero(present(self.cells)), len(self.header.columns)
        for at in np.flatnonzero(_are_errors(values)).tolist():
            position, index = int(rows[at // width]), at % width
            if index == self.header.text:
                continue
            name = self.header.columns[index].strip()
            message = f"Its '{name}' is {values[at]}, which a failed formula leaves. Fill it in."
            if index == self.header.audio or plain_name(name) == "split" or may_select_audio(name):
                self.refuse_row(position, message)
            else:
                self.warnings.setdefault(position, message)

    def unread(self) -> list[str]:
        """Returns the columns that may select audio by what they hold, and that were not understood."""
        columns = enumerate(self.header.columns)
        suspects = [name for at, name in columns if at not in self.understood and may_select_audio(name)]
        return [name.strip() for name in suspects[:MAX_UNREAD] if self._may_select(name)]

    def _may_select(self, name: str) -> bool:
        if (written := self.named((name,))) is None:
            return False
        if CHANNEL in name.lower() and any(map(names_a_channel, pc.unique(written).to_pylist())):
            return True
        return not np.isnan(self.numbers((name,))).all()


def _are_errors(texts: pa.Array) -> Mask:
    return mask(pc.is_in(texts, pa.array(ERROR_VALUES)))


class ColumnRoles(Dialect):
    """The places of the audio and of the transcript among the input's columns."""

    audio: int
    text: int


class TableFormat(Format):
    """A format that reads a `TextTable`. The `cells` of a row are its texts, named by `Input.columns`."""

    audio_names: tuple[str, ...] = AUDIO_NAMES
    text_names: tuple[str, ...] = TEXT_NAMES
    has_header = True
    has_fixed_names = False  # so there is no choice among its columns

    def audio_choices(self, columns: Sequence[str]) -> tuple[str, ...]:
        return self.audio_names

    def header_of(self, columns: Sequence[str], options: Reading, line: int = 0) -> Header | None:
        """Returns None unless these names include both an audio column and a transcript."""
        audio_names = [options.audio_column] if options.audio_column else self.audio_choices(columns)
        audio = find_name(columns, audio_names)
        text = find_name(columns, [options.text_column] if options.text_column else self.text_names)
        if audio is None or text is None or audio == text:
            return None
        return Header(tuple(columns), audio, text, line)

    def take_columns(self, input: Input, header: Header, options: Reading) -> None:
        if len(header.columns) > MAX_COLUMNS:
            raise UsageError(f"{input.given} has over {MAX_COLUMNS:,} columns, the limit for a table.")
        input.columns = [column.strip() for column in header.columns]
        names = list(map(plain_name, header.columns))
        for index in (header.audio, header.text):
            if names.count(names[index]) > 1:
                raise UsageError(f"{input.given} has two columns called '{names[index]}'. Rename one.")
        self.note_columns(input, header, options)

    def note_columns(self, input: Input, header: Header, options: Reading) -> None:
        """Says in the summary which columns were read, where others might have been meant."""
        for index, rivals, flag, stated in (
            (header.audio, AUDIO_NAMES, "--audio-column", options.audio_column),
            (header.text, TEXT_NAMES, "--text-column", options.text_column),
        ):
            if not stated and not self.has_fixed_names:
                note_choice(input, input.columns, index, rivals, flag)

    def rows_of(self, table: TextTable, input: Input, problems: Problems) -> pa.Table:
        header = table.header
        written, texts = table.trimmed(header.audio), table.column(header.text)
        input.split_column = name_among(header.columns, SPLIT_NAMES)
        table.refuse_errors()
        fields = {"line": table.lines, "id": written, "channel": table.channels()}
        fields |= table.fields("speaker", "language", "pred_text", "split") | self.fields(table, input)
        input.note_unread(*table.unread())
        audio, text = (header.columns[index].strip() for index in (header.audio, header.text))
        swapped = table.refuse_swapped(written, texts, audio, text, self.has_header)
        table.refuse(mask(pc.equal(written, "")), NO_PATH)
        table.report(problems)
        valid = table.valid()
        malformed = np.array([at for at, fault in table.faults.items() if fault.rule == MALFORMED], np.intp)
        # A row with bad bytes still has audio, unless they are in its path.
        has_audio = valid | ~mask(pc.match_substring(written, "\\x")) if table.faults else valid
        fields |= {
            "audio": self.file_names(only(has_audio & ~swapped, written)),
            "transcript": only(~mask_at(len(valid), malformed), texts),
            "cells": only(valid, table.cells),
        }
        return self.rows(len(written), fields)

    def file_names(self, written: Array) -> Array:
        return written

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        """Returns the further columns of the rows: their ids, their declared values and their spans."""
        fields = table.fields("explicit_id", "declared_rate", "declared_duration")
        duration = fields["declared_duration"]
        start, end = table.numbers(START_NAMES, required=True), table.numbers(END_NAMES, required=True)
        if start is None and end is not None:  # a column of starts in which none is filled in
            start = table.numbers(START_NAMES)
        # With a stop in place of an end, the times may be in samples.
        if start is None or (end is None and (duration is None or table.named(("stop",)) is not None)):
            return fields
        if not input.has_spans:
            input.notes.append(
                f"{input.given}: its rows are spans of their files, with times read as seconds."
            )
        input.has_spans = True
        table.understood |= {find_name(table.header.columns, names) for names in (START_NAMES, END_NAMES)}
        is_whole = np.isnan(start)
        if duration is not None:
            fields["unplaced_length"] = np.where(is_whole & (duration > 0), duration, np.nan)
        if end is None:
            _require_ends(table, start, ~(duration > 0), "duration above 0")
            length = np.where(~is_whole & (duration > 0), duration, np.nan)
            span = {"start": start, "length": length, "end": start + length}
            return fields | span | {"declared_duration": fields["unplaced_length"]}
        table.refuse(is_whole & ~np.isnan(end), lambda at: NO_START.format(end=end[at]))
        if duration is not None:
            end = np.where(np.isnan(end), start + duration, end)
        _require_ends(table, start, np.isnan(end), "end")
        return fields | {"start": start, "end": end}

    def looks_up_ids(self, input: Input) -> bool:
        """A table with SpeechBrain's columns is made for it, though it needs no reading of its own."""
        return self.unique_ids or {"ID", "duration", "wav"} <= set(input.columns)

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        return traits_in_cells(rows["cells"], input.columns)

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        roles = input.dialect_as(ColumnRoles)
        return in_cells(rows["cells"], input.columns, (roles.audio, roles.text))


def _require_ends(table: Table, start: Numbers, lacking: Mask, what: str) -> None:
    for position in np.flatnonzero(lacking & ~np.isnan(start)).tolist():
        message = NO_END.format(start=start[position], what=what)
        if start[position]:
            table.refuse_row(position, message)
        else:  # the whole file may well be what is meant
            table.warnings[position] = message


def changed_cells(rows: pa.Table, columns: Sequence[str], text: int) -> dict[int, Array]:
    """Returns the rows' edits as text, by the column that takes each. A cell that stays is null."""
    edits = Edits.of(rows)
    changes = {text: edits.text}
    counts_samples = find_name(columns, ("stop",)) is not None
    for names, values in (
        (("duration",), edits.duration),
        (RATE_NAMES, edits.rate),
        ((CHANNEL,), edits.channel),
        (() if counts_samples else END_NAMES, edits.end),
    ):
        if (index := find_name(columns, names)) is not None:
            changes[index] = as_text(values)
    return {index: values for index, values in changes.items() if not is_blank(values)}
