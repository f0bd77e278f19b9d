"""How many rows each filter would give, under all the other filters of a view."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.histograms import Histogram, histogram_of
from corpuslint.explorer.selecting import FINDINGS, Selector
from corpuslint.explorer.tables import AMONG, bits
from corpuslint.explorer.view import COLUMN_OF, FIXED_CHOICES, View
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.schema.arrays import Mask

_ALWAYS_DRAWN = ("duration", "mismatch", "cer", "rms_db")
_VALUES_LISTED = 8

Counts = list[tuple[str, int]]


def _count(rows: Mask) -> int:
    return int(np.count_nonzero(rows))


class Facets:
    def __init__(self, selector: Selector) -> None:
        self._selector, self._tables = selector, selector.tables
        self._histogram = functools.cache(self._measure)
        self._varies = functools.cache(self._has_several_values)

    def of(self, view: View, decided: Decided) -> dict[str, Any]:
        selector, findings = self._selector, self._selector.findings
        among = functools.partial(selector.meeting, selector.filters(view, decided))
        rules, grades, rows = view.choices["rule"], view.choices["severity"], among(FINDINGS)
        counts = {
            "rule": [(each, _count(rows & findings.rows_with((each,), grades))) for each in findings.rules],
            "severity": [
                (each, _count(rows & findings.rows_with(rules, (each,))))
                for each in FIXED_CHOICES["severity"]
            ],
        }
        for name in ("verdict", "decision"):
            rows = among(name)
            counts[name] = [
                (each, _count(rows & selector.rows_of(name, (each,), decided)))
                for each in FIXED_CHOICES[name]
            ]
        for name, column in COLUMN_OF.items():
            if self._varies(column) or view.choices[name]:
                counts[name] = self.commonest(name, view, among(name))
        kept = selector.rows_of("verdict", ("kept",), decided)
        histograms = {
            name: {
                "edges": histogram.edges,
                "kept": histogram.counts(among(name) & kept),
                "dropped": histogram.counts(among(name) & ~kept),
            }
            for name in dict.fromkeys([*_ALWAYS_DRAWN, *view.ranges])
            if (histogram := self._histogram(name))
        }
        return {"counts": counts, "histograms": histograms}

    def commonest(self, name: str, view: View, rows: Mask, part: str = "") -> Counts:
        """The chosen values, and the commonest of those that hold `part`."""
        column, chosen = self._tables.quoted(COLUMN_OF[name]), list(view.choices[name])
        found = self._tables.records(
            f"SELECT value, rows, list_contains(?::VARCHAR[], value) AS is_chosen FROM ("
            f" SELECT {column} AS value, count(*) AS rows FROM utterances WHERE {AMONG} GROUP BY ALL"
            ") WHERE is_chosen OR contains(lower(strip_accents(value)), lower(strip_accents(?)))"
            " ORDER BY is_chosen DESC, rows DESC, value LIMIT ?",
            chosen,
            bits(rows),
            part,
            len(chosen) + _VALUES_LISTED,
        )
        counts = dict.fromkeys(chosen, 0) | {each["value"]: each["rows"] for each in found}
        return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))

    def _has_several_values(self, name: str) -> bool:
        column = self._tables.quoted(name)
        statement = f"SELECT min({column}) < max({column}) OR count({column}) BETWEEN 1 AND count(*) - 1"
        return bool(self._tables.table(f"{statement} FROM utterances")[0][0].as_py())

    def _measure(self, name: str) -> Histogram | None:
        values = self._tables.numbers(name)
        return histogram_of(values, pa.types.is_integer(UTTERANCES.field(name).type))
