import shlex
from typing import Any

import click

from corpuslint.cli.options import given, naming_the_config, with_options
from corpuslint.cli.output import print_json, print_lines, print_summary


@click.command(
    "preflight",
    short_help="Check the data that a DeepSpeech or Coqui command names.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- CMD...")
@with_options()
@naming_the_config()
def command(words: tuple[str, ...], **flags: Any) -> int:
    """Check the flags and the data of a DeepSpeech or Coqui training command. CMD is never run.

    Ends by printing the same command, pointed at the clean manifests. Options override what CMD implies.
    """
    from rich.text import Text

    from corpuslint.diagnose.preflight import preflight
    from corpuslint.report.views.terminal import STYLES, line

    result = preflight(list(words), given(flags))
    if result.options.running.format == "json":
        summary = result.report.summary if result.report else None
        remarks = [remark._asdict() for remark in result.remarks]
        print_json(
            {"release": result.release, "remarks": remarks, "summary": summary, "command": result.command}
        )
        return result.exit_status
    print_lines([line((result.release, "bold"), f": {result.why}")])
    print_lines(
        line((f"{severity:8}", STYLES.get(severity, "dim")), message) for severity, message in result.remarks
    )
    if result.report:
        print_lines([Text()])
        print_summary(result.report, result.options.running.output)
    if result.command:
        has_errors = any(remark.severity == "error" for remark in result.remarks)
        lead = "Once the flags above are mended, train" if has_errors else "Train"
        print_lines(
            [Text(), line((f"{lead} on the clean manifests with:", "bold")), line(shlex.join(result.command))]
        )
    return result.exit_status
