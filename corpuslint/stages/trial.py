"""Judging a few rows with another text, ahead of a whole run."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import joined_drafts, run_row_rules
from corpuslint.engine.lengths import as_measured
from corpuslint.model.arrays import by_name, conform, present, taken
from corpuslint.stages.repair import as_if_repaired
from corpuslint.store.evidence import Evidence
from corpuslint.store.schemas import BATCH


class Trial(NamedTuple):
    """What the row rules say of one row alone. Only a difference between the two sides means anything."""

    is_new_text: bool  # after any fixes
    before: set[str]  # the rules that report it with the text that the report has
    after: list[dict[str, object]]  # the drafts of its findings with the new one


def tried(
    evidence: Evidence, contexts: list[Context], edits: Mapping[int, str | None]
) -> Iterator[tuple[int, Trial]]:
    """`edits` has each row's text, or None for the one that was read."""
    wanted = np.array(sorted(edits), np.intp)
    for extent in evidence.extents:
        if len(rows := wanted[slice(*np.searchsorted(wanted, [extent.first_row, extent.span.stop]))]):
            table, context = taken(evidence.table(extent), rows - extent.first_row), contexts[extent.input]
            texts = pa.array([edits[row] for row in rows.tolist()], pa.string())
            old, new = (_repaired(table, each, context) for each in (table["edited_transcript"], texts))
            texts_before, texts_after = (each["transcript"].to_pylist() for each in (old, new))
            for row, was, now, before, after in zip(
                rows.tolist(), texts_before, texts_after, _drafts(old), _drafts(new), strict=True
            ):
                yield row, Trial(was != now, {str(each["rule"]) for each in before}, after)


def _repaired(table: pa.Table, edits: pa.Array, context: Context) -> Batch:
    columns = by_name(table) | {"edited_transcript": edits, "decision": None, "accepts": None}
    return as_if_repaired(as_measured(conform(BATCH, len(table), columns), context))


def _drafts(batch: Batch) -> list[list[dict[str, object]]]:
    drafts = joined_drafts(run_row_rules(batch))
    by_row: list[list[dict[str, object]]] = [[] for _ in range(len(batch))]
    for draft in drafts.filter(present(drafts["position"])).to_pylist():
        by_row[draft["position"]].append(draft)
    return by_row
