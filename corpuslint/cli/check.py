"""The command `check`."""

from typing import Any

import click

from corpuslint.cli.options import given, naming_the_config, with_options
from corpuslint.cli.output import print_json, print_summary


@click.command("check", short_help="Lint manifests and corpus folders.")
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@with_options()
@naming_the_config()
def check_command(inputs: tuple[str, ...], **flags: Any) -> int:
    """Lint each INPUT, and write a report and clean copies.

    An INPUT is a manifest (CSV, TSV, JSON, xlsx, Parquet, Lhotse), a corpus folder (Kaldi, Common Voice,
    Hugging Face, LibriSpeech, clips beside text files), timed text beside its recording (SRT, WebVTT,
    TextGrid, ELAN, STM), or shards (tar, Parquet, Arrow) as a folder, a glob or 'train-{000..127}.tar'.
    It may be a URL.
    """
    from corpuslint.api.check import check
    from corpuslint.settings.config import resolve_options

    options = given(flags)
    settled = resolve_options(options, as_flags=True)
    report = check(inputs, **options)
    if settled.running.format == "json":
        print_json(report.summary)
    else:
        print_summary(report, settled.running.output)
    return int(report.summary["exit_status"])
