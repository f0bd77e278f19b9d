"""The phrases that the terminal, the page and the cards share."""

from typing import Any

from corpuslint.schema.wording import count
from corpuslint.text.characters import is_invisible, is_odd_space

Summary = dict[str, Any]
_RULES_NAMED = 3
_COUNTS = {"warning": "warnings", "fixed": "fixed"}


def duration(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.1f} min" if hours * 3600 >= 120 else f"{hours * 3600:.1f} s"


def share(part: float, whole: float) -> str:
    """Formats a share as a percentage, which is never rounded to none or to all."""
    if not whole:
        return "–"
    percent = 100 * part / whole
    return "< 0.1%" if 0 < percent < 0.1 else "> 99.9%" if 99.9 < percent < 100 else f"{percent:.1f}%"


def amount(entry: dict[str, Any]) -> str:
    return count(entry["utterances"], "row") + (f" ({duration(entry['hours'])})" if entry["hours"] else "")


def place(finding: dict[str, Any]) -> str:
    return finding["file"] + (f":{finding['line']}" if finding["line"] else "")


def grade(entry: dict[str, Any]) -> str:
    return "error" if entry["errors"] else "warning" if entry["warnings"] else "fixed"


def rows_of_grade(entry: dict[str, Any]) -> str:
    """Says how many rows have the rule's worst grade, or "file" if only whole files do."""
    worst = grade(entry)
    rows = (
        entry["dropped"]["utterances"]
        if worst == "error"
        else min(entry[_COUNTS[worst]], entry["utterances"])
    )
    return f"{rows:,}" if rows else "file"


def milder_findings(entry: dict[str, Any]) -> str:
    """Says what the rule has besides its worst grade, such as "23 fixed"."""
    counts = [count(entry["warnings"], "warning")] if entry["errors"] and entry["warnings"] else []
    if entry["fixed"] and grade(entry) != "fixed":
        counts.append(f"{entry['fixed']:,} fixed")
    return ", ".join(counts)


def kept_line(summary: Summary) -> str:
    kept, total = summary["kept"], summary["total"]
    hours = f", {duration(kept['hours'])} of {duration(total['hours'])}" if total["hours"] else ""
    declared = summary["kept_unchecked"]["hours"]
    unmeasured = (
        f" ({duration(declared)} declared, not measured)"
        if declared and summary["settings"]["depth"] != "header"
        else ""
    )
    return f"Kept {kept['utterances']:,} of {count(total['utterances'], 'row')}{hours}{unmeasured}."


def error_count(summary: Summary) -> int:
    """Counts the errors, without those of rows that a decision drops."""
    return int(summary["errors"] - (summary.get("decisions") or {}).get("settled_errors", 0))


def decisions_line(summary: Summary) -> str:
    if not (entry := summary.get("decisions")):
        return ""
    faults = entry["settled_errors"] - entry["drop"]  # each has one for the decision itself
    elsewhere = entry.get("other_inputs", 0)
    with_faults = f" with {count(faults, 'error')}" if faults > 0 else ""
    parts = {
        f"{count(entry['drop'], 'row')} dropped{with_faults}": entry["drop"],
        f"{entry['edit']:,} edited": entry["edit"],
        f"{entry['keep']:,} kept": entry["keep"],
        f"{count(entry['settled_warnings'], 'warning')} settled": entry["settled_warnings"],
        f"{count(entry['unapplied'], 'line')} not applied": entry["unapplied"],
        f"{count(elsewhere, 'line')} for inputs that were not checked": elsewhere,
    }
    return f"Decisions in {entry['file']}: {', '.join(filter(parts.get, parts)) or 'none'}."


def baseline_line(summary: Summary) -> str:
    if not (entry := summary.get("baseline")):
        return ""
    news = f"{count(entry['errors'], 'new error')}, {count(entry['warnings'], 'new warning')}"
    return f"Against the baseline {entry['directory']}: {news if entry['by_rule'] else 'nothing new'}."


def findings_line(summary: Summary) -> str:
    fixed = f", {summary['fixed']:,} fixed" if summary["fixed"] else ""
    return f"{count(error_count(summary), 'error')}, {count(summary['warnings'], 'warning')}{fixed}."


def fixable_line(summary: Summary) -> str:
    offers = [
        f"--{level.replace('_', '-')} would save {amount(entry)}"
        for level, entry in summary["fixable"].items()
        if entry["utterances"]
    ]
    return "; ".join(offers) + "." if offers else ""


def unchecked_lines(summary: Summary) -> list[str]:
    """Returns one line for each reason, the one that concerns most rows first."""
    by_reason: dict[str, list[dict[str, Any]]] = {}
    for entry in sorted(summary["unchecked"], key=lambda entry: -entry["utterances"]):
        by_reason.setdefault(entry["reason"], []).append(entry)
    lines = []
    for reason, entries in by_reason.items():
        names = [entry["rule"] for entry in entries]
        rules = ", ".join(names) if len(names) <= _RULES_NAMED else f"{len(names)} rules"
        lines.append(f"{rules} on {count(entries[0]['utterances'], 'row')}: {reason}")
    if skipped := summary["skipped_rules"]:
        lines.append(
            f"{', '.join(skipped) if len(skipped) <= _RULES_NAMED else f'{len(skipped)} rules'}: switched off"
        )
    return lines


def missing_characters(summary: Summary) -> set[str]:
    return {entry["character"] for entry in summary["missing_characters"]}


def shown_character(character: str) -> str:
    return "" if is_invisible(character) or is_odd_space(character) else f"'{character}'"


def vocabulary_line(summary: Summary, most: int = 8) -> str:
    entry = summary["out_of_vocabulary"]
    if not entry:
        return ""
    words = ", ".join(f"{word[:30]} ×{times:,}" for word, times in list(entry["most_common"].items())[:most])
    return (
        f"Out of vocabulary: {entry['unknown']:,} of {count(entry['words'], 'word')} ({entry['rate']:.2%})"
        + (f": {words}" if words else ".")
    )
