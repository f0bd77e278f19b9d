"""All that the app shows of one row."""

from typing import Any

import xxhash

from corpuslint.decisions.file import MAX_CELL
from corpuslint.engine.rule import built_in_rules
from corpuslint.errors import CorpuslintError
from corpuslint.explorer import changes
from corpuslint.explorer.clips import LONGEST_SECONDS
from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.listing import decisions_of
from corpuslint.explorer.origins import Origin
from corpuslint.explorer.selection import GRADES
from corpuslint.explorer.session import Opened
from corpuslint.explorer.tables import Tables
from corpuslint.explorer.text import differences, sentence, shown
from corpuslint.report.outlook import Foreseen
from corpuslint.report.views import words
from corpuslint.report.views.alignment import labels, placed_words, transcript_runs
from corpuslint.report.views.markup import direction, marked
from corpuslint.schema.decisions import DROPPED_BY_REVIEW, UNAPPLIED_DECISION
from corpuslint.schema.findings import ERROR, WARNING

_MOST_FINDINGS, _MOST_PARTNERS = 50, 6
_SHOWN_ELSEWHERE = ("id", "transcript", "original_transcript", "heard", "kept", "rules", "decision")

Record = dict[str, Any]


class NoSuchRow(CorpuslintError):
    pass


def utterance_at(opened: Opened, row: int) -> Record:
    if not 0 <= row < opened.tables.rows:
        raise NoSuchRow(f"There is no row {row}: the report has {opened.tables.rows:,}, counted from 0.")
    return opened.selector.fetch([row], opened.tables.columns)[0]


def _key(utterance: Record) -> str:
    """Makes a key that names the row in a later run too."""
    as_read = utterance["original_transcript"]
    rest = utterance["manifest"], utterance["start"], utterance["transcript"] if as_read is None else as_read
    return f"{xxhash.xxh3_64_hexdigest(repr(rest).encode())} {utterance['id'] or ''}"


def row_with(opened: Opened, key: str) -> int | None:
    statement = (
        "SELECT row, manifest, id, start, transcript, original_transcript FROM utterances WHERE id = ?"
    )
    namesakes = opened.tables.records(statement, key.partition(" ")[2])
    return next((each["row"] for each in namesakes if _key(each) == key), None)


def _findings(tables: Tables, row: int) -> list[Record]:
    """Returns a row's findings with their private columns, and those that a decision has settled."""
    found = tables.records("SELECT * FROM findings WHERE row = ? LIMIT ?", row, _MOST_FINDINGS)
    places = [each["file_row_number"] for each in found] or [-1]
    statement = "SELECT * FROM marks WHERE file_row_number BETWEEN ? AND ?"
    private = {each["file_row_number"]: each for each in tables.records(statement, min(places), max(places))}
    findings = [
        each | private[each["file_row_number"]] | {"grade": "fixed" if each["fixed"] else each["severity"]}
        for each in found
    ]
    findings.sort(key=lambda each: GRADES.index(each["grade"]))
    settled = tables.records("SELECT * FROM accepted WHERE row = ? LIMIT ?", row, _MOST_FINDINGS)
    return findings + [each | {"grade": WARNING, "marks": [], "partner": None} for each in settled]


def _as_they_stand(
    findings: list[Record], foreseen: list[Foreseen] | None, unapplied: list[str]
) -> list[Record]:
    """Labels each finding with what the decisions make of it: `open`, `settled`, `outdated` or nothing."""
    if foreseen is None:
        return [each | {"standing": None, "acceptable": False} for each in findings]
    lasting = {each.rule: each for each in foreseen if each.message is None}
    of_edit = [each for each in foreseen if each.message is not None][:_MOST_FINDINGS]

    def marked_as(finding: Record, own: Foreseen | None) -> Record:
        standing = "outdated" if own is None else "settled" if own.is_settled else "open"
        is_moot = finding["grade"] == "fixed" or finding["rule"] == DROPPED_BY_REVIEW
        return finding | {
            "standing": None if is_moot else standing,
            "acceptable": bool(own and own.acceptable),
        }

    stated: list[tuple[Record, Foreseen | None]] = [
        (each._asdict() | {"grade": WARNING if each.acceptable else ERROR}, each) for each in of_edit
    ]
    superseded = {UNAPPLIED_DECISION, *(each.rule for each in of_edit)}
    stated += [(each, lasting.get(each["rule"])) for each in findings if each["rule"] not in superseded]
    in_vain = {"rule": UNAPPLIED_DECISION, "grade": WARNING, "standing": "open", "acceptable": False}
    return [marked_as(*each) for each in stated] + [in_vain | {"message": each} for each in unapplied]


