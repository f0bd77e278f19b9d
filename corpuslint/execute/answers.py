"""The answers to a survey. The worker's own columns and each probe's are cached apart."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.execute.versions import probe_version, worker_version
from corpuslint.model.arrays import (
    Array,
    Keys,
    Mask,
    Numbers,
    Positions,
    by_name,
    conform,
    integers,
    mask,
    nullable,
    schema_of,
    taken,
)
from corpuslint.model.columns import Columns, columns_of
from corpuslint.model.surveys import Survey
from corpuslint.probes import all_probes
from corpuslint.store.cache import CACHE_KEYS, Cache


class ColumnGroup:
    """Columns that are cached together. `index` has each row's place among their values, or -1."""

    def __init__(self, name: str, columns: Columns, version: str, cache_folder: Path | None) -> None:
        self._names = [column.name for column in columns]
        self._schema = pa.unify_schemas([CACHE_KEYS, schema_of(columns)])
        self._cache = Cache(cache_folder, name, version, self._schema) if cache_folder else None
        self._tables: list[pa.Table] = []
        self._length = 0
        self.index: Positions = np.empty(0, np.intp)

    def prime(self, answers: dict[str, Array]) -> None:
        """Caches what was measured before any row asked for it."""
        assert self._cache
        table = conform(self._schema, len(answers["key"]), answers)
        self._cache.add(table.filter(mask(table["cacheable"])))

    def look_up(self, keys: Keys, wanted: Mask, like: "ColumnGroup") -> None:
        """`like` has done so already, and has usually been cached along with this group."""
        self._tables = [self._cache.load() if self._cache else self._schema.empty_table()]
        self._length, known = len(self._tables[0]), self._tables[0]["key"]
        if like is not self and known.equals(like._tables[0]["key"]):
            self.index = like.index.copy()
        else:
            self.index = np.where(wanted, _positions_in(known, keys), -1).astype(np.int32)

    def add(self, rows: Positions, answers: dict[str, Array]) -> None:
        """Each of `answers` has a value for each of these rows."""
        table = conform(self._schema, len(rows), answers)
        if self._cache:
            worth_keeping = mask(table["cacheable"]) & (self.index[rows] < 0)
            self._cache.add(table if worth_keeping.all() else table.filter(worth_keeping))
        self.index[rows] = self._length + np.arange(len(rows))
        self._tables.append(table)
        self._length += len(rows)

    def close(self) -> None:
        if self._cache:
            self._cache.compact(pa.concat_tables(self._tables))
        self._tables = [pa.concat_tables(self._tables).select(self._names).combine_chunks()]

    def of_rows(self, span: slice) -> dict[str, Array]:
        index = self.index[span]
        return by_name(taken(self._tables[0], pa.array(index, mask=index < 0)))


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


def _positions_in(known: Array, wanted: Keys) -> Positions:
    if len(known) == len(wanted) and np.array_equal(known.to_numpy(), wanted):
        return np.arange(len(wanted))  # the usual rerun
    return integers(pc.index_in(pa.array(wanted), known), -1)


@dataclass
class Answers:
    groups: list[ColumnGroup]
    sizes: Numbers
    opened: int  # how many recordings were
    cached: int  # how many were not, thanks to the cache

    def of_rows(self, span: slice) -> dict[str, Array]:
        columns = {name: column for group in self.groups for name, column in group.of_rows(span).items()}
        return columns | {"file_size": nullable(self.sizes[span], pa.int64())}
