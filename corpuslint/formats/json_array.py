"""One JSON array of records, which are read as those of JSON Lines are."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate
from corpuslint.formats.documents import Document, DocumentWriter
from corpuslint.formats.fields import missing_column
from corpuslint.formats.json_records import first_keys, head_of
from corpuslint.formats.json_writer import JsonWriter
from corpuslint.formats.jsonl import JsonLines
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.arrays import flat, with_columns
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_OPENING = re.compile(r'\[\s*(\{\s*"|\]$)')
_GOES_ON_AS_LINES = re.compile(r"\[.*\]\s*\n\s*[\[{]")


class JsonArray(JsonLines):
    name = "json"
    order = 93  # before any format that reads the file as lines

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        head = head_of(input.path) if not input.files and files.is_file(input.path) else ""
        if not _OPENING.match(head) or _GOES_ON_AS_LINES.match(head):
            return None
        candidate.text = document = Document(input, options)
        if not document.members:
            return iter(())
        if (batches := super().read(input, candidate, options)) is None:
            raise missing_column(input.given, first_keys(document), options, "key")
        lines = pa.array([each.line for each in document.members])
        return (Parsed(*(_with_lines(table, lines) for table in parsed)) for parsed in batches)

    def claims(self, keys: list[str], audio: str | None) -> bool:
        return audio is not None

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


def _with_lines(table: pa.Table, lines: pa.Array) -> pa.Table:
    return with_columns(table, {"line": lines.take(pc.subtract(flat(table["line"]), 1))})


class _Writer(DocumentWriter):
    def __init__(self, destination: Destination) -> None:
        self._lines = JsonWriter(destination)
        super().__init__(destination, "[]")

    def render(self, rows: pa.Table) -> list[str]:
        return self._lines.lines(rows)
