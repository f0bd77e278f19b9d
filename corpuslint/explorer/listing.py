"""The report as a whole, and a page of its rows, as the app shows them."""

import math
import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.session import Opened
from corpuslint.explorer.view import WORST, View
from corpuslint.model.arrays import Mask
from corpuslint.model.decisions import UNAPPLIED_DECISION
from corpuslint.model.wording import count
from corpuslint.report.views import words
from corpuslint.report.views.markup import by_direction, direction
from corpuslint.store.schemas import UTTERANCE_COLUMNS
from corpuslint.text.characters import visible

PAGE_ROWS = 50
_LISTED = ["id", "transcript", "duration", "kept"]
_LISTED_CHARACTERS, _MOST_CHARACTERS, _MOST_REMARKS = 200, 2000, 100


def shown(value: Any, most: int = _MOST_CHARACTERS) -> str:
    """Any cell, as text that cannot act on what surrounds it."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"
    text = "" if value is None else str(value)
    return visible(text[:most]) + "…" * (len(text) > most)


def sentence(text: str) -> list[str]:
    return by_direction(shown(text))


def decisions_of(decided: Decided, rows: list[int]) -> dict[int, dict[str, Any]]:
    own = decided.rows.filter(pc.is_in(decided.rows["row"], pa.array(rows, pa.int64())))
    return {each["row"]: each for each in own.to_pylist()}


def overview(opened: Opened, name: str) -> dict[str, Any]:
    summary, decided, file = opened.summary, opened.desk.decided(), shown(opened.desk.file)
    about_files = opened.tables.records(
        "SELECT rule, file, line, message FROM findings WHERE row IS NULL AND rule <> ? LIMIT ?",
        UNAPPLIED_DECISION,  # those of the file as it is now are listed instead
        _MOST_REMARKS,
    )
    paths = (each.get("train_on") or each["clean"] for each in summary["by_input"].values())
    copies = [os.path.join(name, path) for path in dict.fromkeys(paths) if path]
    remarks = {
        "Alerts": summary["alerts"],
        "Decisions that have no effect": [
            f"Line {each.line}: {each.message}" for each in decided.unapplied[:_MOST_REMARKS]
        ],
        "Findings about whole files": [
            f"{words.place(each)}: {each['rule']}: {each['message']}" for each in about_files
        ],
        "Not checked": words.unchecked_lines(summary),
        "Notes": summary["notes"],
        "Clean copies": copies,
    }
    return {
        "edition": opened.edition,
        "name": shown(name),
        "headline": f"{words.kept_line(summary)} {words.findings_line(summary)}",
        "columns": {
            each.name: each.meaning for each in UTTERANCE_COLUMNS if each.name in opened.tables.columns
        },
        "measures": opened.measures,
        "remarks": [
            (title, list(map(sentence, lines[:_MOST_REMARKS]))) for title, lines in remarks.items() if lines
        ],
        "urgent": len(summary["alerts"]) + len(decided.unapplied) + len(about_files),
        "file": file,
        "decisions": f"{count(len(decided.rows), 'decision')} in {os.path.basename(file)}",
        "digest": decided.digest,
        "applied": decided.is_applied,
        "problem": shown(decided.problem),
    }


def rows_in(opened: Opened, view: View, decided: Decided) -> Mask:
    return opened.selector.meeting(opened.selector.filters(view, decided.rows))


def page(opened: Opened, view: View) -> dict[str, Any]:
    selector, decided = opened.selector, opened.desk.decided()
    matching = rows_in(opened, view, decided)
    rows = selector.page(view, matching, decided.rows, PAGE_ROWS)
    extra = [] if view.sort in (WORST, "decision", "rules", *_LISTED) else [view.sort]
    grades, decisions = selector.findings.grades_of(rows), decisions_of(decided, rows)

    def listed(utterance: dict[str, Any]) -> dict[str, Any]:
        decision = decisions.get(utterance["row"], {})
        text = decision.get("transcript") or utterance["transcript"]
        return {
            "row": utterance["row"],
            "id": shown((utterance["id"] or "")[-_LISTED_CHARACTERS:]),
            "transcript": shown(text, _LISTED_CHARACTERS),
            "direction": direction(text),
            "duration": "" if utterance["duration"] is None else f"{utterance['duration']:.1f}",
            "kept": utterance["kept"],
            "rules": list(grades[utterance["row"]].items()),
            "decision": decision.get("decision"),
            "extra": [shown(utterance[name], _LISTED_CHARACTERS) for name in extra],
        }

    return {
        "edition": opened.edition,
        "total": int(np.count_nonzero(matching)),
        "size": PAGE_ROWS,
        "extra": extra,
        "rows": list(map(listed, selector.fetch(rows, [*_LISTED, *extra]))),
    }
