"""Datasets in Parquet or Arrow files, and plain tables of paths in such files."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate
from corpuslint.formats.columnar.columns import (
    Chosen,
    ShardColumns,
    ShardCounts,
    choose_columns,
    dotted,
    features_of,
    is_number,
    kinds_in,
)
from corpuslint.formats.columnar.opening import SUFFIXES, has_suffix, is_columnar, open_shard
from corpuslint.formats.columnar.shard import Damage, Shard
from corpuslint.formats.columnar.texts import PLACES, in_batches, texts_of
from corpuslint.formats.fields import (
    END_NAMES,
    START_NAMES,
    TEXT_NAMES,
    find_name,
)
from corpuslint.formats.huggingface.finding import DatasetPart, inputs_of, report_cards
from corpuslint.formats.huggingface.layout import split_named_by
from corpuslint.formats.huggingface.writer import DatasetExporter, DatasetWriter
from corpuslint.formats.paths import route_in, with_absolute_paths
from corpuslint.formats.reading import Found, Input, Parsed, Problems
from corpuslint.formats.tables.table import (
    BadRow,
    Header,
    Records,
    TableFormat,
    TextTable,
)
from corpuslint.formats.traits import TRAITS, Traits, trait_places, traits_in_cells
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import (
    as_text,
    fill,
    flat,
    integers,
    lists_of,
    mask,
    nulls,
    only,
    present,
    with_columns,
)
from corpuslint.schema.findings import WARNING
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files

Opened = Shard | Damage

_NOT_UTF8 = BadRow("It holds text that is not UTF-8. Retype it.", "invalid-encoding")


def _opened(path: str) -> Opened:
    try:
        return open_shard(path)
    except ValueError as error:
        return Damage("It", str(error))


def _classes_of_traits(schema: pa.Schema, columns: list[str]) -> dict[str, list[str]]:
    """A ClassLabel is stored as its number."""
    names = features_of(schema, "names")
    found = {trait: names.get(columns[place]) for trait, place in trait_places(columns).items()}
    return {trait: list(map(str, each)) for trait, each in found.items() if isinstance(each, list)}


class HuggingFace(TableFormat):
    name = "huggingface"
    order = 91
    suffix: str | None = ""
    folder_hint = "a Hugging Face dataset (no Parquet or Arrow files with audio)"
    shard_suffixes = SUFFIXES
    # Any name that is preferred to `text` would be read in its place.
    own_columns: ClassVar = {"id": "explicit_id", "speaker_id": "speaker"} | dict.fromkeys(
        ("audio", *TEXT_NAMES[: TEXT_NAMES.index("text") + 1])
    )
    copies_keep_folder = searches_deep = embeds_audio = holds_audio = cuts_clips = holds_splits = True
    ignores_channel = True

    def inputs_in(self, folder: str) -> list[Found]:
        return inputs_of(folder)

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not (has_suffix(input.files[0]) if input.folder and input.files else is_columnar(input.path)):
            return None
        input.files = input.files or [input.path]
        shards, leading = map(_opened, input.files), list[Opened]()
        for shard in shards:
            leading.append(shard)
            if isinstance(shard, Shard) and shard.schema.names:
                break
        else:
            return self._read_shards(input, leading, None, [], options)
        notes = len(input.notes)
        chosen = choose_columns(shard.schema, input, options)
        if (chosen.audio.path == chosen.audio.column) == self.embeds_audio:
            del input.notes[notes:]
            return None
        input.note_dialect(ShardColumns(chosen, _classes_of_traits(shard.schema, list(chosen.others))))
        if not input.dialect_as(DatasetPart).is_dataset and "-of-" in (name := files.name_of(input.files[0])):
            input.split = split_named_by(name)
        kinds = kinds_in(shard.schema)
        numeric = [name for name, column in chosen.others.items() if is_number(kinds[column])]
        batches = self._read_shards(input, itertools.chain(leading, shards), chosen, numeric, options)
        return _with_shards(with_absolute_paths(batches, input, options, self._roots(input)), input)

    def _roots(self, input: Input) -> list[str]:
        """`datasets` opens a path from the working directory, which is usually the dataset's own."""
        above = len(route_in(input.folder, input.path) or "/") - 1
        return ["", "../" * above, "../", *[os.getcwd()] * (not is_url(input.path))]

    def _read_shards(
        self,
        input: Input,
        shards: Iterable[Opened],
        chosen: Chosen | None,
        numeric: list[str],
        options: Reading,
    ) -> Iterator[Parsed]:
        problems = Problems(input.given)
        tables = in_batches(_tables(input, shards, chosen, problems, bool(options.to)))
        names = [dotted(chosen.audio.column), dotted(chosen.text), *chosen.others] if chosen else []
        header, shown = Header(tuple(names), 0, 1), pa.array(map(input.shown, input.files))
        input.columns = names
        for table in tables:
            yield self._parsed(table, input, header, numeric, shown.take(flat(table["shard"])))
        report_cards(input, problems)
        yield Parsed(problems=problems.take())

    def _parsed(self, table: pa.Table, input: Input, header: Header, numeric: list[str], file: Any) -> Parsed:
        problems, lines, embedded = Problems(""), integers(table["line"]), present(table["byte_offset"])
        texts = [pc.list_element(table["cells"], index) for index in range(len(header.columns))]
        written = only(mask(pc.not_equal(texts[0], "")), texts[0])
        # A cell without bytes or a path is missing audio, which no `file_name` would mend.
        empty = ~embedded & ~present(written) & self.embeds_audio
        place = fill("{name}:{line}", name=pc.replace_substring_regex(file, "^.*/", ""), line=lines)
        texts[0] = pc.if_else(embedded | empty, place, texts[0])
        faults = dict.fromkeys(np.flatnonzero(~mask(table["is_utf8"])).tolist(), _NOT_UTF8)
        no_audio = BadRow(f"Its '{header.columns[0]}' has neither bytes nor a path.", "missing-audio")
        records = Records(
            lines, lists_of(texts), faults | dict.fromkeys(np.flatnonzero(empty).tolist(), no_audio)
        )
        cells = TextTable(records, header, lambda names: find_name(numeric, names) is not None)
        rows = self.rows_of(cells, input, problems)
        id = pc.coalesce(rows["explicit_id"], written, place)
        columns = {name: table[name] for name in (*PLACES, "record")} | {
            "id": id,
            "file": file,
            "audio": only(~embedded & ~empty, rows["audio"]),
            "member": only(embedded, pc.coalesce(written, id)),
            "cells": only(present(rows["cells"]), lists_of([as_text(table["shard"]), written])),
        }
        if places := trait_places(header.columns):
            blank = nulls(len(rows), pa.string())
            columns["traits"] = lists_of(
                [texts[places[each]] if each in places else blank for each in TRAITS]
            )
        found = problems.take()
        found = with_columns(found, {"file": file.take(found["position"])})
        return Parsed(with_columns(rows, columns), found)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        if not self.embeds_audio:
            return super().fields(table, input)
        # `datasets` gives the whole cell. Its length will tell whether it was cut to any start and end.
        start, end = table.numbers(START_NAMES), table.numbers(END_NAMES)
        length = None if start is None or end is None else end - start
        return table.fields("explicit_id", "declared_rate", "declared_duration") | {"unplaced_length": length}

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        return in_records(parsed_records(rows["record"]))

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        traits = traits_in_cells(rows["traits"], list(TRAITS))
        for trait, names in (input.dialect_as(ShardColumns).classes or {}).items():
            numbers = pa.array(map(str, range(len(names))), pa.string())
            traits[trait] = pa.array(names, pa.string()).take(pc.index_in(traits[trait], numbers))
        return traits

    def numbers_shards(self, input: Input) -> bool:
        return not input.dialect_as(DatasetPart).is_dataset

    def writer(self, destination: Destination) -> Writer:
        if destination.is_export:
            return DatasetExporter(destination)
        writer = DatasetWriter(destination)
        writer.starts_at_working_directory = self.embeds_audio
        return writer


