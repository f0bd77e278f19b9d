"""The wav.scp command that gives one channel of a recording."""

import shlex

from corpuslint.audio.programs import refusal
from corpuslint.formats.commands.chain import extension
from corpuslint.formats.commands.interpreter import split_offset
from corpuslint.schema.effects import Opens


def channel_command(
    value: str,
    channel: int,
    container: str | None,
    codec: str | None,
    quirks: int | None,
    soundfile_share: float | None,
) -> str:
    """`value` is the recording's own. What sox cannot read goes first through a program that can."""
    is_command, in_archive = value.endswith("|"), split_offset(value)[0] != value
    before, source = (f"{value} ", "-") if is_command else ("", shlex.quote(value))
    may_be_joined = container in ("flac", "ogg") and 0 < (soundfile_share or 0) < 1

    def reads(program: str) -> bool:
        step = Opens(program, "wav" if is_command else extension(value))
        return container is None or not refusal(step, container, codec, quirks or 0, may_be_joined)

    remix = f"-t wav - remix {channel + 1} |"
    if reads("sox") and not in_archive:
        return f"{before}sox {'-t wav -' if is_command else source} {remix}"
    reader = (
        f"wav-copy {source} -" if in_archive or reads("wav-copy") else f"ffmpeg -v error -i {source} -f wav -"
    )
    return f"{before}{reader} | sox -t wav - {remix}"
