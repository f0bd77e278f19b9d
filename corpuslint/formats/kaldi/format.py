"""The format itself: how a data dir is recognised, and which table a finding points at."""

import os
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.kaldi.columns import ARCHIVES, OWN_COLUMNS
from corpuslint.formats.kaldi.reader import read_data_dir
from corpuslint.formats.kaldi.writer import ConvertingWriter, KaldiWriter
from corpuslint.formats.paths import files_in
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.traits import Traits, traits_in_cells
from corpuslint.formats.writing import Destination, Writer
from corpuslint.model.arrays import Array
from corpuslint.model.surveys import Attachment
from corpuslint.model.urls import is_url
from corpuslint.settings.options import Options, Reading
from corpuslint.settings.profile import Profile
from corpuslint.sources import files

_TELLING_TABLES = ("wav.scp", "text", "utt2spk", "spk2utt", "feats.scp", "segments")
_TABLE_OF_COLUMN = {
    "audio": "wav.scp",
    "start": "segments",
    "declared_duration": "utt2dur",
    "declared_recording_duration": "reco2dur",
    "declared_frames": "utt2num_frames",
    "features": "feats.scp",
    "cmvn": "cmvn.scp",
}


class Kaldi(Format):
    name = profile = "kaldi"
    order = 50
    suffix = ""
    folder_hint = "a Kaldi data dir (no wav.scp, text or utt2spk)"
    columns = OWN_COLUMNS
    attachments = tuple(ARCHIVES.values())
    holds_spans = unique_ids = splits_words = cuts_only_mono = True

    def inputs_in(self, folder: str) -> list[str]:
        return [folder] if files_in(folder, _TELLING_TABLES) else []

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not files.is_folder(input.path) or not self.inputs_in(input.path):
            return None
        if is_url(input.path):
            raise UsageError(
                f"{input.given} is a Kaldi data dir, which is only read from a disk. Copy it here."
            )
        return read_data_dir(self, input, options)

    def writer(self, destination: Destination) -> Writer:
        return (KaldiWriter if destination.input.format == self.name else ConvertingWriter)(destination)

    def attached(self, input: Input) -> list[Attachment]:
        return [attachment for table, attachment in ARCHIVES.items() if table in input.columns]

    def file_of(self, input: Input, column: str) -> str:
        table = _table_of(input, column)
        return os.path.join(input.given, table) if table else input.given

    def lines_of(self, input: Input, rows: pa.Table, column: str) -> Array:
        table = _table_of(input, column)
        return pc.list_element(rows["cell_lines"], input.columns.index(table)) if table else rows["line"]

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        """From tables such as spk2gender and utt2age."""
        return traits_in_cells(rows["cells"], [table.partition("2")[2] for table in input.columns])

    def notes(self, input: Input, profile: Profile, options: Options) -> list[str]:
        if not input.recipe or profile.manifest != self.name:
            return []
        audio, origin = profile.audio, input.recipe["file"] or "Kaldi's defaults"
        if options.trainer.sample_rate:
            origin = f"--sample-rate and {origin}"
        snips = str(profile.geometry.edges == "snip").lower()
        downsamples = str(audio.resample in ("down", "always")).lower()
        return [
            f"{input.given}: {audio.sample_rate} Hz, snip-edges={snips},"
            f" allow-downsample={downsamples}, from {origin}."
        ]


def _table_of(input: Input, column: str) -> str | None:
    choices = (_TABLE_OF_COLUMN.get(column, "text"), "wav.scp", "text", "feats.scp", "utt2spk")
    return next((table for table in choices if table in input.columns), None)
