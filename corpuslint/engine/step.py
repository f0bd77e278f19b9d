"""What an analysis does during a run. The pipeline calls each one's step, and knows none by name."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from numpy.typing import NDArray

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.workspace import Workspace
from corpuslint.measure.measurer import Measurer
from corpuslint.outputs.evidence import Extent
from corpuslint.schema.arrays import Array, Mask
from corpuslint.schema.plugins import analysis_modules, analysis_of, declared_in
from corpuslint.settings.options import Options


class Step:
    """An instance measures, during `check`. The class methods judge, and use only the evidence."""

    @classmethod
    def is_wanted(cls, options: Options) -> bool:
        return options.reading.listens

    def __init__(self, options: Options, measurer: Measurer) -> None:
        """Checks the options. It runs before any input is read, so that a bad one fails at once."""
        self.options, self.measurer = options, measurer

    def references(self, workspace: Workspace) -> Iterator[Mapping[str, Array]] | None:
        """Gives the columns of a `Reference` for each batch, if its probe needs them while decoding."""
        return None

    @classmethod
    def wants(cls, batch: Batch) -> Mask:
        """Says which rows it can use."""
        return batch.has("peak") & batch.intact

    def run(self, workspace: Workspace) -> None:
        """Works on the whole corpus once it is decoded, and stores its columns."""
        raise NotImplementedError

    def batches(self, workspace: Workspace) -> Iterator[tuple[Extent, Batch, Mask]]:
        """Yields each batch as it was measured, with the rows that the analysis wants."""
        for extent in workspace.evidence.extents:
            if extent.rows:
                batch = workspace.as_measured(extent)
                yield extent, batch, self.wants(batch)

    def quiet_measurer(self, workspace: Workspace) -> Measurer:
        """Returns one for passing work, which has no cache and shows no progress."""
        quiet = msgspec.structs.replace(self.options.running, no_progress=True)
        return Measurer(self.measurer.runner, workspace.scratch, None, quiet)

    def store(
        self, workspace: Workspace, extent: Extent, columns: Mapping[str, Array | NDArray[Any]]
    ) -> None:
        """Leaves one batch's values in the evidence. NaN is stored as null."""
        workspace.evidence.analysed[self.name()].write_columns(extent.number, extent.rows, columns)

    @classmethod
    def derive(cls, batch: Batch) -> Batch:
        """Fills its derived columns, once the batch is repaired."""
        return batch

    @classmethod
    def tally(cls, batch: Batch) -> Any:
        """Takes from a repaired batch what `norm` needs to know of it."""
        return None

    @classmethod
    def norm(cls, tallies: list[Any]) -> Any:
        """Says what is usual in one input. Its rules find that in `batch.norms.of_analyses`."""
        return None

    @classmethod
    def notes(cls, context: Context) -> Iterator[str]:
        """Yields sentences about one input, for the summary."""
        return iter(())

    @classmethod
    def name(cls) -> str:
        return str(analysis_of(cls.__module__))


@functools.cache
def all_steps() -> list[type[Step]]:
    return declared_in(analysis_modules("step"), Step)


def with_derived_columns(batch: Batch) -> Batch:
    for step in all_steps():
        batch = step.derive(batch)
    return batch
