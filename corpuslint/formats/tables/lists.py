"""Lists without a header: `path,text`, `path|speaker|language|text` and the like, and LJSpeech's."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import AUDIO_FILE, AUDIO_NAMES, TEXT_NAMES, find_name
from corpuslint.formats.reading import Dialect, Input
from corpuslint.formats.tables.csv_splitter import Layout, filled_width, header_cells
from corpuslint.formats.tables.delimited import Delimited, DelimitedWriter
from corpuslint.formats.tables.table import MAX_COLUMNS, Header, TextTable
from corpuslint.formats.textfile import Oddities, TextFile
from corpuslint.formats.writers.base import Destination, LinkedFolder, Writer
from corpuslint.schema.arrays import Array, Numbers, mask, parse_numbers
from corpuslint.settings.options import Reading

_SAMPLED_LINES = 200
_LARGE = 300
_NUMBER = re.compile(r"[-+]?[\d.]+")
_SPELT_OUT = re.compile(r"^_ | \|( |$)")  # a column of phones or letters
# A code, or a name that cannot be that of an emotion.
_LANGUAGE = re.compile(r"(?i)[a-z]{2,3}([-_][a-z]{2,7}){0,2}|[a-z]+(ese|ish|[iem]an|ch|ic|indi)")
_LJSPEECH_COLUMNS = ("id", "text", "normalized_text")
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
    """Returns whether all after the path reads as one sentence, whose commas are each followed by a space."""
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
    """Returns the column between the speaker and the transcript."""
    if speaker is None or speaker + 1 >= text or not _mostly(_LANGUAGE.fullmatch, columns[speaker + 1]):
        return None
    return speaker + 1


def _note_text_column(input: Input, header: Header, options: Reading) -> None:
    if len(header.columns) > 2 and not options.text_column:
        input.notes.append(
            f"{input.given}: its text was read from column {header.text + 1} of {len(header.columns)}."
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
            rows = (line.split(delimiter, 50) for line in head)
            first = next((at for at, cells in enumerate(rows) if any(map(_is_audio, cells))), None)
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
        return Layout(
            tuple(names), audio, text, title_lines, delimiter=delimiter, padded=padded, text_runs_on=runs_on
        )

    def _stated(self, file: TextFile, options: Reading, numbers: list[str], audio: int, text: int) -> int:
        choices = [number for number in numbers if number != numbers[audio]]
        is_audio_known = options.audio_column in (None, "path", numbers[audio])
        if not is_audio_known or options.text_column not in (None, "text", *choices):
            raise UsageError(
                f"{file.shown} has no header. Its audio is in column {numbers[audio]}, and --text-column can"
                f" be {' or '.join(choices)}."
            )
        return int(options.text_column) - 1 if options.text_column in choices else text

    def note_columns(self, input: Input, header: Header, options: Reading) -> None:
        _note_text_column(input, header, options)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        names = [name for name in table.header.columns[:20] if name.isdigit()]
        for earlier, later in itertools.pairwise(names):
            if _are_spans(table.numbers((earlier,)), table.numbers((later,))):
                input.note_unread(earlier, later)
        return {}

    def writer(self, destination: Destination) -> Writer:
        input = destination.input
        writer = DelimitedWriter(destination, input.columns)
        writer.starts_at_working_directory = writer.dialect.delimiter == "|"
        return writer


def _ends_in_speaker(rows: list[list[str]]) -> bool:
    """Speech-synthesis lists are `path|text|speaker`: a name that recurs, or a word after a sentence."""
    recurs = 2 * len({row[-1] for row in rows}) <= len({row[1] for row in rows})
    if recurs and all(row[-1].istitle() for row in rows):
        return True
    return all(re.fullmatch(r"[\w.-]+", row[-1]) for row in rows) and (
        all(row[-1].isdigit() for row in rows) or 2 * sum(" " in row[1] for row in rows) > len(rows)
    )


def _has_speaker_first(rows: list[list[str]]) -> bool:
    """VITS's lists are `path|speaker|text`. In `id|7|seven`, the middle is the text before normalising."""
    if not all(re.fullmatch(r"[\w-]+", row[1]) for row in rows):
        return False
    has_paths = all(re.search(AUDIO_FILE, row[0]) for row in rows)
    differing = sum(row[1].lower() != row[2].lower() if has_paths else row[2].count(" ") > 1 for row in rows)
    return 2 * differing > len(rows) and not all(row[2].isdigit() for row in rows)


