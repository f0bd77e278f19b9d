"""The last stage: rendering each batch's part of every output, and putting the parts together in order."""

import contextlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import from_labels
from corpuslint.engine.norms import Counts
from corpuslint.formats.splits import SplitWriter
from corpuslint.formats.writing import Destination, Writer, Written, close_all
from corpuslint.model.arrays import Mask, conform, taken
from corpuslint.stages.decide import decide
from corpuslint.stages.judge import Judgement
from corpuslint.stages.outputs import rejected
from corpuslint.stages.outputs.summary import summarize
from corpuslint.stages.outputs.tally import Tally
from corpuslint.stages.unapplied import unmatched
from corpuslint.stages.urls import with_secrets
from corpuslint.stages.workspace import Workspace
from corpuslint.store.evidence import ACCEPTED_FILE, MARKS_FILE, Extent
from corpuslint.store.publish import OutputDir
from corpuslint.store.reports import FINDINGS_FILE, REJECTED_FILE, UTTERANCES_FILE, write_summary
from corpuslint.store.schemas import FINDINGS, PRIVATE, UTTERANCES

_REPETITIVE = ["manifest", "speaker", "container", "codec", "sample_rate", "channels", "audio_checked",
               "rules.list.element", "rule", "severity", "file"]  # fmt: skip


class _Rendered(NamedTuple):
    input: int
    utterances: pa.Table
    findings: pa.Table
    private: pa.Table
    accepted: pa.Table
    rejected: bytes
    clean: Any  # whatever the input's writer made of its kept rows, or None
    tally: Tally


def clean_writer(context: Context, staged: Path, final: Path) -> Writer:
    """`staged` and `final` are the folder of all clean copies, before and after publishing."""
    name = context.input.name
    destination = Destination(context.input, staged / name, str((final / name).parent), context.options)
    destination = destination._replace(audio_formats=context.profile.audio.formats)
    has_splits = context.input.roles_by_split and len(context.input.splits) > 1
    if context.options.reading.to and has_splits and not context.copy_format.holds_splits:
        return SplitWriter(context.copy_format, destination)
    return context.copy_format.writer(destination)


class _NoWriter(Writer):
    def close(self) -> Written:
        return Written(usable=False)


def _no_writer(context: Context, staged: Path, final: Path) -> Writer:
    return _NoWriter(Destination(context.input, staged, str(final), context.options))


def render_clean(writer: Writer, batch: Batch, chosen: Mask) -> Any:
    if not chosen.any() or isinstance(writer, _NoWriter):
        return None
    rows = batch.table if chosen.all() else taken(batch.table, chosen.nonzero()[0])
    return writer.render(with_secrets(rows.combine_chunks()))


def _render(workspace: Workspace, extent: Extent, judgement: Judgement, writers: list[Writer]) -> _Rendered:
    decided = decide(workspace, extent, judgement)
    return _Rendered(
        extent.input,
        decided.utterances,
        decided.findings,
        decided.private,
        decided.accepted,
        rejected.lines(decided.utterances, decided.findings),
        render_clean(writers[extent.input], decided.batch, decided.kept),
        Tally.of(decided),
    )


def write(
    workspace: Workspace, judgement: Judgement, counts: Counts, opened: dict[str, int], output: OutputDir
) -> None:
    contexts, staged = workspace.contexts, output.staged
    writer_for = _no_writer if contexts[0].options.outcome.no_clean else clean_writer
    writers = [writer_for(context, staged / "clean", output.path / "clean") for context in contexts]
    of_no_input = pa.concat_tables([from_labels(contexts), unmatched(contexts, judgement.unapplied)])
    tally = Tally.of_files(of_no_input)
    with contextlib.ExitStack() as stack:
        utterances = stack.enter_context(_parquet_writer(staged / UTTERANCES_FILE, UTTERANCES))
        findings = stack.enter_context(_parquet_writer(staged / FINDINGS_FILE, FINDINGS))
        private = stack.enter_context(_parquet_writer(workspace.evidence.folder / MARKS_FILE, PRIVATE))
        accepted = stack.enter_context(_parquet_writer(workspace.evidence.folder / ACCEPTED_FILE, FINDINGS))
        dropped = stack.enter_context((staged / REJECTED_FILE).open("wb"))
        findings.write_table(of_no_input)
        private.write_table(conform(PRIVATE, len(of_no_input), {}))
        dropped.write(rejected.HEADER)

        def merge(part: _Rendered) -> None:
            for file, table in (
                (utterances, part.utterances),
                (findings, part.findings),
                (private, part.private),
                (accepted, part.accepted),
            ):
                if len(table):
                    file.write_table(table)
            dropped.write(part.rejected)
            if part.clean is not None:
                writers[part.input].append(part.clean)
            tally.merge(part.tally)

        workspace.each_batch(partial(_render, judgement=judgement, writers=writers), merge)
    write_summary(staged, summarize(contexts, judgement, counts, tally, close_all(writers), opened))


def _parquet_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Statistics on `row` and `rule` let a reader skip to what it wants.
    return pq.ParquetWriter(
        path, schema, use_dictionary=_REPETITIVE, write_statistics=["row", "rule"], compression="snappy"
    )
