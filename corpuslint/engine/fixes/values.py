"""Fixes that put measured values in the place of declared ones."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import drafted
from corpuslint.engine.fixes import attach, fixes_of
from corpuslint.engine.hits import Hits
from corpuslint.engine.lengths import with_lengths
from corpuslint.engine.rule import Rule
from corpuslint.schema.arrays import Numbers, fill


class Correction(NamedTuple):
    found: Hits  # the rule's own, with the old value in `found` and the new one in `expected`
    what: str  # as in "Its duration was corrected"
    values: dict[str, Numbers | float]  # by column, for each of the rows found


Corrector = Callable[[Batch], Iterable[Correction]]


class ValueFix(NamedTuple):
    corrections: Corrector


def value_fix(rule: Rule) -> Callable[[Corrector], Corrector]:
    def declare(corrections: Corrector) -> Corrector:
        attach(rule, ValueFix(corrections))
        return corrections

    return declare


def with_corrected_values(batch: Batch) -> tuple[Batch, list[pa.Table]]:
    columns: dict[str, np.ndarray] = {}
    redeclared, drafts = batch.none(), []
    for name, fix in fixes_of(batch.policy, ValueFix):
        for found, what, values in fix.corrections(batch) if batch.policy.runs(name) else ():
            if not len(found.rows):
                continue
            for column, true in values.items():
                columns.setdefault(column, batch.number(column).copy())[found.rows] = true
            redeclared[found.rows] = True
            template = f"Its {what} was corrected from {{old}} to {{new}}."
            message = fill(template, old=found.found, new=found.expected)
            drafts.append(drafted(batch, name, replace(found, message=message), fixed=True))
    return with_lengths(batch.changed(columns | {"redeclared": redeclared})) if drafts else batch, drafts
