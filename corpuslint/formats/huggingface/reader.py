"""Datasets in Parquet or Arrow files, and plain tables of paths in such files."""

import itertools
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import END_NAMES, FIELD_NAMES, START_NAMES, TEXT_NAMES, find_name, name_among
from corpuslint.formats.huggingface.columns import (
    AUDIO_SIZE,
    Chosen,
    ShardCells,
    ShardColumns,
    ShardCounts,
    as_cells,
    choose_columns,
    dotted,
    features_of,
    fitted,
    has_bad_text,
    is_number,
    kinds_in,
    records_of,
)
from corpuslint.formats.huggingface.discovery import DatasetPart, inputs_of, report_cards
from corpuslint.formats.huggingface.exporter import DatasetExporter
from corpuslint.formats.huggingface.layout import split_named_by
from corpuslint.formats.huggingface.shards import (
    SUFFIXES,
    Damage,
    Part,
    Shard,
    has_suffix,
    is_columnar,
    open_shard,
)
from corpuslint.formats.huggingface.writer import DatasetWriter
from corpuslint.formats.paths import route_in, with_absolute_paths
from corpuslint.formats.reading import SAMPLE_COLUMNS, USUAL_RATE, Found, Input, Parsed, Problems
from corpuslint.formats.roles import partitions_in
from corpuslint.formats.tables.table import BadRow, Header, Records, TableFormat, TextTable
from corpuslint.formats.textfile import MAX_LINES
from corpuslint.formats.traits import TRAITS, Traits, trait_places, traits_in_cells
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import (
    Array,
    Mask,
    conform,
    fill,
    flat,
    integers,
    lists_of,
    map_distinct,
    mask,
    nulls,
    only,
    present,
    with_columns,
)
from corpuslint.schema.findings import WARNING
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.storage.cells import values_of

_PLACES = {
    "storage": pa.string(),
    "address": pa.string(),
    "byte_offset": pa.int64(),
    "byte_count": pa.int64(),
}
_SCHEMA = pa.schema(
    {"shard": pa.int64(), "line": pa.int64(), "cells": pa.list_(pa.string()), "is_utf8": pa.bool_()}
    | {"record": pa.string()}
    | _PLACES
)
_GATHERED_BYTES = 64 << 20
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


Opened = Shard | Damage

_NOT_UTF8 = BadRow("It holds text that is not UTF-8. Retype it.", "invalid-encoding")


def _opened(path: str) -> Opened:
    try:
        return open_shard(path)
    except ValueError as error:
        return Damage("It", str(error))


def _in_partition(field: str, path: str) -> str | None:
    partitions = partitions_in(os.path.dirname(path))
    value = partitions.get(name_among(list(partitions), FIELD_NAMES[field]) or "")
    return None if value == _NULL_PARTITION else value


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
    columns = SAMPLE_COLUMNS
    # Any name that is preferred to `text` would be read in its place.
    own_columns: ClassVar = {"id": "explicit_id", "speaker_id": "speaker"} | dict.fromkeys(
        ("audio", *TEXT_NAMES[: TEXT_NAMES.index("text") + 1])
    )
    copies_keep_folder = searches_deep = embeds_audio = holds_audio = cuts_clips = holds_splits = True
    ignores_channel = skips_other_columns = True

    def is_for_datasets(self, input: Input) -> bool:
        if input.format != self.name:
            return True
        chosen = input.dialect_as(ShardColumns).chosen
        return bool(chosen and chosen.audio.content and chosen.audio.path)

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
        roots = ["", "../" * above, "../"]
        return roots if is_url(input.path) else [*roots, os.getcwd()]

    def _read_shards(
        self,
        input: Input,
        shards: Iterable[Opened],
        chosen: Chosen | None,
        numeric: list[str],
        options: Reading,
    ) -> Iterator[Parsed]:
        problems = Problems(input.given)
        tables = _in_batches(_tables(input, shards, chosen, problems, bool(options.to)))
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
        columns = {name: table[name] for name in (*_PLACES, "record")} | {
            "id": id,
            "file": file,
            "audio": only(~embedded & ~empty, rows["audio"]),
            "member": only(embedded, pc.coalesce(written, id)),
            "cells": only(present(rows["cells"]), ShardCells(table["shard"], written).stored()),
        }
        paths = pa.array(input.files).take(table["shard"])
        for field in ("speaker", "language"):
            columns[field] = pc.coalesce(rows[field], map_distinct(paths, partial(_in_partition, field)))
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
        fields = table.fields("explicit_id", "declared_rate", "declared_duration")
        if (samples := table.numbers((AUDIO_SIZE,))) is not None:
            fields |= {"stated_samples": samples, "declared_duration": samples / USUAL_RATE}
        return fields | {"unplaced_length": length}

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
    """Yields the rows of all shards, and notes how many each has."""
    counts: list[int | None] = []
    for number, (path, shard) in enumerate(zip(input.files, shards, strict=True)):
        rows, is_whole = 0, True
        parts: Iterable[pa.Table | Damage] = []
        if isinstance(shard, Damage):
            parts = [shard]
        elif chosen:
            parts = _texts_of(shard, number, chosen, input if is_converted else None)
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


