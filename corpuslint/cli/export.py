"""The command `export`."""

from typing import Any

import click

from corpuslint.cli.options import with_options
from corpuslint.cli.output import print_json, print_lines


@click.command("export", short_help="Merge a report's kept rows into one dataset, and split it.")
@click.argument("report", metavar="REPORT")
@click.option(
    "-o", "--output", metavar="DIR", required=True, help="A new folder, or that of an earlier export."
)
@with_options("to")
@click.option(
    "--split", metavar="SHARES", help="Shares of the hours, as in train=90,dev=5,test=5 or dev=10h."
)
@click.option("--where", metavar="QUERY", help='Only these rows, as in "loss < 3 and duration <= 20".')
@click.option("--hours", type=float, metavar="N", help="Only a sample of so many hours of training rows.")
@click.option("--seed", type=int, metavar="N", help="Which split and sample.  [default: 0]")
@click.option("--sample-rate", type=int, metavar="HZ", help="Convert the audio that has another rate.")
@with_options("output_paths", "workers", "no_progress", "format")
def export_command(report: str, output: str, format: str | None, **flags: Any) -> int:
    """Write the kept rows of all inputs of a check as one dataset, with a data card.

    Without --to, its format is the one that the check was given, or else csv.

    With --split, no two parts share a speaker, a recording or audio. Rows that were held out stay held out,
    and a later export to the same folder moves no row between training and a held-out part.
    """
    from corpuslint.api.report import Report
    from corpuslint.report.views.export import export_lines

    summary = Report(report).export(output, **flags).summary
    if format == "json":
        print_json(summary)
    else:
        print_lines(export_lines(summary, output))
    return int(summary["exit_status"])
