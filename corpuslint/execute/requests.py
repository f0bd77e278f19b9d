"""A request for every row: on disk, with only its keys in memory."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.execute.tasks import REQUESTS
from corpuslint.model.arrays import (
    Keys,
    Mask,
    Positions,
    groups,
    integers,
    is_blank,
    keys,
    keys_of,
    map_distinct,
    mask,
    mix,
    present,
)
from corpuslint.model.locations import REMOTE, Decoding, Location, Target, View
from corpuslint.store.spool import Spool

_ROWS_GATHERED_AT_ONCE = 1 << 18


def _goes_forwards(batch: pa.Table) -> Mask:
    in_archive = present(batch["storage"]) & present(batch["byte_offset"])
    return in_archive & mask(pc.not_equal(batch["storage"], REMOTE)) if in_archive.any() else in_archive


def keys_of_requests(batch: pa.Table) -> tuple[Keys, Keys, Keys]:
    """Of each row's path, recording and unit."""
    access = keys_of(len(batch), batch.select(Location._fields[1:] + Decoding._fields).columns)
    paths = keys(batch["path"])
    recordings = mix(paths, access) * (present(batch["path"]) | present(batch["storage"]))
    view = keys_of(len(batch), batch.select(View._fields + Target._fields).columns)
    return paths, recordings, mix(recordings, view)


class Requests:
    """Rows with the same key in `paths`, `recordings` or `units` have the same file, recording or view.

    The recording's key is 0 for a row that asks for nothing. `runs` is that key too, but for a storage that
    can only go forwards: there it is shared by all that lies at one address of one file. `texts` and
    `models` are the keys of the claims.
    """

    def __init__(self, folder: Path, batches: Iterable[pa.Table]) -> None:
        self._spool = Spool(folder, "requests", REQUESTS)
        starts, paths, recordings, units = [0], *([np.empty(0, np.uint64)] for _ in range(3))
        self._forwards: list[tuple[Positions, Keys, Positions]] = []  # rows, runs and offsets
        claims: list[tuple[int, Keys, Keys]] = []  # from each of these rows on
        for number, batch in enumerate(batches):
            if not is_blank(batch["model"]):
                models = keys(map_distinct(batch["model"], os.path.basename))
                claims.append((starts[-1], keys(batch["text"]) * (models != 0), models))
            self._spool.write(number, batch)
            starts.append(starts[-1] + len(batch))
            for so_far, more in zip((paths, recordings, units), keys_of_requests(batch), strict=True):
                so_far.append(more)
            if len(rows := np.flatnonzero(_goes_forwards(batch))):
                run = mix(paths[-1], keys(batch["address"]))
                self._forwards.append((starts[-2] + rows, run[rows], integers(batch["byte_offset"])[rows]))
        self._starts = np.array(starts[:-1], np.intp)
        self.paths, self.recordings, self.units = map(np.concatenate, (paths, recordings, units))
        self.texts, self.models = np.zeros((2, len(self.units)), np.uint64)
        for start, texts, models in claims:
            self.texts[start : start + len(texts)], self.models[start : start + len(texts)] = texts, models
        self.runs = self.recordings.copy() if self._forwards else self.recordings
        self._offsets = np.zeros(len(self.runs) if self._forwards else 0, np.int64)
        while self._forwards:
            rows, self.runs[rows], self._offsets[rows] = self._forwards.pop()

    def in_stored_order(self, rows: Positions) -> Positions:
        """The same rows, with those of each run in the order of their offsets."""
        if not len(self._offsets):
            return rows
        return rows[np.lexsort((self.recordings[rows], self._offsets[rows], groups(self.runs[rows])[1]))]

    def tables(self, plan: list[Positions]) -> Iterator[pa.Table]:
        """The requests of each task's rows. Many are gathered at once, to read the spool seldom."""
        ends = np.cumsum([len(rows) for rows in plan]) // _ROWS_GATHERED_AT_ONCE
        for group in np.split(np.arange(len(plan)), np.flatnonzero(np.diff(ends)) + 1) if plan else ():
            wanted = np.concatenate([plan[index] for index in group])
            gathered, start = self._spool.rows_at(self._starts, wanted), 0
            for index in group:
                yield gathered.slice(start, len(plan[index]))
                start += len(plan[index])
