"""The commands that open finished reports: `report`, `compare` and `explore`."""

import contextlib
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from corpuslint.cli.options import with_options
from corpuslint.cli.output import print_json, print_lines, print_summary
from corpuslint.errors import UsageError
from corpuslint.schema.wording import count

if TYPE_CHECKING:
    from corpuslint.api.report import Report


@click.command("explore")
@click.argument("directory", metavar="DIR")
@click.option("--port", type=int, default=0, metavar="N", help="The port on 127.0.0.1. Default: a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
@click.option("--decisions", metavar="FILE", help="The CSV file that holds the decisions.")
@click.option("--allow-remote", is_flag=True, help="Play the audio that the report has at URLs.")
def explore_command(
    directory: str, port: int, no_browser: bool, decisions: str | None, allow_remote: bool
) -> None:
    """See, hear and decide on the rows of a report, in a browser."""
    from corpuslint.explorer import start
    from corpuslint.text.characters import visible

    explorer = start(
        Path(directory), port=port, decisions=decisions, browser=not no_browser, allow_remote=allow_remote
    )
    with contextlib.suppress(KeyboardInterrupt):
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal must leave no clips behind
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        click.echo(explorer.url)
        click.echo("Open that URL in a browser. Ctrl-C stops the explorer.", err=True)
        if explorer.decisions:
            click.echo(visible(f"Decisions go to {explorer.decisions}. {explorer.caution}".strip()), err=True)
        explorer.wait()
    explorer.stop()


@click.command("compare")
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
@with_options("format")
def compare_command(old: str, new: str, format: str | None) -> None:
    """Print what changed between two reports."""
    from corpuslint.api.report import Report
    from corpuslint.report.compare import as_json, change_lines

    comparison = Report(old).compare(Report(new))
    return print_json(as_json(comparison)) if format == "json" else print_lines(change_lines(comparison))


@click.command("report", short_help="Print a finished run's summary, findings or data card.")
@click.argument("directory", metavar="DIR")
@click.option("--rule", metavar="NAME", help="Print every finding of this rule, with its id and transcript.")
@click.option(
    "--format",
    type=click.Choice(["text", "json", "csv", "markdown"]),
    default="text",
    help="csv gives the findings as a sheet to fill in with decisions, and markdown a data card.",
)
def report_command(directory: str, rule: str | None, format: str) -> None:
    """Print a finished run's summary, one rule's findings, a sheet for review or a data card."""
    from corpuslint.api.report import Report

    report = Report(directory)
    if format == "markdown":
        from corpuslint.report.views.card import data_card

        if rule is not None:
            raise UsageError("A data card is about the whole corpus, so it cannot go with --rule.")
        click.echo(data_card(report.directory).rstrip("\n"))
    elif rule is not None or format == "csv":
        _print_findings(report, rule, format)
    elif format == "json":
        print_json(report.summary)
    else:
        print_summary(report, directory)


def _print_findings(report: "Report", rule: str | None, format: str) -> None:
    from corpuslint.report.files import ReportFiles
    from corpuslint.report.views.sheet import write_findings
    from corpuslint.report.views.terminal import finding_for_a_person, finding_for_a_program

    if rule is not None:
        _explain_absence(report, rule)
    parts = ReportFiles(report.directory).findings_with_transcripts(rule)
    findings = (finding for part in parts for finding in part)
    if format == "json":
        print_json(findings)
    elif format == "text" and sys.stdout.isatty():
        print_lines(map(finding_for_a_person, findings))
    elif format == "text":
        sys.stdout.writelines(map(finding_for_a_program, findings))
    elif left_out := write_findings(sys.stdout, report.directory, parts):
        click.echo(
            f"Left out: {count(left_out, 'finding')} about whole files or rows without an id.", err=True
        )


def _explain_absence(report: "Report", rule: str) -> None:
    from corpuslint.rules import require_known

    require_known(rule, report.summary["by_rule"])
    if rule not in report.summary["by_rule"]:
        reasons = "".join(
            f" {each['utterances']:,} rows went unchecked: {each['reason']}."
            for each in report.summary["unchecked"]
            if each["rule"] == rule
        )
        state = "was switched off" if rule in report.summary["skipped_rules"] else "has no findings"
        click.echo(f"{rule} {state}.{reasons}", err=True)
