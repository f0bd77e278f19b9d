"""The copy of an input that is made of shards: the same shards, without the dropped rows."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.formats.writers.base import NO_ROWS, Destination, Writer, Written
from corpuslint.formats.writers.disk import new_place
from corpuslint.schema.arrays import integers
from corpuslint.schema.urls import run_threads

SHARD = ".shard"


class NewShard(NamedTuple):
    """One file of a copy."""

    target: Path
    write: Callable[[Path], object]
    size: float = 0  # roughly, in bytes
    same_as: str | None = None  # a shard with just this content, which is copied or linked instead


def by_shard(rows: pa.Table) -> dict[int, pa.Table]:
    if (np.diff(integers(rows[SHARD])) < 0).any():
        rows = rows.sort_by(SHARD)
    runs = np.unique(integers(rows[SHARD]), return_index=True, return_counts=True)
    return {int(number): rows.slice(start, count) for number, start, count in zip(*runs, strict=True)}


class ShardRewriter(Writer):
    """Gathers the kept rows of each shard, and writes all shards at the end.

    `render` returns a table with what the format needs of each row, and its shard's number in `SHARD`.
    """

    shards_at_once = 4

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kept: list[pa.Table] = []

    def rewrite(self, kept: dict[int, pa.Table]) -> Written:
        """Plans the new shards from the kept rows of each old one, and passes them to `write`."""
        raise NotImplementedError

    def append(self, rendered: Any) -> None:
        self._kept.append(rendered)

    def close(self) -> Written:
        if not self._kept:
            return NO_ROWS
        return self.rewrite(by_shard(pa.concat_tables(self._kept, promote_options="default")))

    def write(self, shards: Sequence[NewShard]) -> None:
        """Writes nothing unless all of them fit on the disk."""
        for shard in shards:
            new_place(shard.target).touch()
        untouched = {str(shard.target): shard.same_as for shard in shards if shard.same_as}
        changed = [shard for shard in shards if not shard.same_as]
        self.destination.place(untouched, sum(shard.size for shard in changed))
        with run_threads(min(os.cpu_count() or 1, self.shards_at_once)) as pool:
            list(pool.map(lambda shard: shard.write(shard.target), changed))
