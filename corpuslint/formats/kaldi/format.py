"""The format itself: how a data dir is recognised, and which table a finding points at."""

import os
import re
from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.kaldi.entries import ARCHIVES, OWN_COLUMNS, table_values
from corpuslint.formats.kaldi.reader import read_data_dir
from corpuslint.formats.kaldi.writer import KaldiExporter, KaldiWriter
from corpuslint.formats.paths import files_in
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.traits import Traits, traits_in_cells
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_cells
from corpuslint.schema.arrays import Array, with_columns
from corpuslint.schema.jobs import Attachment
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Options, Reading
from corpuslint.settings.profile import Profile
from corpuslint.storage import files

_TELLING_TABLES = ("wav.scp", "text", "utt2spk", "spk2utt", "feats.scp", "segments")
_SPLITS = "utt2split"
_DERIVED = ("utt2spk", "utt2dur", "reco2dur", "utt2num_frames")  # a copy has its own, or no features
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
    own_columns: ClassVar = {"speaker": "speaker", "spk": "speaker"} | dict.fromkeys(
        ("duration", "dur", "num_frames", "uniq", "warp")
    )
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
        input.note_uncarried(
            *map(os.path.basename, files_in(input.path, ("feats.scp", "cmvn.scp", "vad.scp")))
        )
        return _with_splits(read_data_dir(self, input, options), input)

    def writer(self, destination: Destination) -> Writer:
        return (KaldiExporter if destination.is_export else KaldiWriter)(destination)

    def attached(self, input: Input) -> list[Attachment]:
        return [attachment for table, attachment in ARCHIVES.items() if table in input.columns]

    def file_of(self, input: Input, column: str) -> str:
        table = _table_of(input, column)
        return os.path.join(input.given, table) if table else input.given

    def lines_of(self, input: Input, rows: pa.Table, column: str) -> Array:
        table = _table_of(input, column)
        return pc.list_element(rows["cell_lines"], input.columns.index(table)) if table else rows["line"]

    def recordings(self, input: Input, rows: pa.Table) -> Array:
        if "segments" not in input.columns:
            return super().recordings(input, rows)
        segments = table_values(input, rows, "segments")
        return pc.list_element(pc.ascii_split_whitespace(segments, max_splits=1), 0)

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        """Reads them from tables such as spk2gender and utt2age."""
        return traits_in_cells(rows["cells"], [table.partition("2")[2] for table in input.columns])

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        """Each table gives a column, so utt2lang gives `lang`."""
        skipped = [at for at, table in enumerate(input.columns) if "2" not in table or table in _DERIVED]
        names = [table.partition("2")[2] for table in input.columns]
        return {"id": rows["id"]} | in_cells(rows["cells"], names, skipped)

    def column_name(self, name: str) -> str:
        """Returns what follows utt2 in the name of its table."""
        return re.sub("[^a-z0-9]+", "_", anyascii(name).lower()).strip("_")[:100] or "column"

    def notes(self, input: Input, profile: Profile, options: Options) -> list[str]:
        if not input.recipe or profile.manifest != self.name:
            return []
        audio, origin = profile.audio, input.recipe.file or "Kaldi's defaults"
        if options.trainer.sample_rate:
            origin = f"--sample-rate and {origin}"
        snips = str(profile.geometry.edges == "snip").lower()
        downsamples = str(audio.resample in ("down", "always")).lower()
        return [
            f"{input.given}: {audio.sample_rate} Hz, snip-edges={snips},"
            f" allow-downsample={downsamples}, from {origin}."
        ]


def _with_splits(batches: Iterator[Parsed], input: Input) -> Iterator[Parsed]:
    for parsed in batches:
        if len(rows := parsed.rows) and _SPLITS in input.columns:
            splits = table_values(input, rows, _SPLITS)
            parsed = parsed._replace(rows=with_columns(rows, {"split": splits}))
        yield parsed


def _table_of(input: Input, column: str) -> str | None:
    choices = (_TABLE_OF_COLUMN.get(column, "text"), "wav.scp", "text", "feats.scp", "utt2spk")
    return next((table for table in choices if table in input.columns), None)
