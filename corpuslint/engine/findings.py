"""Running rules over a batch, and turning their hits into rows of findings."""

import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch, Context
from corpuslint.engine.rule import Hits, Rule
from corpuslint.errors import BrokenRuleError
from corpuslint.model.arrays import conform, integers, map_distinct, mask, present, with_columns
from corpuslint.model.schema import ERROR, FAULTS, TRAINER_ERROR, WARNING

# Findings whose `position` still counts within their batch.
DRAFTS = FAULTS.append(pa.field("fixed", pa.bool_()))


def hits_of(rule: Rule, subject: Any) -> list[Any]:
    try:
        return [found for found in rule.check(subject) or () if len(found.rows)]
    except Exception as error:
        if isinstance(error, MemoryError):
            raise
        raise BrokenRuleError(
            f"The rule '{rule.name}' is broken: {type(error).__name__}: {error}. That says nothing about the"
            " data."
        ) from error


def drafted(batch: Batch, name: str, found: Hits, fixed: bool = False) -> pa.Table:
    source = batch.context.source
    file, line = source.given, batch["line"]
    if source.format == "kaldi":
        choices = [found.table or "text", "wav.scp", "text", "feats.scp", "utt2spk"]
        table = next((choice for choice in choices if choice in source.columns), None)
        if table:
            file, line = (
                os.path.join(file, table),
                pc.list_element(batch["cell_lines"], source.columns.index(table)),
            )
    columns = {
        "position": None if found.whole_file else found.rows,
        "rule": name,
        "severity": batch.context.policy.severity(name, found.severity),
        "file": file,
        "line": line.take(found.rows),
        "message": found.message,
        "found": found.found,
        "expected": found.expected,
        "fixed": fixed,
    }
    return conform(DRAFTS, len(found.rows), columns)


def from_reader(faults: pa.Table, context: Context) -> Iterator[pa.Table]:
    """A row that no manifest could hold is reported whatever is ignored: nothing may be lost unseen."""
    policy = context.policy
    faults = with_columns(faults, {"fixed": np.zeros(len(faults), bool)})
    binding = present(faults["position"]) & mask(pc.equal(faults["severity"], ERROR))
    yield faults.filter(binding)
    for_trainer = ERROR if context.profile.manifest == context.source.format else WARNING
    stated = pc.if_else(pc.equal(faults["severity"], TRAINER_ERROR), for_trainer, faults["severity"])
    for name in filter(policy.runs, pc.unique(faults["rule"].filter(~binding)).to_pylist()):
        own = ~binding & mask(pc.equal(faults["rule"], name))
        severity = map_distinct(stated.filter(own), functools.partial(policy.severity, name))
        yield with_columns(faults.filter(own), {"severity": severity})


def note_errors(batch: Batch, drafts: pa.Table) -> None:
    errors = drafts.filter(present(drafts["position"]) & mask(pc.equal(drafts["severity"], ERROR)))
    for name in pc.unique(errors["rule"]).to_pylist():
        batch.errors.setdefault(name, batch.none())[
            integers(errors["position"].filter(pc.equal(errors["rule"], name)))
        ] = True


def run_rule(batch: Batch, name: str) -> list[Hits]:
    """Nothing if the rule is switched off. Notes the rule's errors in the batch."""
    policy = batch.context.policy
    found = hits_of(policy.rules[name], batch) if policy.runs(name) and len(batch) else []
    for each in found:
        if policy.severity(name, each.severity) == ERROR and not each.whole_file:
            batch.errors.setdefault(name, batch.none())[each.rows] = True
    return found


def run_row_rules(batch: Batch) -> Iterator[tuple[str, Hits]]:
    for name, rule in batch.context.policy.rules.items():
        if not rule.corpus_scope:
            for found in run_rule(batch, name):
                yield name, found
