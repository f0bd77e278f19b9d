"""SpeechBrain's CSV and JSON, which have a placeholder for the root, and spans in samples."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import AUDIO_NAMES, CHANNEL, find_name, missing_column
from corpuslint.formats.json_records import Record
from corpuslint.formats.paths import mapped
from corpuslint.formats.reading import SAMPLE_COLUMNS, USUAL_RATE, Input, Parsed, Problems
from corpuslint.formats.tables.csv_splitter import Layout, header_cells
from corpuslint.formats.tables.delimited import Delimited, DelimitedWriter
from corpuslint.formats.tables.json_documents import Document, DocumentWriter, members_of
from corpuslint.formats.tables.jsonl import JsonTable
from corpuslint.formats.tables.table import (
    ColumnRoles,
    Header,
    Records,
    TableFormat,
    TextTable,
    changed_cells,
)
from corpuslint.formats.textfile import Oddities, TextFile
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import Array, Numbers, as_text, flat, numbers, only, present, with_columns
from corpuslint.settings.options import Reading

_ROOT = r"^(\$\w+|\{\w+\})[/\\]+"
_SPAN = ("start", "stop")
_RATES = np.array([8000, 16000, 22050, 32000, 44100, 48000])
_RECORDS_SAMPLED = _KEYS_READ = 200
ID, _TRAINER = "ID", "SpeechBrain"


class _SpeechBrain(TableFormat):
    columns = SAMPLE_COLUMNS
    unique_ids = ignores_channel = True
    read_by_pandas = False

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd(), "..", "../..")

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        def without_root(parsed: Parsed) -> Parsed:
            rows = parsed.rows
            paths = pc.replace_substring_regex(mapped(flat(rows["audio"]), options), _ROOT, "")
            ids = pc.coalesce(rows["explicit_id"], rows["id"])
            return parsed._replace(rows=with_columns(rows, {"audio": paths, "id": ids}))

        return super().located(map(without_root, batches), input, options)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        duration = table.numbers(("duration", "length"))
        fields = {"explicit_id": table.named((ID,)), "declared_duration": duration}
        if not input.has_spans or table.named(("stop",)) is None:
            return super().fields(table, input) | fields
        table.understood |= {find_name(table.header.columns, (name,)) for name in _SPAN}
        start, stop = (_whole_numbers(table, name) for name in _SPAN)
        table.refuse(
            np.isnan(start) != np.isnan(stop), "It has only one of start and stop. Fill in the other."
        )
        start[list(table.faults)] = stop[list(table.faults)] = np.nan
        # SpeechBrain reads to the end if the two are equal.
        stop = np.where(stop == start, np.nan, stop)
        start = np.where(np.isnan(stop) & (start == 0), np.nan, start)
        rate = _likely_rates(stop - start, duration)
        in_samples = {"start_sample": start, "stop_sample": stop}
        return fields | in_samples | {"start": start / rate, "end": stop / rate}


class SpeechBrainCsv(_SpeechBrain, Delimited):
    """One with neither a placeholder nor a span is an ordinary table."""

    name = "speechbrain-csv"
    order = 155
    delimiter = ","
    trainer = _TRAINER

    def claims(self, header: Header) -> bool:
        return find_name(header.columns, (ID,)) is not None

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        if (layout := super().layout(file, options)) is None:
            return None
        rows = [row for row in _first_rows(file, layout) if len(row) >= len(layout.columns)]
        paths = mapped(pa.array([row[layout.audio].strip() for row in rows], pa.string()), options)
        has_root = pc.any(pc.match_substring_regex(paths, _ROOT)).as_py()
        has_duration = find_name(layout.columns, ("duration",)) is not None
        is_own = has_duration and find_name(layout.columns, ("wav",)) == layout.audio
        return layout if has_root or (is_own and _counts_samples(layout.columns, rows)) else None

    def batches(self, input: Input, file: TextFile, layout: Layout) -> Iterator[Parsed]:
        input.has_spans = _counts_samples(layout.columns, _first_rows(file, layout))
        return super().batches(input, file, layout)

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        if file.bom and find_name(layout.columns, (ID,)) == 0:
            oddities.add("a byte order mark", 1)
        if ID not in layout.columns:
            oddities.add("column names that are not exactly its own", layout.line)

    def writer(self, destination: Destination) -> Writer:
        columns = list(destination.input.columns)
        columns[find_name(columns, (ID,)) or 0] = ID
        return _CsvWriter(destination, columns)


def _first_rows(file: TextFile, layout: Layout) -> list[list[str]]:
    lines = file.head(layout.line + _RECORDS_SAMPLED)[layout.line :]
    return [header_cells(line, layout.delimiter) for line in lines]


def _counts_samples(columns: tuple[str, ...], rows: list[list[str]]) -> bool:
    """Some recipes have seconds under the same names."""
    start, stop = (find_name(columns, (name,)) for name in _SPAN)
    if start is None or stop is None:
        return False
    stops = [row[stop].strip() for row in rows if len(row) > stop and row[stop].strip()]
    whole = sum(bool(re.fullmatch(r"[0-9]+([.,]0+)?", each)) for each in stops)
    return 2 * whole > len(stops) and any(re.match(r"[0-9]{4}|0$", each) for each in stops)


def _whole_numbers(table: TextTable, name: str) -> Numbers:
    values, written = table.numbers((name,)), table.named((name,))
    assert written is not None
    is_whole = values % 1 == 0
    table.refuse(
        present(written) & ~is_whole,
        lambda at: f"Its {name} is {written[at].as_py()!r}, which is not a number of samples.",
    )
    return values.copy()


def _likely_rates(samples: Numbers, seconds: Numbers | None) -> Numbers | int:
    """Guesses each row's rate, for as long as its audio has not been opened."""
    if seconds is None:
        return USUAL_RATE
    fits = np.abs(samples[:, None] / _RATES - seconds[:, None]) < 0.02
    return np.where(fits.any(axis=1), _RATES[fits.argmax(axis=1)], USUAL_RATE)


