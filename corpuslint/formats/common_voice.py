"""Common Voice TSVs, with their clips in `clips/`."""

from dataclasses import replace
from typing import Any

from corpuslint.formats.cells import Cells
from corpuslint.formats.delimited import Delimited
from corpuslint.formats.fields import find_name
from corpuslint.formats.paths import files_in
from corpuslint.formats.reading import Input
from corpuslint.formats.records import Layout
from corpuslint.formats.textfile import TextFile
from corpuslint.settings.options import Reading


class CommonVoice(Delimited):
    name = "common-voice"
    order = 151
    folder_hint = "a Common Voice release (no train.tsv)"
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

    def fields(self, cells: Cells, input: Input) -> dict[str, Any]:
        return {}

    def inputs_in(self, folder: str) -> list[str]:
        return files_in(
            folder, (split + suffix for split in ("train", "dev", "test") for suffix in (".tsv", ".tsv.gz"))
        )
