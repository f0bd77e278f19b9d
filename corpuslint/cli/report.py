import click

from corpuslint.cli.options import with_options
from corpuslint.cli.output import print_json, print_lines, print_summary


@click.command("report")
@click.argument("directory", metavar="DIR")
@click.option("--rule", metavar="NAME", help="Print every finding of this rule.")
@with_options("format")
def command(directory: str, rule: str | None, format: str | None) -> None:
    """Print a finished run's summary, or one rule's findings."""
    from corpuslint.api.report import Report

    report = Report(directory)
    if rule is None:
        return print_json(report.summary) if format == "json" else print_summary(report, directory)

    from corpuslint.report.files import ReportFiles
    from corpuslint.report.views.terminal import finding_line
    from corpuslint.rules import require_known

    require_known(rule, report.summary["by_rule"])
    findings = (
        finding for table in ReportFiles(report.directory).findings_of(rule) for finding in table.to_pylist()
    )
    if rule not in report.summary["by_rule"]:
        reasons = "".join(
            f" {each['utterances']:,} rows went unchecked: {each['reason']}."
            for each in report.summary["unchecked"]
            if each["rule"] == rule
        )
        state = "was switched off" if rule in report.summary["skipped_rules"] else "has no findings"
        click.echo(f"{rule} {state}.{reasons}", err=True)
    return print_json(list(findings)) if format == "json" else print_lines(map(finding_line, findings))
