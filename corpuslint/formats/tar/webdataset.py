"""WebDataset: tar shards in which neighbouring members of one name are a sample."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.json_records import Record
from corpuslint.formats.reading import TRAIN, Found, Input, Parsed
from corpuslint.formats.roles import parts_of, plain_split, split_name
from corpuslint.formats.routes import routes_in
from corpuslint.formats.series import in_series, numbered, pattern_of
from corpuslint.formats.tar.nemo_tarred import manifest_of
from corpuslint.formats.tar.reader import SampleReader
from corpuslint.formats.tar.writer import ShardWriter, entry, mixed_endings_note, new_tar
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.carrying import OTHERS, carried_records
from corpuslint.formats.writers.clips import CLIP_COLUMNS, clips_of
from corpuslint.formats.writers.disk import require_room
from corpuslint.schema.arrays import integers
from corpuslint.schema.shards import AUDIO_MEMBERS, TAR_SUFFIXES, ending_of
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.storage.tar import BLOCK

_SHARD_BYTES = 500_000_000
_BYTES_BESIDE_AUDIO = 6 * BLOCK
_LONGEST_KEY = 80
_STATED = ("speaker", "duration", "sample_rate", "split")
_USED = [*CLIP_COLUMNS, *_STATED, "id", "explicit_id", "transcript", "file_size"]


class ConvertingWriter(Writer):
    """A sample is its audio as it was stored, its text in .txt, and what else is known of it in .json."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kept: list[pa.Table] = []
        self._keys: set[str] = set()
        self._endings: set[str] = set()

    def render(self, rows: pa.Table) -> pa.Table:
        return rows.select([*_USED, *[OTHERS] * bool(self.destination.carried)])

    def append(self, rendered: pa.Table) -> None:
        self._kept.append(rendered)

    def close(self) -> Written:
        if not self._kept:
            return Written(usable=False)
        kept, folder = pa.concat_tables(self._kept), self.destination.staged
        require_room(_sizes(kept).sum(), folder)
        names = parts_of(self.input, kept["split"])
        if not self.input.roles_by_split:
            names = pa.repeat(re.sub(r"[^\w.-]", "_", folder.name), len(kept))
        patterns = {
            name: pattern_of(list(self._series(kept.filter(pc.equal(names, name)), folder / name)))
            for name in pc.unique(names).to_pylist()
        }
        written = Written(notes=mixed_endings_note(self._endings), has_splits_apart=True)
        pattern = patterns.get(TRAIN) if self.input.roles_by_split else next(iter(patterns.values()))
        return written._replace(for_training=f"{self.input.name}/{pattern}") if pattern else written

    def _series(self, rows: pa.Table, stem: Path) -> Iterator[str]:
        sizes = _sizes(rows)
        _, starts = np.unique((np.cumsum(sizes) - sizes) // _SHARD_BYTES, return_index=True)
        for number, (start, end) in enumerate(itertools.pairwise([*starts, len(rows)])):
            part, name = rows[start:end], f"{stem.name}-{number:06d}.tar"
            with new_tar(stem.with_name(name)) as write:
                samples = zip(
                    part.select(_USED).to_pylist(), carried_records(part), clips_of(part), strict=True
                )
                for row, others, clip in samples:
                    stated = (
                        {"id": row["explicit_id"] or row["id"]}
                        | {name: row[name] for name in _STATED}
                        | others
                    )
                    key = self._key(row)
                    self._endings.add(clip.extension)
                    write(entry(f"{key}.{clip.extension}", clip.data))
                    write(entry(f"{key}.txt", (row["transcript"] or "").encode()))
                    write(entry(f"{key}.json", json.dumps(stated, ensure_ascii=False).encode()))
            yield name

    def _key(self, row: Record) -> str:
        """Without a dot or a slash, and unlike any other."""
        name = row["explicit_id"] or os.path.basename(row["id"] or "")
        name = name.rpartition(".")[0] if ending_of(name) in AUDIO_MEMBERS and "." in name else name
        key = re.sub(r"[^\w-]|^_", "-", name)[-_LONGEST_KEY:] or "clip"
        while key in self._keys:
            key += f"-{len(self._keys)}"
        self._keys.add(key)
        return key


def _sizes(rows: pa.Table) -> np.ndarray:
    """A clip whose stored size is not known is taken for 16-bit samples."""
    as_samples = pc.multiply(pc.multiply(rows["duration"], rows["sample_rate"]), 2).cast(
        pa.int64(), safe=False
    )
    return integers(pc.coalesce(rows["file_size"], as_samples)) + _BYTES_BESIDE_AUDIO


_STRAY_CLIPS = 20


def is_tar(path: str) -> bool:
    return files.name_of(path).lower().endswith(TAR_SUFFIXES)


def _split_of(path: str) -> str | None:
    """As its name gives it, or else its folder's."""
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
    searches_deep = copies_keep_folder = unique_ids = ids_restart = True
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
        is_converted = self.converts(destination.input, destination.options.reading.to)
        return (ConvertingWriter if is_converted else ShardWriter)(destination)
