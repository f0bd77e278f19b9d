"""What the stages after measuring work on. They hand batches to each other through its files."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.lengths import as_measured
from corpuslint.measure.runner import LocalRunner
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.outputs.spool import Spool

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workspace:
    evidence: Evidence
    contexts: list[Context]  # one for each input
    scratch: Path
    runner: LocalRunner | None  # the work on a batch gets none

    def spool(self, name: str, schema: pa.Schema, compressed: bool = False) -> Spool:
        return Spool(self.scratch, name, schema, compressed)

    def as_measured(self, extent: Extent) -> Batch:
        return as_measured(self.evidence.table(extent), self.contexts[extent.input])

    def each_batch(
        self,
        work: Callable[..., Result],
        merge: Callable[[Result], object],
        given: Callable[[Extent], Any] | None = None,
    ) -> None:
        """Calls `work` on each batch, with the workspace, the batch's extent and what `given` has for it.

        It may run on any worker, and twice. It may write its own batch's files, and all else that it finds
        must be in its result.
        """
        assert self.runner
        self.runner.map_and_merge(
            partial(_work_on, work, replace(self, runner=None)),
            self.evidence.extents,
            merge,
            self.scratch,
            lambda extent: (extent, given(extent)) if given else (extent,),
        )


def _work_on(work: Callable[..., Result], workspace: Workspace, arguments: tuple[Any, ...]) -> Result:
    # NFS remembers that a file was absent until its folder is opened again.
    for folder in filter(os.path.isdir, (workspace.scratch, workspace.evidence.folder)):
        os.scandir(folder).close()
    return work(workspace, *arguments)
