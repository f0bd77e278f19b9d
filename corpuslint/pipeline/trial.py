"""Judging a few rows with another text, ahead of a whole run."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.corpus import bare_texts
from corpuslint.engine.findings import joined_drafts, run_row_rules
from corpuslint.engine.lengths import as_measured
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.schemas import BATCH
from corpuslint.pipeline.repair import as_if_repaired
from corpuslint.schema.arrays import by_name, conform, present, taken
from corpuslint.schema.keys import keys


class Trial(NamedTuple):
    """What the row rules say of one row alone. Only a difference between the two sides means anything."""

    is_new_text: bool  # after any fixes
    has_new_words: bool  # as the rules that compare rows see them: case and punctuation aside
    before: set[str]  # the rules that report it with the text that the report has
    after: list[dict[str, object]]  # the drafts of its findings with the new one


def tried(
    evidence: Evidence, contexts: list[Context], edits: Mapping[int, str | None]
) -> Iterator[tuple[int, Trial]]:
    """`edits` has each row's text, or None for the one that was read."""
    wanted = np.array(sorted(edits), np.intp)
    for extent in evidence.extents:
        if len(rows := wanted[extent.part_of(wanted)]):
            table, context = taken(evidence.table(extent), rows - extent.first_row), contexts[extent.input]
            texts = pa.array([edits[row] for row in rows.tolist()], pa.string())
            old, new = (_repaired(table, each, context) for each in (table["edited_transcript"], texts))
            is_new_text = (keys(old["transcript"]) != keys(new["transcript"])).tolist()
            has_new_words = (keys(bare_texts(old)) != keys(bare_texts(new))).tolist()
            before = [{str(each["rule"]) for each in own} for own in _drafts(old)]
            trials = map(Trial, is_new_text, has_new_words, before, _drafts(new))
            yield from zip(rows.tolist(), trials, strict=True)


def _repaired(table: pa.Table, edits: pa.Array, context: Context) -> Batch:
    columns = by_name(table) | {"edited_transcript": edits, "decision": None, "accepts": None}
    return as_if_repaired(as_measured(conform(BATCH, len(table), columns), context))


def _drafts(batch: Batch) -> list[list[dict[str, object]]]:
    drafts = joined_drafts(run_row_rules(batch))
    by_row: list[list[dict[str, object]]] = [[] for _ in range(len(batch))]
    for draft in drafts.filter(present(drafts["position"])).to_pylist():
        by_row[draft["position"]].append(draft)
    return by_row
