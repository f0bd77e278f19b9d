"""The stages of `segment` in order: read, sort the rows, align, write."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from corpuslint.engine.workspace import Workspace
from corpuslint.errors import UsageError
from corpuslint.formats.folders.sidecar import TEXT_ENDING
from corpuslint.measure.children import Children
from corpuslint.measure.requests import audio_requests, keys_of_requests
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import CACHE
from corpuslint.outputs.publish import SegmentsDir
from corpuslint.outputs.reports import write_summary
from corpuslint.pipeline.run import Run, opened_run, read_inputs
from corpuslint.pipeline.setup import Setup
from corpuslint.rules import all_rules
from corpuslint.schema.keys import count_distinct
from corpuslint.segmenting.command.aligning import align
from corpuslint.segmenting.command.cache import FileCache
from corpuslint.segmenting.command.inputs import find_recordings
from corpuslint.segmenting.command.rows import measure_lengths, sort_rows
from corpuslint.segmenting.command.sources import Sources
from corpuslint.segmenting.command.summary import summarize
from corpuslint.segmenting.command.tables import before_rounding, write_tables
from corpuslint.settings.options import Options


def run_segment(
    paths: Sequence[str],
    options: Options,
    chosen: Collection[str],
    children: Children,
    workers: int,
    client: Any,
) -> None:
    """`chosen` names the options that the user gave."""
    setup, inputs = Setup(options, all_rules(())), find_recordings(paths, options.reading)
    durations = before_rounding(options.trainer.min_duration or 0, options.trainer.max_duration or 0)
    with opened_run(inputs, options, chosen, children, workers, client, SegmentsDir) as run:
        output, measurer = run.output, run.measurer
        assert isinstance(output, SegmentsDir)
        output.refuse_foreign()
        workspace = _read(run, setup)
        _refuse_unread_spans(workspace.evidence)
        folder = measurer.cache_folder
        cache = FileCache((folder or output.scratch) / "segment", folder not in (None, output.path / CACHE))
        with run.watcher.watching(workspace, range(len(inputs))):
            measure_lengths(workspace, measurer)
            rows = sort_rows(workspace, measurer, output)
            sources = Sources(workspace, rows, cache)
            work = align(sources, measurer, cache, durations)
            tally = write_tables(workspace, rows, sources.to_cut, output)
            write_summary(output.staged, summarize(workspace.evidence, options, tally, work))
        output.publish_tables()
        cache.sweep(sources.units)


def _read(run: Run, setup: Setup) -> Workspace:
    try:
        return read_inputs(run, setup)
    except UsageError as error:
        unknown = next((input.given for input in run.inputs if not input.format), "")
        if TEXT_ENDING.search(unknown) and unknown in str(error):
            raise UsageError(
                f"No recording of its name lies beside {unknown}. As a manifest: {error}"
            ) from None
        raise


def _refuse_unread_spans(evidence: Evidence) -> None:
    """segments.csv would lose such a column. Where each row has audio of its own, that is cut already."""
    for number, input in enumerate(evidence.inputs):
        if input.unread and input.rows:
            own = (audio_requests(evidence, each) for each in evidence.extents if each.input == number)
            units = np.concatenate([unit[audio != 0] for _, audio, unit in map(keys_of_requests, own)])
            if count_distinct(units) < len(units):
                raise UsageError(
                    f"{input.given}: its rows share files, and its column '{input.unread[0]}' may select a"
                    " part of each. Give spans as start and end, in seconds."
                )
