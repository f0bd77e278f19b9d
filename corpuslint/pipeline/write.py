"""The last stage: rendering each batch's part of every output, and putting the parts together in order."""

import codecs
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.findings import from_labels
from corpuslint.engine.norms import Counts
from corpuslint.engine.verdict import open_errors
from corpuslint.formats.writers.base import as_lines
from corpuslint.outputs.evidence import ACCEPTED_FILE, MARKS_FILE, Extent
from corpuslint.outputs.names import FINDINGS_FILE, REJECTED_FILE, UTTERANCES_FILE
from corpuslint.outputs.parquet_parts import JoinedParquet, Part, encoded
from corpuslint.outputs.reports import write_summary
from corpuslint.outputs.schemas import FINDINGS, PRIVATE, UTTERANCES
from corpuslint.pipeline.clean import Chosen, Copies
from corpuslint.pipeline.decide import Share, decide, share_of
from corpuslint.pipeline.judge import Judgement
from corpuslint.pipeline.summary import summarize
from corpuslint.pipeline.tally import Tally
from corpuslint.pipeline.unapplied import unmatched
from corpuslint.pipeline.workspace import Workspace
from corpuslint.schema.arrays import (
    Array,
    as_text,
    conform,
    flat,
    holds_any,
    integers,
    map_where,
    mask,
    present,
)
from corpuslint.text.characters import visible
from corpuslint.text.spreadsheets import UNSAFE

_COLUMNS = ("row", "manifest", "line", "id", "audio", "duration", "transcript", "rules", "reason")
# Without the mark, Excel takes the file for a legacy encoding.
_HEADER = codecs.BOM_UTF8 + ",".join(_COLUMNS).encode() + b"\n"
_CELL_CHARACTERS = 30_000  # a spreadsheet holds 32,767
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]"
# A spreadsheet set to semicolons starts a new cell there, quotes or not.
_FORMULA_AFTER_SEMICOLON = r"(;\s*)([=+\-@])"


def _safe_cell(column: Array) -> Array:
    texts = flat(pc.fill_null(column, ""))
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > _CELL_CHARACTERS:
        texts = pc.utf8_slice_codeunits(texts, 0, _CELL_CHARACTERS)
    texts = map_where(texts, mask(pc.match_substring_regex(texts, UNSAFE)), visible)
    texts = map_where(texts, mask(pc.match_substring_regex(texts, _FORMULA)), "'".__add__)
    if holds_any(texts, ";"):
        texts = pc.replace_substring_regex(texts, _FORMULA_AFTER_SEMICOLON, r"\1'\2")
    return pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")


def rejected_lines(utterances: pa.Table, findings: pa.Table) -> bytes:
    """Returns a batch's part of rejected.csv, which is safe to open in a spreadsheet."""
    dropped = utterances.filter(pc.invert(utterances["kept"]))
    if not len(dropped):
        return b""
    errors = findings.filter(present(findings["row"]) & open_errors(findings))
    offsets = np.append(
        np.searchsorted(integers(errors["row"]), integers(dropped["row"])), len(errors)
    ).astype(np.int32)

    def joined(name: str) -> Array:
        return pc.binary_join(pa.ListArray.from_arrays(offsets, flat(errors[name])), " ")

    columns = {name: dropped[name] for name in _COLUMNS[:-2]} | {
        "rules": joined("rule"),
        "reason": joined("message"),
    }
    columns["duration"] = pc.round(dropped["duration"], 3)
    cells = (
        _safe_cell(column) if column.type == pa.string() else pc.fill_null(as_text(column), "")
        for column in columns.values()
    )
    return as_lines(",", *cells)


class _Rendered(NamedTuple):
    tables: list[Part | None]  # the utterances, the findings, their private columns, and the accepted ones
    rejected: bytes
    tally: Tally


def _render(workspace: Workspace, extent: Extent, share: Share) -> Chosen:
    decided = decide(workspace, extent, share)
    rendered = _Rendered(
        list(map(encoded, (decided.utterances, decided.findings, decided.private, decided.accepted))),
        rejected_lines(decided.utterances, decided.findings),
        Tally.of(decided),
    )
    return Chosen(decided.batch, decided.kept, rendered)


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
        dropped.write(_HEADER)

        def merge(rendered: _Rendered) -> None:
            for table, part in zip(tables, rendered.tables, strict=True):
                table.append(part)
            dropped.write(rendered.rejected)
            tally.merge(rendered.tally)

        written = copies.write(_render, merge, partial(share_of, judgement, evidence.extents))
    for table in tables:
        table.close()
    summary = summarize(contexts, judgement, counts, tally, written, opened)
    summary["alerts"] += filter(None, [copies.no_room])
    write_summary(staged, summary)
