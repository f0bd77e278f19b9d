"""How many rows each filter would give, under all the other filters of a view."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.selection import COLUMN_OF, FINDINGS, FIXED_CHOICES, Selector, View
from corpuslint.explorer.tables import AMONG, bits
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.schema.arrays import Mask, Numbers

_MOST_BARS = 40
_TAIL = 0.001  # a few wild values must not squeeze all the others into one bar
_SAMPLE = 50_000
_UNMEASURED = 255

_ALWAYS_DRAWN = ("duration", "mismatch", "word_mismatch", "asr_mismatch", "cer", "rms_db", "snr_db")
_VALUES_LISTED = 8
Counts = list[tuple[str, int]]


class Histogram(NamedTuple):
    """A bar holds its lower edge and not its upper one. The outer bars also hold all that lies beyond."""

    edges: list[float]
    bars: NDArray[np.uint8]  # of each row

    def counts(self, rows: Mask) -> list[int]:
        return np.bincount(self.bars[rows], minlength=_UNMEASURED)[: len(self.edges) - 1].tolist()


def histogram_of(values: Numbers, is_whole: bool) -> Histogram | None:
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, high = np.quantile(known[:: len(known) // _SAMPLE + 1], (_TAIL, 1 - _TAIL), method="nearest")
    least = max((high - low) / (_MOST_BARS - 2), 1 if is_whole else max(abs(high), 1e-3) / 1000)
    power = math.floor(math.log10(least))
    step = next(factor * 10.0**power for factor in (1, 2, 5, 10) if factor * 10.0**power >= least)
    steps = range(math.floor(low / step), math.floor(high / step) + 2)
    edges = [round(each * step, -power) for each in steps]
    bars = np.searchsorted(edges[1:-1], values, "right").astype(np.uint8)
    bars[np.isnan(values)] = _UNMEASURED
    return Histogram(edges, bars)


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
        """Returns the chosen values, and the commonest of those that hold `part`."""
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
