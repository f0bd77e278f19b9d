"""The answers to requests, on their way from the cache or from a task to the batches that asked.

They wait on disk in any order, so the client never reads them. The worker's own columns and each probe's are
cached apart.
"""

import itertools
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.measure.versions import probe_version, worker_version
from corpuslint.outputs.cache import CACHE_KEYS, Cache, StagedFile
from corpuslint.outputs.spool import read_table
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import (
    Array,
    Keys,
    Mask,
    Positions,
    by_name,
    conform,
    flat,
    integers,
    mask,
    present,
    schema_of,
    taken,
)
from corpuslint.schema.columns import Columns, columns_of
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.keys import mix, positions_in

PLACE = "place"  # the column that has each answer's row in its batch

Send = Callable[[pa.Table, Positions, Positions], None]  # as `ResultRouter.send`


class ResultChunk(NamedTuple):
    """A chunk is what one table holds for one batch."""

    path: str
    number: int

    def opened(self) -> pa.Table:
        with pa.OSFile(self.path) as file:
            return pa.Table.from_batches([pa.ipc.open_file(file).get_batch(self.number)])


def packed(
    folder: Path, starts: Positions, table: pa.Table, sources: Positions, rows: Positions
) -> dict[int, ResultChunk]:
    """Stores for each of `rows` the answer that `sources` names. `starts` has each batch's first row."""
    if (np.diff(rows) < 0).any():
        order = np.argsort(rows)
        sources, rows = sources[order], rows[order]
    if not np.array_equal(sources, np.arange(len(table))):
        table = taken(table, sources)
    batches = np.searchsorted(starts, rows, "right") - 1
    columns = {name: flat(column) for name, column in by_name(table).items()}
    whole = pa.record_batch(columns | {PLACE: (rows - starts[batches]).astype(np.int32)})
    cuts, path = np.flatnonzero(np.diff(batches, prepend=-1)), f"{folder}/results-{uuid.uuid4().hex}.arrow"
    with pa.OSFile(path, "wb") as file, pa.ipc.new_file(file, whole.schema) as writer:
        for start, stop in itertools.pairwise([*cuts, len(rows)]):
            writer.write_batch(whole[start:stop])
    return {batch: ResultChunk(path, number) for number, batch in enumerate(batches[cuts].tolist())}


class ResultRouter:
    """The router keeps each batch's chunks in the order in which they came."""

    def __init__(self, folder: Path, starts: Positions) -> None:
        self._folder, self._starts = folder, starts
        self.for_batch: list[list[ResultChunk]] = [[] for _ in starts]

    def send(self, table: pa.Table, sources: Positions, rows: Positions) -> None:
        self.add(packed(self._folder, self._starts, table, sources, rows))

    def add(self, chunks: dict[int, ResultChunk]) -> None:
        for batch, chunk in chunks.items():
            self.for_batch[batch].append(chunk)


def unpacked(tables: Iterable[pa.Table], schema: pa.Schema, length: int) -> dict[str, Array]:
    """Joins a batch's answers. Of two answers the later counts, and a row without any gets nulls."""
    index, parts, count = np.full(length, -1), [conform(schema, 0, {})], 0
    for table in tables:
        index[integers(table[PLACE])] = count + np.arange(len(table))
        parts.append(conform(schema, len(table), by_name(table)))
        count += len(table)
    joined = pa.concat_tables(parts).combine_chunks()
    is_in_order = count == length and np.array_equal(index, np.arange(length))
    return by_name(joined if is_in_order else taken(joined, pa.array(index, mask=index < 0)))


def file_stamps(status: pa.Table) -> Keys:
    return mix(integers(status["size"]).view(np.uint64), integers(status["modified_ns"]))


class Lookup:
    """A lookup remembers its last result, since the groups of a job are usually cached alike."""

    def __init__(self, wanted: Mask) -> None:
        self._wanted = wanted
        self._last: tuple[Keys, Keys, Positions, Positions] | None = None

    def __call__(self, known: Keys, keys: Keys) -> tuple[Positions, Positions]:
        """Returns places in `known`, ascending, and the rows that want each."""
        if not self._last or self._last[1] is not keys or not np.array_equal(self._last[0], known):
            self._last = None
            places = positions_in(known, keys)
            rows = np.flatnonzero(self._wanted & (places >= 0))
            rows = rows[np.argsort(places[rows], kind="stable")]
            self._last = known, keys, places[rows], rows
        return self._last[2:]


