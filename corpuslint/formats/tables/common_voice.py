"""Common Voice releases: scripted speech with its clips in `clips/`, and spontaneous speech in `audios/`."""

import os
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import find_name, plain_name
from corpuslint.formats.paths import files_in
from corpuslint.formats.reading import Input
from corpuslint.formats.tables.csv_splitter import Layout
from corpuslint.formats.tables.delimited import CsvDialect, Delimited, DelimitedWriter
from corpuslint.formats.tables.table import Header, TextTable
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, LinkedFolder, Writer, Written
from corpuslint.schema.arrays import Array, mask
from corpuslint.settings.options import Reading
from corpuslint.storage import files


class CommonVoice(Delimited):
    name = "common-voice"
    ignores_channel = True
    order = 151
    folder_hint = "a Common Voice release (no train.tsv or ss-corpus-*.tsv)"
    audio_names: tuple[str, ...] = ("path",)
    text_names: tuple[str, ...] = ("sentence",)
    telling_names: tuple[str, ...] = ("client_id", "up_votes")
    links: tuple[str, ...] = ("clips",)
    quoted_by_default = False

    def roots(self) -> tuple[str, ...]:
        return (*self.links, "")

    def claims(self, header: Header) -> bool:
        return super().claims(header) and find_name(header.columns, self.telling_names) is not None

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        layout = super().layout(file, options)
        if layout is None or layout.delimiter != "\t":
            return layout
        # Editors trim the tabs of empty last cells. A cell after the sentence shows that it is whole.
        return replace(layout, min_width=max(layout.audio, layout.text) + 2)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        return {}

    def file_names(self, written: Array) -> Array:
        """Early releases leave out the extension, and their importers add it."""
        has_extension = pc.or_(pc.match_substring(written, "."), pc.equal(written, ""))
        return pc.if_else(has_extension, written, pc.binary_join_element_wise(written, ".mp3", ""))

    def inputs_in(self, folder: str) -> list[str]:
        return files_in(
            folder, (split + suffix for split in ("train", "dev", "test") for suffix in (".tsv", ".tsv.gz"))
        )

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination, self.links[0])


class SpontaneousSpeech(CommonVoice):
    name = "common-voice-spontaneous"
    folder_hint = ""
    audio_names = ("audio_file",)
    text_names = ("transcription",)
    telling_names = ("prompt_id", "audio_id", "client_id")
    links = ("audios",)
    copies_keep_folder = True

    def inputs_in(self, folder: str) -> list[str]:
        names = (name for name in files.listing(folder) if name.startswith("ss-corpus-"))
        return files_in(folder, (name for name in names if name.endswith((".tsv", ".tsv.gz"))))


class _Writer(DelimitedWriter):
    """Importers split at tabs and read `clips/` + `path`, so the names stay and that folder is linked."""

    def __init__(self, destination: Destination, folder: str) -> None:
        columns, dialect = list(destination.input.columns), destination.input.dialect_as(CsvDialect)
        if ".tsv" in os.path.basename(destination.input.path).lower():
            columns, dialect = list(map(plain_name, columns)), CsvDialect("\t", dialect.quoted)
        super().__init__(destination, columns, dialect)
        keeps = destination.options.outcome.output_paths == "keep"
        self._folder = LinkedFolder(destination, folder) if keeps else None

    def close(self) -> Written:
        if self._folder:
            return Written()
        return Written(notes=("Common Voice's importers cannot load a copy that has paths.",), loads=False)

    def audio_paths(self, rows: pa.Table) -> Array:
        if self._folder is None:
            return super().audio_paths(rows)
        return pc.if_else(mask(rows["relative"]), self._folder.names(rows["audio"]), rows["audio"])
