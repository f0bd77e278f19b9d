"""The last stage: rendering each batch's part of every output, and putting the parts together in order."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import from_labels
from corpuslint.engine.norms import Counts
from corpuslint.formats.splits import SplitWriter
from corpuslint.formats.writing import Destination, NeedsTheClient, Writer, Written, close_all
from corpuslint.model.arrays import Mask, conform, taken
from corpuslint.stages.decide import Share, decide, share_of
from corpuslint.stages.judge import Judgement
from corpuslint.stages.outputs import rejected
from corpuslint.stages.outputs.summary import summarize
from corpuslint.stages.outputs.tally import Tally
from corpuslint.stages.unapplied import unmatched
from corpuslint.stages.urls import with_secrets
from corpuslint.stages.workspace import Workspace
from corpuslint.store.evidence import ACCEPTED_FILE, MARKS_FILE, Extent
from corpuslint.store.parquet_parts import JoinedParquet, Part, encoded
from corpuslint.store.publish import OutputDir
from corpuslint.store.reports import FINDINGS_FILE, REJECTED_FILE, UTTERANCES_FILE, write_summary
from corpuslint.store.schemas import FINDINGS, PRIVATE, UTTERANCES


class _Rendered(NamedTuple):
    input: int
    tables: list[Part | None]  # the utterances, the findings, their private columns, and the accepted ones
    rejected: bytes
    clean: Any  # whatever the input's writer made of its kept rows, or None
    tally: Tally


class _Unrendered(NamedTuple):
    rows: pa.Table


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
    rows = with_secrets(rows.combine_chunks())
    try:
        return writer.render(rows)
    except NeedsTheClient:
        return _Unrendered(rows)


def _render(workspace: Workspace, extent: Extent, share: Share, writers: list[Writer]) -> _Rendered:
    decided = decide(workspace, extent, share)
    return _Rendered(
        extent.input,
        list(map(encoded, (decided.utterances, decided.findings, decided.private, decided.accepted))),
        rejected.lines(decided.utterances, decided.findings),
        render_clean(writers[extent.input], decided.batch, decided.kept),
        Tally.of(decided),
    )


def write(
    workspace: Workspace, judgement: Judgement, counts: Counts, opened: dict[str, int], output: OutputDir
) -> None:
    contexts, evidence, staged = workspace.contexts, workspace.evidence, output.staged
    writer_for = _no_writer if contexts[0].options.outcome.no_clean else clean_writer
    writers = [writer_for(context, staged / "clean", output.path / "clean") for context in contexts]
    of_no_input = pa.concat_tables([from_labels(contexts), unmatched(contexts, judgement.unapplied)])
    tally = Tally.of_files(of_no_input)
    _, findings, private, _ = tables = (
        JoinedParquet(staged / UTTERANCES_FILE, UTTERANCES),
        JoinedParquet(staged / FINDINGS_FILE, FINDINGS),
        JoinedParquet(evidence.folder / MARKS_FILE, PRIVATE),
        JoinedParquet(evidence.folder / ACCEPTED_FILE, FINDINGS),
    )
    findings.append(encoded(of_no_input))
    private.append(encoded(conform(PRIVATE, len(of_no_input), {})))
    with (staged / REJECTED_FILE).open("wb") as dropped:
        dropped.write(rejected.HEADER)

        def merge(rendered: _Rendered) -> None:
            for table, part in zip(tables, rendered.tables, strict=True):
                table.append(part)
            dropped.write(rendered.rejected)
            writer, clean = writers[rendered.input], rendered.clean
            if clean is not None:
                writer.append(writer.render(clean.rows) if isinstance(clean, _Unrendered) else clean)
            tally.merge(rendered.tally)

        workspace.each_batch(
            partial(_render, writers=writers), merge, partial(share_of, judgement, evidence.extents)
        )
    for table in tables:
        table.close()
    write_summary(staged, summarize(contexts, judgement, counts, tally, close_all(writers), opened))
