"""metadata.parquet. Its rows are judged as text, and its copy takes the typed columns from the input."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.columnar.columns import is_number
from corpuslint.formats.columnar.records import records_of
from corpuslint.formats.fields import find_name, missing_column
from corpuslint.formats.huggingface.folder_writer import FolderWriter, Metadata
from corpuslint.formats.huggingface.layout import PARQUET, metadata_below
from corpuslint.formats.huggingface.text_metadata import MetadataTable, audio_first
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.tables.table import ColumnRoles, Header, Records, TextTable, changed_cells
from corpuslint.formats.textfile import MAX_LINES
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import Array, flat, integers, lists_of, nulls, with_columns
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_MAX_BYTES = 8 << 30  # unpacked, since the copy is made in memory
_MAX_BATCH_BYTES = 1 << 30


class HuggingFaceParquet(MetadataTable):
    name = "huggingface-parquet"
    order = 90
    copies_keep_folder = True

    def inputs_in(self, folder: str) -> list[str]:
        """Also a folder of splits, with metadata of any kind."""
        if is_url(folder):
            files.walk(folder)  # one listing answers for every folder in it
        return metadata_below(folder)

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
        try:
            for batch in file.iter_batches(batch_rows()):
                cells = lists_of(_as_texts(batch, input))
                records = Records(done + 1 + np.arange(len(batch)), cells, {})
                done += len(batch)
                found = TextTable(records, header, lambda names: find_name(numeric, names) is not None)
                rows = self.rows_of(found, input, problems)
                if options.to:
                    used = [(header.columns[each],) for each in (header.audio, header.text)]
                    rows = with_columns(rows, {"record": records_of(batch, file.schema_arrow, used, input)})
                yield Parsed(rows, problems.take())
        except (pa.ArrowException, OSError) as error:
            raise _damaged(input, error) from None

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        return in_records(parsed_records(rows["record"]))

    def writer(self, destination: Destination) -> Writer:
        input = destination.input
        return FolderWriter(
            destination,
            _Parquet(input),
            audio_first(input.columns[input.dialect_as(ColumnRoles).audio], input.columns),
        )


def _damaged(input: Input, error: Exception) -> Exception:
    if isinstance(error, MemoryError) or getattr(error, "errno", None):
        return error
    return UsageError(f"{input.given} is a damaged or incomplete Parquet file: {error}")


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _opened(input: Input) -> pq.ParquetFile:
    stored = files.local_copy(input.path)
    try:
        # As dictionaries, so that one long text on a million rows is measured before it is spelled out.
        texts = [field.name for field in pq.read_schema(stored) if _is_text(field.type)]
        file = pq.ParquetFile(stored, read_dictionary=texts)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise _damaged(input, error) from None
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    if file.metadata.num_rows > MAX_LINES or size > _MAX_BYTES:
        raise UsageError(f"{input.given} is over the limit of {MAX_LINES:,} rows or {_MAX_BYTES >> 30} GiB.")
    return file


def _as_texts(batch: pa.RecordBatch, input: Input) -> list[Array]:
    """Lists, structs and bytes are left blank: no rule reads them."""
    texts, size = [], 0
    for column in batch.columns:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        is_text = _is_text(kind)
        if is_text and kind != column.type:
            size += pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
        if size > _MAX_BATCH_BYTES:
            raise UsageError(
                f"{input.given} has over 1 GiB of text in {len(batch):,} rows, which is the limit."
            )
        if pa.types.is_floating(column.type):  # as pandas stores an empty cell
            column = pc.if_else(pc.is_nan(column), None, column)
        is_read = is_text or is_number(kind)
        text = column.cast(pa.string()) if is_read else nulls(len(batch), pa.string())
        text.validate(full=True)
        texts.append(pc.fill_null(text, ""))
    return texts


class _Parquet(Metadata):
    def __init__(self, input: Input) -> None:
        self._input, self._files = input, dict[Path, pq.ParquetWriter]()
        self._source = pq.read_table(files.local_copy(input.path))

    def other_files(self, rows: pa.Table, column: str) -> list[Any]:
        return list(pc.list_element(rows["cells"], self._input.columns.index(column)).to_pylist())

    def encoded(self, rows: pa.Table, names: dict[str, Array]) -> pa.Table:
        table, columns = self._source.take(integers(rows["line"]) - 1), self._input.columns
        changes = changed_cells(rows, columns, self._input.dialect_as(ColumnRoles).text)
        for index, values in (changes | {columns.index(name): each for name, each in names.items()}).items():
            field = table.field(index)
            if pa.types.is_integer(field.type):  # whole seconds may be corrected to a fraction
                values = pc.round(values.cast(pa.float64()))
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
