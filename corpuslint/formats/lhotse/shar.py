"""Lhotse Shar as a format. An input is a folder, or those of its shards whose cuts were named."""

import os
from collections.abc import Iterator, Sequence

import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.lhotse.kinds import CUTS
from corpuslint.formats.lhotse.rows import OWN_COLUMNS, recordings_of
from corpuslint.formats.lhotse.shar_copies import SharWriter
from corpuslint.formats.lhotse.shar_files import RECORDING, Layout, layout_of, shar_name
from corpuslint.formats.lhotse.shar_rows import read_shards
from corpuslint.formats.lhotse.stated import other_values, traits_of_supervisions
from corpuslint.formats.reading import Found, Input, Parsed, gathered
from corpuslint.formats.traits import Traits
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values
from corpuslint.schema.arrays import Array
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_MOST_SPLITS = 100  # a folder with more names is not searched for Shar folders


def _found(folder: str, layout: Layout) -> Found:
    return Found(folder or ".", layout.files(), missing=layout.missing(folder))


class Shar(Format):
    name = "lhotse-shar"
    order = 61
    columns = OWN_COLUMNS
    copies_keep_folder = holds_audio = holds_spans = unique_ids = True

    def inputs_in(self, folder: str) -> list[Found]:
        if (layout := layout_of(folder)).is_shar:
            return [_found(folder, layout)]
        names = files.listing(folder)
        inner = [
            os.path.join(folder, name) for name in names if name[0] != "." and len(names) <= _MOST_SPLITS
        ]
        layouts = {each: layout_of(each) for each in inner if files.is_folder(each)}
        return [_found(each, layout) for each, layout in layouts.items() if layout.is_shar]

    def recordings(self, input: Input, rows: pa.Table) -> Array:
        return recordings_of(rows)

    def inputs_of(self, named: Sequence[str]) -> list[Found]:
        shards: dict[str, list[str]] = {}
        for path in named:
            if (name := shar_name(path)) and name.field == CUTS and not path.startswith("http"):
                shards.setdefault(os.path.dirname(path), []).append(name.shard)
        found = []
        for folder, chosen in shards.items():
            if (layout := layout_of(folder)).is_shar:
                layout.paths = {shard: layout.paths[shard] for shard in chosen if shard in layout.paths}
                found += [_found(folder, layout)] * bool(layout.paths)
        return found

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not input.files:
            return None
        if files.is_folder(input.path) and Layout(input.files).shards:
            input.root = input.path
            return gathered(read_shards(self, input, options, candidate.members))
        name, folder = shar_name(input.files[0]), os.path.dirname(input.files[0])
        if name and name.field == RECORDING and name.is_tar and layout_of(folder).is_shar:
            raise UsageError(f"{input.given} holds the audio of Lhotse Shar. Name its folder, or its cuts.")
        return None

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        return other_values(rows)

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        return traits_of_supervisions(rows)

    def writer(self, destination: Destination) -> Writer:
        return SharWriter(destination)
