"""Manifests that are one JSON document: an array of records, or an object of them by id."""

import functools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.json_records import MAX_NESTING, missing_key, syntax_error
from corpuslint.formats.junk import Junk
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.tables.jsonl import JsonLines, JsonWriter
from corpuslint.formats.textfile import Lines, TextFile
from corpuslint.formats.writers.base import Destination, FileWriter, Writer, Written
from corpuslint.schema.arrays import Positions
from corpuslint.schema.rows import batch_rows
from corpuslint.settings.options import Reading

MAX_BYTES = 1 << 30  # it is parsed in memory
_BLANKS = re.compile(r"\s*")
_LINE_BREAK = re.compile(r"\s*\n\s*")
_OPENING = re.compile(r'\[\s*(\{\s*"|\]$)')
_GOES_ON_AS_LINES = re.compile(r"\[.*\]\s*\n\s*[\[{]")
_DECODER = json.JSONDecoder(parse_int=str)  # only the ends of values are sought here


class Member(NamedTuple):
    line: int
    key: str | None
    text: str  # its value, on one line


def members_of(text: str) -> Iterator[Member]:
    """Raises JSONDecodeError where the document stops being valid. A comma after the last is forgiven."""

    def skipped(position: int, mark: str = "") -> int:
        position = _BLANKS.match(text, position).end()  # type: ignore[union-attr]
        if not text.startswith(mark, position):
            raise json.JSONDecodeError(f"Expecting '{mark}'", text, position)
        return skipped(position + 1) if mark else position

    closing = "]" if text.startswith("[", position := skipped(0)) else "}"
    position, line, counted, key = skipped(position + 1), 1, 0, None
    while not text.startswith(closing, position):
        line, counted = line + text.count("\n", counted, position), position
        if closing == "}":
            key, end = _DECODER.raw_decode(text, position)
            position, key = skipped(end, ":"), str(key)
        end = _DECODER.raw_decode(text, position)[1]
        yield Member(line, key, _LINE_BREAK.sub(" ", text[position:end]))
        position = skipped(end) if text.startswith(closing, skipped(end)) else skipped(end, ",")
    if skipped(position + 1) < len(text):
        raise json.JSONDecodeError("Extra data", text, skipped(position + 1))


class Document(TextFile):
    """To a reader of JSON Lines, each member is a line. Those are numbered from 1."""

    def __init__(self, input: Input, options: Reading) -> None:
        super().__init__(input.path, input.given, options.encoding, MAX_BYTES)
        self._invalid: dict[int, str] = {}

    @functools.cached_property
    def members(self) -> list[Member]:
        pieces, size, invalid = [], 0, False
        for block in super().blocks():
            if (size := size + block.texts.nbytes) > MAX_BYTES:
                raise UsageError(
                    f"{self.shown} is over 1 GiB, the limit for one JSON document. Use JSON Lines."
                )
            pieces.append("\n".join(block.texts.to_pylist()))
            invalid |= bool(block.invalid)
        text = "\n".join(pieces)
        pieces.clear()
        members, junk = [], Junk(self.shown)
        try:
            # Bad bytes have been spelled as \xff, which is no escape of JSON.
            for each in members_of(re.sub(r"(\\\\)|\\x(..)", _escaped, text) if invalid else text):
                members.append(each)
                is_record = each.text[0] == "{" and '"' in each.text
                junk.count(not is_record, is_record, "Each must be a JSON object with keys.")
        except json.JSONDecodeError as error:
            why = syntax_error(error)
            raise UsageError(f"{self.shown}:{error.lineno}: this is not valid JSON: {why}.") from None
        except RecursionError:
            raise UsageError(f"{self.shown} is nested over {MAX_NESTING} deep, the limit for JSON.") from None
        if invalid:
            why = "It holds bytes that are not UTF-8. Retype them, or pass --encoding."
            self._invalid = {at: why for at, each in enumerate(members, 1) if "\\\\x" in each.text}
        # Where all share one line, a record's number says more.
        if len(members) > 1 and members[0].line == members[-1].line:
            return [each._replace(line=number) for number, each in enumerate(members, 1)]
        return members

    def blocks(self) -> Iterator[Lines]:
        for start in range(0, len(self.members), batch_rows()):
            texts = [each.text for each in self.members[start : start + batch_rows()]]
            invalid = {at: why for at, why in self._invalid.items() if start < at <= start + len(texts)}
            yield Lines(start + 1, pa.array(texts, pa.string()), invalid)

    def source_lines(self, numbers: Positions) -> Positions:
        return np.array([self.members[number - 1].line for number in numbers.tolist()], np.intp)


def _escaped(found: re.Match[str]) -> str:
    return found[1] or f"\\\\x{found[2]}"


class DocumentWriter(Writer):
    """`brackets` enclose the members, of which each takes one line."""

    def __init__(self, destination: Destination, brackets: str) -> None:
        super().__init__(destination)
        self._file, self._closing = FileWriter(destination, brackets[0].encode()), brackets[1]
        self._separator = "\n"

    def append(self, rendered: list[str]) -> None:
        self._file.append(self._file.packed((self._separator + ",\n".join(rendered)).encode()))
        self._separator = ",\n"

    def close(self) -> Written:
        self._file.append(self._file.packed(f"\n{self._closing}\n".encode()))
        return Written()


class JsonArray(JsonLines):
    """It is one array of records, which are read as those of JSON Lines are."""

    name = "json"
    order = 93  # before any format that reads the file as lines

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not _OPENING.match(candidate.head) or _GOES_ON_AS_LINES.match(candidate.head):
            return None
        candidate.text = document = Document(input, options)
        if not document.members:
            return iter(())
        if (batches := super().read(input, candidate, options)) is None and type(self) is JsonArray:
            raise missing_key(document, options)
        return batches

    def claims(self, keys: list[str], audio: str | None) -> bool:
        return audio is not None

    def writer(self, destination: Destination) -> Writer:
        return ArrayWriter(JsonWriter(destination))


class ArrayWriter(DocumentWriter):
    def __init__(self, lines: JsonWriter) -> None:
        self._lines = lines
        super().__init__(lines.destination, "[]")

    def render(self, rows: pa.Table) -> list[str]:
        return self._lines.lines(rows)