class ColumnGroup:
    """These columns are cached together."""

    def __init__(self, name: str, columns: Columns, version: str, cache_folder: Path | None) -> None:
        self.schema = schema_of(columns)
        self._stored = pa.unify_schemas([CACHE_KEYS, self.schema])
        self._cache = Cache(cache_folder, name, version, self._stored) if cache_folder else None

    def look_up(self, keys: Keys, find: Lookup, send: Send) -> Mask:
        """Sends what the cache has for these keys, one file at a time, and returns which rows that was."""
        found = np.zeros(len(keys), bool)
        if self._cache and (known := [table["key"].to_numpy().copy() for table in self._cache.tables()]):
            # Files are dated as they happen to be written. In this order, groups share one search.
            files = sorted(range(len(known)), key=lambda file: known[file][:1].tolist())
            starts = np.cumsum([0, *(len(known[file]) for file in files)])
            places, rows = find(np.concatenate([known[file] for file in files]), keys)
            cuts = np.searchsorted(places, starts)
            for number in np.flatnonzero(np.diff(cuts)).tolist():
                if (table := self._cache.table_at(files[number])) is not None:
                    own = slice(*cuts[number : number + 2])
                    send(table.select(self.schema.names), places[own] - starts[number], rows[own])
                    found[rows[own]] = True
        return found

    def add(self, answers: dict[str, Array]) -> None:
        if self._cache:
            self._cache.add(self._worth_keeping(answers, True))

    def staged(self, folder: Path, answers: dict[str, Array], is_new: Mask) -> StagedFile | None:
        if self._cache and len(table := self._worth_keeping(answers, is_new)):
            return self._cache.staged(folder, table)
        return None

    def adopt(self, file: StagedFile | None) -> None:
        if self._cache and file:
            self._cache.adopt(file)

    def _worth_keeping(self, answers: dict[str, Array], is_new: Mask | bool) -> pa.Table:
        table = conform(self._stored, len(answers["key"]), answers)
        rows = mask(table["cacheable"]) & is_new
        return table if rows.all() else table.filter(rows)

    def close(self, was_primed: bool = False) -> None:
        if self._cache:
            self._cache.compact(was_primed)


def column_groups(kind: JobKind, cache_folder: Path | None) -> dict[str | None, ColumnGroup]:
    """Returns a job's groups of columns by probe. The worker's own come first, under None."""
    folder, version = cache_folder if kind.cached else None, worker_version(kind)
    groups: dict[str | None, ColumnGroup] = {
        None: ColumnGroup(kind.name, columns_of(kind.answer), version, folder)
    }
    for name in kind.probes:
        columns = all_probes()[name].columns()
        groups[name] = ColumnGroup(
            f"{kind.name}.{name}", columns, f"{version}, {probe_version(name)}", folder
        )
    return groups


class BatchResults(NamedTuple):
    """These are the answers for one batch. Any worker can put them together."""

    number: int
    status: str  # the path of what `stat` said of each row's file
    chunks: list[ResultChunk]

    def columns(self, schemas: list[pa.Schema]) -> dict[str, Array]:
        status, tables = read_table(self.status), [chunk.opened() for chunk in self.chunks]
        no_file = np.flatnonzero(present(status["fault"]))
        unanswered = {PLACE: no_file, "cacheable": np.zeros(len(no_file), bool)}
        tables.append(
            pa.table({name: status[name].take(no_file) for name in ("fault", "detail")} | unanswered)
        )
        columns = {"file_size": status["size"], "file_stamp": pa.array(file_stamps(status))}
        for schema in schemas:
            columns |= unpacked((_speaking_of(table, schema) for table in tables), schema, len(status))
        return columns


def _speaking_of(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Returns the answers that bear on these columns. A fault voids those of a probe not run again."""
    if schema.names[0] in table.column_names:
        return table
    return table.filter(present(table["fault"])) if "fault" in table.column_names else table[:0]


class CacheEntries(NamedTuple):
    """This says how one group's columns of the answers are to be cached."""

    group: ColumnGroup
    units_and_keys: tuple[Keys, Keys]
    is_new: Mask


class SavedResults(NamedTuple):
    files: list[StagedFile | None]  # one for each of the entries
    chunks: dict[int, ResultChunk]  # by batch


class ResultSink(NamedTuple):
    """Each of `rows` gets the answer that `sources` names. `starts` has the first row of each batch."""

    folder: Path
    entries: list[CacheEntries]
    sources: Positions
    rows: Positions
    starts: Positions

    def save(self, answers: pa.Table) -> SavedResults:
        files = [
            group.staged(self.folder, by_name(answers) | {"unit": units, "key": keys}, is_new)
            for group, (units, keys), is_new in self.entries
        ]
        return SavedResults(files, packed(self.folder, self.starts, answers, self.sources, self.rows))
