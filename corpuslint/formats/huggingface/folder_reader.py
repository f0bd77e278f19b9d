"""Audio folders, with a metadata.csv, metadata.jsonl or metadata.parquet."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import find_name, missing_column
from corpuslint.formats.huggingface.columns import (
    as_cells,
    is_bytes,
    is_number,
    kinds_in,
    reads_as_text,
    records_of,
)
from corpuslint.formats.huggingface.folder_metadata import CsvMetadata, JsonlMetadata, ParquetMetadata
from corpuslint.formats.huggingface.folder_splits import NearbySplit, SkippedRows, SplitsBelow
from corpuslint.formats.huggingface.folder_writer import FolderWriter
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
from corpuslint.formats.tables.delimited import Delimited
from corpuslint.formats.tables.jsonl import JsonDialect, JsonLines
from corpuslint.formats.tables.table import ColumnRoles, Header, Records, TableFormat, TextTable
from corpuslint.formats.textfile import MAX_LINES, Oddities, TextFile
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import flat, holds_any, is_blank, nulls, only, with_columns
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
        return FolderWriter(destination, CsvMetadata(destination), _audio_first(audio, input.columns))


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
        return FolderWriter(destination, JsonlMetadata(destination), columns)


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
            ParquetMetadata(input),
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
