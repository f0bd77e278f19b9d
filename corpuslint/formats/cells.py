"""A batch of delimited records, by column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import find_name, plain_name
from corpuslint.formats.reading import MAX_UNREAD
from corpuslint.formats.records import Layout, Records, RecordSplitter
from corpuslint.formats.spans import (
    BAD_CHANNEL,
    CHANNEL,
    CLOCK,
    are_channels,
    may_select_audio,
    names_a_channel,
)
from corpuslint.formats.textfile import TextFile
from corpuslint.schema.arrays import Mask, Numbers, holds_any, mask, only, parse_numbers, present
from corpuslint.text.spreadsheets import ERROR_VALUES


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
        self._has_errors = holds_any(records.cells.values, "#")

    def refuse(self, rows: Mask, message: Callable[[int], str]) -> None:
        """Makes these rows malformed. A row keeps the first reason that it was given."""
        for position in np.flatnonzero(rows).tolist():
            self.problems.setdefault(position, ("malformed-row", message(position), ""))

    def report_errors(self) -> None:
        """A failed formula costs its row where it leaves the audio or the split in doubt.

        In a transcript, `leftover-markup` finds it, as in any format.
        """
        if not self._has_errors:
            return
        cells = self.records.cells
        values = pc.ascii_trim_whitespace(cells.flatten())
        rows, width = np.flatnonzero(present(cells)), len(self.layout.columns)
        for at in np.flatnonzero(_are_errors(values)).tolist():
            position, index = int(rows[at // width]), at % width
            if index == self.layout.text:
                continue
            name = self.layout.columns[index].strip()
            message = f"Its '{name}' is {values[at]}, which a failed formula leaves. Fill it in."
            if index == self.layout.audio or plain_name(name) == "split" or may_select_audio(name):
                self.problems.setdefault(position, ("malformed-row", message, ""))
            else:
                self.warnings.setdefault(position, message)

    def column(self, index: int) -> pa.Array:
        if index not in self._columns:
            self._columns[index] = pc.list_element(self.records.cells, index)
        return self._columns[index]

    def trimmed(self, index: int) -> pa.Array:
        return pc.ascii_trim_whitespace(self.column(index))

    def named(self, names: tuple[str, ...]) -> pa.Array | None:
        """Null where the cell is empty, or holds a spreadsheet's error."""
        index = find_name(self.layout.columns, names)
        if index is None or index in (self.layout.audio, self.layout.text):
            return None
        column = self.trimmed(index)
        is_filled = mask(pc.not_equal(column, ""))
        return only(is_filled & ~_are_errors(column) if self._has_errors else is_filled, column)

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
        self.refuse(
            np.isnan(values) & present(column) & required,
            lambda at: f"Its {names[0]} is {column[at].as_py()!r}, which is not a number of seconds.",
        )
        return values

    def channels(self) -> Numbers | None:
        """None for a column without numbers, such as the names of broadcasters."""
        written, values = self.named((CHANNEL,)), self.numbers((CHANNEL,))
        if written is None or (np.isnan(values).all() and not self._numbers_anywhere((CHANNEL,))):
            return None
        self.understood.add(find_name(self.layout.columns, (CHANNEL,)))
        is_sound = are_channels(values)
        self.refuse(present(written) & ~is_sound, lambda at: BAD_CHANNEL.format(value=written[at].as_py()))
        return np.where(is_sound, values, np.nan)

    def unread(self) -> list[str]:
        """The columns that may select audio by what they hold, apart from those that were understood."""
        columns = enumerate(self.layout.columns)
        suspects = [
            name for index, name in columns if index not in self.understood and may_select_audio(name)
        ]
        return [name.strip() for name in suspects[:MAX_UNREAD] if self._may_select(name)]

    def _may_select(self, name: str) -> bool:
        if (written := self.named((name,))) is None:
            return False
        if CHANNEL in name.lower() and any(map(names_a_channel, pc.unique(written).to_pylist())):
            return True
        return not np.isnan(self.numbers((name,))).all()

    def first_line(self, rows: Any) -> int:
        return int(self.records.lines[np.argmax(rows)])


def _are_errors(texts: pa.Array) -> Mask:
    return mask(pc.is_in(texts, pa.array(ERROR_VALUES)))


def has_numbers(file: TextFile, layout: Layout, names: tuple[str, ...]) -> bool:
    batches = RecordSplitter(layout, lambda *_: None).split(file.blocks())
    return any(not np.isnan(Cells(records, layout, bool).numbers(names)).all() for records in batches)
