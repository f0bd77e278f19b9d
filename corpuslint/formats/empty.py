"""A file with nothing in it, whose format cannot be known."""

from collections.abc import Iterator
from pathlib import Path

from corpuslint.formats.base import Format, Part, Source, Writer
from corpuslint.formats.jsonl import JsonWriter
from corpuslint.formats.textfile import TextFile
from corpuslint.settings.options import Reading


class Empty(Format):
    name = "empty"

    def read(self, source: Source, file: TextFile, options: Reading) -> Iterator[Part] | None:
        lines = (line for block in file.blocks() for line in map(str, block.texts))
        has_text = any(map(str.strip, file.head(50))) or any(map(str.strip, lines))
        return None if has_text else iter(())

    def writer(self, source: Source, target: Path, final_folder: str) -> Writer:
        return JsonWriter(source, target)
