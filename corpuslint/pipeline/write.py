"""The last stage: rendering each batch's part of every output, and putting the parts together in order."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.engine.findings import from_labels
from corpuslint.engine.norms import Counts
from corpuslint.formats.writers.base import Writer
from corpuslint.outputs.evidence import ACCEPTED_FILE, MARKS_FILE, Extent
from corpuslint.outputs.names import FINDINGS_FILE, REJECTED_FILE, UTTERANCES_FILE
from corpuslint.outputs.parquet_parts import JoinedParquet, Part, encoded
from corpuslint.outputs.reports import write_summary
from corpuslint.outputs.schemas import FINDINGS, PRIVATE, UTTERANCES
from corpuslint.pipeline.clean import Copies, render_clean
from corpuslint.pipeline.decide import Share, decide, share_of
from corpuslint.pipeline.judge import Judgement
from corpuslint.pipeline.outputs import rejected
from corpuslint.pipeline.outputs.summary import summarize
from corpuslint.pipeline.outputs.tally import Tally
from corpuslint.pipeline.unapplied import unmatched
from corpuslint.pipeline.workspace import Workspace
from corpuslint.schema.arrays import conform


class _Rendered(NamedTuple):
    input: int
    tables: list[Part | None]  # the utterances, the findings, their private columns, and the accepted ones
    rejected: bytes
    clean: Any  # whatever the input's writer made of its kept rows, or None
    tally: Tally


def _render(workspace: Workspace, extent: Extent, share: Share, writers: list[Writer | None]) -> _Rendered:
    decided = decide(workspace, extent, share)
    return _Rendered(
        extent.input,
        list(map(encoded, (decided.utterances, decided.findings, decided.private, decided.accepted))),
        rejected.lines(decided.utterances, decided.findings),
        render_clean(workspace, extent, writers[extent.input], decided.batch, decided.kept),
        Tally.of(decided),
    )


def write(
    workspace: Workspace,
    judgement: Judgement,
    counts: Counts,
    opened: dict[str, int],
    staged: Path,
    copies: Copies,
) -> None:
    contexts, evidence = workspace.contexts, workspace.evidence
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
            copies.append(rendered.input, rendered.clean)
            tally.merge(rendered.tally)

        workspace.each_batch(
            partial(_render, writers=copies.writers), merge, partial(share_of, judgement, evidence.extents)
        )
    for table in tables:
        table.close()
    summary = summarize(contexts, judgement, counts, tally, copies.close(), opened)
    summary["alerts"] += filter(None, [copies.no_room])
    write_summary(staged, summary)
