"""A cell of an Arrow file that is no plain span of it. The address names a column, and the offset a row."""

import json
from typing import Any

from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.cells import Chunks, Column, cell_blob, values_of
from corpuslint.storage.ipc import record_batches


def address(stamp: Any, column: Column) -> str:
    return json.dumps([stamp, column])


def _read_column(path: str, address: str) -> Chunks:
    column = json.loads(address)[1]
    return (values_of(each.batch, column) for each in record_batches(path))


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    return cell_blob(location, beat, _read_column)
