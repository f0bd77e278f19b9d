"""The command `check`."""

import gc
import sys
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
    Hugging Face, LibriSpeech, clips beside text files), or shards (tar, Parquet, Arrow) as a folder, a glob
    or 'train-{000..127}.tar'. It may be a URL.
    """
    _keep_arrow_from_loading_pandas()
    from corpuslint.api.check import check
    from corpuslint.settings.config import resolve_options

    options = given(flags)
    settled = resolve_options(options, as_flags=True)
    gc.set_threshold(200_000)  # a check makes hardly any reference cycles
    report = check(inputs, **options)
    gc.freeze()  # so the collector need not look for any at exit either
    if settled.running.format == "json":
        print_json(report.summary)
    else:
        print_summary(report, settled.running.output)
    return int(report.summary["exit_status"])


class _NoPandas:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _keep_arrow_from_loading_pandas() -> None:
    """It looks for pandas at its first array, which takes a quarter of a short run, and then only at need."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
