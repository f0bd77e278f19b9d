"""The tables of a report. Every view opens them here, and can pick a few rows without loading all."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.engine.rule import built_in_rules
from corpuslint.errors import UsageError
from corpuslint.outputs.reports import read_summary
from corpuslint.outputs.upgrade import upgraded_tables
from corpuslint.schema.arrays import Numbers, Positions, integers, mask, numbers
from corpuslint.schema.findings import ERROR


class ReportFiles:
    def __init__(self, folder: Path) -> None:
        def dropped() -> list[str]:
            names = read_summary(folder)["settings"]["drop"]
            return [*names, *(name for name, rule in built_in_rules().items() if rule.family in names)]

        try:
            self.paths = upgraded_tables(folder, dropped)
            self.utterances, self.findings, self.marks, self.accepted = map(pq.ParquetFile, self.paths)
        except (OSError, pa.ArrowException) as error:
            raise UsageError(f"The report in {folder} is damaged: {error}") from None
        self._numbers: dict[str, Numbers] = {}

    def numbers(self, name: str) -> Numbers:
        if name not in self._numbers:
            self._numbers[name] = numbers(self.utterances.read([name])[name])
        return self._numbers[name]

    def utterances_at(self, rows: Positions, columns: list[str] | None = None) -> pa.Table:
        return _take(self.utterances, rows, columns)

    def findings_at(self, positions: Positions) -> pa.Table:
        return _take(self.findings, positions)

    def whole_findings_at(self, positions: Positions) -> list[dict[str, Any]]:
        """Gives these findings with their private columns, such as `marks`."""
        public, private = (_take(file, positions).to_pylist() for file in (self.findings, self.marks))
        return [
            own | more | {"marks": more["marks"] or []} for own, more in zip(public, private, strict=True)
        ]

    def findings_of(self, rule: str | None) -> Iterator[pa.Table]:
        """Yields the findings of one rule or of all, a part at a time."""
        for group in range(self.findings.num_row_groups):
            table = self.findings.read_row_group(group)
            yield table.filter(pc.equal(table["rule"], rule)) if rule else table

    def findings_with_transcripts(self, rule: str | None) -> Iterator[list[dict[str, Any]]]:
        for table in self.findings_of(rule):
            rows = integers(table["row"].drop_null())
            texts = _take(self.utterances, rows, ["transcript"])["transcript"]
            places = pc.index_in(table["row"], pa.array(rows, table["row"].type))
            yield table.append_column("transcript", texts.take(places)).to_pylist()

    def worst_findings(self, rules: list[str], count: int) -> dict[str, Positions]:
        """Ranks places in findings.parquet: errors first, then by the rule's own measure, then in order."""
        best = {rule: np.empty((3, 0)) for rule in rules}
        start = 0
        for group in range(self.findings.num_row_groups):
            table = self.findings.read_row_group(group, ["row", "rule", "severity", "fixed"])
            rows = integers(table["row"], -1)
            grade = np.where(mask(table["fixed"]), 2, ~mask(pc.equal(table["severity"], ERROR)))
            for rule in best.keys() & set(pc.unique(table["rule"]).to_pylist()):
                at = np.flatnonzero(mask(pc.equal(table["rule"], rule)))
                keys = np.hstack(
                    [best[rule], [start + at, -badness(rule, rows[at], self.numbers), grade[at]]]
                )
                best[rule] = keys[:, np.lexsort(keys)[:count]]
            start += len(table)
        return {rule: keys[0].astype(np.intp) for rule, keys in best.items()}


def badness(rule: str, rows: Positions, column: Callable[[str], Numbers]) -> Numbers:
    """Scores these rows by the rule's own measure. `column` gives one of the utterances' columns."""
    measure = built_in_rules()[rule].badness if rule in built_in_rules() else None
    if measure is None or (rows < 0).any():
        return np.zeros(len(rows))
    with np.errstate(all="ignore"):
        return np.nan_to_num(measure(lambda name: column(name)[rows]), nan=-1e300)


def _take(file: pq.ParquetFile, positions: Positions, columns: list[str] | None = None) -> pa.Table:
    sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    starts = np.cumsum([0, *sizes])
    groups = np.searchsorted(starts, positions, "right") - 1
    order = np.argsort(groups, kind="stable")
    parts = [
        file.read_row_group(group, columns).take(positions[groups == group] - starts[group])
        for group in np.unique(groups).tolist()
    ]
    empty = file.schema_arrow.empty_table()
    return pa.concat_tables([empty.select(columns or empty.column_names), *parts]).take(np.argsort(order))
