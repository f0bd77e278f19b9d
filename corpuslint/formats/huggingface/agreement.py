"""`datasets` guesses the column types of each split from its rows, and loads nothing unless they agree."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from corpuslint.formats.huggingface.names import PARQUET
from corpuslint.formats.textfile import MAX_RECORD_BYTES

_ROWS_GUESSED_FROM = 10_000


def _loaded(path: Path, as_text: Sequence[str] = (), rows: int | None = None) -> pa.Table:
    if path.suffix == ".parquet":
        return pq.read_table(path)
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
    guesses = {(path.suffix, _loaded(path, rows=_ROWS_GUESSED_FROM).schema) for path in paths}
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
