import os
from pathlib import Path
from typing import Any

import click

from corpuslint.cli.options import given, naming_the_config, with_options
from corpuslint.errors import UsageError
from corpuslint.text.characters import character_name, code_point


@click.command("alphabet")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "-o", "--output", "target", metavar="FILE", help="Write an alphabet file that DeepSpeech and Coqui load."
)
@with_options("normalize", "encoding", "audio_column", "text_column")
@naming_the_config()
def command(inputs: tuple[str, ...], target: str | None, **flags: Any) -> None:
    """Count the characters in use; write an alphabet file."""
    from corpuslint.diagnose.alphabet import count_characters, is_label
    from corpuslint.report.views.words import count, shown_character
    from corpuslint.settings.config import resolve_options
    from corpuslint.text.labels.alphabet import alphabet_text

    counts, read, skipped = count_characters(inputs, resolve_options(given(flags), as_flags=True))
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
    if target:
        labels = {" ", *filter(is_label, counts)}
        Path(target).write_bytes(alphabet_text(labels).encode())
        click.echo(f"Wrote {count(len(labels), 'label')} to {target}.", err=True)
