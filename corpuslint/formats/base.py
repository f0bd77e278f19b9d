"""What a manifest format provides: a reader that yields batches, and a writer that takes them."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.model.arrays import Array, conform, flat
from corpuslint.model.schema import ERROR, FAULTS
from corpuslint.settings.options import Reading
from corpuslint.text.census import utf8_bytes

if TYPE_CHECKING:
    from corpuslint.formats.textfile import TextFile


@dataclass
class Source:
    """One input, and all that its writer needs to know of it. Stored with the evidence as JSON."""

    given: str
    path: str
    name: str = ""  # of its clean copy
    role: str | None = None
    format: str = ""
    root: str = ""  # where its relative paths start
    columns: list[str] = field(default_factory=list)
    dialect: dict[str, Any] = field(default_factory=dict)
    recipe: dict[str, Any] = field(default_factory=dict)  # profile settings that the input brings
    digests: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    has_spans: bool = False
    rows: int = 0


class Part(NamedTuple):
    rows: pa.Table
    faults: pa.Table


class Faults:
    """Collects what a reader finds wrong."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._single: list[dict[str, Any]] = []
        self._tables: list[pa.Table] = []

    def add(self, rule: str, message: str, **fields: Any) -> None:
        self._single.append(
            {"rule": rule, "message": message, "severity": ERROR, "file": self._file} | fields
        )

    def add_many(self, rule: str, count: int, message: Any, **fields: Any) -> None:
        if count:
            defaults = {"rule": rule, "message": message, "severity": ERROR, "file": self._file}
            self._tables.append(conform(FAULTS, count, defaults | fields))

    def take(self) -> pa.Table:
        table = pa.concat_tables([pa.Table.from_pylist(self._single, FAULTS), *self._tables])
        self._single, self._tables = [], []
        return table


class Writer:
    """Writes the kept rows of one input.

    Batches have the columns of the judged rows, plus `path`: the audio path to write.
    """

    def add(self, rows: pa.Table) -> None:
        raise NotImplementedError

    def close(self) -> "Written":
        raise NotImplementedError


class Written(NamedTuple):
    usable: bool = True
    notes: tuple[str, ...] = ()


class Format:
    name = ""
    profile = "generic"  # the default for its inputs
    suffix = ""  # of a copy made by --to
    holds_spans = False
    read_by_pandas = False

    def read(self, source: Source, file: "TextFile", options: Reading) -> Iterator[Part] | None:
        """The file's rows, or None if it is not of this format. Fills in `source`."""
        return None

    def writer(self, source: Source, target: Path, final_folder: str) -> Writer:
        """`target` is staged, and will lie in `final_folder`. `source` may be of another format."""
        raise NotImplementedError


def open_output(target: Path) -> IO[bytes]:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.suffix.lower() == ".gz":
        return gzip.GzipFile(target, "wb", compresslevel=4, mtime=0)  # type: ignore[return-value]
    return target.open("wb")


def write_lines(file: IO[bytes], separator: str, *fields: Array) -> None:
    lines = pc.binary_join_element_wise(
        *fields[:-1], pc.binary_join_element_wise(fields[-1], "\n", ""), separator
    )
    if len(lines):
        file.write(utf8_bytes(flat(lines))[0].data)


def holds_any(column: Array, characters: str) -> bool:
    """A quick look at the raw bytes, to spare most columns a regular expression."""
    if not len(column):
        return False
    data = utf8_bytes(flat(column))[0].tobytes()
    return any(character.encode() in data for character in characters)


def csv_quoted(column: Array, delimiter: str) -> Array:
    column = pc.fill_null(column, "")
    if not holds_any(column, f'{delimiter}"\r\n'):
        return column
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(column, f'[{delimiter}"\r\n]'), quoted, column)
