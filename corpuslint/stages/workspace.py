"""What the stages after measuring work on. They hand batches to each other through its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.lengths import as_measured
from corpuslint.execute.mapping import map_and_merge
from corpuslint.store.evidence import Evidence, Extent
from corpuslint.store.spool import Spool

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workspace:
    evidence: Evidence
    contexts: list[Context]  # one for each input
    scratch: Path
    workers: int

    def spool(self, name: str, schema: pa.Schema, compressed: bool = False) -> Spool:
        return Spool(self.scratch, name, schema, compressed)

    def as_measured(self, extent: Extent) -> Batch:
        return as_measured(self.evidence.table(extent), self.contexts[extent.input])

    def each_batch(
        self, work: Callable[["Workspace", Extent], Result], merge: Callable[[Result], object]
    ) -> None:
        """`work` may write its own batch's files. All else that it finds must be in its result."""
        map_and_merge(partial(work, self), self.evidence.extents, merge, self.workers)