class _PathStyle(Dialect):
    has_paths: bool = False  # the first column has extensions, and so holds no bare ids


class LJSpeech(Delimited):
    """Its metadata.csv has `id|text|normalised text` without quoting, and its clips lie in `wavs/`."""

    name = "ljspeech"
    order = 170
    links = ("wavs",)
    has_header = read_by_pandas = False

    def looks_up_ids(self, input: Input) -> bool:
        return True

    def roots(self) -> tuple[str, ...]:
        return ("wavs", "", os.getcwd(), "..")

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        rows = [line.split("|") for line in file.head(50) if line.strip()]
        fitting = [row for row in rows if len(row) in (2, 3) and re.fullmatch(r"[^,;\t]*\S", row[0])]
        if 2 * len(fitting) <= len(rows):
            return None
        if len(rows[0]) > 1 and find_name(rows[0], AUDIO_NAMES + TEXT_NAMES) is not None:  # a header
            return None
        columns = _LJSPEECH_COLUMNS[: Counter(map(len, fitting)).most_common(1)[0][0]]
        fitting = [row for row in fitting if len(row) == len(columns)]
        if len(columns) == 3 and _has_speaker_first(fitting):
            columns = ("id", "speaker", "text")
        elif len(columns) == 3 and _ends_in_speaker(fitting):
            columns = (*columns[:2], "speaker")
        has_paths = any(re.search(AUDIO_FILE, row[0]) for row in fitting)
        # A list's rows may end in a pipe. LJSpeech's own loaders would train on that empty column.
        is_unfilled = has_paths and 2 * sum(not row[-1].strip() for row in fitting) > len(fitting)
        text = find_name(columns, _LJSPEECH_COLUMNS[1:] if is_unfilled else _LJSPEECH_COLUMNS[::-1])
        if stated := options.text_column:
            text = int(stated) - 1 if stated in ("2", str(len(columns))) else find_name(columns, [stated])
        if not text:
            raise UsageError(
                f"{file.shown} is in LJSpeech's format: --text-column can be {' or '.join(columns[1:])}."
            )
        return Layout(columns, 0, text, delimiter="|", quoted=False, has_extensions=has_paths)

    def note_columns(self, input: Input, header: Header, options: Reading) -> None:
        has_paths = isinstance(header, Layout) and header.has_extensions
        if has_paths or header.columns != _LJSPEECH_COLUMNS[: len(header.columns)]:
            _note_text_column(input, header, options)

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        has_paths = any(re.search(AUDIO_FILE, line.partition("|")[0]) for line in file.head(50))
        input.note_dialect(_PathStyle(has_paths))

    def file_names(self, written: Array) -> Array:
        bare = pc.invert(pc.match_substring_regex(written, AUDIO_FILE))
        return pc.if_else(bare, pc.binary_join_element_wise(written, ".wav", ""), written)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        return {"explicit_id": table.trimmed(0)}

    def writer(self, destination: Destination) -> Writer:
        return _LJSpeechWriter(destination)


class _LJSpeechWriter(DelimitedWriter):
    """Loaders look for `wavs/ID.wav`, so the ids stay and `wavs` is linked beside the copy.

    VITS and its kin read a path with its extension from the working directory, so that is made absolute.
    """

    starts_at_working_directory = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination, destination.input.columns)
        has_paths = self.input.dialect_as(_PathStyle).has_paths
        by_name = not has_paths or os.path.basename(self.input.root) == "wavs"
        self._folder = LinkedFolder(destination, "wavs") if by_name else None

    def audio_paths(self, rows: pa.Table) -> Array:
        if self._folder is None:
            return super().audio_paths(rows)
        names = self._folder.names(rows["audio"])
        is_bare = ~mask(pc.match_substring_regex(rows["id"], AUDIO_FILE))
        names = pc.if_else(is_bare, pc.replace_substring_regex(names, r"\.wav$", ""), names)
        return pc.if_else(mask(rows["relative"]), names, rows["audio"])
