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
from corpuslint.formats.fields import AUDIO_NAMES, TEXT_NAMES, find_name
from corpuslint.formats.reading import Input, Problems
from corpuslint.formats.records import Layout
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writing import Destination, Writer
from corpuslint.model.arrays import Array, mask, present
from corpuslint.settings.options import Reading

_COLUMNS = ("id", "text", "normalized_text")
_HAS_EXTENSION = r"(?i)\.(wav|flac|mp3|ogg|opus|m4a)$"


def _ends_in_speaker(rows: list[list[str]]) -> bool:
    """Speech-synthesis lists are `path|text|speaker`: a word or number after a sentence."""
    return all(re.fullmatch(r"[\w.-]+", row[-1]) for row in rows) and (
        all(row[-1].isdigit() for row in rows) or 2 * sum(" " in row[1] for row in rows) > len(rows)
    )


class LJSpeech(Delimited):
    name = "ljspeech"
    order = 170
    folders = ("wavs", "")
    links = ("wavs",)
    read_by_pandas = False

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        rows = [line.split("|") for line in file.head(50) if line.strip()]
        fitting = [row for row in rows if len(row) in (2, 3) and re.fullmatch(r"[^,;\t]*\S", row[0])]
        if 2 * len(fitting) <= len(rows) or (
            len(rows[0]) > 1 and find_name(rows[0], AUDIO_NAMES + TEXT_NAMES) is not None
        ):
            return None
        columns = _COLUMNS[: Counter(map(len, fitting)).most_common(1)[0][0]]
        if len(columns) == 3 and _ends_in_speaker(fitting):
            columns = (*columns[:2], "speaker")
        text = find_name(columns, [options.text_column] if options.text_column else _COLUMNS[::-1])
        if not text:
            raise UsageError(
                f"{file.shown} is in LJSpeech's format: --text-column can be {' or '.join(columns[1:])}."
            )
        return Layout("|", False, columns, 0, text, 0)

    def with_quoting(self, file: TextFile, layout: Layout, problems: Problems) -> Layout:
        return layout

    def file_names(self, written: Array) -> Array:
        bare = pc.invert(pc.match_substring_regex(written, _HAS_EXTENSION))
        return pc.if_else(bare, pc.binary_join_element_wise(written, ".wav", ""), written)

    def fields(self, cells: Cells, input: Input) -> dict[str, Any]:
        return {"explicit_id": cells.trimmed(0)}

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


class _Writer(DelimitedWriter):
    """Loaders look for `wavs/ID.wav`, so the ids stay and `wavs` is linked beside the copy."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination, destination.input.columns, destination.input.dialect)
        link = destination.staged.with_name("wavs")
        route = os.path.relpath(self.input.root, destination.final_folder)
        if not link.is_symlink():
            link.symlink_to(route)
        self._linked = os.readlink(link) == route

    def cells(self, rows: pa.Table) -> list[Array]:
        cells = super().cells(rows)
        by_id = mask(rows["relative"]) & ~present(rows["original_audio"]) & self._linked
        cells[0] = pc.if_else(by_id, rows["id"], rows["audio"])
        return cells
