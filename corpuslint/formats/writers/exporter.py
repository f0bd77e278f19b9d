"""What the writers of --to share. They write rows anew, whichever input or format each came from."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.writers.base import NO_ROWS, Destination, Writer, Written
from corpuslint.formats.writers.carrying import OTHERS
from corpuslint.formats.writers.disk import require_room
from corpuslint.schema.arrays import numbers
from corpuslint.schema.facts import AudioFault
from corpuslint.schema.locations import Location, location_names
from corpuslint.schema.urls import without_query
from corpuslint.storage import open_location
from corpuslint.storage.cells import close_cursor

SPLIT = "output_split"  # the column in which the output plan names each row's split
SIZE = "clip_bytes"
_LOCATION = location_names("audio")
EXTENSIONS = {"mpeg": "mp3", "sphere": "sph", "mp4": "m4a", "matroska": "webm", "asf": "wma"}


class UniqueIds:
    """Hands out each id once. From the second time on, it gets a number after it."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def take(self, wish: str, by_position: bool = False) -> str:
        """The number counts the uses of this id or, `by_position`, all the ids before it."""
        id = wish
        while id in self._uses:
            self._uses[wish] += 1
            id = f"{id}-{len(self._uses)}" if by_position else f"{wish}-{self._uses[wish]}"
        self._uses[id] = 1
        return id


class Exporter(Writer):
    """It goes by the rows and by `destination.sources`, so one output can draw on several inputs."""

    used: tuple[str, ...] = ()  # the columns that `render` passes on

    def __init__(self, destination: Destination, *arguments: Any) -> None:
        super().__init__(destination, *arguments)
        self.ids = UniqueIds()  # an id depends on the rows before, so `render` cannot take any

    def narrowed(self, rows: pa.Table, *more: str) -> pa.Table:
        """Returns the columns that are `used`, and those that are carried over from the input."""
        carried = [OTHERS] if self.destination.carried else []
        return rows.select([*self.used, *more, *carried])


class Clip(NamedTuple):
    data: bytes
    extension: str  # by the content where that was looked at, without the dot


class ShardExporter(Exporter):
    """Writes a series of shards for each split, with each clip's stored bytes inside.

    It gets no spans, since those have been cut into files of their own by then.
    """

    bytes_beside_audio = 0  # for each row

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._splits: defaultdict[str, list[pa.Table]] = defaultdict(list)

    def write(self, splits: dict[str, pa.Table]) -> Written:
        """Writes the rows of each split. Their column `SIZE` estimates the bytes that each will take."""
        raise NotImplementedError

    def render(self, rows: pa.Table) -> dict[str, pa.Table]:
        as_wav = 2 * numbers(rows["samples"]) * numbers(rows["channels"])
        stored = numbers(rows["file_size"])
        sizes = np.nan_to_num(np.where(np.isnan(stored), as_wav, stored)) + self.bytes_beside_audio
        splits = rows[SPLIT]
        rows = self.narrowed(rows, *_LOCATION.values(), "container", "member")
        rows = rows.append_column(SIZE, pa.array(sizes))
        return {name: rows.filter(pc.equal(splits, name)) for name in pc.unique(splits).to_pylist()}

    def append(self, rendered: dict[str, pa.Table]) -> None:
        for name, rows in rendered.items():
            self._splits[name].append(rows)

    def close(self) -> Written:
        if not self._splits:
            return NO_ROWS
        splits = {name: pa.concat_tables(tables) for name, tables in self._splits.items()}
        require_room(sum(numbers(rows[SIZE]).sum() for rows in splits.values()), self.destination.staged)
        return self.write(splits)


def with_clips(rows: pa.Table) -> Iterator[tuple[dict[str, Any], Clip]]:
    """Yields each row with its audio. Storage shares buffers and cursors, so `render` must not call this."""
    for row in (row for batch in rows.to_batches() for row in batch.to_pylist()):
        location = Location(**{field: row[name] for field, name in _LOCATION.items()})
        try:
            with open_location(location, lambda: None) as blob:
                data = blob.read(0, blob.size)
        except AudioFault as fault:
            raise UsageError(
                f"The copy cannot hold {row['audio']}: {fault.detail}. At --depth decode, with its rule on,"
                " such a row is dropped."
            ) from None
        named = os.path.splitext(row["member"] or without_query(row["audio"] or ""))[1][1:].lower()
        container = EXTENSIONS.get(row["container"], row["container"])
        yield row, Clip(data, container or (named if named.isalnum() else "wav"))
    close_cursor()
