"""The command `segment`."""

from typing import Any

import click

from corpuslint.cli.options import Decorator, given, naming_the_config, with_options
from corpuslint.cli.output import print_json, print_lines
from corpuslint.settings.config import SEGMENT_DEFAULTS, SEGMENT_FLAGS, segment_options
from corpuslint.settings.options import TYPES


def _own_option(*names: str, help: str, **settings: Any) -> Decorator:
    default = str(SEGMENT_DEFAULTS[names[-1][2:].replace("-", "_")]).removesuffix(".0")
    return click.option(*names, help=f"{help}  [default: {default}]", **settings)


@click.command("segment", short_help="Cut long recordings into rows that fit their text.")
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@_own_option("-o", "--output", metavar="DIR", help="Where the two tables go.")
@_own_option("--max-duration", type=float, metavar="S", help="The longest that a segment may be.")
@_own_option("--min-duration", type=float, metavar="S", help="The shortest.")
@with_options(*(name for name in TYPES if name in SEGMENT_FLAGS))
@naming_the_config()
def segment_command(inputs: tuple[str, ...], **flags: Any) -> int:
    """Align each long recording with its text, and cut it in pauses.

    An INPUT is a recording beside its .txt file or its subtitles, a folder of those, or anything else that
    `check` reads. Rows that fit already pass through. It writes segments.csv, which `check` reads, and
    left-out.csv, with the speech and the text that are in no segment. Nothing is downloaded.
    """
    from corpuslint.api.segment import segment
    from corpuslint.report.views.segments import segment_lines

    options = given(flags)
    running = segment_options(options, as_flags=True).running
    summary = segment(inputs, **options).summary
    if running.format == "json":
        print_json(summary)
    else:
        print_lines(segment_lines(summary, running.output))
    return int(summary["exit_status"])
