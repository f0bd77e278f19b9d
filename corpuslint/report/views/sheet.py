"""A report's findings as a sheet. With its actions filled in, it is a file of decisions."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from corpuslint.review.finding import Finder
from corpuslint.review.sheet import COLUMNS, MAX_CELL, Cells, write_records
from corpuslint.review.subjects import Subjects
from corpuslint.store.evidence import Evidence
from corpuslint.store.names import EVIDENCE
from corpuslint.text.characters import visible

_COLUMNS = (*COLUMNS[:4], "severity", "message", *COLUMNS[4:])


def write_findings(file: TextIO, folder: Path, parts: Iterable[list[dict[str, Any]]]) -> int:
    """Returns the number of findings that were left out, as they are about no row that has an id."""
    finder, left_out = Finder(Subjects(Evidence.load(folder / EVIDENCE))), 0

    def records() -> Iterator[Cells]:
        nonlocal left_out
        for findings in parts:
            keys = finder.cells_of(each["row"] for each in findings if each["row"] is not None)
            left_out += sum(each["row"] not in keys for each in findings)
            yield from (keys[each["row"]] | _cells(each) for each in findings if each["row"] in keys)

    file.write("\N{BYTE ORDER MARK}")
    write_records(file, _COLUMNS, records())
    return left_out


def _cells(finding: dict[str, Any]) -> Cells:
    text = visible(re.sub(r"[\t\r\n]+", " ", finding["transcript"] or ""))
    return {
        "transcript": text if len(text) <= MAX_CELL else "",  # a cut one would lose words in an edit
        "rule": finding["rule"],
        "severity": "fixed" if finding["fixed"] else finding["severity"],
        "message": visible(finding["message"])[:MAX_CELL],
    }
