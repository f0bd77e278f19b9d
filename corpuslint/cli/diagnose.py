"""The commands that help to set a trainer up: `alphabet`, `preflight` and `triage`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from corpuslint.cli.options import given, naming_the_config, with_options
from corpuslint.cli.output import print_json, print_lines, print_summary
from corpuslint.errors import UsageError
from corpuslint.text.characters import character_name, code_point

if TYPE_CHECKING:
    from rich.text import Text

    from corpuslint.diagnose.triage import Diagnosis

_ROWS_SHOWN = 10
_STYLES = {"data": "bold red", "possibly-data": "bold yellow", "not-data": "bold green"}
_NO_MATCH = "No row of the report matches. Was it made with the same manifests, profile and labels?"
_NO_REPORT = "Run `corpuslint check`, then pass its output dir as --report to see the rows."
_UNKNOWN = (
    "unknown: the log has no failure that corpuslint knows. That does not clear the data; `corpuslint check`"
    " can."
)


def _lines(diagnoses: list["Diagnosis"], has_report: bool) -> Iterator["Text"]:
    from corpuslint.report.views.terminal import line

    for each in diagnoses:
        yield line((each.verdict.replace("-", " "), _STYLES[each.verdict]), f": {each.cause}")
        yield line(f"  Next: {each.advice}")
        for row in each.rows[:_ROWS_SHOWN]:
            yield line(f"  {row['manifest']}:{row['line'] or '?'}: {row['id']}")
        if len(each.rows) > _ROWS_SHOWN:
            yield line((f"  and {len(each.rows) - _ROWS_SHOWN:,} more; --format json lists them", "dim"))
        if each.names_rows and not each.rows:
            yield line((f"  {_NO_MATCH if has_report else _NO_REPORT}", "dim"))


@click.command("triage", short_help="Explain a training crash; show the rows that caused it.")
@click.argument("log", type=click.File("rb"), default="-")
@click.option(
    "--report",
    "directory",
    metavar="DIR",
    help="The output dir of a check of the same data, to list the guilty rows.",
)
@with_options("format")
def triage_command(log: IO[bytes], directory: str | None, format: str | None) -> int:
    """Say of each failure in LOG, or stdin, whether the data is at fault, and what to do next.

    Exits with 1 if the data is or may be at fault.
    """
    from corpuslint.diagnose.triage import triage

    diagnoses = triage(log, directory)
    if format == "json":
        print_json(
            [
                {name: getattr(each, name) for name in ("verdict", "cause", "advice", "rows")}
                for each in diagnoses
            ]
        )
    else:
        print_lines(_lines(diagnoses, directory is not None))
    if not diagnoses:
        click.echo(_UNKNOWN, err=format == "json")
    return int(any(each.verdict != "not-data" for each in diagnoses))


@click.command(
    "preflight",
    short_help="Check the data that a DeepSpeech or Coqui command names.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- CMD...")
@with_options()
@naming_the_config()
def preflight_command(words: tuple[str, ...], **flags: Any) -> int:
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


@click.command("alphabet")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "-o",
    "--output",
    "target",
    metavar="FILE",
    help="Write an alphabet file for DeepSpeech and Coqui, or NAME.json for Hugging Face's CTC models.",
)
@with_options("fix", "unsafe_fixes", "normalize", "encoding", "audio_column", "text_column")
@naming_the_config()
def alphabet_command(inputs: tuple[str, ...], target: str | None, **flags: Any) -> None:
    """Count the characters in use; write an alphabet or a vocabulary."""
    from corpuslint.diagnose.alphabet import count_characters, is_label, vocabulary_text
    from corpuslint.report.views.words import count, shown_character
    from corpuslint.settings.config import resolve_options
    from corpuslint.text.labels.alphabet import alphabet_text

    options = resolve_options(given(flags), as_flags=True)
    counts, read, skipped = count_characters(inputs, options)
    if target and os.path.exists(target) and any(os.path.samefile(target, path) for path in read):
        raise UsageError(f"Writing {target} would replace an input. Choose another file.")
    for character, times in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        remark = "" if is_label(character) else "  (left out: `corpuslint check` reports it as a fault)"
        click.echo(
            f"{times:>12,}  {code_point(character):7} {shown_character(character):4}"
            f" {character_name(character)}{remark}"
        )
    if skipped:
        click.echo(f"{count(skipped, 'row')} could not be read; `corpuslint check` says why.", err=True)
    if options.fixing.replacements and not options.fixing.fix:
        click.echo("As in `corpuslint check`, the config's [replacements] apply only with --fix.", err=True)
    if target:
        labels = {" ", *filter(is_label, counts)}
        as_text = vocabulary_text if target.lower().endswith(".json") else alphabet_text
        Path(target).write_bytes(as_text(labels).encode())
        click.echo(f"Wrote {count(len(labels), 'label')} to {target}.", err=True)
