"""SpeechBrain's JSON: one object, with a record for each id."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate
from corpuslint.formats.cells import Cells
from corpuslint.formats.delimited import ColumnRoles, changed_cells
from corpuslint.formats.documents import Document, DocumentWriter, members_of
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    TEXT_NAMES,
    Oddities,
    find_name,
    missing_column,
)
from corpuslint.formats.json_records import Malformed, Record, head_of, parse_record
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.records import Layout, Records
from corpuslint.formats.spans import CHANNEL
from corpuslint.formats.speechbrain.table import (
    ID,
    RECORDS_SAMPLED,
    SPAN,
    SpeechBrainCsv,
    counts_samples,
    new_spans,
)
from corpuslint.formats.textfile import Lines
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_KEYS_READ = 200


class SpeechBrainJson(SpeechBrainCsv):
    """Its records are read as the rows of a table, whose last cell is the record itself."""

    name = "speechbrain-json"
    order = 93  # before any format that reads the file as lines

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if input.files or not files.is_file(input.path) or not _is_keyed_by_id(head_of(input.path), options):
            return None
        document = Document(input, options)
        records = [
            each for _, each in itertools.islice(_records(document, next(document.blocks())), RECORDS_SAMPLED)
        ]
        sound = [each for each in records if isinstance(each, dict)]
        keys = list(dict.fromkeys(key for record in sound for key in record if key.upper() != ID))[
            :_KEYS_READ
        ]
        audio = find_name(keys, (options.audio_column,) if options.audio_column else AUDIO_NAMES)
        text = find_name(keys, (options.text_column,) if options.text_column else TEXT_NAMES)
        if audio is None or text is None:
            raise missing_column(input.given, keys, options, "key")
        input.columns = columns = [*dict.fromkeys([*keys, *SPAN]), ID, ""]
        input.note_dialect(ColumnRoles(audio, text))
        layout = Layout(",", False, tuple(columns), audio, text, 0)
        self.note_columns(input, layout, options)
        input.has_spans = any(isinstance(each.get(keys[audio]), dict) for each in sound) or counts_samples(
            layout.columns, [_cells(record, layout) for record in sound]
        )
        return self.located(self._members(input, document, layout), input, options)

    def _members(self, input: Input, document: Document, layout: Layout) -> Iterator[Parsed]:
        problems, oddities = Problems(input.given), Oddities()
        for block in document.blocks():
            lines, rows, faults = [], list[list[str] | None](), {}
            for position, (number, record) in enumerate(_records(document, block)):
                line, key, text = document.members[number - 1]
                lines.append(line)
                if isinstance(record, Malformed):
                    faults[position] = (record.rule, record.message, text)
                elif not isinstance(record.get(layout.columns[layout.text]), str | None):
                    faults[position] = ("malformed-row", "Its transcript is not a JSON string.", text)
                id = str(key).encode(errors="backslashreplace").decode()
                rows.append(None if position in faults else [*_cells(record, layout), id, text])
            records = Records(np.array(lines), pa.array(rows, pa.list_(pa.string())), faults)
            cells = Cells(records, layout, lambda names: CHANNEL not in names)
            yield Parsed(self.rows_of(cells, input, problems, oddities), problems.take())
        if document.bom:
            oddities.add("a byte order mark", 1)
        oddities.report(document, problems, self.trainer)
        yield Parsed(problems=problems.take())

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        last = len(input.columns) - 1
        values = in_records(parsed_records(pc.list_element(rows["cells"], last)))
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
    return 2 * len(records) > len(values) and 2 * sum(
        find_name(list(each), names) is not None for each in records
    ) > len(records)


def _records(document: Document, block: Lines) -> Iterator[tuple[int, Any]]:
    """Each is a record, or why it is none."""
    for number, text in enumerate(block.texts.to_pylist(), block.first):
        try:
            if number in block.invalid:
                raise Malformed(block.invalid[number], "invalid-encoding")
            yield number, parse_record(text, f"{document.shown}:{document.members[number - 1].line}")
        except Malformed as problem:
            yield number, problem


def _cells(record: Record, layout: Layout) -> list[str]:
    if isinstance(audio := record.get(key := layout.columns[layout.audio]), dict):
        start = audio.get("start", 0)  # these are SpeechBrain's own defaults
        record = record | {"start": start, "stop": audio.get("stop", start), key: audio.get("file")}
    values = map(record.get, layout.columns[:-2])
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
        changes = pa.table({audio: self.audio_paths(rows)} | changed | new_spans(rows))
        lines = []
        for cells, change in zip(rows["cells"].to_pylist(), changes.to_pylist(), strict=True):
            record = json.loads(cells[-1])
            nested = record[audio] if isinstance(record[audio], dict) else None
            for key, value in ((key, value) for key, value in change.items() if value is not None):
                value = value if key in (audio, text) else json.loads(value)
                if nested is not None and key in (audio, *SPAN):
                    nested["file" if key == audio else key] = value
                else:
                    record[key] = value
            lines.append(json.dumps({cells[-2]: record}, ensure_ascii=False)[1:-1])
        return lines
