"""What changed between two reports, whose rows and inputs are matched by the row key."""

import contextlib
import dataclasses
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from rich.text import Text

from corpuslint.errors import UsageError
from corpuslint.formats.registry import all_formats
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.outputs.reports import read_summary
from corpuslint.outputs.schemas import FINDINGS, UTTERANCES
from corpuslint.report.files import ReportFiles
from corpuslint.report.views.terminal import finding_line, line
from corpuslint.report.views.words import amount
from corpuslint.schema.arrays import Keys, Positions, by_name, conform, integers, schema_of
from corpuslint.schema.decisions import UNAPPLIED_DECISION
from corpuslint.schema.keys import ROW_KEY_COLUMNS, row_keys
from corpuslint.schema.rows import READ_COLUMNS

_LISTED = 20
_WHOLE_NUMBERS = [field.name for field in (*UTTERANCES, *FINDINGS) if pa.types.is_integer(field.type)]


class Side(NamedTuple):
    """A side is one of the two reports."""

    folder: Path
    summary: dict[str, Any]
    utterances: pd.DataFrame
    findings: pd.DataFrame

    @classmethod
    def lean(cls, folder: Path) -> "Side":
        """Loads a report with only the columns that matching needs."""
        files = ReportFiles(folder)
        of_rows = [*ROW_KEY_COLUMNS, "manifest", "transcript", "original_transcript", "decision"]
        findings = files.findings.read(["row", "manifest", "file", "rule", "severity", "fixed", "message"])
        return cls(
            folder, read_summary(folder), files.utterances.read(of_rows).to_pandas(), findings.to_pandas()
        )

    def partners(self) -> Positions:
        """Returns the other row of each finding about two rows, and -1 for the rest."""
        with contextlib.suppress(UsageError, OSError):
            if read_summary(self.folder) == self.summary:
                return integers(ReportFiles(self.folder).marks.read(["partner"])["partner"], -1)
        return np.full(len(self.findings), -1)

    @property
    def inputs(self) -> list[str]:
        return list(self.summary["by_input"])

    def rows_as_read(self) -> pa.Table | None:
        """Returns the rows' keys as read, or None if the evidence is gone or belongs to a later run."""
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
    """Finds for each old row the new row with its key, or -1. The input, then the text, break ties."""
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
    """Pairs, round by round and in order, the rows left over that agree in that round's columns."""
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
    """Maps old inputs to new ones: by name, by the file's name, by shared rows, or as both are empty."""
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


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Findings are `new`, `resolved` or `unchanged`; utterances are newly `dropped` or `recovered`.

    Rows are matched by their id and span, so editing, reordering and renaming manifests do no harm.
    """

    new: pd.DataFrame
    resolved: pd.DataFrame
    unchanged: pd.DataFrame
    dropped: pd.DataFrame
    recovered: pd.DataFrame

    @property
    def hours_dropped(self) -> float:
        return float(self.dropped["duration"].sum()) / 3600

    @property
    def hours_recovered(self) -> float:
        return float(self.recovered["duration"].sum()) / 3600

    @property
    def by_rule(self) -> pd.DataFrame:
        counts = {
            name: getattr(self, name)["rule"].value_counts() for name in ("new", "resolved", "unchanged")
        }
        return pd.DataFrame(counts).fillna(0).astype(int).sort_index()

    def __repr__(self) -> str:
        return f"{headline(self)}\n{self.by_rule}"

    def _repr_html_(self) -> str:
        return f"<p>{headline(self)}</p>{self.by_rule.to_html()}"


def headline(comparison: Comparison) -> str:
    dropped = amount({"utterances": len(comparison.dropped), "hours": comparison.hours_dropped})
    recovered = amount({"utterances": len(comparison.recovered), "hours": comparison.hours_recovered})
    return f"Newly dropped: {dropped}. Recovered: {recovered}."


def compare(old: Side, new: Side) -> Comparison:
    later_row = matched_rows(old, new)
    earlier_row = np.full(len(new.utterances), -1)
    earlier_row[later_row[later_row >= 0]] = np.flatnonzero(later_row >= 0)
    earlier = earlier_findings(old, new, later_row)

    is_kept, is_matched = new.utterances["kept"].to_numpy(bool), earlier_row >= 0
    was_kept = np.append(old.utterances["kept"].to_numpy(bool), False)[earlier_row]
    seen_before, is_open = earlier >= 0, ~new.findings["fixed"]
    return Comparison(
        new=new.findings[is_open & ~seen_before],
        resolved=old.findings[~old.findings["fixed"] & ~np.isin(np.arange(len(old.findings)), earlier)],
        unchanged=new.findings[is_open & seen_before],
        dropped=new.utterances[is_matched & was_kept & ~is_kept],
        recovered=new.utterances[is_matched & ~was_kept & is_kept],
    )


def earlier_findings(old: Side, new: Side, later_row: Positions) -> Positions:
    """Finds for each new finding the place of the same one in the old report, or -1."""
    inputs = matched_inputs(old, new, later_row)
    # An unmatched row of the old report gets a number that no row of the new one has.
    as_later = np.where(later_row >= 0, later_row, len(new.utterances) + np.arange(len(later_row)))
    before = _finding_keys(
        old.findings, as_later, {name: inputs.get(name, f"\0{name}") for name in old.inputs}
    )
    after = _finding_keys(new.findings, np.arange(len(new.utterances)), {name: name for name in new.inputs})
    earlier = _numbered(before).get_indexer(_numbered(after))

    # Of two duplicates the later one has the finding, so it passes to the other when they change places.
    partners = new.partners()
    passed = np.flatnonzero((earlier < 0) & (partners >= 0) & after["row"].isin(later_row))
    if len(passed):
        left = np.setdiff1d(np.arange(len(before)), earlier)
        swapped = after.iloc[passed].assign(row=partners[passed])
        earlier[passed] = np.append(left, -1)[_numbered(before.iloc[left]).get_indexer(_numbered(swapped))]
    return np.asarray(earlier)


def _finding_keys(findings: pd.DataFrame, rows: Positions, inputs: dict[str, str]) -> pd.DataFrame:
    """Keys each finding by its rule and its row, or else by its input and the file inside that."""
    row = np.append(rows, -1)[findings["row"].fillna(-1).to_numpy(int)]
    about_files = findings.loc[(row < 0) & findings["manifest"].notna(), ["manifest", "file"]]
    place = pd.Series("", findings.index, object)
    place[about_files.index] = [
        f"{inputs[manifest]}/{os.path.relpath(file, manifest)}"
        for manifest, file in about_files.itertuples(index=False)
    ]
    place = place.mask((row < 0) & (findings["rule"] == UNAPPLIED_DECISION), findings["message"])
    return pd.DataFrame({"row": row, "place": place, "rule": findings["rule"], "fixed": findings["fixed"]})


def _numbered(keys: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(keys.assign(nth=keys.groupby(list(keys)).cumcount()))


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
