"""A batch of delimited records, by column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import find_name
from corpuslint.formats.reading import MAX_UNREAD
from corpuslint.formats.records import Layout, Records, RecordSplitter
from corpuslint.formats.spans import CLOCK, may_select_audio
from corpuslint.formats.textfile import TextFile
from corpuslint.model.arrays import holds_any, mask, only, parse_numbers, present


class Cells:
    """`numbers_anywhere` says whether the column of some names has a number in any batch of the file."""

    def __init__(
        self, records: Records, layout: Layout, numbers_anywhere: Callable[[tuple[str, ...]], bool]
    ) -> None:
        self.records, self.layout, self._numbers_anywhere = records, layout, numbers_anywhere
        self.problems = dict(records.problems)
        self.warnings: dict[int, str] = {}
        self.understood: set[int | None] = {layout.audio, layout.text}  # the columns that select the audio
        self._columns: dict[int, pa.Array] = {}

    def column(self, index: int) -> pa.Array:
        if index not in self._columns:
            self._columns[index] = pc.list_element(self.records.cells, index)
        return self._columns[index]

    def trimmed(self, index: int) -> pa.Array:
        return pc.ascii_trim_whitespace(self.column(index))

    def named(self, names: tuple[str, ...]) -> pa.Array | None:
        """Null where the cell is empty."""
        index = find_name(self.layout.columns, names)
        if index is None or index in (self.layout.audio, self.layout.text):
            return None
        column = self.trimmed(index)
        return only(mask(pc.not_equal(column, "")), column)

    def numbers(self, names: tuple[str, ...], required: bool = False) -> Any:
        column = self.named(names)
        if column is None:
            return None
        column = pc.replace_substring(column, ",", ".")
        values = parse_numbers(column)
        if holds_any(pc.fill_null(column, ""), ":"):
            clock = pc.extract_regex(column, f"^{CLOCK.pattern}$")
            hours, minutes, seconds = (parse_numbers(pc.struct_field(clock, index)) for index in range(3))
            values = np.where(np.isnan(values), 3600 * np.nan_to_num(hours) + 60 * minutes + seconds, values)
        if required and np.isnan(values).all() and not self._numbers_anywhere(names):
            return None  # a column of something else, such as dates
        for position in np.flatnonzero(np.isnan(values) & present(column) & required).tolist():
            message = f"Its {names[0]} is {column[position].as_py()!r}, which is not a number of seconds."
            self.problems.setdefault(position, ("malformed-row", message, ""))
        return values

    def unread(self) -> list[str]:
        """The columns with numbers that may select audio, apart from those that were understood."""
        columns = enumerate(self.layout.columns)
        suspects = [
            name for index, name in columns if index not in self.understood and may_select_audio(name)
        ]
        return [
            name.strip()
            for name in suspects[:MAX_UNREAD]
            if (values := self.numbers((name,))) is not None and not np.isnan(values).all()
        ]

    def first_line(self, rows: Any) -> int:
        return int(self.records.lines[np.argmax(rows)])


def has_numbers(file: TextFile, layout: Layout, names: tuple[str, ...]) -> bool:
    batches = RecordSplitter(layout, lambda *_: None).split(file.blocks())
    return any(not np.isnan(Cells(records, layout, bool).numbers(names)).all() for records in batches)
