"""Lists without a header, such as `path,text` and `path|speaker|language|text`."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.cells import Cells
from corpuslint.formats.delimited import Delimited, DelimitedWriter
from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.reading import Input
from corpuslint.formats.records import MAX_COLUMNS, Layout, filled_width, header_cells
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.arrays import Numbers, parse_numbers
from corpuslint.settings.options import Reading

_SAMPLED_LINES = 200
_LARGE = 300
_NUMBER = re.compile(r"[-+]?[\d.]+")
_SPELT_OUT = re.compile(r"^_ | \|( |$)")  # a column of phones or letters
_LANGUAGE = re.compile(
    r"(?i)[a-z]{2,3}([-_][a-z]{2,7}){0,2}|[a-z]+(ese|ish|[iem]an|ch|ic|indi)"
)  # not an emotion
_Rows = list[list[str]]


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell.strip())) for cell in cells) > len(cells)


def _is_audio(cell: str) -> bool:
    return bool(re.search(AUDIO_FILE, cell.strip('" ')))


def _is_prose(cell: str) -> bool:
    return not re.fullmatch(r"[\d\s.,-]*", cell) and (" " in cell or not cell.isascii())


def _split(lines: list[str], delimiter: str) -> _Rows:
    if delimiter in ",;":
        return [header_cells(line, delimiter) for line in lines]
    return [line.split(delimiter, MAX_COLUMNS) for line in lines]


def _is_one_text(line: str, delimiter: str) -> bool:
    """Whether all after the path reads as one sentence, whose commas are each followed by a space."""
    _, first, *others = line.split(delimiter)
    return len(header_cells(line, delimiter)) == 2 or (
        not _NUMBER.fullmatch(first.strip()) and all(cell[:1] in " " for cell in others)
    )


def _are_spans(start: Numbers, end: Numbers) -> bool:
    """Rising decimals may be seconds, and large rising numbers milliseconds or samples."""
    rises = start < end
    return bool((rises & (np.floor(end) != end)).any() or (rises.all() and (end >= _LARGE).all()))


def _roles(columns: list[tuple[str, ...]], audio: int, delimiter: str) -> tuple[int, int | None]:
    """The transcript is the last column of varied prose. A speaker is next to it or to the path."""
    others = [index for index in range(len(columns)) if index != audio]
    wordy = [index for index in others if not _mostly(_NUMBER.fullmatch, columns[index])]
    spoken = [index for index in wordy if not _mostly(_SPELT_OUT.search, columns[index])] or wordy
    kinds = {index: len(set(columns[index])) for index in spoken}
    prose = [index for index in spoken if _mostly(_is_prose, columns[index])]
    most = max([min(kinds[spoken[-1]], 2), *map(kinds.__getitem__, prose)]) if spoken else 0
    text = ([index for index in prose if 2 * kinds[index] > most] or spoken or others)[-1]
    speaker = next((index for index in others if index > audio and index != text), None)
    if speaker is None or not _mostly(re.compile(r'"?[\w-]{1,40}"?').fullmatch, columns[speaker]):
        return text, None
    pair = [parse_numbers(pa.array(cells)) for cells in columns[speaker : speaker + 2]]
    if len(pair) == 2 and _are_spans(*pair):
        return text, None
    # Between tabs, a number is as likely a size or a length.
    return text, speaker if delimiter == "|" or speaker in wordy else None


def _language(columns: list[tuple[str, ...]], speaker: int | None, text: int) -> int | None:
    """The column between the speaker and the transcript."""
    if speaker is None or speaker + 1 >= text or not _mostly(_LANGUAGE.fullmatch, columns[speaker + 1]):
        return None
    return speaker + 1


def note_text_column(input: Input, layout: Layout, options: Reading) -> None:
    if len(layout.columns) > 2 and not options.text_column:
        input.notes.append(
            f"{input.given}: its text was read from column {layout.text + 1} of {len(layout.columns)}."
            " --text-column NUMBER chooses."
        )


class PathList(Delimited):
    name = "list"
    order = 165
    has_header = read_by_pandas = False
    quoted_by_default = False

    def roots(self) -> tuple[str, ...]:
        return ("", "wavs", os.getcwd(), "..")

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        head = file.head(_SAMPLED_LINES)
        for delimiter in "|\t,;":
            first = next(
                (at for at, line in enumerate(head) if any(map(_is_audio, line.split(delimiter, 50)))), None
            )
            # What has several cells above the first row is a header, with names that are not known.
            if first is None or any(sum(map(bool, row)) > 1 for row in _split(head[:first], delimiter)):
                continue
            lines = [line for line in head[first:] if line.strip(f" {delimiter}")]
            if _mostly(lambda line: delimiter in line, lines):  # noqa: B023
                lines = [line for line in lines if delimiter in line]
                if layout := self._layout(file, lines, delimiter, first, options):
                    return layout
        return None

    def _layout(
        self, file: TextFile, lines: list[str], delimiter: str, title_lines: int, options: Reading
    ) -> Layout | None:
        rows = _split(lines, delimiter)
        width = Counter(map(len, rows)).most_common(1)[0][0]
        width = min(width, max(2, *map(filled_width, rows)))
        runs_on = delimiter in ",;" and _mostly(_is_audio, [row[0] for row in rows])
        if runs_on and (width == 2 or _mostly(lambda line: _is_one_text(line, delimiter), lines)):
            width = 2
        if width < 2 or (delimiter in ",;" and width > 2):
            return None  # more likely a table that has lost its header
        columns = list(zip(*(row[:width] for row in rows if len(row) >= width), strict=True))
        audio = next((index for index, cells in enumerate(columns) if _mostly(_is_audio, cells)), None)
        if audio is None or (delimiter == "|" and audio == 0 and width <= 3):
            return None  # the second is LJSpeech's
        text, speaker = _roles(columns, audio, delimiter)
        names = [str(index + 1) for index in range(width)]
        if options.text_column or options.audio_column:
            text = self._stated(file, options, names, audio, text)
        if _mostly(re.compile(r"\S+\.(txt|lab)").fullmatch, columns[text]):
            raise UsageError(
                f"{file.shown} names text files, not transcripts. Write each transcript into its row."
            )
        language = _language(columns, speaker, text) if delimiter == "|" else None
        for index, name in ((speaker, "speaker"), (language, "language"), (audio, "path"), (text, "text")):
            if index is not None:
                names[index] = name
        padded = 2 * sum(line.partition(delimiter)[2].startswith(" ") for line in lines) > len(lines)
        return Layout(delimiter, True, tuple(names), audio, text, title_lines, padded, text_runs_on=runs_on)

    def _stated(self, file: TextFile, options: Reading, numbers: list[str], audio: int, text: int) -> int:
        choices = [number for number in numbers if number != numbers[audio]]
        if options.audio_column not in (None, "path", numbers[audio]) or options.text_column not in (
            None, "text", *choices,
        ):  # fmt: skip
            raise UsageError(
                f"{file.shown} has no header. Its audio is in column {numbers[audio]}, and --text-column can"
                f" be {' or '.join(choices)}."
            )
        return int(options.text_column) - 1 if options.text_column in choices else text

    def note_columns(self, input: Input, layout: Layout, options: Reading) -> None:
        note_text_column(input, layout, options)

    def fields(self, cells: Cells, input: Input) -> dict[str, Any]:
        names = [name for name in cells.layout.columns[:20] if name.isdigit()]
        for earlier, later in itertools.pairwise(names):
            if _are_spans(cells.numbers((earlier,)), cells.numbers((later,))):
                input.note_unread(earlier, later)
        return {}

    def writer(self, destination: Destination) -> Writer:
        input = destination.input
        writer = DelimitedWriter(destination, input.columns)
        writer.starts_at_working_directory = writer.dialect.delimiter == "|"
        return writer
