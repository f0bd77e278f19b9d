"""The answers to a survey. The worker's own columns and each probe's are cached apart."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.measure.versions import probe_version, worker_version
from corpuslint.outputs.cache import CACHE_KEYS, Cache, Draft
from corpuslint.outputs.parcels import PLACE, Parcel, unpacked
from corpuslint.outputs.spool import read_table
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import Array, Keys, Mask, Positions, conform, integers, mask, present, schema_of
from corpuslint.schema.columns import Columns, columns_of
from corpuslint.schema.keys import mix, positions_in
from corpuslint.schema.surveys import Survey

Send = Callable[[pa.Table, Positions, Positions], None]  # as `Post.send`


def file_stamps(status: pa.Table) -> Keys:
    return mix(integers(status["size"]).view(np.uint64), integers(status["modified_ns"]))


class Lookup:
    """Remembers its last result, since the groups of a survey are usually cached alike."""

    def __init__(self, wanted: Mask) -> None:
        self._wanted = wanted
        self._last: tuple[Keys, Keys, Positions, Positions] | None = None

    def __call__(self, known: Keys, keys: Keys) -> tuple[Positions, Positions]:
        """Places in `known`, ascending, and the rows that want each."""
        if not self._last or self._last[1] is not keys or not np.array_equal(self._last[0], known):
            self._last = None
            places = positions_in(known, keys)
            rows = np.flatnonzero(self._wanted & (places >= 0))
            rows = rows[np.argsort(places[rows], kind="stable")]
            self._last = known, keys, places[rows], rows
        return self._last[2:]


class ColumnGroup:
    """Columns that are cached together."""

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

    def drafted(self, folder: Path, answers: dict[str, Array], is_new: Mask) -> Draft | None:
        if self._cache and len(table := self._worth_keeping(answers, is_new)):
            return self._cache.drafted(folder, table)
        return None

    def adopt(self, draft: Draft | None) -> None:
        if self._cache and draft:
            self._cache.adopt(draft)

    def _worth_keeping(self, answers: dict[str, Array], is_new: Mask | bool) -> pa.Table:
        table = conform(self._stored, len(answers["key"]), answers)
        rows = mask(table["cacheable"]) & is_new
        return table if rows.all() else table.filter(rows)

    def close(self, was_primed: bool = False) -> None:
        if self._cache:
            self._cache.compact(was_primed)


def column_groups(survey: Survey, cache_folder: Path | None) -> dict[str | None, ColumnGroup]:
    """By probe. The worker's own columns come first, under None."""
    folder, version = cache_folder if survey.cached else None, worker_version(survey)
    groups: dict[str | None, ColumnGroup] = {
        None: ColumnGroup(survey.name, columns_of(survey.answer), version, folder)
    }
    for name in survey.probes:
        columns = all_probes()[name].columns()
        groups[name] = ColumnGroup(
            f"{survey.name}.{name}", columns, f"{version}, {probe_version(name)}", folder
        )
    return groups


class Delivery(NamedTuple):
    """The answers for one batch. Any worker can put them together."""

    number: int
    status: str  # the path of what `stat` said of each row's file
    parcels: list[Parcel]

    def columns(self, schemas: list[pa.Schema]) -> dict[str, Array]:
        status, tables = read_table(self.status), [parcel.opened() for parcel in self.parcels]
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
    """A fault voids the older values of a probe that was not run again."""
    if schema.names[0] in table.column_names:
        return table
    return table.filter(present(table["fault"])) if "fault" in table.column_names else table[:0]
