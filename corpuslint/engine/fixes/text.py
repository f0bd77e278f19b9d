"""Fixes that change a transcript. None may delete a letter or a digit, or change its own result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import drafted, run_rule
from corpuslint.engine.fixes import attach, fixes_of
from corpuslint.engine.hits import Hits
from corpuslint.engine.rule import Rule
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Positions,
    are_whitespace,
    fill,
    flat,
    mask,
    mask_at,
    present,
    replace_at,
)
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.text.census import Census
from corpuslint.text.characters import REPLACEMENT

Change = Callable[[str, Context], str]
Shortcut = Callable[[Census, Context], pa.Array]
MAX_PASSES = 4  # one change can open the way for another


class Changes(NamedTuple):
    """These are rows in ascending order, with their texts before and after."""

    rows: Positions
    before: pa.Array
    after: pa.Array

    def narrowed(self, wanted: Mask) -> "Changes":
        if wanted.all():
            return self
        return Changes(self.rows[wanted], self.before.filter(wanted), self.after.filter(wanted))


class TextFix(NamedTuple):
    change: Change
    position: int
    unsafe: bool = False
    comes_first: bool = False
    hopeless: Callable[[Batch], Mask] | None = None
    shortcut: Shortcut | None = None


# It is asked for by name, so no choice of rules switches it off. It goes just before respelling.
_NORMALIZING = (
    "unnormalized-text",
    TextFix(
        lambda text, context: context.normalizer(text),
        position=85,
        shortcut=lambda census, context: context.normalizer.at_once(census),
    ),
)


def text_fix(
    rule: Rule,
    *,
    position: int = 50,
    unsafe: bool = False,
    comes_first: bool = False,
    hopeless: Callable[[Batch], Mask] | None = None,
    shortcut: Shortcut | None = None,
) -> Callable[[Change], Change]:
    """Decorates a function that returns the fixed text, or the same text if it has nothing to fix.

    It is tried on every row that any rule with a text fix has found, lower positions first. An `unsafe`
    one guesses, and needs --unsafe-fixes. Until one that `comes_first` is allowed, no other touches the
    rows of its rule. `hopeless` gives rows that are not worth a try on this rule's account.

    A `shortcut` gives what the function would for a whole column, and null for the rows that it leaves to it.
    """

    def declare(change: Change) -> Change:
        attach(rule, TextFix(change, position, unsafe, comes_first, hopeless, shortcut))
        return change

    return declare


def only_with(test: Callable[[str], object]) -> Shortcut:
    """Returns the shortcut of a fix that changes no text without such a character."""
    return lambda census, context: census.unless(census.holds(test))


def allowed_fixes(context: Context) -> list[tuple[str, TextFix]]:
    """Returns the fixes that these options allow, with their rules, in their order."""
    fixing, fixes = context.options.fixing, fixes_of(context.policy, TextFix)
    allowed = [
        (name, fix)
        for name, fix in fixes
        if fixing.fix and context.policy.runs(name) and (fixing.unsafe_fixes or not fix.unsafe)
    ]
    if fixing.normalize:
        allowed.append(_NORMALIZING)
    return sorted(allowed, key=lambda pair: pair[1].position)


def mended(census: Census, context: Context) -> pa.Array:
    """Returns what the allowed fixes make of each text."""
    changes, _ = text_changes(census, context)
    return _placed(census.texts, changes.rows, changes.after)


def with_repaired_text(batch: Batch) -> tuple[Batch, list[pa.Table]]:
    if not len(batch) or batch.context.source or not (allowed := allowed_fixes(batch.context)):
        return batch, []
    wanted = _worth_trying(batch.for_verdicts(), allowed)
    changes, by_rule = text_changes(batch.census.narrowed(wanted), batch.context)
    rows = np.flatnonzero(wanted)
    drafts = [
        draft
        for name, own in by_rule.items()
        if len(own.rows)
        for draft in _drafts(batch, name, own._replace(rows=rows[own.rows]))
    ]
    if not len(rows := rows[changes.rows]):
        return batch.changed({}), drafts
    original = _placed(batch["original_transcript"], rows, changes.before)
    columns = {
        "original_transcript": pc.coalesce(batch["original_transcript"], original),
        "transcript": _placed(batch["transcript"], rows, changes.after),
    }
    return batch.changed(columns), drafts


def _placed(column: Array, rows: Positions, texts: pa.Array) -> pa.Array:
    return pc.replace_with_mask(flat(column), mask_at(len(column), rows), texts)


def _worth_trying(batch: Batch, allowed: list[tuple[str, TextFix]]) -> Mask:
    fixes = sorted(fixes_of(batch.policy, TextFix), key=lambda pair: pair[1].position)
    if not batch.options.fixing.fix:
        fixes = [(name, fix) for name, fix in fixes if fix.comes_first]
    found = {name: batch.none() for name, _ in fixes}
    for name, rows in found.items():
        for each in run_rule(batch, name):
            rows[each.rows] = True
    wanted = batch.has("transcript") & ~batch.skipped & (_NORMALIZING in allowed)
    barred = ~batch.has("cells") | batch.census.holds(REPLACEMENT.__eq__)
    for name, fix in fixes:
        wanted |= found[name] & ~fix.hopeless(batch) if fix.hopeless else found[name]
        barred |= found[name] & (fix.comes_first and (name, fix) not in allowed)
    return wanted & ~barred


def _drafts(batch: Batch, name: str, changes: Changes) -> list[pa.Table]:
    was_error = batch.failed(name)[changes.rows] | (batch.policy.rules[name].severity == ERROR)
    drafts = []
    for severity, part in ((ERROR, was_error), (WARNING, ~was_error)):
        rows, before, after = changes.narrowed(part)
        message = fill("The transcript was changed from '{before}' to '{after}'.", before=before, after=after)
        drafts.append(drafted(batch, name, Hits(rows, message, before, after, severity), fixed=True))
    return drafts


def text_changes(census: Census, context: Context) -> tuple[Changes, dict[str, Changes]]:
    """Returns the changes in all, and those of each rule. No text is changed that would end up blank."""
    made = _passes(census, context)
    if not made:
        return Changes(np.empty(0, np.intp), census.texts[:0], census.texts[:0]), {}
    total = _joined([changes for _, changes in made])
    is_blank = are_whitespace(total.after)
    by_rule = {}
    for rule in dict(allowed_fixes(context)):
        if own := [changes for name, changes in made if name == rule]:
            changes = _joined(own)
            by_rule[rule] = changes.narrowed(~np.isin(changes.rows, total.rows[is_blank]))
    return total.narrowed(~is_blank & mask(pc.not_equal(total.before, total.after))), by_rule


def _passes(census: Census, context: Context) -> list[tuple[str, Changes]]:
    made, rows = [], np.arange(len(census.texts))
    for _ in range(MAX_PASSES):
        unsettled = np.zeros(len(rows), bool)
        for rule, fix in allowed_fixes(context):
            texts = _applied(fix, census, context)
            if texts is not census.texts and (changed := mask(pc.not_equal(texts, census.texts))).any():
                made.append((rule, Changes(rows, census.texts, texts).narrowed(changed)))
                unsettled |= changed
                census = Census(texts)
        if not unsettled.any():
            break
        rows, census = rows[unsettled], census.narrowed(unsettled)
    return made


def _applied(fix: TextFix, census: Census, context: Context) -> pa.Array:
    texts = fix.shortcut(census, context) if fix.shortcut else pa.nulls(len(census.texts), pa.string())
    rows = np.flatnonzero(~present(texts))
    changed = [fix.change(text, context) for text in census.texts.take(rows).to_pylist()]
    return replace_at(texts, rows, changed)


def _joined(parts: list[Changes]) -> Changes:
    """Returns each row's text before its first change and after its last."""
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate([part.rows for part in parts])
    distinct, first = np.unique(rows, return_index=True)
    last = len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1]
    before = pa.concat_arrays([part.before for part in parts]).take(first)
    return Changes(distinct, before, pa.concat_arrays([part.after for part in parts]).take(last))
