import sys
from typing import TYPE_CHECKING

import click

from corpuslint.cli.output import print_json, print_lines, print_summary
from corpuslint.errors import UsageError
from corpuslint.schema.wording import count

if TYPE_CHECKING:
    from corpuslint.api.report import Report


@click.command("report", short_help="Print a finished run's summary, findings or data card.")
@click.argument("directory", metavar="DIR")
@click.option("--rule", metavar="NAME", help="Print every finding of this rule, with its id and transcript.")
@click.option(
    "--format",
    type=click.Choice(["text", "json", "csv", "markdown"]),
    default="text",
    help="csv gives the findings as a sheet to fill in with decisions, and markdown a data card.",
)
def command(directory: str, rule: str | None, format: str) -> None:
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
    from corpuslint.report.views.terminal import finding_with_text

    if rule is not None:
        _explain_absence(report, rule)
    parts = ReportFiles(report.directory).findings_with_transcripts(rule)
    findings = (finding for part in parts for finding in part)
    if format == "json":
        print_json(list(findings))
    elif format == "text":
        between = "\n    " if sys.stdout.isatty() else "\t"  # a program gets one line for each finding
        print_lines(finding_with_text(finding, between) for finding in findings)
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
