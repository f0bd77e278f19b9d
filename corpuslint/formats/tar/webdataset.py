"""WebDataset: tar shards in which neighbouring members of one name are a sample."""

import os
from collections.abc import Iterator, Sequence
from typing import ClassVar

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.reading import Found, Input, Parsed
from corpuslint.formats.roles import plain_split, split_name
from corpuslint.formats.routes import routes_in
from corpuslint.formats.series import in_series, numbered, pattern_of
from corpuslint.formats.tar.converting import ConvertingWriter
from corpuslint.formats.tar.copies import ShardWriter
from corpuslint.formats.tar.nemo_tarred import manifest_of
from corpuslint.formats.tar.rows import SampleReader
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.shards import AUDIO_MEMBERS, TAR_SUFFIXES, ending_of
from corpuslint.settings.options import Reading
from corpuslint.storage import files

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
