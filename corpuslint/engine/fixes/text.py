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
from corpuslint.model.arrays import Mask, fill, replace_at
from corpuslint.model.findings import ERROR, WARNING
from corpuslint.text.characters import REPLACEMENT

Change = Callable[[str, Context], str]
_Changes = dict[int, tuple[str, str]]  # by row: the text before and after
_MAX_PASSES = 4  # one change can open the way for another


class TextFix(NamedTuple):
    change: Change
    position: int
    unsafe: bool = False
    comes_first: bool = False
    hopeless: Callable[[Batch], Mask] | None = None


# It is asked for by name, so no choice of rules switches it off. It goes just before respelling.
_NORMALIZING = ("unnormalized-text", TextFix(lambda text, context: context.normalizer(text), position=85))


def text_fix(
    rule: Rule,
    *,
    position: int = 50,
    unsafe: bool = False,
    comes_first: bool = False,
    hopeless: Callable[[Batch], Mask] | None = None,
) -> Callable[[Change], Change]:
    """Decorates a function that returns the mended text, or the same text if it has nothing to mend.

    It is tried on every row that any rule with a text fix has found, lower positions first. An `unsafe`
    one guesses, and needs --unsafe-fixes. Until one that `comes_first` is allowed, no other touches the
    rows of its rule. `hopeless` gives rows that are not worth a try on this rule's account.
    """

    def declare(change: Change) -> Change:
        attach(rule, TextFix(change, position, unsafe, comes_first, hopeless))
        return change

    return declare


def _allowed(context: Context) -> list[tuple[str, TextFix]]:
    fixing, fixes = context.options.fixing, fixes_of(context.policy, TextFix)
    allowed = [
        (name, fix)
        for name, fix in fixes
        if fixing.fix and context.policy.runs(name) and (fixing.unsafe_fixes or not fix.unsafe)
    ]
    return sorted(allowed + [_NORMALIZING] * bool(fixing.normalize), key=lambda pair: pair[1].position)


def mender(context: Context) -> Callable[[str], str]:
    """What the fixes that these options allow make of a text."""
    steps = [(name, fix.change) for name, fix in _allowed(context)]
    return lambda text: changes[-1][2] if (changes := _changes(text, steps, context)) else text


def with_repaired_text(batch: Batch) -> tuple[Batch, list[pa.Table]]:
    if not len(batch) or not (allowed := _allowed(batch.context)):
        return batch, []
    steps = [(name, fix.change) for name, fix in allowed]
    by_rule: dict[str, _Changes] = {name: {} for name, _ in allowed}
    results: _Changes = {}
    for row, text in batch.texts(_worth_trying(batch, allowed)):
        after = text
        for name, before, after in _changes(text, steps, batch.context):
            by_rule[name][row] = (by_rule[name].get(row, (before,))[0], after)
        if after != text:
            results[row] = (text, after)
    drafts = [
        draft for name, changes in by_rule.items() if changes for draft in _drafts(batch, name, changes)
    ]
    if not results:
        return batch.changed({}), drafts
    rows = np.array(list(results), np.intp)
    sides = zip(("original_transcript", "transcript"), zip(*results.values(), strict=True), strict=True)
    columns = {name: replace_at(batch[name], rows, list(texts)) for name, texts in sides}
    columns["original_transcript"] = pc.coalesce(batch["original_transcript"], columns["original_transcript"])
    return batch.changed(columns), drafts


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


def _changes(text: str, steps: list[tuple[str, Change]], context: Context) -> list[tuple[str, str, str]]:
    """Each change: its rule, the text before, and the text after."""
    changes: list[tuple[str, str, str]] = []
    for _ in range(_MAX_PASSES):
        count = len(changes)
        for name, change in steps:
            if (new := change(text, context)) != text:
                changes.append((name, text, new))
                text = new
        if len(changes) == count:
            break
    return changes if text.strip() else []


def _drafts(batch: Batch, name: str, changes: _Changes) -> list[pa.Table]:
    before, after = (pa.array(texts, pa.string()) for texts in zip(*changes.values(), strict=True))
    message = fill("The transcript was changed from '{before}' to '{after}'.", before=before, after=after)
    rows = np.array(list(changes))
    was_error = batch.failed(name)[rows] | (batch.policy.rules[name].severity == ERROR)
    return [
        drafted(
            batch,
            name,
            Hits(rows[part], message.filter(part), before.filter(part), after.filter(part), severity),
            fixed=True,
        )
        for severity, part in ((ERROR, was_error), (WARNING, ~was_error))
    ]
