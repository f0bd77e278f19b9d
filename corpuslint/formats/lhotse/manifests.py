"""The records of a Lhotse manifest, each as one line of JSON."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import Oddities
from corpuslint.formats.json_records import MAX_NESTING, head_of
from corpuslint.formats.reading import Problems
from corpuslint.formats.textfile import TextFile
from corpuslint.schema.arrays import mask
from corpuslint.schema.rows import batch_rows

MAX_RECORD_BYTES = 64 << 20  # one cut may hold the alignments of a whole talk
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


class Records(NamedTuple):
    lines: list[int]
    texts: pa.Array  # each is one line
    invalid: dict[int, str]  # by line: where it stops being UTF-8


class Manifest:
    def __init__(self, path: str, shown: str, encoding: str | None) -> None:
        self.file = TextFile(path, shown, encoding, MAX_RECORD_BYTES, salvages=True)
        self.is_array = head_of(path).startswith("[")
        self._is_unclosed = False

    def batches(self) -> Iterator[Records]:
        if self.is_array:
            elements = self._elements()
            while batch := list(itertools.islice(elements, batch_rows())):
                lines, texts, reasons = zip(*batch, strict=True)
                invalid = {line: why for line, why in zip(lines, reasons, strict=True) if why}
                yield Records(list(lines), pa.array(texts, pa.string()), invalid)
            return
        for block in self.file.blocks():
            filled = np.flatnonzero(mask(pc.not_equal(pc.ascii_trim_whitespace(block.texts), "")))
            if len(filled):
                yield Records((block.first + filled).tolist(), block.texts.take(filled), block.invalid)

    def _elements(self) -> Iterator[tuple[int, str, str | None]]:
        """A broken element of an indented array reaches to the next that is indented like it."""
        blocks = list(self.file.blocks())
        invalid = {line: why for block in blocks for line, why in block.invalid.items()}
        text = "\n".join("\n".join(block.texts.to_pylist()) for block in blocks).rstrip()
        decoder, line, end = json.JSONDecoder(strict=False), 1, 0
        position = text.find("[") + 1
        while (start := _BETWEEN_RECORDS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            if start == len(text) - 1 and text[start] == "]":
                return
            line += text.count("\n", end, start)
            try:
                position = decoder.scan_once(text, start)[1]  # type: ignore[attr-defined]
            except RecursionError:
                limit = f"this JSON is nested over {MAX_NESTING} deep, the limit for a record"
                raise UsageError(f"{self.file.shown}:{line}: {limit}.") from None
            except (ValueError, StopIteration):
                indent = text[text.rfind("\n", 0, start) + 1 : start]
                following = text.find(f"\n{indent}{{", start) if not indent.strip() else -1
                position = len(text) if following < 0 else following
            element, end = text[start:position], start
            lines = range(line, line + element.count("\n") + 1) if invalid else ()
            yield line, re.sub(r"\n\s*", " ", element), next(filter(None, map(invalid.get, lines)), None)
        self._is_unclosed = not text.endswith("]")

    def report(self, problems: Problems) -> None:
        """What is wrong with the file as a whole, once all of it has been read. `problems` name it."""
        file, oddities = self.file, Oddities()
        if damage := file.damage or ("its array is never closed" if self._is_unclosed else None):
            message = f"It is cut short or damaged, and later records are lost: {damage}. Fetch it again."
            problems.add("damaged-shard", message)
        if file.bom:
            oddities.add("a byte order mark", 1)
        oddities.report(file, problems, "Lhotse")
