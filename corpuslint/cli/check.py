from typing import Any

import click

from corpuslint.cli.options import given, with_options
from corpuslint.cli.output import print_json, print_summary


@click.command("check", short_help="Lint manifests and Kaldi data dirs.")
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@with_options()
def command(inputs: tuple[str, ...], **flags: Any) -> int:
    """Lint each INPUT, and write a report and clean copies.

    An INPUT is a CSV, TSV or JSON Lines manifest, a Kaldi data dir or a Common Voice release folder.
    """
    from corpuslint.api import check
    from corpuslint.cli.startup import lean_process
    from corpuslint.settings.config import resolve_options

    options = given(flags)
    settled = resolve_options(options, as_flags=True)
    with lean_process(on_cluster=settled.running.scheduler is not None):
        report = check(inputs, **options)
    if settled.running.format == "json":
        print_json(report.summary)
    else:
        print_summary(report, settled.running.output)
    return int(report.summary["exit_status"])
