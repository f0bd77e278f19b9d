"""Writing JSON Lines back, with the keys and the order that they had."""

import functools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import RATE_NAMES
from corpuslint.formats.json_records import JsonDialect, Record, first_key, parse_json
from corpuslint.formats.spans import CHANNEL
from corpuslint.formats.writers.base import FileWriter
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import Array, present

_dumps = json.JSONEncoder(ensure_ascii=False).encode


def stated(column: Array) -> Iterator[tuple[int, Any]]:
    """Yields the position and the value of each row that is not null."""
    return zip(np.flatnonzero(present(column)).tolist(), pc.drop_null(column).to_pylist(), strict=True)


class JsonWriter(FileWriter):
    """Writes a line as it was read, unless something in it must change."""

    @functools.cached_property
    def dialect(self) -> JsonDialect:
        return self.input.dialect_as(JsonDialect)

    def content(self, rows: pa.Table) -> bytes:
        return "".join(f"{line}\n" for line in self.lines(rows)).encode()

    def lines(self, rows: pa.Table, files: dict[str, Array] | None = None) -> list[str]:
        """`files` are new values for the keys that name files, the audio's first."""
        lines = pc.list_element(rows["cells"], 0).to_pylist()
        records = list(map(parse_json, lines))
        changes = self.changes(records, rows, next(iter(files.values())) if files else self.audio_paths(rows))
        if files and len(files) > 1:
            for key, names in files.items():
                for at, name in stated(names):
                    if name:
                        changes[at][key] = name
        return [
            line if change.items() <= record.items() else _dumps(record | change)
            for line, record, change in zip(lines, records, changes, strict=True)
        ]

    def changes(self, records: list[Record], rows: pa.Table, paths: Array) -> list[Record]:
        """Returns the values that each record must have in the copy."""
        changes, edits, names = list[Record](), Edits.of(rows), self.dialect.audio
        for record, path in zip(records, paths.to_pylist(), strict=True):
            old = record[key := str(first_key(record, names))]
            changes.append({key: old | {"path": path} if isinstance(old, dict) else path})
        for at, text in stated(edits.text):
            changes[at][self.text_key(records[at])] = text
        for at, channel in stated(edits.channel):
            changes[at][CHANNEL] = str(channel) if isinstance(records[at][CHANNEL], str) else channel
        for names, column in ((("duration",), edits.duration), (RATE_NAMES, edits.rate)):
            for at, value in stated(column):
                if declared := first_key(records[at], names):
                    changes[at][declared] = value
        return changes

    def text_key(self, record: Record) -> str:
        return first_key(record, self.dialect.text) or self.dialect.text[0]
