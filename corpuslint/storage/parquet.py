"""A cell of a Parquet file. The address names a column in a row group, and the offset a row of that."""

import json
from typing import Any, NamedTuple

from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.cursors import Cursor, cell_blob
from corpuslint.storage.pages import Chunk, PagedCells


class Address(NamedTuple):
    stamp: Any  # of the file
    group: int
    column: tuple[str, ...]
    chunk: Chunk | None  # where `pages` can read it, which spares the footer too

    def text(self) -> str:
        return json.dumps(self, separators=(",", ":"))


def _cursor(path: str, text: str) -> Cursor:
    address = Address(*json.loads(text))
    if address.chunk:
        return PagedCells(path, Chunk(*address.chunk))
    from corpuslint.storage.typed import parquet_cells  # with Arrow, which most children can do without

    return parquet_cells(path, address.group, tuple(address.column))


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    return cell_blob(location, beat, _cursor)