def _partners(tables: Tables, utterance: Record, findings: list[Record]) -> dict[int, str]:
    """Returns the rows that it clashes with, and the rule, whichever of the two has the finding."""
    pairs = [(each["partner"], each["rule"]) for each in findings if each["partner"] is not None]
    statement = (
        "SELECT row, rule FROM findings WHERE file_row_number IN"
        " (SELECT file_row_number FROM marks WHERE partner = ? LIMIT ?)"
    )
    pairs += sorted(
        tuple(each.values()) for each in tables.records(statement, utterance["row"], _MOST_PARTNERS)
    )
    partners: dict[int, str] = {}
    for row, rule in sorted(pairs, key=lambda pair: pair[1] in built_in_rules() and "audio" not in pair[1]):
        if row != utterance["row"] and 0 <= row < tables.rows:
            partners.setdefault(row, rule)
    return dict(list(partners.items())[:_MOST_PARTNERS])


def _clip(utterance: Record, origin: Origin) -> Record:
    """Returns what a player is labelled with."""
    is_cut = (utterance["duration"] or 0) > LONGEST_SECONDS
    return {
        "row": utterance["row"],
        "id": shown(utterance["id"]),
        "place": shown(
            words.place({"file": origin.file or utterance["manifest"], "line": utterance["line"]})
        ),
        "kept": utterance["kept"],
        "text": shown(utterance["transcript"]),
        "direction": direction(utterance["transcript"]),
        "cut": f"Only the first {LONGEST_SECONDS // 3600} hours play." if is_cut else "",
    }


def _decision(utterance: Record, decided: Decided, has_unapplied: bool) -> Record:
    own = decisions_of(decided, [utterance["row"]]).get(utterance["row"], {})
    edit = own.get("transcript")
    is_new_text = edit is not None and edit != utterance["transcript"] and not decided.is_applied
    return {
        "action": own.get("decision"),
        "hasLines": bool(own) or has_unapplied,
        "note": shown(own.get("note")),
        "waits": not decided.is_applied and (own.get("decision") != utterance["decision"] or is_new_text),
        "edit": shown(edit, MAX_CELL) if is_new_text else None,
        "editable": edit or utterance["transcript"] or "",
    }


def _explained(finding: Record, rules: Record) -> Record:
    known = built_in_rules().get(finding["rule"])
    rule = rules.get(finding["rule"]) or {"summary": known.summary if known else ""}
    return {
        "rule": finding["rule"],
        "grade": finding["grade"],
        "message": sentence(finding["message"]),
        "about": shown(" ".join(filter(None, map(rule.get, ("summary", "explanation", "remedy"))))),
        "standing": finding["standing"],
        "acceptable": finding["acceptable"] and finding["standing"] == "open",
    }


def details(opened: Opened, row: int) -> Record:
    utterance, origin = utterance_at(opened, row), opened.origins.of(row)
    decided, standing = opened.desk.standing(row)
    unapplied = [f"Line {each.line}: {each.message}" for each in decided.unapplied if each.row == row]
    findings, text = _findings(opened.tables, row), utterance["transcript"]
    partners = _partners(opened.tables, utterance, findings)
    missing = {entry["character"] for entry in opened.summary["missing_characters"]}
    heard, as_read = utterance["heard"], utterance["original_transcript"]
    placed = placed_words(opened.folder, opened.summary, [utterance])[row]
    marks = {column for each in findings for column in each["marks"] or ()}
    facts = utterance | {"member": origin.member, "recording": origin.recording}
    return _clip(utterance, origin) | {
        "key": _key(utterance),
        "edition": opened.edition,
        "stamp": standing.stamp,
        "runs": transcript_runs(text, marks, missing, placed, MAX_CELL),
        "asRead": None if as_read is None else marked(as_read, (), set(), MAX_CELL),
        "heard": None if heard is None else differences((text or "")[:MAX_CELL], heard[:MAX_CELL]),
        "words": labels(text, placed),
        "findings": [
            _explained(each, opened.summary["by_rule"])
            for each in _as_they_stand(findings, standing.findings, unapplied[:_MOST_FINDINGS])
        ],
        "earlier": changes.earlier(standing.steps),
        "decision": _decision(utterance, decided, bool(unapplied)),
        "partners": [
            _clip(each, opened.origins.of(each["row"])) | {"why": partners[each["row"]]}
            for each in opened.selector.fetch(list(partners), opened.tables.columns)
        ],
        "facts": [
            (name, shown(value))
            for name, value in facts.items()
            if value is not None and name not in _SHOWN_ELSEWHERE
        ],
    }
