"""Running rules over a batch, turning their hits into drafts of findings, and saying which rows are kept."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.hits import Hits
from corpuslint.engine.review import with_acceptance
from corpuslint.engine.rule import Rule
from corpuslint.errors import BrokenRuleError
from corpuslint.outputs.schemas import DRAFTS, FINDINGS
from corpuslint.schema.arrays import (
    Mask,
    conform,
    integers,
    is_blank,
    map_distinct,
    mask,
    mask_at,
    present,
    with_columns,
)
from corpuslint.schema.findings import ERROR, TRAINER_ERROR, WARNING


def open_errors(findings: pa.Table) -> Mask:
    return mask(pc.equal(findings["severity"], ERROR)) & ~mask(findings["fixed"])


def kept_despite(drafts: pa.Table, rows: int) -> Mask:
    """Marks the rows that are kept: those without an error that is not fixed."""
    return ~mask_at(rows, integers(drafts["position"])[open_errors(drafts) & present(drafts["position"])])


def joined_drafts(drafts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables([DRAFTS.empty_table(), *drafts])


def hits_of(rule: Rule, subject: Any) -> list[Any]:
    try:
        return [found for check in rule.checks for found in check(subject) or () if len(found.rows)]
    except MemoryError:
        raise
    except Exception as error:
        raise BrokenRuleError(
            f"The rule '{rule.name}' is broken: {type(error).__name__}: {error}. That says nothing about the"
            " data."
        ) from error


def drafted(batch: Batch, name: str, found: Hits, fixed: bool = False) -> pa.Table:
    format, about = batch.context.format, found.about or batch.policy.rules[name].about
    file = format.file_of(batch.input, about)
    columns = {
        "position": None if found.whole_file else found.rows,
        "rule": name,
        "severity": batch.policy.severity(name, found.severity),
        "file": file if is_blank(batch["file"]) else pc.fill_null(batch["file"].take(found.rows), file),
        "line": format.lines_of(batch.input, batch.table, about).take(found.rows) if found.has_line else None,
        "message": found.message,
        "found": found.found,
        "expected": found.expected,
        "fixed": fixed,
        "marks": found.marks,
        "partner": found.partners,
        "seconds": found.seconds,
        "acceptable": not fixed and batch.policy.own_severity(name, found.severity) == WARNING,
    }
    return conform(DRAFTS, len(found.rows), columns)


def from_reader(problems: pa.Table, context: Context) -> Iterator[pa.Table]:
    """Drafts the reader's findings. A row that no manifest could hold is reported whatever is ignored."""
    policy = context.policy
    for name in pc.unique(problems["rule"]).to_pylist():
        policy.require(name)
    problems = with_columns(problems, {"fixed": np.zeros(len(problems), bool)})
    binding = present(problems["position"]) & mask(pc.equal(problems["severity"], ERROR))
    yield problems.filter(binding)
    for_trainer = ERROR if context.trainer_reads(context.format) else WARNING
    stated = pc.if_else(pc.equal(problems["severity"], TRAINER_ERROR), for_trainer, problems["severity"])
    for name in filter(policy.runs, pc.unique(problems["rule"].filter(~binding)).to_pylist()):
        own = ~binding & mask(pc.equal(problems["rule"], name))
        severity, without_drop = (
            map_distinct(stated.filter(own), functools.partial(each, name))
            for each in (policy.severity, policy.own_severity)
        )
        acceptable = pc.equal(without_drop, WARNING)
        yield with_columns(problems.filter(own), {"severity": severity, "acceptable": acceptable})


def from_labels(contexts: list[Context]) -> pa.Table:
    """Reports the faults of the alphabet file, once however many inputs use it."""
    records = {}
    for context in contexts:
        for fault in context.labels.faults if context.policy.runs("faulty-alphabet") else ():
            records[fault] = {
                "rule": "faulty-alphabet",
                "severity": context.policy.severity("faulty-alphabet", ERROR if fault.fatal else WARNING),
                "file": context.options.trainer.alphabet,
                "line": fault.line,
                "message": fault.message,
                "fixed": False,
            }
    return pa.Table.from_pylist(list(records.values()), FINDINGS)


def note_errors(batch: Batch, drafts: pa.Table) -> None:
    errors = drafts.filter(present(drafts["position"]) & open_errors(drafts))
    for name in pc.unique(errors["rule"]).to_pylist():
        rows = integers(errors["position"].filter(pc.equal(errors["rule"], name)))
        batch.errors.setdefault(name, batch.none())[rows] = True


def run_rule(batch: Batch, name: str) -> list[Hits]:
    """Returns a rule's hits, or none if it is switched off, and notes its errors in the batch."""
    policy = batch.policy
    found = hits_of(policy.rules[name], batch) if policy.runs(name) and len(batch) else []
    batch.found[name] = [each.rows for each in found if not each.whole_file]
    for each in found:
        if policy.severity(name, each.severity) == ERROR and not each.whole_file:
            batch.errors.setdefault(name, batch.none())[each.rows] = True
    return found


def run_row_rules(batch: Batch) -> list[pa.Table]:
    drafts = []
    for name in (name for name, rule in batch.policy.rules.items() if not rule.corpus_scope):
        earlier = batch.errors[name].copy() if name in batch.errors else batch.none()
        own = [with_acceptance(batch, drafted(batch, name, found)) for found in run_rule(batch, name)]
        if own and not is_blank(batch["accepts"]):
            # Later rules skip rows with errors, and must not skip one that a decision has brought back.
            batch.errors[name] = earlier
            note_errors(batch, joined_drafts(own))
        drafts += own
    return drafts
