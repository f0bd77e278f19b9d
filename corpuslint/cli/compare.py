import click

from corpuslint.cli.options import with_options
from corpuslint.cli.output import print_json, print_lines


@click.command("compare")
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
@with_options("format")
def command(old: str, new: str, format: str | None) -> None:
    """Print what changed between two reports."""
    from corpuslint.api.report import Report
    from corpuslint.report.changes import as_json, change_lines

    comparison = Report(old).compare(Report(new))
    return print_json(as_json(comparison)) if format == "json" else print_lines(change_lines(comparison))
