"""metadata.csv and metadata.jsonl."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import Oddities, plain_name
from corpuslint.formats.huggingface.folder import described
from corpuslint.formats.huggingface.folder_writer import FolderWriter, Metadata
from corpuslint.formats.huggingface.layout import file_columns, is_metadata
from corpuslint.formats.paths import files_in
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.tables.csv_splitter import Layout
from corpuslint.formats.tables.delimited import CsvDialect, Delimited, DelimitedWriter
from corpuslint.formats.tables.jsonl import JsonDialect, JsonLines, JsonWriter, json_lines
from corpuslint.formats.tables.table import (
    ColumnRoles,
    Header,
    TableFormat,
)
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, FileWriter, Writer
from corpuslint.formats.writers.carrying import parsed_records
from corpuslint.schema.arrays import Array
from corpuslint.settings.options import Reading


class MetadataTable(TableFormat):
    holds_audio = ignores_channel = True

    def audio_choices(self, columns: Sequence[str]) -> tuple[str, ...]:
        return file_columns(columns)

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        return described(super().located(batches, input, options), input, input.columns)


class HuggingFaceCsv(MetadataTable, Delimited):
    name = "huggingface-csv"
    order = 152
    folder_hint = "a Hugging Face audio folder (no metadata.csv)"

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        layout = super().layout(file, options)
        return (
            layout
            if layout and (is_metadata(file.path) or layout.columns[layout.audio] == "file_name")
            else None
        )

    def trainer_of(self, input: Input) -> str | None:
        return "datasets" if is_metadata(input.path) else None

    def claims(self, header: Header) -> bool:
        columns = header.columns
        return columns[header.audio] in file_columns(columns) and "wav_filename" not in columns

    def inputs_in(self, folder: str) -> list[str]:
        return files_in(folder, ("metadata.csv", "metadata.jsonl"))

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        if not layout.columns[layout.audio].endswith("file_name"):
            oddities.add("column names that are not exactly its own", layout.line)

    def writer(self, destination: Destination) -> Writer:
        input = destination.input
        audio = input.columns[input.dialect_as(ColumnRoles).audio]
        return FolderWriter(destination, _Csv(destination), audio_first(audio, input.columns))


class HuggingFaceJsonl(JsonLines):
    name = "huggingface-jsonl"
    order = 111
    holds_audio = ignores_channel = True

    def audio_choices(self, keys: list[str]) -> tuple[str, ...]:
        return tuple(key for key in file_columns(keys) if key.endswith("file_name"))

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        return described(super().located(batches, input, options), input, input.dialect_as(JsonDialect).keys)

    def writer(self, destination: Destination) -> Writer:
        dialect = destination.input.dialect_as(JsonDialect)
        columns = audio_first(dialect.audio[0], dialect.keys)
        return FolderWriter(destination, _Jsonl(destination), columns)


def audio_first(audio: str, columns: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((audio, *file_columns(columns))))


class _Text(Metadata):
    lines: FileWriter

    def append(self, path: Path, encoded: bytes | None) -> None:
        self.lines.append_to(path, encoded or b"")


class _Csv(_Text):
    lines: DelimitedWriter

    def __init__(self, destination: Destination) -> None:
        input = destination.input
        dialect = CsvDialect() if is_metadata(input.path) else None
        files = [name for name in file_columns(input.columns) if not name.endswith("file_name")]
        header = [plain_name(name) if name in files else name for name in input.columns]
        self.lines, self._columns = DelimitedWriter(destination, header, dialect), input.columns

    def other_files(self, rows: pa.Table, column: str) -> list[Any]:
        return list(pc.list_element(rows["cells"], self._columns.index(column)).to_pylist())

    def encoded(self, rows: pa.Table, names: dict[str, Array]) -> bytes:
        cells = zip(self._columns, self.lines.cells(rows), strict=True)
        return self.lines.packed(self.lines.joined([names.get(column, each) for column, each in cells]))


class _Jsonl(_Text):
    lines: JsonWriter

    def __init__(self, destination: Destination) -> None:
        self.lines = JsonWriter(destination)

    def other_files(self, rows: pa.Table, column: str) -> list[Any]:
        values = (record.get(column) for record in parsed_records(json_lines(rows)))
        return [value if isinstance(value, str) else None for value in values]

    def encoded(self, rows: pa.Table, names: dict[str, Array]) -> bytes:
        return self.lines.packed("".join(f"{line}\n" for line in self.lines.lines(rows, names)).encode())
