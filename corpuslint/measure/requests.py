"""A request for every row: on disk, with only its keys in memory."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.measure.children import Children
from corpuslint.measure.results import file_stamps
from corpuslint.measure.tasks import REQUESTS, SIZE, answer, suspects
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.outputs.spool import Spool
from corpuslint.schema.arrays import (
    Array,
    Keys,
    Mask,
    Numbers,
    Positions,
    conform,
    from_tuples,
    holds_any,
    integers,
    is_blank,
    map_distinct,
    mask,
    nullable,
    numbers,
    only,
    present,
    schema_of,
    taken,
    with_columns,
)
from corpuslint.schema.columns import columns_of
from corpuslint.schema.facts import Status
from corpuslint.schema.jobs import FILE_STATUS
from corpuslint.schema.keys import firsts, groups, keys, keys_of, mix, split_into_runs
from corpuslint.schema.locations import AUDIO_JOB, REMOTE, UNOPENED, Decoding, Location, Target, View
from corpuslint.schema.urls import SCHEME

STATUS = schema_of(columns_of(Status))
_PATHS_AT_ONCE, _ROWS_GATHERED_AT_ONCE = 8192, 1 << 18
NOT_ALLOWED = "a URL in a manifest is opened only with --allow-remote"


def are_urls(paths: Array) -> Mask:
    if not holds_any(pc.fill_null(paths, ""), ":"):
        return np.zeros(len(paths), bool)
    return mask(pc.match_substring_regex(paths, SCHEME))


def audio_requests(evidence: Evidence, extent: Extent, columns: Mapping[str, str] = AUDIO_JOB) -> pa.Table:
    rows = evidence.rows.read(extent.number, list(columns.values()))
    return _without_barred_urls(
        conform(REQUESTS, extent.rows, {field: rows[name] for field, name in columns.items()})
    )


def _without_barred_urls(requests: pa.Table) -> pa.Table:
    """Bars the URLs that may not be opened, which are those that were given no storage."""
    barred = are_urls(requests["path"]) & mask(
        pc.equal(pc.fill_null(requests["storage"], UNOPENED), UNOPENED)
    )
    if not barred.any():
        return requests
    changes = {
        "path": only(~barred, requests["path"]),
        "storage": pc.if_else(barred, UNOPENED, requests["storage"]),
        "address": pc.if_else(barred, pc.fill_null(requests["address"], NOT_ALLOWED), requests["address"]),
    }
    return with_columns(requests, changes)


class Pending(NamedTuple):
    """This is a batch of requests that is made where it is looked at."""

    rows: int
    make: Callable[[], pa.Table]


class FileStats(NamedTuple):
    paths: Keys
    recordings: Keys
    units: Keys
    stamps: Keys  # of size and time
    sizes: Numbers
    faulty: Mask  # the path is no file
    forwards: tuple[Positions, Keys, Positions] | None  # rows in archives, with their runs and offsets
    references: tuple[Keys, Keys] | None  # texts and models
    wavs: int  # how many of the files are named so
    suspects: pa.Table | None  # a few requests for files that were not found


def keys_of_requests(batch: pa.Table) -> tuple[Keys, Keys, Keys]:
    """Returns the keys of each row's path, recording and unit."""
    access = keys_of(len(batch), batch.select(Location._fields[1:] + Decoding._fields).columns)
    paths = keys(batch["path"])
    recordings = mix(paths, access) * (present(batch["path"]) | present(batch["storage"]))
    view = keys_of(len(batch), batch.select(View._fields + Target._fields).columns)
    return paths, recordings, mix(recordings, view)


def stamps_of(status: pa.Table) -> Keys:
    """Stamps files for the cache. What a server gives no version for matches nothing in another run."""
    has_no_version = present(status["size"]) & ~present(status["modified_ns"])
    return file_stamps(status) ^ (has_no_version * np.uint64(time.time_ns()))


def statuses_of(
    batch: pa.Table, timeout: float, children: Children, known: Mapping[int, Status] | None = None
) -> pa.Table:
    """Returns the status of each row's file. `known` has some already, by the key of the path."""
    paths, known = keys(batch["path"]), known or {}
    first, path_of_row = groups(paths)
    among_known = integers(pc.index_in(paths[first], pa.array(known, pa.uint64())), -1)
    is_asked = (paths[first] != 0) & (among_known < 0)
    asked = batch.take(first[is_asked])
    found = [
        answer(FILE_STATUS, asked.slice(start, _PATHS_AT_ONCE), timeout, children)
        for start in range(0, len(asked), _PATHS_AT_ONCE)
    ]
    # After those asked about come a row of nulls, for the rows without a path, and those known.
    found.append(from_tuples(STATUS, [Status(), *known.values()]))
    place = np.where(is_asked, np.cumsum(is_asked) - 1, len(asked) + 1 + among_known)[path_of_row]
    return taken(pa.concat_tables(found), place)