def _texts_of(
    shard: Shard, number: int, chosen: Chosen, converted: Input | None
) -> Iterator[pa.Table | Damage]:
    """Yields a shard's rows, with the path, the transcript and the other chosen columns as `cells`.

    Only a row with its audio has a place. `converted` is the input, if --to needs all its other columns.
    """
    if (fit := fitted(chosen, shard.schema)) is None:
        names = f"'{dotted(chosen.audio.column)}' and '{dotted(chosen.text)}'"
        yield Damage("It", f"it lacks the columns {names} in the form that the first shard has them")
        return
    columns = [fit.audio.path, fit.text, *(fit.others.get(name) for name in chosen.others)]
    for part in shard.parts([each for each in columns if each], fit.audio.content):
        if isinstance(part, Damage):
            yield part
            continue
        if part.first + len(part.batch) > MAX_LINES:
            raise UsageError(f"{shard.path} has over {MAX_LINES:,} rows, the limit for one file. Split it.")
        absent = nulls(len(part.batch), pa.string())
        table = _table(
            part, number, [values_of(part.batch, each) if each else absent for each in columns], shard
        )
        if converted:
            used = [fit.text, *filter(None, (*fit.audio[1:], fit.others.get(AUDIO_SIZE)))]
            table = with_columns(table, {"record": records_of(part.batch, shard.schema, used, converted)})
        yield table


def _table(part: Part, number: int, columns: list[Array], shard: Shard) -> pa.Table:
    count = len(part.batch)
    cells, is_utf8 = _decoded(as_cells(columns, shard.path))
    is_utf8 &= ~has_bad_text(part.batch)
    values = {"shard": number, "line": part.first + 1 + np.arange(count), "cells": cells, "is_utf8": is_utf8}
    table = conform(_SCHEMA, count, values | part.places)
    return pa.table(
        [only(part.embedded, table[name]) if name in _PLACES else table[name] for name in _SCHEMA.names],
        _SCHEMA,
    )


def _decoded(cells: pa.ListArray) -> tuple[pa.Array, Mask]:
    kind = pa.list_(pa.string())
    try:
        return cells.cast(kind), np.ones(len(cells), bool)
    except pa.ArrowInvalid:
        rows = cells.to_pylist()
        texts = [[cell.decode(errors="backslashreplace") for cell in row] for row in rows]
        same = [[cell.encode() for cell in new] == old for new, old in zip(texts, rows, strict=True)]
        return pa.array(texts, kind), np.array(same)


def _in_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Row groups of audio have a hundred rows, and every batch costs each rule some time."""
    held: list[pa.Table] = []
    rows = size = 0

    def joined() -> pa.Table:
        whole = pa.concat_tables(held)
        held.clear()
        return pa.table(list(map(flat, whole.columns)), _SCHEMA)

    for table in tables:
        for start in range(0, len(table), batch_rows()):
            piece = table.slice(start, batch_rows())
            if held and (rows + len(piece) > batch_rows() or size > _GATHERED_BYTES):
                yield joined()
                rows = size = 0
            held.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
    if held:
        yield joined()
