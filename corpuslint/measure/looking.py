"""The first look at a batch of requests, on any worker: its keys, and what `stat` says of its files."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.measure.answers import file_stamps
from corpuslint.measure.children import Children
from corpuslint.measure.tasks import answer, suspects
from corpuslint.outputs.spool import Spool
from corpuslint.schema.arrays import (
    Keys,
    Mask,
    Numbers,
    Positions,
    from_tuples,
    integers,
    is_blank,
    map_distinct,
    mask,
    numbers,
    present,
    schema_of,
    taken,
)
from corpuslint.schema.columns import columns_of
from corpuslint.schema.facts import Status
from corpuslint.schema.keys import groups, keys, keys_of, mix
from corpuslint.schema.locations import REMOTE, Decoding, Location, Target, View
from corpuslint.schema.surveys import FILE_STATUS

STATUS = schema_of(columns_of(Status))
_PATHS_AT_ONCE = 8192


class Pending(NamedTuple):
    """A batch of requests that is made where it is looked at."""

    rows: int
    make: Callable[[], pa.Table]


class Looked(NamedTuple):
    paths: Keys
    recordings: Keys
    units: Keys
    stamps: Keys  # of size and time
    sizes: Numbers
    faulty: Mask  # the path is no file
    forwards: tuple[Positions, Keys, Positions] | None  # rows in archives, with their runs and offsets
    claims: tuple[Keys, Keys] | None  # texts and models
    wavs: int  # how many of the files are named so
    suspects: pa.Table | None  # a few requests for files that were not found


def keys_of_requests(batch: pa.Table) -> tuple[Keys, Keys, Keys]:
    """Of each row's path, recording and unit."""
    access = keys_of(len(batch), batch.select(Location._fields[1:] + Decoding._fields).columns)
    paths = keys(batch["path"])
    recordings = mix(paths, access) * (present(batch["path"]) | present(batch["storage"]))
    view = keys_of(len(batch), batch.select(View._fields + Target._fields).columns)
    return paths, recordings, mix(recordings, view)


def stamps_of(status: pa.Table) -> Keys:
    """For the cache. What a server gives no version for is not the same in any other run."""
    has_no_version = present(status["size"]) & ~present(status["modified_ns"])
    return file_stamps(status) ^ (has_no_version * np.uint64(time.time_ns()))


def statuses_of(
    batch: pa.Table, timeout: float, children: Children, known: Mapping[int, Status] | None = None
) -> pa.Table:
    """One for each `path`. `known` is by the key of the path."""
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
class Looker:
    """Leaves each batch's requests and statuses in the spools."""

    requests: Spool
    statuses: Spool
    known: dict[int, Status]  # by the key of the path
    timeout: float
    children: Children

    def __call__(self, numbered: tuple[int, Pending]) -> Looked:
        number, batch = numbered[0], numbered[1].make()
        paths, recordings, units = keys_of_requests(batch)
        status = statuses_of(batch.select(["path"]), self.timeout, self.children, self.known)
        self.requests.write(number, batch)
        self.statuses.write(number, status)
        return Looked(
            paths, recordings, units, stamps_of(status), numbers(status["size"]), present(status["fault"]),
            _forwards(batch, paths), _claims(batch), int(mask(pc.ends_with(batch["path"], ".wav")).sum()),
            suspects(batch.select(["path"]), status),
        )  # fmt: skip


def _forwards(batch: pa.Table, paths: Keys) -> tuple[Positions, Keys, Positions] | None:
    in_archive = present(batch["storage"]) & present(batch["byte_offset"])
    if not in_archive.any():
        return None
    rows = np.flatnonzero(in_archive & mask(pc.not_equal(batch["storage"], REMOTE)))
    runs = mix(paths, keys(batch["address"]))
    return (rows, runs[rows], integers(batch["byte_offset"])[rows]) if len(rows) else None


def _claims(batch: pa.Table) -> tuple[Keys, Keys] | None:
    if is_blank(batch["model"]):
        return None
    models = keys(map_distinct(batch["model"], os.path.basename))
    return keys(batch["text"]) * (models != 0), models
