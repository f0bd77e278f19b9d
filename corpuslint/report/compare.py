"""What changed between two reports."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from rich.text import Text

from corpuslint.report.matching import Side, column_of, earlier_findings, matched_rows
from corpuslint.report.views.terminal import finding_line, line
from corpuslint.report.views.words import amount
from corpuslint.schema.arrays import Mask, mask, mask_at

_LISTED = 20
_OF_FINDINGS = ("new", "resolved", "unchanged")
_FRAMES = (*_OF_FINDINGS, "dropped", "recovered")


class _Part(NamedTuple):
    """These are some rows of one of a report's tables, which stay on the disk until they are wanted."""

    side: Side
    file: pq.ParquetFile
    chosen: Mask

    def tables(self) -> Iterator[pa.Table]:
        start = 0
        for group in range(self.file.num_row_groups):
            own = self.chosen[start : (start := start + self.file.metadata.row_group(group).num_rows)]
            if own.any():
                yield self.file.read_row_group(group).filter(own)

    def frame(self) -> pd.DataFrame:
        table = pa.concat_tables([self.file.schema_arrow.empty_table(), *self.tables()])
        return table.to_pandas().set_axis(np.flatnonzero(self.chosen))

    def records(self) -> Iterator[dict[str, Any]]:
        return (record for table in self.tables() for record in table.to_pylist())

    def hours(self) -> float:
        return float(np.nansum(self.side.files.numbers("duration")[self.chosen])) / 3600


def _frame(name: str) -> "functools.cached_property[pd.DataFrame]":
    return functools.cached_property(lambda comparison: comparison._parts[name].frame())


class Comparison:
    """Findings are `new`, `resolved` or `unchanged`; utterances are newly `dropped` or `recovered`.

    Rows are matched by their id and span, so editing, reordering and renaming manifests do no harm.
    Each frame loads on first use.
    """

    new, resolved, unchanged, dropped, recovered = map(_frame, _FRAMES)

    def __init__(self, old: Side, new: Side) -> None:
        later_row = matched_rows(old, new)
        earlier, is_matched = earlier_findings(old, new, later_row), later_row >= 0
        was_kept, is_kept = (column_of(side.files.utterances, mask, "kept") for side in (old, new))
        were_kept, were_dropped = (
            mask_at(len(is_kept), later_row[is_matched & each]) for each in (was_kept, ~was_kept)
        )
        is_gone = ~mask_at(len(old.rows), earlier[earlier >= 0])
        self._parts = {
            "new": _Part(new, new.files.findings, ~new.is_fixed & (earlier < 0)),
            "resolved": _Part(old, old.files.findings, ~old.is_fixed & is_gone),
            "unchanged": _Part(new, new.files.findings, ~new.is_fixed & (earlier >= 0)),
            "dropped": _Part(new, new.files.utterances, were_kept & ~is_kept),
            "recovered": _Part(new, new.files.utterances, were_dropped & is_kept),
        }
        self._counts = {name: int(np.count_nonzero(part.chosen)) for name, part in self._parts.items()}
        self.hours_dropped: float = self._parts["dropped"].hours()
        self.hours_recovered: float = self._parts["recovered"].hours()

    @functools.cached_property
    def by_rule(self) -> pd.DataFrame:
        parts = {name: self._parts[name] for name in _OF_FINDINGS}
        counts = {name: pd.Series(each.side.by_rule(each.chosen), dtype=int) for name, each in parts.items()}
        frame = pd.DataFrame(counts).fillna(0).astype(int).sort_index()
        return frame.set_axis(pd.Index(frame.index, str, name="rule"))  # also without any findings

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy gets the frames themselves, since it cannot take the open files along."""
        names = *_FRAMES, "by_rule", "hours_dropped", "hours_recovered", "_counts"
        return {name: getattr(self, name) for name in names}

    def _headline(self) -> str:
        dropped = amount({"utterances": self._counts["dropped"], "hours": self.hours_dropped})
        recovered = amount({"utterances": self._counts["recovered"], "hours": self.hours_recovered})
        return f"Newly dropped: {dropped}. Recovered: {recovered}."

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.by_rule}"

    def _repr_html_(self) -> str:
        return f"<p>{self._headline()}</p>{self.by_rule.to_html()}"


def as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "by_rule": comparison.by_rule.to_dict("index"),
        "hours_dropped": comparison.hours_dropped,
        "hours_recovered": comparison.hours_recovered,
    } | {name: part.records() for name, part in comparison._parts.items()}


def change_lines(comparison: Comparison) -> Iterator[Text]:
    for name in ("new", "resolved"):
        side, _, chosen = comparison._parts[name]
        if len(findings := side.errors_first(chosen)):
            yield line((name.capitalize(), "bold"))
            yield from map(finding_line, side.files.findings_at(findings[:_LISTED]).to_pylist())
            if len(findings) > _LISTED:
                yield line((f"and {len(findings) - _LISTED:,} more, which --format json lists", "dim"))
            yield Text()
    if len(by_rule := comparison.by_rule):
        column = max(map(len, by_rule.index))
        yield line((f"{'rule':{column}}" + "".join(f" {name:>10}" for name in by_rule.columns), "dim"))
        for rule, *counts in by_rule.itertuples():
            yield line((f"{rule:{column}}", "bold"), "".join(f" {count:>10,}" for count in counts))
        yield Text()
    counts = ", ".join(f"{comparison._counts[name]:,} {name}" for name in _OF_FINDINGS)
    yield line((f"Findings: {counts}. ", "bold"), comparison._headline())
