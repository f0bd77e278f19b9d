"""WebDataset: tar shards in which neighbouring members of one name are a sample."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.json_records import Record
from corpuslint.formats.paths import routes_in
from corpuslint.formats.reading import TRAIN, Found, Input, Parsed
from corpuslint.formats.roles import plain_split, split_name
from corpuslint.formats.series import in_series, numbered, pattern_of
from corpuslint.formats.tar.nemo_tarred import manifest_of
from corpuslint.formats.tar.reader import SampleReader
from corpuslint.formats.tar.writer import SampleWriter, entry, mixed_endings_note, new_tar
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.carrying import carried_records
from corpuslint.formats.writers.disk import new_place
from corpuslint.formats.writers.exporter import EXTENSIONS, SIZE, ShardExporter, with_clips
from corpuslint.schema.arrays import numbers
from corpuslint.schema.facts import AUDIO_MEMBERS, TAR_SUFFIXES, ending_of
from corpuslint.schema.urls import has_ending
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.storage.tar import BLOCK

_SHARD_BYTES = 500_000_000
_LONGEST_KEY = 80
_STATED = ("speaker", "duration", "sample_rate", "split")
_STRAY_CLIPS = 20


def is_tar(path: str) -> bool:
    return has_ending(path, TAR_SUFFIXES)


def _split_of(path: str) -> str | None:
    """Returns the split that a shard's name gives, or else its folder's."""
    return split_name(files.name_of(path)) or plain_split(os.path.basename(os.path.dirname(path)))


class WebDataset(Format):
    name = "webdataset"
    order = 96
    suffix = ""
    folder_hint = "a folder of tar shards"
    shard_suffixes = TAR_SUFFIXES
    own_columns: ClassVar = {"id": "explicit_id", "speaker": "speaker", "split": "split"} | dict.fromkeys(
        ("duration", "sample_rate")
    )
    containers = (*AUDIO_MEMBERS, *EXTENSIONS)
    searches_deep = copies_keep_folder = unique_ids = ids_restart = skips_other_columns = True
    holds_splits = holds_audio = embeds_audio = cuts_clips = True

    def inputs_in(self, folder: str) -> Sequence[str | Found]:
        routes = routes_in(folder)
        shards = [os.path.join(folder, route) for route in routes if is_tar(route)]
        is_series = any((parts := numbered(path)) and parts.digits.startswith("0") for path in shards)
        if sum(ending_of(route) in AUDIO_MEMBERS for route in routes) > _STRAY_CLIPS * is_series:
            return []  # a tar beside loose audio is a backup or a download
        return [Found(pattern_of(series), series, _split_of(series[0])) for series in in_series(shards)]

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not input.files or not is_tar(input.files[0]):
            return None
        if manifest := manifest_of(input.files[0]):
            raise UsageError(
                f"{input.given} holds the audio of a NeMo dataset. Name {input.shown(manifest)}."
            )
        input.split = input.split or _split_of(input.files[0])
        return SampleReader(self, input, options, by_last_dot=False).batches(candidate.members)

    def writer(self, destination: Destination) -> Writer:
        return (_Exporter if destination.is_export else SampleWriter)(destination)


class _Exporter(ShardExporter):
    """A sample is its audio as it was stored, its text in .txt, and what else is known of it in .json."""

    used = (*_STATED, "id", "explicit_id", "transcript")
    bytes_beside_audio = 6 * BLOCK

    def write(self, splits: dict[str, pa.Table]) -> Written:
        folder, training, endings = self.destination.staged, TRAIN, set[str]()
        if len(splits) == 1 and not any(input.roles_by_split for input in self.destination.sources):
            training = re.sub(r"[^\w.-]", "_", folder.name)
            splits = dict(zip([training], splits.values(), strict=True))
        series = {name: list(self._series(rows, name, endings)) for name, rows in splits.items()}
        path = f"{self.input.name}/{pattern_of(series[training])}" if training in series else ""
        return Written(for_training=path, has_splits_apart=True).noting(*mixed_endings_note(endings))

    def _series(self, rows: pa.Table, stem: str, endings: set[str]) -> Iterator[str]:
        sizes = numbers(rows[SIZE])
        _, starts = np.unique((np.cumsum(sizes) - sizes) // _SHARD_BYTES, return_index=True)
        for number, (start, end) in enumerate(itertools.pairwise([*starts, len(rows)])):
            part, name = rows[start:end], f"{stem}-{number:06d}.tar"
            with new_tar(new_place(self.destination.staged / name, self.destination.receipts)) as write:
                for (row, clip), others in zip(with_clips(part), carried_records(part), strict=True):
                    stated = {"id": row["explicit_id"] or row["id"]} | {name: row[name] for name in _STATED}
                    key = self.ids.take(_key_of(row), by_position=True)
                    endings.add(clip.extension)
                    write(entry(f"{key}.{clip.extension}", clip.data))
                    write(entry(f"{key}.txt", (row["transcript"] or "").encode()))
                    write(entry(f"{key}.json", json.dumps(stated | others, ensure_ascii=False).encode()))
            yield name


def _key_of(row: Record) -> str:
    """A key has no dot and no slash."""
    name = row["explicit_id"] or os.path.basename(row["id"] or "")
    name = name.rpartition(".")[0] if ending_of(name) in AUDIO_MEMBERS and "." in name else name
    return re.sub(r"[^\w-]|^_", "-", name)[-_LONGEST_KEY:] or "clip"
