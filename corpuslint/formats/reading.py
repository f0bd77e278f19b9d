"""What a reader fills in, and what it yields."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Numbers, declared, numbers, schema_of, with_columns
from corpuslint.schema.columns import columns_of
from corpuslint.schema.findings import DRAFT_COLUMNS, ERROR
from corpuslint.schema.rows import READ_COLUMNS, batch_rows
from corpuslint.settings.profile import Document

TRAIN, HELD_OUT = "train", "held-out"
MAX_UNREAD, _MAX_UNCARRIED = 20, 1000


class Dialect(msgspec.Struct):
    """What a format notes about an input for its writer. Each format declares its own subclasses.

    The names of the fields are stored in the evidence. A new field needs a default, for older reports.
    """


_D = TypeVar("_D", bound=Dialect)


@dataclass(frozen=True)
class Recipe:
    """The settings that the trainer of an input has beside it."""

    file: str | None = None  # that states them. Without one, the trainer's defaults hold
    changes: Document = field(default_factory=dict)  # to the trainer's profile


@dataclass
class Input:
    """One manifest or folder, and all that its writer needs to know of it. Stored with the evidence."""

    given: str
    path: str
    name: str = ""  # of its clean copy
    role: str | None = None
    format: str = ""
    root: str = ""  # where its relative paths start
    columns: list[str] = field(default_factory=list)  # the names of its rows' `cells`
    dialect: Mapping[str, object] = field(default_factory=dict)  # the stored fields of its `Dialect` records
    recipe: Recipe | None = None
    digests: dict[str, str] = field(default_factory=dict)  # of the files that were read
    notes: list[str] = field(default_factory=list)
    has_spans: bool = False
    rows: int = 0
    is_to_be_cut: bool = False  # so no trainer will read it as it is
    folder: str = ""  # the one that was named, where the copy is laid out as in that
    roles_by_split: bool = False  # its `split` column gives each row's role
    splits: list[str] = field(default_factory=list)  # as `roles.parts_of` calls those in that column
    split_column: str | None = None  # as the input calls it
    blank_split: str | None = None  # which of those has the rows that name none
    named: str | None = None  # the word in its name that gives a role
    unread: list[str] = field(default_factory=list)  # columns that may select audio, and were not understood
    uncarried: list[str] = field(default_factory=list)  # columns that --to cannot take along
    split: str | None = None  # that its store names, for the rows that name none
    files: list[str] = field(default_factory=list)  # its shards, if it has any. `path` may be their pattern
    routes: list[str] = field(default_factory=list)  # if only these files of its folder are to be read
    missing: list[str] = field(default_factory=list)  # the shards that it ought to have too
    stamps: dict[str, list[int | None]] = field(default_factory=dict)  # of files too large for a digest
    listening: list[dict[str, Any]] = field(default_factory=list)  # the models that its rows taught

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        input, recipe = cls(**stored), stored.get("recipe")
        input.recipe = Recipe(**recipe) if recipe else None
        return input

    def shown(self, path: str) -> str:
        """Names one of its files by the route that the user typed."""
        here, typed = self.path, self.given.rstrip("/")
        while not f"{path}/".startswith(f"{here}/"):
            if not here.strip("/") or os.path.basename(here) != os.path.basename(typed) != "":
                return path
            if not typed:
                return os.path.relpath(path)
            here, typed = os.path.dirname(here), os.path.dirname(typed)
        return (typed + path[len(here) :]) if typed else path[len(here) + 1 :]

    def dialect_as(self, kind: type[_D]) -> _D:
        """Returns the record of this kind. It is built anew at each call, so keep it outside of loops."""
        return msgspec.convert(self.dialect, kind)

    def note_dialect(self, record: Dialect) -> None:
        """Stores a record. One input can have several, as long as their fields have different names."""
        others = {key: value for key, value in self.dialect.items() if key not in record.__struct_fields__}
        self.dialect = others | msgspec.to_builtins(record)

    def note_unread(self, *columns: str) -> None:
        self.unread = sorted({*self.unread, *columns})[:MAX_UNREAD]

    def note_uncarried(self, *columns: str) -> None:
        self.uncarried = list(dict.fromkeys([*self.uncarried, *columns]))[:_MAX_UNCARRIED]


class Found(NamedTuple):
    """An input that has several files, or a split. Its paths start as that of the folder did."""

    path: str  # names it: a file, a folder, or the `series.pattern_of` its shards
    files: Sequence[str] = ()
    split: str | None = None
    missing: Sequence[str] = ()  # beyond the gaps in the numbers of `files`, which are found anyway
    dialects: Sequence[Dialect] = ()  # what its folder has told the format
    notes: Sequence[str] = ()


class Parsed(NamedTuple):
    """A batch of rows, and drafts of findings for what the reader found wrong with them or the file."""

    rows: pa.Table = schema_of(READ_COLUMNS).empty_table()
    problems: pa.Table = schema_of(DRAFT_COLUMNS).empty_table()


def gathered(batches: Iterable[Parsed]) -> Iterator[Parsed]:
    """Joins small batches, such as those of shards, since every stage spends a fixed time on each."""
    rows, problems, count = list[pa.Table](), list[pa.Table](), 0
    for batch in batches:
        if count + len(batch.rows) > batch_rows():
            yield Parsed(*(pa.concat_tables(each).combine_chunks() for each in (rows, problems)))
            rows, problems, count = [], [], 0
        rows.append(batch.rows)
        problems.append(with_columns(batch.problems, {"position": pc.add(batch.problems["position"], count)}))
        count += len(batch.rows)
    if rows:
        yield Parsed(*(pa.concat_tables(each).combine_chunks() for each in (rows, problems)))


class Problems:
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
            self._tables.append(declared(DRAFT_COLUMNS, count, defaults | fields))

    def take(self) -> pa.Table:
        table = pa.concat_tables(
            [pa.Table.from_pylist(self._single, schema_of(DRAFT_COLUMNS)), *self._tables]
        )
        self._single, self._tables = [], []
        return table


SLACK_SECONDS = 0.051  # a declared length may be rounded to a tenth
USUAL_RATE = 16_000  # stands in where no audio is opened


class _InSamples(NamedTuple):
    """Times that an input gives in samples. They are seconds only once the audio's rate is known."""

    start_sample: Annotated[int, "Where a span starts, if the input counts in samples."]
    stop_sample: Annotated[int, "Where it ends."]
    stated_samples: Annotated[int, "The row's length, likewise."]


SAMPLE_COLUMNS = columns_of(_InSamples)
SPAN_IN_SECONDS = {"start_sample": "start", "stop_sample": "end"}
LENGTH_IN_SECONDS = {"stated_samples": "declared_duration"}


def in_seconds(rows: pa.Table, rates: Numbers, names: dict[str, str]) -> dict[str, Numbers]:
    """A row without a rate, or without such a time, keeps the seconds that it has."""
    measured = {
        name: numbers(rows[counted]) / np.where(rates > 0, rates, np.nan) for counted, name in names.items()
    }
    return {name: np.where(np.isnan(new), numbers(rows[name]), new) for name, new in measured.items()}
