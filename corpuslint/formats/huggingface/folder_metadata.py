"""Writing the metadata files of an audio folder, with the same types in every split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

from corpuslint.formats.fields import plain_name
from corpuslint.formats.huggingface.layout import PARQUET, file_columns, is_metadata
from corpuslint.formats.reading import Input
from corpuslint.formats.tables.delimited import CsvDialect, DelimitedWriter
from corpuslint.formats.tables.jsonl import JsonWriter, json_lines
from corpuslint.formats.tables.table import ColumnRoles, changed_cells
from corpuslint.formats.textfile import MAX_RECORD_BYTES
from corpuslint.formats.writers.base import Destination, FileWriter, Written
from corpuslint.formats.writers.carrying import parsed_records
from corpuslint.schema.arrays import Array, flat, integers
from corpuslint.storage import files

_ROWS_GUESSED_FROM = 10_000


class Metadata:
    """One kind of metadata file."""

    def other_files(self, rows: pa.Table, column: str) -> list[str | None]:
        """Returns what a further `*_file_name` column holds."""
        raise NotImplementedError

    def encoded(self, rows: pa.Table, names: dict[str, Array]) -> Any:
        """Returns the rows, with these values in the columns that name files."""
        raise NotImplementedError

    def append(self, path: Path, encoded: Any) -> None:
        """Starts the file if it is new."""
        raise NotImplementedError

    def close(self) -> Written:
        return Written()


class _Text(Metadata):
    lines: FileWriter

    def append(self, path: Path, encoded: bytes | None) -> None:
        self.lines.append_to(path, encoded or b"")


class CsvMetadata(_Text):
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


class JsonlMetadata(_Text):
    lines: JsonWriter

    def __init__(self, destination: Destination) -> None:
        self.lines = JsonWriter(destination)

    def other_files(self, rows: pa.Table, column: str) -> list[Any]:
        values = (record.get(column) for record in parsed_records(json_lines(rows)))
        return [value if isinstance(value, str) else None for value in values]

    def encoded(self, rows: pa.Table, names: dict[str, Array]) -> bytes:
        return self.lines.packed("".join(f"{line}\n" for line in self.lines.lines(rows, names)).encode())


class ParquetMetadata(Metadata):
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


def _loaded(path: Path, as_text: Sequence[str] = (), rows: int | None = None) -> pa.Table:
    if path.suffix == ".parquet":
        return pq.ParquetFile(path).read()
    if path.suffix == ".jsonl":
        return pyarrow.json.read_json(path, pyarrow.json.ReadOptions(block_size=4 * MAX_RECORD_BYTES))
    import pandas as pd

    frame = pd.read_csv(path, nrows=rows, converters=dict.fromkeys(as_text, str), low_memory=False)
    return pa.Table.from_pandas(frame).replace_schema_metadata()


def _is_filled(table: pa.Table, name: str) -> bool:
    return name in table.column_names and table[name].null_count < len(table)


def _common_type(tables: list[pa.Table], name: str) -> pa.DataType:
    kinds = {table[name].type for table in tables if _is_filled(table, name)} or {pa.string()}
    try:
        schemas = [pa.schema({"": kind}) for kind in kinds]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string()
    return pa.string() if kind == pa.large_string() else kind


def make_agree(paths: list[Path]) -> bool:
    """Whether these metadata files had to be replaced by Parquet ones with one schema.

    Raises ArrowException or OverflowError if no type holds all the values of a column.
    """
    schemas = {path: _loaded(path, rows=_ROWS_GUESSED_FROM).schema for path in paths}
    # Older versions of pyarrow cannot hash a schema that has metadata.
    guesses = {(path.suffix, tuple(schema), str(schema.metadata)) for path, schema in schemas.items()}
    if len(guesses) < 2:
        return False
    tables = list(map(_loaded, paths))
    names = dict.fromkeys(name for table in tables for name in table.column_names)
    kinds = {name: _common_type(tables, name) for name in names}
    texts = [name for name, kind in kinds.items() if kind == pa.string()]
    tables = [
        pa.table({name: _column(table, name, kind) for name, kind in kinds.items()})
        for table in (_loaded(path, texts) for path in paths)
    ]
    for path, table in zip(paths, tables, strict=True):
        path.unlink()
        pq.write_table(table, path.with_name(PARQUET))
    return True


def _column(table: pa.Table, name: str, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    return table[name].cast(kind) if _is_filled(table, name) else pa.nulls(len(table), kind)
