"""The copy of an input that is made of shards: the same shards, without the dropped rows."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from corpuslint.formats.writers.base import NO_ROWS, Destination, Writer, Written
from corpuslint.formats.writers.disk import new_place
from corpuslint.formats.writers.receipts import recipe_of
from corpuslint.schema.arrays import integers
from corpuslint.schema.urls import run_threads

SHARD = ".shard"
_SHARDS_AT_ONCE = 4


class NewShard(NamedTuple):
    """One file of a copy."""

    target: Path
    write: Callable[[Path], object]
    size: float = 0  # roughly, in bytes
    same_as: str | None = None  # a shard with just this content, which is copied or linked instead
    recipe: str = ""  # as `ShardRewriter.recipe` gives it. Without one, it is written in every run


def by_shard(rows: pa.Table) -> dict[int, pa.Table]:
    if (np.diff(integers(rows[SHARD])) < 0).any():
        rows = rows.sort_by(SHARD)
    runs = np.unique(integers(rows[SHARD]), return_index=True, return_counts=True)
    return {int(number): rows.slice(start, count) for number, start, count in zip(*runs, strict=True)}


class ShardRewriter(Writer):
    """Gathers the kept rows of each shard, and writes all shards at the end.

    `render` returns a table with what the format needs of each row, and its shard's number in `SHARD`.
    """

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

    def recipe(self, rows: pa.Table) -> str:
        """Sums up all that decides the content of a shard with these rendered rows."""
        if any(version is None for _, version in self.input.stamps.values()):
            return ""
        digest = self._of_all_shards.copy()
        digest.update(rows.schema.serialize())
        for batch in rows.combine_chunks().to_batches():
            digest.update(batch.serialize())
        return digest.hexdigest()

    @functools.cached_property
    def _of_all_shards(self) -> xxhash.xxh3_128:
        destination = self.destination
        settings = destination.receipts.version(), destination.options.reading, destination.audio_formats
        shards = [recipe_of(path, destination.options.outcome.link) for path in self.input.files]
        input = replace(self.input, notes=[], listening=[])
        return xxhash.xxh3_128(ascii((*settings, shards, input)).encode())

    def write(self, shards: Sequence[NewShard]) -> None:
        """Writes nothing unless all of them fit on the disk."""
        receipts = self.destination.receipts
        for shard in shards:
            new_place(shard.target, receipts).touch()
        for shard in shards:
            shard.target.unlink()
        untouched = {str(shard.target): shard.same_as for shard in shards if shard.same_as}
        changed = {str(shard.target): shard for shard in shards if not shard.same_as}
        with receipts.writing({target: shard.recipe for target, shard in changed.items()}) as due:
            self.destination.place(untouched, sum(changed[target].size for target in due))
            with run_threads(min(os.cpu_count() or 1, _SHARDS_AT_ONCE)) as pool:
                list(pool.map(lambda target: changed[target].write(Path(target)), due))
