"""The rows of many shards in batches of one shape: the chosen columns as text, and where the audio lies."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.columnar.columns import Chosen, audio_at, dotted, is_number, kinds_in, reads_as_text
from corpuslint.formats.columnar.records import records_of
from corpuslint.formats.columnar.shard import Damage, Part, Shard
from corpuslint.formats.reading import Input
from corpuslint.formats.textfile import MAX_LINES
from corpuslint.schema.arrays import Array, Mask, conform, flat, lists_of, nulls, only, with_columns
from corpuslint.schema.rows import batch_rows
from corpuslint.storage.cells import values_of

PLACES = {"storage": pa.string(), "address": pa.string(), "byte_offset": pa.int64(), "byte_count": pa.int64()}
_SCHEMA = pa.schema(
    {"shard": pa.int64(), "line": pa.int64(), "cells": pa.list_(pa.string()), "is_utf8": pa.bool_()}
    | {"record": pa.string()}
    | PLACES
)
_MAX_BATCH_BYTES = 1 << 30
_GATHERED_BYTES = 64 << 20


def texts_of(
    shard: Shard, number: int, chosen: Chosen, converted: Input | None
) -> Iterator[pa.Table | Damage]:
    """`cells` are the path, the transcript and the others. Only a row that holds its audio has a place.

    `converted` is the input, if --to needs all its other columns.
    """
    if (fit := fitted(chosen, shard.schema)) is None:
        names = f"'{dotted(chosen.audio.column)}' and '{dotted(chosen.text)}'"
        yield Damage("It", f"it lacks the columns {names} in the form that the first shard has them")
        return
    columns = [fit.audio.path, fit.text, *(fit.others.get(name) for name in chosen.others)]
    for part in shard.parts([each for each in columns if each], fit.audio.content):
        if isinstance(part, Damage):
            yield part
            continue
        if part.first + len(part.batch) > MAX_LINES:
            raise UsageError(f"{shard.path} has over {MAX_LINES:,} rows, the limit for one file. Split it.")
        absent = nulls(len(part.batch), pa.string())
        table = _table(
            part, number, [values_of(part.batch, each) if each else absent for each in columns], shard
        )
        if converted:
            used = [fit.text, *filter(None, fit.audio[1:])]
            table = with_columns(table, {"record": records_of(part.batch, shard.schema, used, converted)})
        yield table


def fitted(chosen: Chosen, schema: pa.Schema) -> Chosen | None:
    """As a shard has them whose schema may differ from the first one's."""
    kinds = kinds_in(schema)
    audio = audio_at(chosen.audio.column, kinds)
    others = {name: column for name, column in chosen.others.items() if reads_as_text(kinds.get(column))}
    return Chosen(audio, chosen.text, others) if audio and reads_as_text(kinds.get(chosen.text)) else None


def _table(part: Part, number: int, columns: list[Array], shard: Shard) -> pa.Table:
    count = len(part.batch)
    if sum(map(_spelled_out_bytes, columns)) > _MAX_BATCH_BYTES:
        raise UsageError(f"{shard.path} has over 1 GiB of text in {count:,} rows, which is the limit.")
    cells, is_utf8 = _decoded(lists_of(list(map(_as_bytes, columns))))
    values = {"shard": number, "line": part.first + 1 + np.arange(count), "cells": cells, "is_utf8": is_utf8}
    table = conform(_SCHEMA, count, values | part.places)
    return pa.table(
        [only(part.embedded, table[name]) if name in PLACES else table[name] for name in _SCHEMA.names],
        _SCHEMA,
    )


def _spelled_out_bytes(column: Array) -> int:
    if pa.types.is_string_view(column.type) or pa.types.is_binary_view(column.type):
        return int(column.get_total_buffer_size())  # pyarrow 19 has no `nbytes` for these
    if not pa.types.is_dictionary(column.type):
        return int(column.nbytes)
    return pc.sum(pc.binary_length(_as_bytes(column.dictionary)).take(column.indices)).as_py() or 0


def _as_bytes(column: Array) -> Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_floating(column.type):  # as pandas stores an empty cell
        column = pc.if_else(pc.is_nan(column), None, column)
    return pc.fill_null(
        (column.cast(pa.string()) if is_number(column.type) else column).cast(pa.binary()), b""
    )


def _decoded(cells: pa.ListArray) -> tuple[pa.Array, Mask]:
    kind = pa.list_(pa.string())
    try:
        return cells.cast(kind), np.ones(len(cells), bool)
    except pa.ArrowInvalid:
        rows = cells.to_pylist()
        texts = [[cell.decode(errors="backslashreplace") for cell in row] for row in rows]
        same = [[cell.encode() for cell in new] == old for new, old in zip(texts, rows, strict=True)]
        return pa.array(texts, kind), np.array(same)


def in_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Row groups of audio have a hundred rows, and every batch costs each rule some time."""
    held: list[pa.Table] = []
    rows = size = 0

    def joined() -> pa.Table:
        whole = pa.concat_tables(held)
        held.clear()
        return pa.table(list(map(flat, whole.columns)), _SCHEMA)

    for table in tables:
        for start in range(0, len(table), batch_rows()):
            piece = table.slice(start, batch_rows())
            if held and (rows + len(piece) > batch_rows() or size > _GATHERED_BYTES):
                yield joined()
                rows = size = 0
            held.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
    if held:
        yield joined()
