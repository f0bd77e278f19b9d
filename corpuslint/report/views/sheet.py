"""A report's findings as a sheet. With its actions filled in, it is a file of decisions."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from corpuslint.decisions.file import COLUMNS, MAX_CELL, Cells, with_warnings, write_records
from corpuslint.decisions.matching import Finder
from corpuslint.decisions.rows import Subjects
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.report.files import ReportFiles
from corpuslint.text.characters import visible

_COLUMNS = (*COLUMNS[:4], "severity", "message", *COLUMNS[4:])


def write_findings(file: TextIO, folder: Path, parts: Iterable[list[dict[str, Any]]]) -> int:
    """Returns the number of findings that were left out, as they are about no row that has an id."""
    finder, files, left_out = Finder(Subjects(Evidence.load(folder / EVIDENCE))), ReportFiles(folder), 0

    def records() -> Iterator[Cells]:
        nonlocal left_out
        for findings in parts:
            keys = finder.cells_of(each["row"] for each in findings if each["row"] is not None)
            left_out += sum(each["row"] not in keys for each in findings)
            rules = _rules_of(files, keys)
            for each in (each for each in findings if each["row"] in keys):
                yield with_warnings(keys[each["row"]], rules[each["row"]]) | _cells(each)

    file.write("\N{BYTE ORDER MARK}")
    write_records(file, _COLUMNS, records())
    return left_out


def _rules_of(files: ReportFiles, rows: Iterable[int]) -> dict[int, list[str]]:
    """Returns each row's rules, which a `keep` accepts if its `rule` is emptied."""
    table = files.utterances_at(np.fromiter(rows, np.intp), ["row", "rules"])
    return dict(zip(table["row"].to_pylist(), table["rules"].to_pylist(), strict=True))


def _cells(finding: dict[str, Any]) -> Cells:
    text = visible(re.sub(r"[\t\r\n]+", " ", finding["transcript"] or ""))
    return {
        "transcript": text if len(text) <= MAX_CELL else "",  # a cut one would lose words in an edit
        "rule": finding["rule"],
        "severity": "fixed" if finding["fixed"] else finding["severity"],
        "message": visible(finding["message"])[:MAX_CELL],
    }
