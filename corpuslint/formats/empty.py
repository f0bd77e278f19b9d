"""A file with nothing in it, whose format cannot be known."""

from collections.abc import Iterator

import pyarrow.compute as pc

from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.writers.base import Destination, FileWriter, Writer
from corpuslint.settings.options import Reading


class Empty(Format):
    name = "empty"
    order = 100

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        file = candidate.text
        trimmed = (pc.binary_length(pc.utf8_trim_whitespace(block.texts)) for block in file.blocks())
        has_text = any(map(str.strip, file.head(50))) or any(pc.max(each).as_py() for each in trimmed)
        return None if has_text else iter(())

    def writer(self, destination: Destination) -> Writer:
        return FileWriter(destination)
