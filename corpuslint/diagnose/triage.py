"""From the failures in a log to a verdict on each, and the rows of a report that caused it."""

import itertools
import os
from collections import defaultdict
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.diagnose.logs import Failure, find_failures, squeezed
from corpuslint.outputs.reports import read_summary
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Positions, mask

_PLACE = ["row", "manifest", "line", "id"]
_LONGEST_ROWS = 10


class Diagnosis(NamedTuple):
    verdict: str
    cause: str
    advice: str
    rows: list[dict[str, Any]]
    names_rows: bool  # whether a report could show rows for it


def triage(log: IO[bytes], report: str | None) -> list[Diagnosis]:
    files = ReportFiles(Path(report)) if report and read_summary(Path(report)) else None
    diagnoses = []
    for failure in find_failures(log):
        signature, names = failure.signature, list(failure.names)
        cause = signature["cause"].format(**failure.figures)
        if names:
            cause += f" The log names {names[0]}" + (
                f" and {len(names) - 1:,} more." if len(names) > 1 else "."
            )
        rows = _guilty_rows(failure, files) if files and "rows" in signature else []
        diagnoses.append(
            Diagnosis(signature["verdict"], cause, signature["advice"], rows, "rows" in signature)
        )
    return diagnoses


def _guilty_rows(failure: Failure, files: ReportFiles) -> list[dict[str, Any]]:
    choice = failure.signature["rows"]
    if isinstance(choice, list):
        return _rows_of_rules(choice, files)
    if choice == "named":
        rows = _named(list(failure.names), files)
        if not failure.names:
            return _rows_of_rules(failure.signature["fallback"], files)
    elif choice == "longest":
        seconds = files.numbers("duration")
        rows = np.argsort(-seconds, kind="stable")[: min(_LONGEST_ROWS, int((seconds > 0).sum()))]
    else:
        figures = failure.figures if choice == "figures" else {"frames": 0}
        rows = np.flatnonzero(
            np.logical_and.reduce([files.numbers(name) == value for name, value in figures.items()])
        )
    return files.utterances_at(rows).select(_PLACE).to_pylist()


def _rows_of_rules(rules: list[str], files: ReportFiles) -> list[dict[str, Any]]:
    places = (
        place
        for rule in rules
        for table in files.findings_of(rule)
        for place in table.select(_PLACE).to_pylist()
    )
    distinct = list({tuple(place.values()): place for place in places}.values())
    rows = np.unique([place["row"] for place in distinct if place["row"] is not None]).astype(np.intp)
    return [place for place in distinct if place["row"] is None] + files.utterances_at(rows).select(
        _PLACE
    ).to_pylist()


def _common_start(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))


def _named(names: list[str], files: ReportFiles) -> Positions:
    """A path in a log may be relative, or from inside a container: the rows that share most of its end."""
    columns = files.utterances.read(["id", "audio", "original_audio"])
    wanted = pa.array([os.path.basename(name) for name in names], pa.string())
    candidates: defaultdict[str, list[tuple[int, list[str]]]] = defaultdict(list)
    for column in columns.columns:
        rows = np.flatnonzero(mask(pc.is_in(pc.replace_substring_regex(column, r"^.*/|\s", ""), wanted)))
        for row, path in zip(rows.tolist(), column.take(rows).to_pylist(), strict=True):
            parts = squeezed(path).split("/")[::-1]
            candidates[parts[0]].append((row, parts))
    found: set[int] = set()
    for name in names:
        parts = name.split("/")[::-1]
        shared = [(_common_start(parts, others), row) for row, others in candidates[parts[0]]]
        found |= {row for count, row in shared if count == max(shared)[0]}
    return np.array(sorted(found), np.intp)
