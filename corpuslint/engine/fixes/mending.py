"""Applying text fixes to a column of texts, one after the other, until they change nothing more."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.context import Context
from corpuslint.schema.arrays import Mask, Positions, are_whitespace, mask, present, replace_at
from corpuslint.text.census import Census

Change = Callable[[str, Context], str]
Shortcut = Callable[[Census, Context], pa.Array]
MAX_PASSES = 4  # one change can open the way for another


class Step(NamedTuple):
    rule: str
    change: Change
    shortcut: Shortcut | None


class Changes(NamedTuple):
    """Rows in ascending order, with their texts."""

    rows: Positions
    before: pa.Array
    after: pa.Array

    def narrowed(self, wanted: Mask) -> "Changes":
        if wanted.all():
            return self
        return Changes(self.rows[wanted], self.before.filter(wanted), self.after.filter(wanted))


def mend(census: Census, steps: list[Step], context: Context) -> tuple[Changes, dict[str, Changes]]:
    """The changes in all, and those of each rule. No text is changed that would end up blank."""
    made = _passes(census, steps, context)
    if not made:
        return Changes(np.empty(0, np.intp), census.texts[:0], census.texts[:0]), {}
    total = _joined([changes for _, changes in made])
    is_blank = are_whitespace(total.after)
    by_rule = {}
    for rule in dict.fromkeys(step.rule for step in steps):
        if own := [changes for name, changes in made if name == rule]:
            changes = _joined(own)
            by_rule[rule] = changes.narrowed(~np.isin(changes.rows, total.rows[is_blank]))
    return total.narrowed(~is_blank & mask(pc.not_equal(total.before, total.after))), by_rule


def _passes(census: Census, steps: list[Step], context: Context) -> list[tuple[str, Changes]]:
    made, rows = [], np.arange(len(census.texts))
    for _ in range(MAX_PASSES):
        unsettled = np.zeros(len(rows), bool)
        for step in steps:
            texts = _applied(step, census, context)
            if texts is not census.texts and (changed := mask(pc.not_equal(texts, census.texts))).any():
                made.append((step.rule, Changes(rows, census.texts, texts).narrowed(changed)))
                unsettled |= changed
                census = Census(texts)
        if not unsettled.any():
            break
        rows, census = rows[unsettled], census.narrowed(unsettled)
    return made


def _applied(step: Step, census: Census, context: Context) -> pa.Array:
    texts = step.shortcut(census, context) if step.shortcut else pa.nulls(len(census.texts), pa.string())
    rows = np.flatnonzero(~present(texts))
    if not len(rows):
        return texts
    return replace_at(
        texts, rows, [step.change(text, context) for text in census.texts.take(rows).to_pylist()]
    )


def _joined(parts: list[Changes]) -> Changes:
    """Each row's text before its first change and after its last."""
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate([part.rows for part in parts])
    distinct, first = np.unique(rows, return_index=True)
    last = len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1]
    before = pa.concat_arrays([part.before for part in parts]).take(first)
    return Changes(distinct, before, pa.concat_arrays([part.after for part in parts]).take(last))