class ParquetTable(HuggingFace):
    """Its audio column is plain text."""

    name = "parquet"
    order = 92
    suffix = None
    folder_hint = ""
    embeds_audio = holds_audio = cuts_clips = holds_splits = ignores_channel = False
    rereads_input = True

    def inputs_in(self, folder: str) -> list[Found]:
        return []


def _tables(
    input: Input, shards: Iterable[Opened], chosen: Chosen | None, problems: Problems, is_converted: bool
) -> Iterator[pa.Table]:
    """Notes each shard's rows in the dialect, or None if it is damaged."""
    counts: list[int | None] = []
    for number, (path, shard) in enumerate(zip(input.files, shards, strict=True)):
        rows, is_whole = 0, True
        parts = (
            [shard]
            if isinstance(shard, Damage)
            else texts_of(shard, number, chosen, input if is_converted else None)
            if chosen
            else []
        )
        for part in parts:
            if isinstance(part, Damage):
                is_whole = False
                message = f"{part.what} cannot be read: {part.why}. Fetch the file again."
                problems.add("damaged-shard", message, file=input.shown(path))
            else:
                rows += len(part)
                yield part
        counts.append(rows if is_whole else None)
        if is_whole and not rows and len(input.files) > 1:
            message = "This shard has no rows, which may stop load_dataset. The clean copy leaves it out."
            problems.add("empty-manifest", message, severity=WARNING, file=input.shown(path))
    input.note_dialect(ShardCounts(counts))


def _with_shards(batches: Iterator[Parsed], input: Input) -> Iterator[Parsed]:
    """A shard's own path is none of those that --map-path and --audio-root are for."""
    paths, shown = pa.array(input.files), pa.array(map(input.shown, input.files))
    for parsed in batches:
        if len(rows := parsed.rows):
            own = only(present(rows["member"]), paths.take(pc.index_in(rows["file"], shown)))
            rows = with_columns(rows, {"audio": pc.coalesce(own, rows["audio"])})
        yield parsed._replace(rows=rows)
