"""The report as a whole, and a page of its rows, as the app shows them."""

import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.explorer import changes
from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.selection import WORST, View
from corpuslint.explorer.session import Opened
from corpuslint.explorer.tables import bits
from corpuslint.explorer.text import sentence, shown
from corpuslint.outputs.names import CLEAN
from corpuslint.outputs.schemas import UTTERANCE_COLUMNS
from corpuslint.report.views import words
from corpuslint.report.views.markup import direction
from corpuslint.schema.arrays import Mask, integers
from corpuslint.schema.decisions import UNAPPLIED_DECISION
from corpuslint.schema.wording import count

PAGE_ROWS = 50
_LISTED = ["id", "transcript", "duration", "kept"]
_LISTED_CHARACTERS, _MOST_REMARKS = 200, 100
_WORST_IF_HIGH = ("mismatch", "word_mismatch", "asr_mismatch", "cer", "clipped_fraction")


def decisions_of(decided: Decided, rows: list[int]) -> dict[int, dict[str, Any]]:
    own = decided.rows.filter(pc.is_in(decided.rows["row"], pa.array(rows, pa.int64())))
    return {each["row"]: each for each in own.to_pylist()}


def _history(opened: Opened, decided: Decided, tab: changes.Tab) -> dict[str, Any]:
    if decided.problem:
        return {"changes": None, "undo": None, "offer": ""}
    recorder = opened.desk.review.recorder
    with recorder.lock:
        timeline = recorder.timeline()
        undo, offer = changes.next_undo(timeline, tab), changes.offer(timeline)
        return {"changes": len(timeline.changes), "undo": undo, "offer": offer}


def _copies_line(opened: Opened) -> str:
    summary = opened.summary
    if not any(each["clean"] for each in summary["by_input"].values()):
        return "There is no clean copy."
    training = [os.path.join(opened.folder, path) for path in summary.get("train_on", ())]
    advice = f" Train on {', '.join(training[:3])}." if 0 < len(training) <= 3 else ""
    return f"The clean copies are in {opened.folder / CLEAN}.{advice}"


def overview(opened: Opened, name: str, caution: str, tab: changes.Tab) -> dict[str, Any]:
    summary, decided, file = opened.summary, opened.desk.decided(), shown(opened.desk.file)
    about_files = opened.tables.records(
        "SELECT rule, file, line, message FROM findings WHERE row IS NULL AND rule <> ? LIMIT ?",
        UNAPPLIED_DECISION,  # those of the file as it is now are listed instead
        _MOST_REMARKS,
    )
    paths = (each.get("train_on") or each["clean"] for each in summary["by_input"].values())
    copies = [os.path.join(opened.folder, path) for path in dict.fromkeys(paths) if path]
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
        "columns": {each.name: each.meaning for each in UTTERANCE_COLUMNS},
        "measures": opened.measures,
        "worstIfHigh": _WORST_IF_HIGH,
        "remarks": [
            (title, list(map(sentence, lines[:_MOST_REMARKS]))) for title, lines in remarks.items() if lines
        ],
        "urgent": len(summary["alerts"]) + len(decided.unapplied) + len(about_files),
        "file": file,
        "decisions": f"{count(len(decided.rows), 'decision')} in {os.path.basename(file)}",
        "digest": decided.digest,
        "applied": decided.is_applied,
        "problem": shown(decided.problem),
        "caution": shown(caution),
        "copies": shown(_copies_line(opened)),
    } | _history(opened, decided, tab)


def rows_in(opened: Opened, view: View, decided: Decided) -> Mask:
    return opened.selector.meeting(opened.selector.filters(view, decided))


def stamp_of(rows: Mask) -> str:
    """Stamps the rows of a view. A decision on them all brings it back, to show which were meant."""
    return xxhash.xxh3_64_hexdigest(bits(rows))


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
        "stamp": stamp_of(matching),
        "decided": int(np.count_nonzero(matching[integers(decided.rows["row"])])),
        "digest": decided.digest,
        "size": PAGE_ROWS,
        "extra": extra,
        "rows": list(map(listed, selector.fetch(rows, [*_LISTED, *extra]))),
    }
