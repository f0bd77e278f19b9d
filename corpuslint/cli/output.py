"""Printing results to stdout."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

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
    click.echo(json.dumps(document, indent=2))


def print_summary(report: "Report", directory: str) -> None:
    from rich.console import Console

    from corpuslint.report.views.terminal import summary_lines

    print_lines(
        summary_lines(
            report.summary, directory, Console().width if sys.stdout.isatty() else _WIDTH_WHEN_PIPED
        )
    )
