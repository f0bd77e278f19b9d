"""Printing results to stdout."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.text import Text

    from corpuslint.api.report import Report

_WIDTH_WHEN_PIPED = 160


def print_lines(lines: Iterable["Text"]) -> None:
    from rich.console import Console

    console = Console(soft_wrap=True, highlight=False)
    for line in lines:
        if console.is_terminal:
            console.print(line)
        else:
            sys.stdout.write(line.plain + "\n")


def print_json(document: Any) -> None:
    """Prints an iterator as a list without holding it, if it is the document or one of its values.

    Each of its items takes one line, which is also several times as fast as indenting it.
    """
    sys.stdout.writelines(_as_json(document, "\n"))
    sys.stdout.write("\n")


def _as_json(value: Any, margin: str) -> Iterator[str]:
    if isinstance(value, Iterator):
        before = "["
        for each in value:
            yield f"{before}{margin}  {json.dumps(each)}"
            before = ","
        yield f"{margin}]" if before == "," else "[]"
    elif isinstance(value, dict) and any(isinstance(each, Iterator) for each in value.values()):
        for number, (name, each) in enumerate(value.items()):
            yield f"{',' if number else '{'}{margin}  {json.dumps(name)}: "
            yield from _as_json(each, f"{margin}  ")
        yield margin + "}"
    else:
        yield json.dumps(value, indent=2).replace("\n", margin)


def print_summary(report: "Report", directory: str) -> None:
    from rich.console import Console

    from corpuslint.report.views.terminal import summary_lines

    print_lines(
        summary_lines(
            report.summary, directory, Console().width if sys.stdout.isatty() else _WIDTH_WHEN_PIPED
        )
    )
