"""A comparison of two reports, for the terminal and as JSON."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from rich.text import Text

from corpuslint.outputs.schemas import FINDINGS, UTTERANCES
from corpuslint.report.compare import Comparison, headline
from corpuslint.report.views.terminal import finding_line, line

_LISTED = 20
_WHOLE_NUMBERS = [field.name for field in (*UTTERANCES, *FINDINGS) if pa.types.is_integer(field.type)]


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    # pandas holds whole numbers with gaps as floats.
    whole = frame.columns.intersection(_WHOLE_NUMBERS)
    return pa.Table.from_pandas(frame.astype(dict.fromkeys(whole, "Int64")), preserve_index=False).to_pylist()


def as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "by_rule": comparison.by_rule.to_dict("index"),
        "hours_dropped": comparison.hours_dropped,
        "hours_recovered": comparison.hours_recovered,
    } | {field.name: _records(getattr(comparison, field.name)) for field in dataclasses.fields(comparison)}


def change_lines(comparison: Comparison) -> Iterator[Text]:
    for title, findings in (("New", comparison.new), ("Resolved", comparison.resolved)):
        if len(findings):
            yield line((title, "bold"))
            yield from map(finding_line, _records(findings.sort_values("severity", kind="stable")[:_LISTED]))
            if len(findings) > _LISTED:
                yield line((f"and {len(findings) - _LISTED:,} more, which --format json lists", "dim"))
            yield Text()
    if len(by_rule := comparison.by_rule):
        column = max(map(len, by_rule.index))
        yield line((f"{'rule':{column}}" + "".join(f" {name:>10}" for name in by_rule.columns), "dim"))
        for rule, *counts in by_rule.itertuples():
            yield line((f"{rule:{column}}", "bold"), "".join(f" {count:>10,}" for count in counts))
        yield Text()
    counts = ", ".join(
        f"{len(getattr(comparison, name)):,} {name}" for name in ("new", "resolved", "unchanged")
    )
    yield line((f"Findings: {counts}. ", "bold"), headline(comparison))
