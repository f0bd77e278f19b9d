"""LJSpeech's metadata.csv: `id|text|normalised text`, no header, no quoting, clips in `wavs/`."""

import os
import re
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.cells import Cells
from corpuslint.formats.delimited import Delimited, DelimitedWriter
from corpuslint.formats.fields import AUDIO_FILE, AUDIO_NAMES, TEXT_NAMES, Oddities, find_name
from corpuslint.formats.lists import note_text_column
from corpuslint.formats.reading import Dialect, Input, Problems
from corpuslint.formats.records import Layout
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, LinkedFolder, Writer
from corpuslint.schema.arrays import Array, mask
from corpuslint.settings.options import Reading

_COLUMNS = ("id", "text", "normalized_text")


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
        if 2 * len(fitting) <= len(rows) or (
            len(rows[0]) > 1 and find_name(rows[0], AUDIO_NAMES + TEXT_NAMES) is not None
        ):
            return None
        columns = _COLUMNS[: Counter(map(len, fitting)).most_common(1)[0][0]]
        fitting = [row for row in fitting if len(row) == len(columns)]
        if len(columns) == 3 and _has_speaker_first(fitting):
            columns = ("id", "speaker", "text")
        elif len(columns) == 3 and _ends_in_speaker(fitting):
            columns = (*columns[:2], "speaker")
        has_paths = any(re.search(AUDIO_FILE, row[0]) for row in fitting)
        # A list's rows may end in a pipe. LJSpeech's own loaders would train on that empty column.
        is_unfilled = has_paths and 2 * sum(not row[-1].strip() for row in fitting) > len(fitting)
        text = find_name(columns, _COLUMNS[1:] if is_unfilled else _COLUMNS[::-1])
        if stated := options.text_column:
            text = int(stated) - 1 if stated in ("2", str(len(columns))) else find_name(columns, [stated])
        if not text:
            raise UsageError(
                f"{file.shown} is in LJSpeech's format: --text-column can be {' or '.join(columns[1:])}."
            )
        return Layout("|", False, columns, 0, text, 0, has_extensions=has_paths)

    def note_columns(self, input: Input, layout: Layout, options: Reading) -> None:
        if layout.columns != _COLUMNS[: len(layout.columns)] or layout.has_extensions:
            note_text_column(input, layout, options)

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        has_paths = any(re.search(AUDIO_FILE, line.partition("|")[0]) for line in file.head(50))
        input.note_dialect(_PathStyle(has_paths))

    def with_quoting(self, file: TextFile, layout: Layout, problems: Problems) -> Layout:
        return layout

    def file_names(self, written: Array) -> Array:
        bare = pc.invert(pc.match_substring_regex(written, AUDIO_FILE))
        return pc.if_else(bare, pc.binary_join_element_wise(written, ".wav", ""), written)

    def fields(self, cells: Cells, input: Input) -> dict[str, Any]:
        return {"explicit_id": cells.trimmed(0)}

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


class _Writer(DelimitedWriter):
    """Loaders look for `wavs/ID.wav`, so the ids stay and `wavs` is linked beside the copy.

    VITS and its kin read a path with its extension from the working directory, so that is made absolute.
    """

    starts_at_working_directory = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination, destination.input.columns)
        by_name = (
            not self.input.dialect_as(_PathStyle).has_paths or os.path.basename(self.input.root) == "wavs"
        )
        self._folder = LinkedFolder(destination, "wavs") if by_name else None

    def audio_paths(self, rows: pa.Table) -> Array:
        if self._folder is None:
            return super().audio_paths(rows)
        names = self._folder.names(rows["audio"])
        is_bare = ~mask(pc.match_substring_regex(rows["id"], AUDIO_FILE))
        names = pc.if_else(is_bare, pc.replace_substring_regex(names, r"\.wav$", ""), names)
        return pc.if_else(mask(rows["relative"]), names, rows["audio"])
