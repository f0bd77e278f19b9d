"""Common Voice TSVs, with their clips in `clips/`."""

import os
from dataclasses import replace
from typing import Any

from corpuslint.formats.base import Source
from corpuslint.formats.delimited import Cells, Table
from corpuslint.formats.fields import find_name
from corpuslint.formats.records import Layout
from corpuslint.formats.textfile import TextFile
from corpuslint.settings.options import Reading


class CommonVoice(Table):
    name = "common-voice"
    audio_names = ("path",)
    text_names = ("sentence",)
    folders = ("clips", "")
    quoted_by_default = False

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        return (
            super().claims(columns, audio, text) and find_name(columns, ("client_id", "up_votes")) is not None
        )

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        layout = super().layout(file, options)
        if layout is None or layout.delimiter != "\t":
            return layout
        # Editors trim the tabs of empty last cells. A cell after the sentence shows that it is whole.
        return replace(layout, min_width=max(layout.audio, layout.text) + 2)

    def fields(self, cells: Cells, source: Source) -> dict[str, Any]:
        return {}


def release_splits(folder: str) -> list[str]:
    """The train, dev and test files of a release folder."""
    names = (split + suffix for split in ("train", "dev", "test") for suffix in (".tsv", ".tsv.gz"))
    return [os.path.join(folder, name) for name in names if os.path.isfile(os.path.join(folder, name))]
