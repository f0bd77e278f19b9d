"""A cell of an Arrow file that is no plain span of it. The address names a column, and the offset a row."""

import json
from typing import Any

from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.columnar import Column
from corpuslint.storage.cursors import Cursor, cell_blob
from corpuslint.storage.ipc import record_batches
from corpuslint.storage.typed import TypedCells


def address(stamp: Any, column: Column) -> str:
    return json.dumps([stamp, column])


def _cursor(path: str, text: str) -> Cursor:
    return TypedCells(lambda: (each.batch for each in record_batches(path)), tuple(json.loads(text)[1]))


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    return cell_blob(location, beat, _cursor)
