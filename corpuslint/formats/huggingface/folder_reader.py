"""Audio folders, with a metadata.csv, metadata.jsonl or metadata.parquet."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import find_name, missing_column, plain_name
from corpuslint.formats.huggingface.columns import (
    as_cells,
    is_bytes,
    is_number,
    kinds_in,
    reads_as_text,
    records_of,
)
from corpuslint.formats.huggingface.folder_splits import NearbySplit, SkippedRows, SplitsBelow
from corpuslint.formats.huggingface.folder_writer import FolderWriter, Metadata
from corpuslint.formats.huggingface.layout import (
    PARQUET,
    SPLIT_FOLDER,
    file_columns,
    is_metadata,
    metadata_below,
    refused,
)
from corpuslint.formats.huggingface.shards import ParquetShard
from corpuslint.formats.paths import files_in
from corpuslint.formats.reading import TRAIN, Found, Input, Parsed, Problems
from corpuslint.formats.tables.csv_splitter import Layout
from corpuslint.formats.tables.delimited import CsvDialect, Delimited, DelimitedWriter
from corpuslint.formats.tables.jsonl import JsonDialect, JsonLines, JsonWriter, json_lines
from corpuslint.formats.tables.table import (
    ColumnRoles,
    Header,
    Records,
    TableFormat,
    TextTable,
    changed_cells,
)
from corpuslint.formats.textfile import MAX_LINES, Oddities, TextFile
from corpuslint.formats.writers.base import Destination, FileWriter, Writer, Written
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import Array, flat, holds_any, integers, is_blank, nulls, only, with_columns
from corpuslint.schema.findings import TRAINER_ERROR, WARNING
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.storage.cells import arrow_file, damage_as_value_error

_MAX_BYTES = 8 << 30  # unpacked, since the copy is made in memory


class _MetadataTable(TableFormat):
    holds_audio = ignores_channel = True

    def is_for_datasets(self, input: Input) -> bool:
        return True

    def audio_choices(self, columns: Sequence[str]) -> tuple[str, ...]:
        return file_columns(columns)

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        return _described(super().located(batches, input, options), input, input.columns)


class HuggingFaceCsv(_MetadataTable, Delimited):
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
        return FolderWriter(destination, _Csv(destination), _audio_first(audio, input.columns))


class HuggingFaceJsonl(JsonLines):
    name = "huggingface-jsonl"
    order = 111
    holds_audio = ignores_channel = True

    def is_for_datasets(self, input: Input) -> bool:
        return True

    def audio_choices(self, keys: list[str]) -> tuple[str, ...]:
        return tuple(key for key in file_columns(keys) if key.endswith("file_name"))

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        return _described(super().located(batches, input, options), input, input.dialect_as(JsonDialect).keys)

    def writer(self, destination: Destination) -> Writer:
        dialect = destination.input.dialect_as(JsonDialect)
        columns = _audio_first(dialect.audio[0], dialect.keys)
        return FolderWriter(destination, _Jsonl(destination), columns)


def _described(batches: Iterator[Parsed], input: Input, columns: Sequence[str]) -> Iterator[Parsed]:
    """Gives rows the split of their folder, and reports those that `datasets` refuses or skips."""
    if len(names := file_columns(columns)) > 1:
        input.notes.append(
            f"{input.given}: only one of {', '.join(names)} was checked. --audio-column chooses."
        )
    if not is_metadata(input.path):
        yield from batches
        return
    count, first, skipped, problems = 0, dict[str, Any](), SkippedRows(input), Problems(input.given)
    own_split = input.folder and SPLIT_FOLDER.match(input.path.removeprefix(input.folder + "/"))
    for parsed in batches:
        if len(rows := parsed.rows):
            written = flat(rows["id"])
            if (outside := refused(written)).any():
                count += int(outside.sum())
                first = first or rows.select(["line", "id"]).slice(int(np.argmax(outside)), 1).to_pylist()[0]
            inside = only(~outside, written)
            skipped.add(inside)
            if own_split or holds_any(pc.fill_null(written, ""), "/"):
                by_folder = (
                    own_split["split"]
                    if own_split
                    else pc.struct_field(pc.extract_regex(inside, "^" + SPLIT_FOLDER.pattern), "split")
                )
                if not own_split and not is_blank(by_folder):
                    input.note_dialect(SplitsBelow(True))
                parsed = parsed._replace(
                    rows=with_columns(rows, {"split": pc.coalesce(rows["split"], by_folder)})
                )
        yield parsed
    if count:
        message = (
            f"datasets refuses a file name that is absolute or leaves the folder, such as {first['id'][:200]}"
            f" ({count:,} in all). Train on the clean copy, which has the audio inside."
        )
        problems.add(
            "manifest-dialect", message, severity=TRAINER_ERROR, line=first["line"], found=first["id"]
        )
    if skipped.has_false_split():
        input.blank_split = TRAIN
    if others := ", ".join(skipped.other_metadata()[:5]):
        input.notes.append(f"{input.given}: metadata below it is checked only if you name it too: {others}.")
    if partly := skipped.finding():
        problems.add("manifest-dialect", partly, severity=WARNING)
    yield Parsed(problems=problems.take())


def _audio_first(audio: str, columns: Sequence[str]) -> tuple[str, ...]:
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


class HuggingFaceParquet(_MetadataTable):
    """Its rows are judged as text, and its copy takes the typed columns from the input."""

    name = "huggingface-parquet"
    skips_other_columns = True
    order = 90
    copies_keep_folder = True

    def inputs_in(self, folder: str) -> list[Found]:
        """It also takes a folder of splits, with metadata of any kind."""
        if is_url(folder):
            files.walk(folder)  # one listing answers for every folder in it
        paths = metadata_below(folder)
        splits = (SPLIT_FOLDER.match(os.path.relpath(path, folder)) for path in paths)
        nearby = NearbySplit(next((each[0] for each in splits if each), ""))
        return [Found(path, dialects=[nearby]) for path in paths]

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not (files.name_of(input.path) == PARQUET and files.is_file(input.path)):
            return None
        file = _opened(input)
        input.columns = columns = file.schema_arrow.names
        if (header := self.header_of(columns, options)) is None or len(set(columns)) < len(columns):
            raise missing_column(input.given, columns, options, audio_names=("file_name",))
        input.note_dialect(ColumnRoles(header.audio, header.text))
        self.note_columns(input, header, options)
        return self.located(self._typed_batches(input, file, header, options), input, options)

    def _typed_batches(
        self, input: Input, file: pq.ParquetFile, header: Header, options: Reading
    ) -> Iterator[Parsed]:
        problems, done = Problems(input.given), 0
        numeric = [field.name for field in file.schema_arrow if is_number(field.type)]
        with _refusing_damage(input):
            for batch in file.iter_batches(batch_rows()):
                cells = _cells_of(batch, input)
                records = Records(done + 1 + np.arange(len(batch)), cells, {})
                done += len(batch)
                found = TextTable(records, header, lambda names: find_name(numeric, names) is not None)
                rows = self.rows_of(found, input, problems)
                if options.to:
                    used = [(header.columns[each],) for each in (header.audio, header.text)]
                    rows = with_columns(rows, {"record": records_of(batch, file.schema_arrow, used, input)})
                yield Parsed(rows, problems.take())

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        return in_records(parsed_records(rows["record"]))

    def writer(self, destination: Destination) -> Writer:
        input = destination.input
        return FolderWriter(
            destination,
            _Parquet(input),
            _audio_first(input.columns[input.dialect_as(ColumnRoles).audio], input.columns),
        )


@contextlib.contextmanager
def _refusing_damage(input: Input) -> Iterator[None]:
    try:
        with damage_as_value_error(input.path):
            yield
    except ValueError as error:
        raise UsageError(f"{input.given} is a damaged or incomplete Parquet file: {error}.") from None


def _opened(input: Input) -> pq.ParquetFile:
    with _refusing_damage(input):
        shard = ParquetShard(files.local_copy(input.path))
        if shard.count() > MAX_LINES or shard.unpacked_bytes() > _MAX_BYTES:
            raise UsageError(
                f"{input.given} is over the limit of {MAX_LINES:,} rows or {_MAX_BYTES >> 30} GiB."
            )
        return shard.reader(arrow_file(shard.path), [(name,) for name in shard.schema.names])


def _cells_of(batch: pa.RecordBatch, input: Input) -> pa.ListArray:
    """Lists, structs and bytes are left blank, since no rule reads them."""
    kinds, blank = kinds_in(batch.schema), nulls(len(batch), pa.string())
    is_read = [reads_as_text(kinds[name,]) and not is_bytes(kinds[name,]) for name in batch.schema.names]
    columns = [column if read else blank for column, read in zip(batch.columns, is_read, strict=True)]
    return as_cells(columns, input.given).cast(pa.list_(pa.string()))


class _Parquet(Metadata):
    def __init__(self, input: Input) -> None:
        self._input, self._files = input, dict[Path, pq.ParquetWriter]()
        self._source = pq.ParquetFile(files.local_copy(input.path)).read()

    def other_files(self, rows: pa.Table, column: str) -> list[Any]:
        return list(pc.list_element(rows["cells"], self._input.columns.index(column)).to_pylist())

    def encoded(self, rows: pa.Table, names: dict[str, Array]) -> pa.Table:
        table, columns = self._source.take(integers(rows["line"]) - 1), self._input.columns
        changes = changed_cells(rows, columns, self._input.dialect_as(ColumnRoles).text)
        for index, values in (changes | {columns.index(name): each for name, each in names.items()}).items():
            field = table.field(index)
            if pa.types.is_integer(field.type):  # whole seconds may be corrected to a fraction
                values = pc.round(values.cast(pa.float64()), round_mode="half_up")
            wanted = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            values = pc.coalesce(flat(values).cast(wanted), flat(table[index]).cast(wanted))
            table = table.set_column(index, field, values.cast(field.type))
        return table

    def append(self, path: Path, encoded: pa.Table | None) -> None:
        if path not in self._files:
            self._files[path] = pq.ParquetWriter(path, self._source.schema)
        if encoded is not None:
            self._files[path].write_table(encoded)

    def close(self) -> Written:
        for file in self._files.values():
            file.close()
        return Written()