def _new_spans(rows: pa.Table) -> dict[str, Array]:
    """Returns the spans of converted audio, which may have another rate. They are null for other rows."""
    converted = present(Edits.of(rows).audio) & present(rows["start_sample"])
    start, end = (numbers(rows[name]) * numbers(rows["sample_rate"]) for name in ("start", "end"))
    both = zip(_SPAN, (start, np.where(np.isnan(end), start, end)), strict=True)
    return {name: only(converted, as_text(values)) for name, values in both} if converted.any() else {}


class _CsvWriter(DelimitedWriter):
    starts_at_working_directory = True

    def cells(self, rows: pa.Table) -> list[Array]:
        cells = super().cells(rows)
        for name, values in _new_spans(rows).items():
            if (index := find_name(self._columns, (name,))) is not None:
                cells[index] = pc.coalesce(values, cells[index])
        return cells


class _JsonCells(NamedTuple):
    """The last two `cells` of a row from JSON. Those before them are the values of its keys, as text."""

    id: Array
    record: Array

    @classmethod
    def of(cls, rows: pa.Table, input: Input) -> Self:
        return cls(*(pc.list_element(rows["cells"], len(input.columns) - back) for back in (2, 1)))


class SpeechBrainJson(_SpeechBrain):
    """It is one object, with a record for each id."""

    name = "speechbrain-json"
    order = 93  # before any format that reads the file as lines

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not _is_keyed_by_id(candidate.head, options):
            return None
        document = Document(input, options)
        first = JsonTable(document, next(document.blocks())).records[:_RECORDS_SAMPLED]
        names = dict.fromkeys(key for record in first for key in record if key.upper() != ID)
        keys = list(names)[:_KEYS_READ]
        if (header := self.header_of(keys, options)) is None:
            raise missing_column(input.given, keys, options, "key")
        input.columns = [*dict.fromkeys([*keys, *_SPAN]), ID, ""]
        input.note_dialect(ColumnRoles(header.audio, header.text))
        header = Header(tuple(input.columns), header.audio, header.text)
        self.note_columns(input, header, options)
        is_nested = any(isinstance(each.get(keys[header.audio]), dict) for each in first)
        rows = [_cells(each, header) for each in first]
        input.has_spans = is_nested or _counts_samples(header.columns, rows)
        return self.located(self._batches(input, document, header), input, options)

    def _batches(self, input: Input, document: Document, header: Header) -> Iterator[Parsed]:
        problems, oddities = Problems(input.given), Oddities()
        for block in document.blocks():
            parsed, cells = JsonTable(document, block), list[list[str] | None]()
            for at, record in enumerate(parsed.records):
                if not isinstance(record.get(header.columns[header.text]), str | None):
                    parsed.refuse_row(at, "Its transcript is not a JSON string.")
                member = document.members[block.first - 1 + at]
                id = str(member.key).encode(errors="backslashreplace").decode()
                cells.append(None if at in parsed.faults else [*_cells(record, header), id, member.text])
            records = Records(parsed.lines, pa.array(cells, pa.list_(pa.string())), parsed.faults)
            table = TextTable(records, header, lambda names: CHANNEL not in names)
            yield Parsed(self.rows_of(table, input, problems), problems.take())
        if document.bom:
            oddities.add("a byte order mark", 1)
        oddities.report(document, problems, _TRAINER)
        yield Parsed(problems=problems.take())

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        values = in_records(parsed_records(_JsonCells.of(rows, input).record))
        roles = input.dialect_as(ColumnRoles)
        used = [input.columns[roles.audio], input.columns[roles.text]]
        return {ID: rows["id"]} | {name: each for name, each in values.items() if name not in used}

    def writer(self, destination: Destination) -> Writer:
        return _JsonWriter(destination, "{}")


