"""The findings that report what a person has decided, and the decisions that have no effect."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import open_errors
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.review import accepting
from corpuslint.engine.rule import Family, rule
from corpuslint.outputs.schemas import DRAFTS, FINDINGS
from corpuslint.schema.arrays import Mask, by_name, conform, fill, integers, is_blank, mask, mask_at, present
from corpuslint.schema.decisions import CANNOT_KEEP, DROP, UNAPPLIED_DECISION
from corpuslint.schema.findings import ERROR, WARNING

REVIEW = Family("review", position=90)


def _table(schema: pa.Schema, context: Context, columns: dict[str, Any]) -> pa.Table:
    common = {
        "rule": UNAPPLIED_DECISION,
        "severity": context.policy.severity(UNAPPLIED_DECISION),
        "file": context.options.reviewing.decisions,
        "fixed": False,
    }
    if not context.policy.runs(UNAPPLIED_DECISION):
        return schema.empty_table()
    return conform(schema, len(columns["line"]), columns | common)


def unmatched(contexts: list[Context], unapplied: pa.Table | None) -> pa.Table:
    """Makes findings for the lines that are about no row."""
    if unapplied is None:
        return FINDINGS.empty_table()
    return _table(FINDINGS, contexts[0], by_name(unapplied.filter(~present(unapplied["row"]))))


def unapplied_in(unapplied: pa.Table | None, span: slice) -> pa.Table | None:
    if unapplied is None:
        return None
    rows = integers(unapplied["row"], -1)
    return unapplied.filter((rows >= span.start) & (rows < span.stop))


def unapplied_drafts(batch: Batch, span: slice, unapplied: pa.Table | None) -> list[pa.Table]:
    """Drafts the findings for `unapplied`, which has the lines about this batch."""
    if unapplied is None:
        return []
    columns = by_name(unapplied) | {"position": integers(unapplied["row"]) - span.start}
    return [_table(DRAFTS, batch.context, columns)]


def refused_keeps(batch: Batch, drafts: pa.Table) -> tuple[list[pa.Table], Mask]:
    """Returns a draft for each row on which a `keep` tries to accept an error, and those rows."""
    refusals, refused = list[pa.Table](), batch.none()
    if is_blank(batch["accepts"]):
        return refusals, refused
    errors = drafts.filter(open_errors(drafts) & present(drafts["position"]))
    for name in pc.unique(errors["rule"]).to_pylist():
        own = mask(pc.equal(errors["rule"], name))
        rows, unacceptable = (
            mask_at(len(batch), integers(errors["position"])[each])
            for each in (own, own & ~mask(errors["acceptable"]))
        )
        rows &= accepting(batch, name) | (unacceptable & mask(batch["keeps_row"]))
        rows &= ~batch.equals("decision", DROP) & ~refused
        refused |= rows
        columns = {
            "position": np.flatnonzero(rows),
            "line": batch["decision_line"].filter(rows),
            "message": fill(CANNOT_KEEP, id=batch["id"].filter(rows), rule=name),
            "found": name,
        }
        refusals.append(_table(DRAFTS, batch.context, columns))
    return refusals, refused


@rule(REVIEW, ERROR, is_binding=True, if_nearly_all="Look at the decisions.")
def dropped_by_review(batch: Batch) -> Iterator[Hits]:
    """A decision drops the row.

    Somebody has looked at it, so neither this finding nor any other on the row fails the run. No choice
    of rules switches it off.

    To have the row back, delete its line from the file of decisions.
    """
    if (rows := batch.equals("decision", DROP)).any():
        note = batch["decision_note"]
        yield hits(
            rows,
            "It is dropped by line {line} of {file}{note}",
            line=batch["decision_line"],
            file=batch.options.reviewing.decisions,
            note=pc.if_else(batch.has("decision_note"), fill(": {note}", note=note), "."),
            found=note,
        )


def _comparable_audio(batch: Batch) -> needs.Lacks:
    is_decided = batch.has("decision") & batch.intact
    return ((reason, rows & is_decided) for reason, rows in needs.decoding(batch))


@rule(REVIEW, WARNING, needs=(_comparable_audio,))
def unapplied_decision(batch: Batch) -> None:
    """A decision was not applied.

    It matches no row, or several; the row's audio or text has changed since it was made; a later line
    overrules it; or it would keep a row that has an error. The finding names its line in the file of
    decisions, which stays as it is.

    Review the row again. A line whose row is gone for good may be deleted.
    """