@dataclass(frozen=True)
class StatTask:
    """This task leaves each batch's requests and statuses in the spools."""

    requests: Spool
    statuses: Spool
    known: dict[int, Status]  # by the key of the path
    timeout: float
    children: Children

    def __call__(self, numbered: tuple[int, Pending]) -> FileStats:
        number, batch = numbered[0], numbered[1].make()
        paths, recordings, units = keys_of_requests(batch)
        status = statuses_of(batch.select(["path"]), self.timeout, self.children, self.known)
        self.requests.write(number, batch)
        self.statuses.write(number, status)
        return FileStats(
            paths, recordings, units, stamps_of(status), numbers(status["size"]), present(status["fault"]),
            _forwards(batch, paths), _references(batch), int(mask(pc.ends_with(batch["path"], ".wav")).sum()),
            suspects(batch.select(["path"]), status),
        )  # fmt: skip


def _forwards(batch: pa.Table, paths: Keys) -> tuple[Positions, Keys, Positions] | None:
    in_archive = present(batch["storage"]) & present(batch["byte_offset"])
    if not in_archive.any():
        return None
    rows = np.flatnonzero(in_archive & mask(pc.not_equal(batch["storage"], REMOTE)))
    runs = mix(paths, keys(batch["address"]))
    return (rows, runs[rows], integers(batch["byte_offset"])[rows]) if len(rows) else None


def _references(batch: pa.Table) -> tuple[Keys, Keys] | None:
    if is_blank(batch["model"]):
        return None
    models = keys(map_distinct(batch["model"], os.path.basename))
    return keys(batch["text"]) * (models != 0), models


class Requests:
    """Rows with the same key in `paths`, `recordings` or `units` have the same file, recording or view.

    The recording's key is 0 for a row that asks for nothing. `runs` is that key too, but for a storage that
    can only go forwards: there it is shared by all that lies at one address of one file. `texts` and
    `models` are the keys of the references. All are known once each of `pending` has been looked at.
    """

    def __init__(self, folder: Path, batches: Iterable[pa.Table | Pending]) -> None:
        self.spool = Spool(folder, "requests", REQUESTS)
        self.pending = [self._as_pending(number, batch) for number, batch in enumerate(batches)]
        bounds = np.cumsum([0, *(batch.rows for batch in self.pending)])
        self.starts, length, self._filled = bounds[:-1], bounds[-1], 0
        self.paths, self.recordings, self.units, self.stamps, self.texts, self.models = (
            np.zeros(length, np.uint64) for _ in range(6)
        )
        self.sizes, self.faulty = np.zeros(length), np.zeros(length, bool)
        self.wavs = 0
        self.runs, self._offsets = self.recordings, np.zeros(0, np.int64)

    def _as_pending(self, number: int, batch: pa.Table | Pending) -> Pending:
        if isinstance(batch, Pending):
            return batch
        self.spool.write(number, batch)
        return Pending(len(batch), partial(self.spool.read, number))

    def fill(self, stats: FileStats) -> None:
        """Adds the keys of a batch. Batches must come in order."""
        span = slice(self._filled, self._filled + len(stats.paths))
        self._filled = span.stop
        for name in ("paths", "recordings", "units", "stamps", "sizes", "faulty"):
            getattr(self, name)[span] = getattr(stats, name)
        self.wavs += stats.wavs
        if stats.references:
            self.texts[span], self.models[span] = stats.references
        if stats.forwards and self.runs is self.recordings:
            self.runs, self._offsets = self.recordings.copy(), np.zeros(len(self.runs), np.int64)
        self.runs[span] = stats.recordings
        if stats.forwards:
            rows, runs, offsets = stats.forwards
            self.runs[span.start + rows], self._offsets[span.start + rows] = runs, offsets

    def in_stored_order(self, rows: Positions) -> Positions:
        """Returns the same rows, with those of each run in the order of their offsets."""
        if not len(self._offsets):
            return rows
        return rows[np.lexsort((self.recordings[rows], self._offsets[rows], firsts(self.runs[rows])))]

    def tables(self, plan: list[Positions]) -> Iterator[pa.Table]:
        """Yields the requests of each task's rows. Many are gathered at once, to read the spool seldom."""
        ends = np.cumsum([len(rows) for rows in plan]) // _ROWS_GATHERED_AT_ONCE
        for group in split_into_runs(np.arange(len(plan)), ends):
            wanted = np.concatenate([plan[index] for index in group])
            gathered, start = self.spool.rows_at(self.starts, wanted), 0
            gathered = gathered.append_column(SIZE, nullable(self.sizes[wanted], pa.int64()))
            for index in group:
                yield gathered.slice(start, len(plan[index]))
                start += len(plan[index])