def _is_keyed_by_id(head: str, options: Reading) -> bool:
    """A line of JSON Lines has values that are no objects."""
    values: list[Any] = []
    if re.match(r'\{\s*"[^\n]*?"\s*:\s*\{', head[:2000]):
        with contextlib.suppress(ValueError, RecursionError):
            values.extend(json.loads(each.text) for each in itertools.islice(members_of(head), 20))
    records = [each for each in values if isinstance(each, dict)]
    names = (options.audio_column,) if options.audio_column else AUDIO_NAMES
    with_audio = sum(find_name(list(each), names) is not None for each in records)
    return 2 * len(records) > len(values) and 2 * with_audio > len(records)


def _cells(record: Record, header: Header) -> list[str]:
    if isinstance(audio := record.get(key := header.columns[header.audio]), dict):
        start = audio.get("start", 0)  # these are SpeechBrain's own defaults
        record = record | {"start": start, "stop": audio.get("stop", start), key: audio.get("file")}
    values = map(record.get, header.columns[:-2])
    return [str(value) if isinstance(value, str | int | float) else "" for value in values]


class _JsonWriter(DocumentWriter):
    starts_at_working_directory = True

    def render(self, rows: pa.Table) -> list[str]:
        columns, roles = self.input.columns, self.input.dialect_as(ColumnRoles)
        audio, text = columns[roles.audio], columns[roles.text]
        as_table = [
            "duration" if name == "length" and "duration" not in columns else name for name in columns
        ]
        changed = {columns[index]: each for index, each in changed_cells(rows, as_table, roles.text).items()}
        changes = pa.table({audio: self.audio_paths(rows)} | changed | _new_spans(rows))
        lines = []
        ids, records = _JsonCells.of(rows, self.input)
        for id, record, change in zip(
            ids.to_pylist(), parsed_records(records), changes.to_pylist(), strict=True
        ):
            nested = record[audio] if isinstance(record[audio], dict) else None
            for key, value in ((key, value) for key, value in change.items() if value is not None):
                value = value if key in (audio, text) else json.loads(value)
                if nested is not None and key in (audio, *_SPAN):
                    nested["file" if key == audio else key] = value
                else:
                    record[key] = value
            lines.append(json.dumps({id: record}, ensure_ascii=False)[1:-1])
        return lines
