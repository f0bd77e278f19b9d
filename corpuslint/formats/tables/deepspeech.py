"""DeepSpeech and Coqui CSVs: `wav_filename,wav_filesize,transcript`, read there by a strict `csv`."""

from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import CHANNEL, SPAN_NAMES, find_name, plain_name
from corpuslint.formats.reading import Input
from corpuslint.formats.tables.csv_splitter import Layout
from corpuslint.formats.tables.delimited import CsvDialect, Delimited, DelimitedWriter
from corpuslint.formats.tables.table import ColumnRoles, Header, TextTable
from corpuslint.formats.textfile import Oddities, TextFile
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import carried_texts
from corpuslint.formats.writers.exporter import Exporter
from corpuslint.schema.arrays import Array, as_text, holds_any, mask, parse_numbers, present

_AUDIO, _SIZE, _TEXT = _COLUMNS = ("wav_filename", "wav_filesize", "transcript")
_FIELD_LIMIT = 131_072  # of Python's csv module


class DeepSpeech(Delimited):
    name = profile = "deepspeech"
    order = 150
    suffix = ".csv"
    own_columns: ClassVar = dict.fromkeys((*_COLUMNS, *SPAN_NAMES, CHANNEL))
    audio_names = (_AUDIO,)
    text_names = (_TEXT,)
    delimiter = ","
    ignores_channel = True
    trainer = "DeepSpeech"
    has_fixed_names = True
    cuts_text_at_nul = True

    def claims(self, header: Header) -> bool:
        # Its transcripts may be in a column named by --text-column, which the clean copy renames.
        transcript = find_name(header.columns, (_TEXT,))
        return plain_name(header.columns[header.audio]) == _AUDIO and transcript in (None, header.text)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        sizes = table.named((_SIZE,))
        if sizes is None:
            return {}
        if not mask(pc.ascii_is_decimal(sizes)).all():
            # 1.28E+05 has lost its last digits, so it is as good as blank.
            sizes = pc.if_else(pc.match_substring_regex(sizes, r"^[-+]?\d+([.,]0{1,2})?$"), sizes, None)
            sizes = pc.replace_substring(sizes, ",", ".")
        return {"declared_size": parse_numbers(sizes)}

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        if file.bom and 0 in (layout.audio, layout.text):
            oddities.add("a byte order mark", 1)
        if layout.padded or (layout.columns[layout.audio], layout.columns[layout.text]) != (_AUDIO, _TEXT):
            oddities.add("column names that are not exactly its own", layout.line)

    def inspect_rows(self, table: TextTable, oddities: Oddities) -> None:
        written = table.column(table.header.audio)
        if holds_any(pc.fill_null(written, ""), "\\ \t"):
            for what, pattern in (("backslashes in paths", r"\\[^x]"), ("spaces around paths", r"^\s|\s$")):
                if (rows := mask(pc.match_substring_regex(written, pattern))).any():
                    oddities.add(what, table.first_line(rows))
        if (index := find_name(table.header.columns, (_SIZE,))) is not None:
            sizes = table.trimmed(index)
            if (rows := present(sizes) & ~mask(pc.ascii_is_decimal(pc.ascii_ltrim(sizes, "+-")))).any():
                oddities.add("a wav_filesize that is not a whole number", table.first_line(rows))
        values = table.cells.values
        if holds_any(values, "\0") or (pc.max(pc.binary_length(values)).as_py() or 0) > _FIELD_LIMIT:
            self._reject_fatal_cells(table)

    def _reject_fatal_cells(self, table: TextTable) -> None:
        for index, name in enumerate(table.header.columns):
            column = table.column(index)
            is_long = mask(pc.greater(pc.utf8_length(column), _FIELD_LIMIT))
            fatal = {f"is over {_FIELD_LIMIT} characters long": is_long}
            if index != table.header.text:  # there the text rules report it, and --fix removes it
                fatal["holds a NUL character"] = mask(pc.match_substring(column, "\0"))
            for what, rows in fatal.items():
                table.refuse(rows, f"Its '{name}' cell {what}, which stops DeepSpeech's CSV reader.")

    def writer(self, destination: Destination) -> Writer:
        input = destination.input
        if destination.is_export:
            columns = [*_COLUMNS, *(each.name for each in destination.carried)]
            return _Exporter(destination, columns, CsvDialect())
        columns = [plain_name(name) if plain_name(name) in _COLUMNS else name for name in input.columns]
        columns[input.dialect_as(ColumnRoles).text] = _TEXT
        return _Writer(destination, columns)


class _Writer(DelimitedWriter):
    def cells(self, rows: pa.Table) -> list[Array]:
        cells = super().cells(rows)
        if _SIZE in self._columns:
            sizes = pc.coalesce(rows["declared_size"], rows["file_size"], 0)
            cells[self._columns.index(_SIZE)] = as_text(sizes)
        return cells


class _Exporter(Exporter, DelimitedWriter):
    def cells(self, rows: pa.Table) -> list[Array]:
        return [
            self.audio_paths(rows),
            as_text(pc.coalesce(rows["file_size"], 0)),
            pc.fill_null(rows["transcript"], ""),
            *carried_texts(rows).values(),
        ]
