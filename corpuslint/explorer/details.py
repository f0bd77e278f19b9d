"""All that the app shows of one row."""

from typing import Any

from corpuslint.errors import CorpuslintError
from corpuslint.explorer.clips import LONGEST_SECONDS
from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.differences import differences
from corpuslint.explorer.listing import decisions_of, sentence, shown
from corpuslint.explorer.session import Opened
from corpuslint.explorer.tables import Tables
from corpuslint.model.findings import WARNING
from corpuslint.report.views import words
from corpuslint.report.views.alignment import aligned_words
from corpuslint.report.views.markup import direction, marked
from corpuslint.review.sheet import MAX_CELL
from corpuslint.rules import BUILT_IN
from corpuslint.store import version1

_MOST_FINDINGS, _MOST_PARTNERS = 50, 6
_SHOWN_ELSEWHERE = ("id", "transcript", "original_transcript", "heard", "kept", "rules", "decision")

Record = dict[str, Any]


class NoSuchRow(CorpuslintError):
    pass


def utterance_at(opened: Opened, row: int) -> Record:
    if not 0 <= row < opened.tables.rows:
        raise NoSuchRow(f"There is no row {row}: the report has {opened.tables.rows:,}, counted from 0.")
    return opened.selector.fetch([row], opened.tables.columns)[0]


def _findings(tables: Tables, row: int) -> list[Record]:
    """With what the evidence knows about each, and with those that a decision has settled."""
    found = tables.records("SELECT * FROM findings WHERE row = ? LIMIT ?", row, _MOST_FINDINGS)
    private = {}
    if found and tables.has("marks", "marks"):
        places = [each["file_row_number"] for each in found]
        statement = "SELECT * FROM marks WHERE file_row_number BETWEEN ? AND ?"
        private = {
            each["file_row_number"]: each for each in tables.records(statement, min(places), max(places))
        }
    findings = [
        {"marks": [] if each["fixed"] else version1.marks_in(each["message"])}
        | {"acceptable": each["severity"] == WARNING, "partner": None}
        | each
        | private.get(each["file_row_number"], {})
        | {"grade": "fixed" if each["fixed"] else each["severity"]}
        for each in found
    ]
    findings.sort(key=lambda each: ("error", "warning", "fixed").index(each["grade"]))
    if tables.has("accepted", "row"):
        settled = tables.records("SELECT * FROM accepted WHERE row = ? LIMIT ?", row, _MOST_FINDINGS)
        findings += [
            each | {"grade": "settled", "marks": [], "acceptable": False, "partner": None} for each in settled
        ]
    return findings


def _partners(tables: Tables, utterance: Record, findings: list[Record]) -> dict[int, str]:
    """The rows that it clashes with, and the rule, whichever of the two has the finding."""
    pairs = [(each["partner"], each["rule"]) for each in findings if each["partner"] is not None]
    if tables.has("marks", "partner"):
        statement = (
            "SELECT row, rule FROM findings WHERE file_row_number IN"
            " (SELECT file_row_number FROM marks WHERE partner = ? LIMIT ?)"
        )
        values = utterance["row"], _MOST_PARTNERS
    else:  # a report of an earlier release
        statement = "SELECT row, 'the same audio' FROM utterances WHERE audio_hash = ? LIMIT ?"
        values = utterance["audio_hash"], _MOST_PARTNERS
    pairs += sorted(tuple(each.values()) for each in tables.records(statement, *values))
    partners: dict[int, str] = {}
    for row, rule in sorted(pairs, key=lambda pair: pair[1] in BUILT_IN and "audio" not in pair[1]):
        if row != utterance["row"] and 0 <= row < tables.rows:
            partners.setdefault(row, rule)
    return dict(list(partners.items())[:_MOST_PARTNERS])


def _clip(utterance: Record) -> Record:
    """What a player is labelled with."""
    return {
        "row": utterance["row"],
        "id": shown(utterance["id"]),
        "place": shown(words.place({"file": utterance["manifest"], "line": utterance["line"]})),
        "kept": utterance["kept"],
        "text": shown(utterance["transcript"]),
        "direction": direction(utterance["transcript"]),
        "cut": f"Only the first {LONGEST_SECONDS // 3600} hours play."
        * ((utterance["duration"] or 0) > LONGEST_SECONDS),
    }


def _decision(utterance: Record, decided: Decided) -> Record:
    own = decisions_of(decided, [utterance["row"]]).get(utterance["row"], {})
    edit = own.get("transcript")
    is_new_text = edit is not None and edit != utterance["transcript"] and not decided.is_applied
    return {
        "action": own.get("decision"),
        "accepts": own.get("accepts") or [],
        "note": shown(own.get("note")),
        "waits": not decided.is_applied and (own.get("decision") != utterance.get("decision") or is_new_text),
        "edit": shown(edit, MAX_CELL) if is_new_text else None,
        "editable": edit or utterance["transcript"] or "",
    }


def _explained(finding: Record, rules: Record) -> Record:
    known = BUILT_IN.get(finding["rule"])
    rule = rules.get(finding["rule"]) or {"summary": known.summary if known else ""}
    return {
        "rule": finding["rule"],
        "grade": finding["grade"],
        "message": sentence(finding["message"]),
        "about": shown(" ".join(filter(None, map(rule.get, ("summary", "explanation", "remedy"))))),
        "acceptable": bool(finding["acceptable"]) and not finding["fixed"],
    }


def details(opened: Opened, row: int) -> Record:
    utterance, decided = utterance_at(opened, row), opened.desk.decided()
    findings, text = _findings(opened.tables, row), utterance["transcript"]
    partners = _partners(opened.tables, utterance, findings)
    missing = {entry["character"] for entry in opened.summary["missing_characters"]}
    heard, as_read = utterance.get("heard"), utterance["original_transcript"]
    placed = [] if decided.problem else aligned_words(opened.folder, utterance)
    return _clip(utterance) | {
        "runs": marked(
            text, {column for each in findings for column in each["marks"] or ()}, missing, MAX_CELL
        ),
        "asRead": None if as_read is None else marked(as_read, (), set(), MAX_CELL),
        "heard": None if heard is None else differences((text or "")[:MAX_CELL], heard[:MAX_CELL]),
        "words": [(shown(each.text), each.start, each.end) for each in placed],
        "findings": [_explained(each, opened.summary["by_rule"]) for each in findings],
        "decision": _decision(utterance, decided),
        "partners": [
            _clip(each) | {"why": partners[each["row"]]}
            for each in opened.selector.fetch(list(partners), opened.tables.columns)
        ],
        "facts": [
            (name, shown(value))
            for name, value in utterance.items()
            if value is not None and name not in _SHOWN_ELSEWHERE
        ],
    }
