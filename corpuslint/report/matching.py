"""Finding the same rows and inputs in two reports, by the row key."""

import contextlib
import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.registry import all_formats
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.outputs.reports import read_summary
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Keys, Positions, by_name, conform, integers, schema_of
from corpuslint.schema.keys import ROW_KEY_COLUMNS, row_keys
from corpuslint.schema.rows import READ_COLUMNS


class Side(NamedTuple):
    """One of the two reports."""

    folder: Path
    summary: dict[str, Any]
    utterances: pd.DataFrame
    findings: pd.DataFrame

    @classmethod
    def lean(cls, folder: Path) -> "Side":
        """With only the columns that matching needs."""
        files = ReportFiles(folder)
        of_rows = [*ROW_KEY_COLUMNS, "manifest", "transcript", "original_transcript", "decision"]
        findings = files.findings.read(["row", "manifest", "file", "rule", "severity", "fixed", "message"])
        return cls(
            folder, read_summary(folder), files.utterances.read(of_rows).to_pandas(), findings.to_pandas()
        )

    def partners(self) -> Positions:
        """For each finding about two rows, the other one. Else -1."""
        with contextlib.suppress(UsageError, OSError):
            if read_summary(self.folder) == self.summary:
                return integers(ReportFiles(self.folder).marks.read(["partner"])["partner"], -1)
        return np.full(len(self.findings), -1)

    @property
    def inputs(self) -> list[str]:
        return list(self.summary["by_input"])

    def rows_as_read(self) -> pa.Table | None:
        """None if the evidence was deleted, or belongs to a later run by now."""
        with contextlib.suppress(UsageError, OSError):
            if read_summary(self.folder) == self.summary:
                evidence = Evidence.load(self.folder / EVIDENCE)
                return pa.concat_tables(
                    evidence.rows.read(each.number, ROW_KEY_COLUMNS) for each in evidence.extents
                )
        return None

    def rows_as_reported(self) -> pa.Table:
        shown = pa.Table.from_pandas(self.utterances.filter(ROW_KEY_COLUMNS), preserve_index=False)
        schema = schema_of(tuple(column for column in READ_COLUMNS if column.name in ROW_KEY_COLUMNS))
        return conform(schema, len(self.utterances), by_name(shown))

    def keys(self, rows: pa.Table, with_end: bool = True) -> Keys:
        keys, start = [], 0
        for entry in self.summary["by_input"].values():
            format, count = all_formats().get(entry["format"]), entry["total"]["utterances"]
            keys.append(row_keys(rows.slice(start, count), bool(format and format.unique_ids), with_end))
            start += count
        return np.concatenate(keys)


def matched_rows(old: Side, new: Side) -> Positions:
    """For each old row, the new row with its key, or -1. The input, then the text, only break ties."""
    tables = [old.rows_as_read(), new.rows_as_read()]
    if any(table is None for table in tables):
        tables = [old.rows_as_reported(), new.rows_as_reported()]
    before, after = (
        pd.DataFrame(
            {
                "key": side.keys(rows),
                "beginning": side.keys(rows, with_end=False),
                "input": side.utterances["manifest"],
                "text": _text_as_read(side),
            }
        )
        for side, rows in zip((old, new), tables, strict=True)
    )
    by_content = _paired(before, after, [["key", "text"], ["key"], ["beginning"]])
    before["input"] = before["input"].map(matched_inputs(old, new, by_content)).astype(after["input"].dtype)
    by_key = [["key", "input", "text"], ["key", "input"], ["key", "text"], ["key"]]
    # A row whose declared duration was corrected ends elsewhere, and is still the same row.
    return _paired(before, after, [*by_key, ["beginning", "input"], ["beginning"]])


def _text_as_read(side: Side) -> pd.Series:
    return side.utterances["original_transcript"].fillna(side.utterances["transcript"])


def _paired(before: pd.DataFrame, after: pd.DataFrame, rounds: list[list[str]]) -> Positions:
    """Each round pairs, in order, those of the rows left over that agree in its columns."""
    later = np.full(len(before), -1)
    for columns in rounds:
        one, other = (
            rows[columns].assign(
                nth=rows.groupby(columns, dropna=False, sort=False).cumcount(), row=rows.index
            )
            for rows in (before, after)
        )
        pairs = one.merge(other, on=[*columns, "nth"], suffixes=("_before", "_after"))
        later[pairs["row_before"]] = pairs["row_after"]
        before, after = before.drop(pairs["row_before"]), after.drop(pairs["row_after"])
    return later


def matched_inputs(old: Side, new: Side, later_row: Positions) -> dict[str, str]:
    """For old inputs, the new ones: by name, by the file's name, by shared rows, or as both are empty."""
    matched = np.flatnonzero(later_row >= 0)
    shared = Counter(
        zip(
            old.utterances["manifest"].take(matched),
            new.utterances["manifest"].take(later_row[matched]),
            strict=True,
        )
    )

    def likeness(pair: tuple[str, str]) -> tuple[bool, int, bool]:
        one, other = (os.path.basename(name.rstrip("/")) for name in pair)
        rows = sum(
            side.summary["by_input"][name]["total"]["utterances"]
            for side, name in zip((old, new), pair, strict=True)
        )
        return one == other, shared[pair], not rows

    inputs = {name: name for name in old.inputs if name in new.summary["by_input"]}
    candidates = [
        (one, other) for one in old.inputs if one not in inputs for other in new.inputs if other not in inputs
    ]
    taken = set(inputs)
    for one, other in sorted(candidates, key=likeness, reverse=True):
        if one not in inputs and other not in taken and any(likeness((one, other))):
            inputs[one] = other
            taken.add(other)
    return inputs
