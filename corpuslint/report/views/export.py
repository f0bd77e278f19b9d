"""The one-screen summary of `export`."""

import os
from collections.abc import Iterator

from rich.text import Text

from corpuslint.outputs.names import CARD_FILE, UNEXPORTED_FILE
from corpuslint.report.views.terminal import STYLES, line, some, spaced
from corpuslint.report.views.words import Summary, amount, duration
from corpuslint.schema.wording import count

_MOST_LINES = 14  # of one kind


def export_lines(summary: Summary, directory: str) -> list[Text]:
    return spaced(
        some(_parts(summary), _MOST_LINES),
        some(_absent(summary, directory), _MOST_LINES),
        some(map(line, summary["notes"]), _MOST_LINES),
        [line((each, STYLES["warning"])) for each in summary["caveats"]],
        _verdict(summary, directory),
    )


def _parts(summary: Summary) -> Iterator[Text]:
    column, whole = max(map(len, ["part", *summary["parts"]])), summary["exported"]
    unit = "hours" if whole["hours"] else "utterances"
    yield line((f"{'part':{column}} {'rows':>10} {'audio':>10} {'share':>7} {'speakers':>9}", "dim"))
    for name, part in summary["parts"].items():
        audio, speakers = duration(part["hours"]) if part["hours"] else "-", f"{part['speakers']:,}"
        figures = f" {part['utterances']:>10,} {audio:>10} {part[unit] / whole[unit]:>7.1%}"
        yield line((f"{name:{column}}", "bold"), f"{figures} {speakers if part['speakers'] else '-':>9}")


def _absent(summary: Summary, directory: str) -> Iterator[Text]:
    for flag, entry in summary["not_chosen"].items():
        yield line(f"Not chosen by {flag}: {amount(entry)}")
    for reason, entry in summary["left_out"].items():
        style = STYLES["error"] if entry["example"] else "bold"
        yield line("Left out as ", (reason, style), f": {amount(entry)}")
        yield from [line((f"  {entry['example']}", "dim"))] if entry["example"] else ()
    if summary["left_out"]:
        yield line(f"The rows that were left out are in {os.path.join(directory, UNEXPORTED_FILE)}")


def _verdict(summary: Summary, directory: str) -> Iterator[Text]:
    exported, total = summary["exported"], summary["total"]
    hours = f", {duration(exported['hours'])} of {duration(total['hours'])}" if total["hours"] else ""
    yield line(
        (f"Exported {exported['utterances']:,} of {count(total['utterances'], 'kept row')}{hours}.", "bold")
    )
    path = next(iter(summary["train_on"]), None)
    where = (
        f"Dataset: {directory}" if path is None else f"Train on {os.path.join(directory, path).rstrip('/')}"
    )
    yield line(f"{where}   Card: {os.path.join(directory, CARD_FILE)}")
