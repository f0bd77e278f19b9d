"""Rendering each batch's part of every output, and putting the parts together in order."""

import codecs
import contextlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.decisions.rules import unmatched
from corpuslint.engine.findings import from_labels, open_errors
from corpuslint.engine.norms import Counts
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.writers.base import as_lines
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.names import ACCEPTED_FILE, FINDINGS_FILE, MARKS_FILE, REJECTED_FILE, UTTERANCES_FILE
from corpuslint.outputs.reports import write_summary
from corpuslint.outputs.schemas import FINDINGS, PRIVATE, UTTERANCES
from corpuslint.pipeline.clean import Chosen, Copies
from corpuslint.pipeline.decide import Share, decide, share_of
from corpuslint.pipeline.judge import Judgement
from corpuslint.pipeline.summary import summarize
from corpuslint.pipeline.tally import Tally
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

_REPETITIVE = ["manifest", "speaker", "container", "codec", "sample_rate", "channels", "audio_checked",
               "rules.list.element", "rule", "severity", "file"]  # fmt: skip
_COLUMNS = ("row", "manifest", "line", "id", "audio", "duration", "transcript", "rules", "reason")
# Without the mark, Excel takes the file for a legacy encoding.
_HEADER = codecs.BOM_UTF8 + ",".join(_COLUMNS).encode() + b"\n"
CELL_CHARACTERS = 30_000  # a spreadsheet holds 32,767
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]"
# A spreadsheet set to semicolons starts a new cell there, quotes or not.
_FORMULA_AFTER_SEMICOLON = r"(;\s*)([=+\-@])"


def safe_cell(column: Array) -> Array:
    texts = flat(pc.fill_null(column, ""))
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > CELL_CHARACTERS:
        texts = pc.utf8_slice_codeunits(texts, 0, CELL_CHARACTERS)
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
        safe_cell(column) if column.type == pa.string() else pc.fill_null(as_text(column), "")
        for column in columns.values()
    )
    return as_lines(",", *cells)


def _parquet(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Statistics on `row` and `rule` let a reader skip to what it wants.
    return pq.ParquetWriter(path, schema, use_dictionary=_REPETITIVE, write_statistics=["row", "rule"])


class _Rendered(NamedTuple):
    tables: list[pa.Table]  # the utterances, the findings, their private columns, and the accepted ones
    rejected: bytes
    tally: Tally


def _render(workspace: Workspace, extent: Extent, share: Share) -> Chosen:
    decided = decide(workspace, extent, share)
    rendered = _Rendered(
        [decided.utterances, decided.findings, decided.private, decided.accepted],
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
    not_copied: Mapping[int, str],
) -> None:
    contexts, evidence = workspace.contexts, workspace.evidence
    of_no_input = pa.concat_tables([from_labels(contexts), unmatched(contexts, judgement.unapplied)])
    tally = Tally.of_files(of_no_input)
    schemas = {
        staged / UTTERANCES_FILE: UTTERANCES,
        staged / FINDINGS_FILE: FINDINGS,
        evidence.folder / MARKS_FILE: PRIVATE,
        evidence.folder / ACCEPTED_FILE: FINDINGS,
    }
    with contextlib.ExitStack() as stack:
        _, findings, private, _ = tables = [stack.enter_context(_parquet(*each)) for each in schemas.items()]
        if len(of_no_input):
            findings.write_table(of_no_input)
            private.write_table(conform(PRIVATE, len(of_no_input), {}))
        dropped = stack.enter_context((staged / REJECTED_FILE).open("wb"))
        dropped.write(_HEADER)

        def merge(rendered: _Rendered) -> None:
            for table, part in zip(tables, rendered.tables, strict=True):
                if len(part):
                    table.write_table(part)
            dropped.write(rendered.rejected)
            tally.merge(rendered.tally)

        copies.write(_render, merge, partial(share_of, judgement, evidence.extents))
    written = [copies.copy_of(at).noting(*filter(None, [not_copied.get(at)])) for at in range(len(contexts))]
    summary = summarize(contexts, judgement, counts, tally, written, opened)
    summary["alerts"] += filter(None, [copies.no_room])
    write_summary(staged, summary)
