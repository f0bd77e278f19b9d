"""The one-screen summary. Lines are rich `Text`, so nothing from a corpus is ever read as markup."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from rich.text import Text

from corpuslint.report.views import words
from corpuslint.report.views.words import Summary
from corpuslint.schema.decisions import DROPPED_BY_REVIEW
from corpuslint.text.characters import visible

STYLES = {"error": "bold red", "warning": "yellow", "fixed": "green"}
_MAX_INPUTS, _MAX_NOTES, _MAX_CHARACTERS, _MAX_NEWS = 5, 6, 24, 5
_RULES_WITH_ROOM = 7  # up to this many, each example has a line of its own
_MAX_RULE_LINES = 28


def line(*parts: str | tuple[str, str]) -> Text:
    return Text.assemble(
        *((visible(part[0]), part[1]) if isinstance(part, tuple) else visible(part) for part in parts)
    )


def _cropped(text: Text, width: int) -> Text:
    text.truncate(width, overflow="ellipsis")
    return text


def some(lines: Iterable[Text], most: int, indent: str = "") -> list[Text]:
    lines = list(lines)
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], line((f"{indent}and {len(lines) - most + 1} more, in summary.json", "dim"))]


def spaced(*sections: Iterable[Text]) -> list[Text]:
    """Puts an empty line between the sections that have any."""
    return [each for section in map(list, sections) if section for each in (Text(), *section)][1:]


def summary_lines(summary: Summary, directory: str, width: int) -> list[Text]:
    unchecked = [line("  ", each) for each in words.unchecked_lines(summary)]
    return spaced(
        some(_inputs(summary), _MAX_INPUTS),
        some([line(("! ", STYLES["error"]), (alert, "bold")) for alert in summary["alerts"]], _MAX_NOTES),
        _rules(summary, width),
        [
            *_labels(summary),
            *([line(("Not checked", "bold")), *some(unchecked, _MAX_NOTES, "  ")] if unchecked else []),
            *some([line((note, "dim")) for note in summary["notes"]], _MAX_NOTES),
        ],
        _news(summary, width),
        _verdict(summary, directory),
    )


def _inputs(summary: Summary) -> Iterator[Text]:
    column = min(max(map(len, summary["by_input"])), 40)
    for given, entry in summary["by_input"].items():
        facts = [f"profile {entry['profile']}", entry["labels"], *filter(None, [entry["role"]])]
        kept = f"  {entry['kept']['utterances']:,} of {entry['total']['utterances']:,} kept  "
        yield line((given.ljust(column), "bold"), kept, (", ".join(facts), "dim"))


def _rules(summary: Summary, width: int) -> Iterator[Text]:
    rules = summary["by_rule"]
    if not rules:
        return
    column = max(map(len, rules))
    yield line((f"{'':8}{'rule':{column}} {'rows':>9} {'lost':>9}", "dim"))
    lines = []
    for name, entry in rules.items():
        grade, example = words.grade(entry), entry["example"]
        rows, milder = words.rows_of_grade(entry), words.milder_findings(entry)
        lost = words.duration(entry["dropped"]["hours"]) if entry["dropped"]["hours"] else "-"
        label = (f"{'review':8}", "cyan") if name == DROPPED_BY_REVIEW else (f"{grade:8}", STYLES[grade])
        head = line(label, (f"{name:{column}}", "bold"), f" {rows:>9} {lost:>9}")
        head += line(f"  and {milder}" if milder else "")
        if len(rules) <= _RULES_WITH_ROOM:
            lines.append(head)
            lines += [
                _cropped(line((f"{'':8}{words.place(each)}: {each['message']}", "dim")), 3 * width)
                for each in (example, *entry.get("further_examples", ()))
            ]
        else:
            place = words.place(example | {"file": os.path.basename(example["file"])})
            lines.append(_cropped(head + line((f"  {place}: {_without_folders(example)}", "dim")), width))
    yield from some(lines, _MAX_RULE_LINES)


def _without_folders(example: dict[str, Any]) -> str:
    found = example["found"] or ""
    return example["message"].replace(found, os.path.basename(found) if os.path.isabs(found) else found, 1)


def _labels(summary: Summary) -> Iterator[Text]:
    if missing := summary["missing_characters"]:
        listed = [
            f"{words.shown_character(each['character'])} {each['code_point']} ×{each['count']:,}".strip()
            for each in missing[:_MAX_CHARACTERS]
        ]
        more = (
            f", and {len(missing) - len(listed)} more in summary.json" if len(missing) > len(listed) else ""
        )
        yield line(("Missing from the labels: ", "bold"), ", ".join(listed) + more)
    if len(rates := summary["sample_rates"]) > 1:
        common = sorted(rates.items(), key=lambda item: -item[1])[:8]
        yield line(("Sample rates: ", "bold"), ", ".join(f"{rate} Hz ×{rows:,}" for rate, rows in common))
    if vocabulary := words.vocabulary_line(summary):
        yield line(vocabulary)


def _news(summary: Summary, width: int) -> Iterator[Text]:
    if not (entry := summary.get("baseline")):
        return
    yield line((words.baseline_line(summary), "bold"))
    for example in entry["examples"][:_MAX_NEWS]:
        yield _cropped(line("  ") + finding_line(example), 2 * width)
    if (more := entry["errors"] + entry["warnings"] - _MAX_NEWS) > 0:
        rules = ", ".join(f"{name} ×{number:,}" for name, number in entry["by_rule"].items())
        yield line((f"  and {more:,} more. In all: {rules}", "dim"))


def _copies(summary: Summary, directory: str) -> Iterator[str]:
    """Says where the copies are. "Train on" is said only of one path that has all the training rows."""
    training = [os.path.join(directory, path) for path in summary.get("train_on", ())]
    copies = {entry["clean"] for entry in summary["by_input"].values() if entry["clean"]}
    if len(training) == 1:
        yield f"Train on {training[0]}"
    elif 1 < len(training) <= _MAX_INPUTS:
        yield f"Training copies: {', '.join(training)}"
    elif copies and summary["kept"]["utterances"]:
        shared = os.path.commonpath(copies) + ("/" if len(copies) > 1 else "")
        yield f"Clean: {os.path.join(directory, shared)}"


def _verdict(summary: Summary, directory: str) -> Iterator[Text]:
    if decided := words.decisions_line(summary):
        yield line(decided)
    worst = "error" if words.error_count(summary) else "warning" if summary["warnings"] else ""
    style = STYLES.get(worst, "bold green")
    yield line((words.findings_line(summary), style), " ", (words.kept_line(summary), "bold"))
    if fixable := words.fixable_line(summary):
        yield line(fixable)
    report = os.path.join(directory, "" if summary["settings"]["no_html"] else "report.html")
    yield line("   ".join([*_copies(summary, directory), f"Report: {report}"]))


def _about(finding: dict[str, Any]) -> list[tuple[str, str]]:
    is_fixed = finding.get("fixed", False)
    return [
        (f"{words.place(finding)}: ", "bold"),
        (finding["rule"], STYLES["fixed" if is_fixed else finding["severity"]]),
        (f"{' (fixed)' * is_fixed}: {finding['message']}", ""),
    ]


def finding_line(finding: dict[str, Any]) -> Text:
    return line(*_about(finding))


def _cells(finding: dict[str, Any]) -> list[tuple[str, str]]:
    return [] if finding["row"] is None else [(finding["id"] or "", "dim"), (finding["transcript"] or "", "")]


def finding_for_a_person(finding: dict[str, Any]) -> Text:
    return Text("\n    ").join([finding_line(finding), *map(line, _cells(finding))])


def finding_for_a_program(finding: dict[str, Any]) -> str:
    """Gives one line, with tabs before the id and the transcript."""
    cells = ["".join([text for text, _ in _about(finding)]), *(text for text, _ in _cells(finding))]
    return "\t".join(map(visible, cells)) + "\n"
