"""A file with nothing in it, whose format cannot be known."""

from collections.abc import Iterator

from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.writing import Destination, FileWriter, Writer
from corpuslint.settings.options import Reading


class Empty(Format):
    name = "empty"
    order = 100

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        file = candidate.text
        lines = (line for block in file.blocks() for line in map(str, block.texts))
        has_text = any(map(str.strip, file.head(50))) or any(map(str.strip, lines))
        return None if has_text else iter(())

    def writer(self, destination: Destination) -> Writer:
        return FileWriter(destination)
