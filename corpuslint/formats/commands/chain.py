"""What the programs of a command add up to, and the argument types that they share."""

import os
import re
from dataclasses import dataclass, field

from corpuslint.schema.effects import Reads, Step
from corpuslint.schema.locations import Decoding

_SECONDS = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,6}):)?(\d{1,9}\.?\d*|\.\d+)")
_AS_IT_SAYS = Decoding()


class Opaque(Exception):
    """Only a shell could say what this command gives."""


@dataclass
class Chain:
    source: str = ""
    offset: int | None = None  # of the source in its archive
    decoding: Decoding = _AS_IT_SAYS
    steps: list[Step] = field(default_factory=list)

    def read(self, name: str, containers: str | None = None) -> None:
        """The first program reads a file, and each later one its standard input."""
        if (name == "-") != bool(self.source):
            raise Opaque
        self.source = self.source or name
        if containers:
            self.steps.append(Reads(containers, None))


def extension(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


def seconds(text: str) -> float:
    match = _SECONDS.fullmatch(text)
    if match is None:
        raise Opaque
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3])


def count(text: str, most: int = 1024) -> int:
    if not 0 < int(text) <= most:
        raise Opaque
    return int(text)


def hertz(text: str) -> int:
    value = float(text.removesuffix("k")) * (1000 if text.endswith("k") else 1)
    if not 1 <= value <= 768_000:
        raise Opaque
    return round(value)
