from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

import click

from corpuslint.cli.options import with_options
from corpuslint.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from rich.text import Text

    from corpuslint.diagnose.triage import Diagnosis

_ROWS_SHOWN = 10
_STYLES = {"data": "bold red", "possibly-data": "bold yellow", "not-data": "bold green"}
_NO_MATCH = "No row of the report matches. Was it made with the same manifests, profile and labels?"
_NO_REPORT = "Run `corpuslint check`, then pass its output dir as --report to see the rows."
_UNKNOWN = (
    "unknown: the log has no failure that corpuslint knows. That does not clear the data; `corpuslint check`"
    " can."
)


def _lines(diagnoses: list["Diagnosis"], has_report: bool) -> Iterator["Text"]:
    from corpuslint.report.views.terminal import line

    for each in diagnoses:
        yield line((each.verdict.replace("-", " "), _STYLES[each.verdict]), f": {each.cause}")
        yield line(f"  Next: {each.advice}")
        for row in each.rows[:_ROWS_SHOWN]:
            yield line(f"  {row['manifest']}:{row['line'] or '?'}: {row['id']}")
        if len(each.rows) > _ROWS_SHOWN:
            yield line((f"  and {len(each.rows) - _ROWS_SHOWN:,} more; --format json lists them", "dim"))
        if each.names_rows and not each.rows:
            yield line((f"  {_NO_MATCH if has_report else _NO_REPORT}", "dim"))


@click.command("triage", short_help="Explain a training crash; show the rows that caused it.")
@click.argument("log", type=click.File("rb"), default="-")
@click.option(
    "--report",
    "directory",
    metavar="DIR",
    help="The output dir of a check of the same data, to list the guilty rows.",
)
@with_options("format")
def command(log: IO[bytes], directory: str | None, format: str | None) -> int:
    """Say of each failure in LOG, or stdin, whether the data is at fault, and what to do next.

    Exits with 1 if the data is or may be at fault.
    """
    from corpuslint.diagnose.triage import triage

    diagnoses = triage(log, directory)
    if format == "json":
        print_json(
            [
                {name: getattr(each, name) for name in ("verdict", "cause", "advice", "rows")}
                for each in diagnoses
            ]
        )
    else:
        print_lines(_lines(diagnoses, directory is not None))
    if not diagnoses:
        click.echo(_UNKNOWN, err=format == "json")
    return int(any(each.verdict != "not-data" for each in diagnoses))
