"""What each form of timed text is parsed into."""

from collections.abc import Sequence
from typing import NamedTuple

from corpuslint.formats.json_records import Malformed
from corpuslint.text.characters import is_unspaced


class Cue(NamedTuple):
    """A stretch of a recording, in seconds, with its words. One with a `problem` may have no times."""

    line: int | None
    start: float | None = None
    end: float | None = None
    text: str | None = None
    speaker: str | None = None
    problem: Malformed | None = None
    recording: str | None = None  # its name, in a file that covers several
    channel: int | None = None


class Tier(NamedTuple):
    """Subtitles and STM files have one tier, without a name."""

    cues: list[Cue]
    name: str = ""
    participant: str | None = None
    kind: str = ""  # ELAN's linguistic type
    parent: str | None = None


class Link(NamedTuple):
    """A recording that a file names as its own."""

    path: str
    origin: float = 0  # where the file's times start in it


class Annotations(NamedTuple):
    tiers: Sequence[Tier]
    links: Sequence[Link] = ()
    notes: Sequence[str] = ()  # for the summary, which says each once


def on_one_line(text: str) -> str:
    """A line break is layout. It parts words only in a script that has spaces."""
    joined = ""
    for line in filter(None, map(str.strip, text.split("\n"))):
        joined += line if not joined or (is_unspaced(joined[-1]) and is_unspaced(line[0])) else f" {line}"
    return joined
