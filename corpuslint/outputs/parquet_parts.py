"""A Parquet file from row groups that were encoded elsewhere, so that joining them costs only a copy.

Arrow can join their footers, but not move the file offsets in them. That is done here.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.storage import thrift

_MAGIC = b"PAR1"
# By the field numbers of parquet.thrift: row groups, their column chunks, and the metadata of those.
_OFFSETS: dict[int, Any] = {4: {5: {}, 1: {2: {}, 3: {9: {}, 10: {}, 11: {}}}}}
_REPETITIVE = ["manifest", "speaker", "container", "codec", "sample_rate", "channels", "audio_checked",
               "rules.list.element", "rule", "severity", "file"]  # fmt: skip


class Part(NamedTuple):
    pages: bytes
    footer: bytes
    offsets: list[tuple[int, int, int]]  # where each starts and ends in the footer, and its value


def _encoded(schema: pa.Schema, tables: list[pa.Table]) -> Part:
    sink = pa.BufferOutputStream()
    # Statistics on `row` and `rule` let a reader skip to what it wants. A page index would hold more offsets.
    with pq.ParquetWriter(
        sink, schema, use_dictionary=_REPETITIVE, write_statistics=["row", "rule"], compression="snappy",
        write_page_index=False,
    ) as writer:  # fmt: skip
        for table in tables:
            writer.write_table(table)
    data = sink.getvalue()
    start = len(data) - 8 - int.from_bytes(data[-8:-4].to_pybytes(), "little")
    footer = data[start:-8].to_pybytes()
    return Part(data[len(_MAGIC) : start].to_pybytes(), footer, list(_offsets(io.BytesIO(footer), _OFFSETS)))


def encoded(table: pa.Table) -> Part | None:
    return _encoded(table.schema, [table]) if len(table) else None


def _offsets(footer: io.BytesIO, wanted: dict[int, Any]) -> Iterator[tuple[int, int, int]]:
    for number, kind in thrift.fields(footer.read):
        if wanted.get(number):
            for _ in range(thrift.list_header(footer.read)[0] if kind == thrift.LIST else 1):
                yield from _offsets(footer, wanted[number])
        else:
            start, value = footer.tell(), thrift.value(footer.read, kind)
            if number in wanted and value:  # 0 stands for none
                yield start, footer.tell(), value


def _metadata(part: Part, shift: int) -> pq.FileMetaData:
    pieces, done = [], 0
    for start, end, offset in part.offsets:
        pieces += [part.footer[done:start], thrift.packed_number(offset + shift)]
        done = end
    footer = b"".join([*pieces, part.footer[done:]])
    return pq.read_metadata(pa.BufferReader(_MAGIC + footer + len(footer).to_bytes(4, "little") + _MAGIC))


class JoinedParquet:
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path, self._metadata = path, _metadata(_encoded(schema, []), 0)
        path.write_bytes(_MAGIC)

    def append(self, part: Part | None) -> None:
        if part:
            with self._path.open("ab") as file:
                self._metadata.append_row_groups(_metadata(part, file.tell() - len(_MAGIC)))
                file.write(part.pages)

    def close(self) -> None:
        sink = pa.BufferOutputStream()
        self._metadata.write_metadata_file(sink)
        with self._path.open("ab") as file:
            file.write(sink.getvalue()[len(_MAGIC) :])
