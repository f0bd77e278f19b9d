"""NeMo's tarred datasets: a manifest whose rows name members of audio_N.tar by `shard_id`."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.json_records import Record, first_key, first_keys, is_json
from corpuslint.formats.members import Scan, audio_columns, end_of, report_damage
from corpuslint.formats.reading import Dialect, Found, Input, Parsed, Problems
from corpuslint.formats.series import gaps_in, in_series, left_out_of_index, numbered
from corpuslint.formats.tables.jsonl import JsonDialect, JsonTable, Pass, json_lines
from corpuslint.formats.tables.nemo import NeMo, OwnWriter
from corpuslint.formats.tar.writer import Piece, tar_shard
from corpuslint.formats.textfile import MAX_RECORD_BYTES, TextFile
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.edits import Edits, converted_name
from corpuslint.formats.writers.shards import SHARD, NewShard, ShardRewriter
from corpuslint.schema.arrays import (
    Array,
    Keys,
    Positions,
    fill,
    flat,
    integers,
    lists_of,
    mask,
    only,
    present,
    value_counts,
    with_columns,
)
from corpuslint.schema.findings import TRAINER_ERROR
from corpuslint.schema.keys import keys
from corpuslint.schema.urls import is_on_web
from corpuslint.settings.options import Reading
from corpuslint.storage import files

METADATA, SHARD_MANIFESTS = "metadata.yaml", "sharded_manifests"
_SHARD_MANIFEST = re.compile(r"manifest_([0-9]{1,9})\.json")
_MANIFEST = "tarred_audio_manifest.json"
_SHARD = re.compile(r"audio_[0-9]+\.tar(\.gz)?")
_EXTENSION = r"\.[^./]*$"


class _Shard(msgspec.Struct):
    members: int
    is_sound: bool


class _Tarred(Dialect, omit_defaults=True):
    shards: list[_Shard]
    has_shard_manifests: bool
    metadata: str | None = None  # the text of that file


class _Places(NamedTuple):
    """Where each row's member lies. The evidence stores that in `cells`, as a text after the row's record."""

    shard: Array
    start: Array
    end: Array

    def stored(self, records: Array) -> Array:
        return lists_of([records, fill("{shard} {start} {end}", **self._asdict())])

    @classmethod
    def of(cls, cells: Array) -> Self:
        places = pc.split_pattern(pc.list_element(cells, 1), " ")
        return cls._make(pc.list_element(places, at).cast(pa.int64()) for at in range(3))


def manifest_of(shard: str) -> str | None:
    path = os.path.join(os.path.dirname(shard), _MANIFEST)
    return path if _SHARD.fullmatch(files.name_of(shard)) and files.is_file(path) else None


def _shards_in(folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in files.listing(folder) if _SHARD.fullmatch(name)]
    return [path for series in in_series(paths + left_out_of_index(paths)) for path in series]


def _number_of(shard: str) -> str:
    parts = numbered(shard)
    assert parts
    return str(int(parts.digits))


def _stems(names: Array) -> Array:
    return pc.replace_substring_regex(names, rf"^.*/|{_EXTENSION}", "")


def _named_as(names: Array, members: Array) -> Array:
    """Returns the members' own names, with the -sub1 of each further span."""
    written = _stems(names)
    spans = pc.struct_field(pc.extract_regex(written, r"(?P<span>-sub\d+)$"), "span")
    parts = pc.extract_regex(members, r"(?s)^(?P<stem>.*?)(?P<extension>\.[^./]*)?$")
    stems, extensions = (pc.struct_field(parts, name) for name in ("stem", "extension"))
    is_own = pc.equal(written, _stems(members))
    return pc.if_else(is_own, members, pc.binary_join_element_wise(stems, spans, extensions, ""))


class NeMoTarred(NeMo):
    name = "nemo-tarred"
    form_of = NeMo.name
    holds_audio = True
    order = 94
    suffix = None
    copies_keep_folder = True

    def inputs_in(self, folder: str) -> Sequence[str | Found]:
        names = files.listing(folder)
        buckets = [os.path.join(folder, name) for name in names if name.startswith("bucket")]
        found = (os.path.join(each, _MANIFEST) for each in ([folder] if _MANIFEST in names else buckets))
        return list(filter(files.is_file, found))

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        folder, name = os.path.split(input.path)
        if not name.lower().endswith((".json", ".jsonl")) or not files.is_file(input.path):
            return None
        if name != _MANIFEST and not (is_json(candidate.text) and "shard_id" in first_keys(candidate.text)):
            return None
        if os.path.basename(folder) == SHARD_MANIFESTS and _shards_in(whole := os.path.dirname(folder)):
            raise UsageError(f"{input.given} is a part of a tarred dataset. Name {input.shown(whole)}.")
        shards = _shards_in(files.resolved_folder(options.audio_root) if options.audio_root else folder)
        if not shards and is_on_web(folder) and not options.audio_root and not files.listing(folder):
            raise UsageError(
                f"The server has no index page that names the shards of {input.given}. Download them."
            )
        if not shards or (batches := super().read(input, candidate, options)) is None:
            return None
        input.files = shards
        return _with_members(batches, input, candidate.members)

    def essentials(self, table: JsonTable, reading: Pass) -> tuple[Array, Array]:
        """The path is the shard's number and the member's name."""
        lists = table.where("audio_filepath", lambda path: isinstance(path, list))
        table.refuse(lists, lambda _: "It lists several files, which a tarred dataset cannot hold.")
        names, texts = super().essentials(table, reading)
        if (unplaced := table.valid() & ~table.where("shard_id", lambda shard: type(shard) is int)).any():
            reading.oddities.add("no number for shard_id, in its Lhotse loader", table.first_line(unplaced))
        shards = [str(record.get("shard_id", "")).replace("/", "") for record in table.records]
        return pc.binary_join_element_wise(pa.array(shards, pa.string()), names, "/"), texts

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        return batches

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


class _Index:
    """The members of all shards, by their names less the extension, which is all that NeMo goes by."""

    def __init__(self, input: Input, scan: Scan, problems: Problems) -> None:
        tables, self.shards = [], []
        for number, (path, members) in enumerate(zip(input.files, scan(input.files), strict=True)):
            is_sound = not report_damage(members, input.shown(path), problems)
            members = members.filter(present(members["size"])).drop_columns("content")
            members = members.append_column("shard", pa.array(np.full(len(members), number)))
            tables.append(members)
            self.shards.append(_Shard(len(members), is_sound))
        self.members = pa.concat_tables(tables).combine_chunks()
        self.is_used = np.zeros(len(self.members), bool)
        self.has_misnamed = False  # which is said once
        self.paths = pa.array(input.files)
        numbers = pa.array(map(_number_of, input.files), pa.string()).take(self.members["shard"])
        stems = _stems(self.members["name"])
        # A row without a `shard_id` may be in any shard.
        both = [keys(pc.binary_join_element_wise(shard, stems, "/")) for shard in (numbers, "")]
        self._order = np.argsort(known := np.concatenate(both), kind="stable")
        self._known: Keys = known[self._order]

    def count(self, shards: Array, stems: Array) -> np.ndarray:
        wanted = keys(pc.binary_join_element_wise(shards, stems, "/"))
        return np.searchsorted(self._known, wanted, "right") - np.searchsorted(self._known, wanted)

    def find(self, shards: Array, stems: Array) -> np.ndarray:
        """Returns the place of each among the members, or -1."""
        if not len(self.members):
            return np.full(len(stems), -1)
        wanted = keys(pc.binary_join_element_wise(shards, stems, "/"))
        at = np.minimum(np.searchsorted(self._known, wanted), len(self._known) - 1)
        return np.where(self._known[at] == wanted, self._order[at] % len(self.members), -1)


def _with_members(batches: Iterator[Parsed], input: Input, scan: Scan) -> Iterator[Parsed]:
    problems = Problems(input.given)
    index = _Index(input, scan, problems)
    yield Parsed(problems=problems.take())
    rows_by_shard: dict[str, int] = {}
    for rows, found in batches:
        if len(rows):
            rows = _located(rows, index, rows_by_shard, problems)
        yield Parsed(rows, pa.concat_tables([found, problems.take()]))
    unlisted = index.members.filter(~index.is_used & ~present(index.members["damage"]))
    shown = pa.array(map(input.shown, input.files), pa.string()).take(unlisted["shard"])
    message = fill(
        "{name} is not in the manifest, which stops NeMo's Lhotse loader. The clean copy leaves it out.",
        name=unlisted["name"],
    )
    problems.add_many(
        "unlisted-audio", len(unlisted), message, severity=TRAINER_ERROR, file=shown, found=unlisted["name"]
    )
    first = numbered(input.files[0])
    assert first
    absent = {
        first._replace(digits="").named(each)
        for each in rows_by_shard.keys() - map(_number_of, input.files)
        if each.isdigit()
    }
    input.missing = sorted(map(input.shown, absent.union(gaps_in(input.files))))
    _report_stale(input, index.shards, rows_by_shard, problems)
    yield Parsed(problems=problems.take())


def _located(rows: pa.Table, index: _Index, rows_by_shard: dict[str, int], problems: Problems) -> pa.Table:
    parts = pc.split_pattern(flat(rows["id"]), "/", max_splits=1)
    shards, names = pc.list_element(parts, 0), pc.list_element(parts, 1)
    for shard, count in value_counts(shards).items():
        rows_by_shard[shard] = rows_by_shard.get(shard, 0) + count
    ids = _stems(names)
    places = index.find(shards, ids)
    # The further spans of one member are called NAME-sub1 and so on.
    places = np.where(
        places < 0, index.find(shards, pc.replace_substring_regex(ids, r"-sub\d+$", "")), places
    )
    index.is_used[places[places >= 0]] = True
    is_read = present(rows["audio"])
    members = index.members.take(pa.array(places, mask=(places < 0) | ~is_read))
    is_cut = present(members["damage"])
    place = pc.if_else(pc.equal(shards, ""), "any shard", fill("audio_{shard}.tar", shard=shards))
    # NeMo finds a member by its name less the extension, and so would give this row another's audio.
    is_shadowed = mask(pc.not_equal(names, members["name"])) & mask(pc.equal(ids, _stems(members["name"])))
    is_shadowed &= index.count(shards, ids) > 1
    shadowed = fill("NeMo cannot tell {name} from {other}. Rename one.", name=names, other=members["name"])
    for rule, faulty, message in (
        ("duplicate-id", is_shadowed, shadowed),
        ("missing-audio", is_read & (places < 0), fill("{name} is not in {place}.", name=names, place=place)),
        ("damaged-shard", is_cut, fill("The shard is cut off inside {name}.", name=names)),
    ):
        at = np.flatnonzero(faulty)
        problems.add_many(rule, len(at), message.take(at), position=at, line=rows["line"].take(at))
    is_misnamed = mask(pc.not_equal(_named_as(names, members["name"]), names)) & ~is_shadowed
    if is_misnamed.any() and not index.has_misnamed:
        index.has_misnamed, first = True, int(is_misnamed.argmax())
        message = (
            f"NeMo's Lhotse loader cannot find {names[first]}, which the shard calls"
            f" {members['name'][first]}. Train on the clean copy."
        )
        problems.add("manifest-dialect", message, severity=TRAINER_ERROR, line=rows["line"][first].as_py())
    ends = end_of(integers(members["offset"]), integers(members["size"]))
    stored = _Places(members["shard"], members["start"], ends).stored(json_lines(rows))
    cells = only(present(rows["cells"]), stored)
    columns = audio_columns(only(~is_cut, index.paths.take(members["shard"])), members)
    return with_columns(
        rows, columns | {"id": ids, "cells": cells, "storage": only(~is_cut, members["storage"])}
    )


def _report_stale(
    input: Input, shards: list[_Shard], rows_by_shard: dict[str, int], problems: Problems
) -> None:
    """Checks the counts that lie beside the manifest, and notes for the writer which such files there are."""
    folder, text = os.path.dirname(input.path), None
    if files.is_file(path := os.path.join(folder, METADATA)):
        text = files.read_range(path, 0, MAX_RECORD_BYTES).decode(errors="replace")
        _report_metadata(text, input.shown(path), shards, len(input.missing), problems)
    names = files.listing(os.path.join(folder, SHARD_MANIFESTS))
    input.note_dialect(_Tarred(shards, bool(names), text))
    for found in filter(None, map(_SHARD_MANIFEST.fullmatch, names)):
        shown = input.shown(path := os.path.join(folder, SHARD_MANIFESTS, found[0]))
        blocks = TextFile(path, shown, "latin-1").blocks()  # any encoding will do for counting
        count = sum(bool(line.strip()) for block in blocks for line in block.texts.to_pylist())
        if count != (true := rows_by_shard.get(str(int(found[1])), 0)):
            message = f"It has {count:,} rows, and the whole manifest has {true:,} for that shard."
            problems.add("stale-metadata", message, file=shown, found=str(count), expected=str(true))


def _report_metadata(text: str, shown: str, shards: list[_Shard], missing: int, problems: Problems) -> None:
    try:
        stated = yaml.safe_load(text)
        stated = stated["dataset_config"] | stated
    except (yaml.YAMLError, TypeError, KeyError, RecursionError, ValueError):
        return
    counts = {"num_shards": {len(shards) + missing}}
    if all(shard.is_sound for shard in shards) and not stated.get("is_concatenated_manifest"):
        counts["num_samples_per_shard"] = {shard.members for shard in shards}
    for key, true in counts.items():
        if isinstance(stated.get(key), int) and stated[key] not in true:
            message = f"It gives {key} as {stated[key]:,}, but that is {min(true):,}."
            problems.add(
                "stale-metadata", message, file=shown, found=str(stated[key]), expected=str(min(true))
            )


def _with_counts(text: str, shards: int, members_in_each: int) -> str:
    """Corrects the counts. All else stays as it is, also the counts in its `history`."""
    before, *history = re.split(r"(?m)^(?=history:)", text, maxsplit=1)
    parts = [before, *re.split(r"(?m)(?<=\n)(?=\w)", "".join(history), maxsplit=1)]
    for key, value in (("num_shards", shards), ("num_samples_per_shard", members_in_each)):
        parts[::2] = [re.sub(rf"(?m)^( *{key}: *)[0-9]+", rf"\g<1>{value}", part) for part in parts[::2]]
    return "".join(parts)


class _Manifest(OwnWriter):
    """A row names its member exactly, which only the classic loader can do without."""

    def audio_paths(self, rows: pa.Table) -> Array:
        keys = self.input.dialect_as(JsonDialect).audio
        records = map(json.loads, json_lines(rows).to_pylist())
        names = pa.array([record[first_key(record, keys)] for record in records])
        return flat(pc.coalesce(_named_as(names, flat(rows["member"])), names))


class _Writer(ShardRewriter):
    """NeMo gives each worker whole shards, so the kept members are packed evenly."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._manifest, self._dialect = _Manifest(destination), self.input.dialect_as(_Tarred)

    def render(self, rows: pa.Table) -> pa.Table:
        shard, start, end = _Places.of(rows["cells"])
        lines = self._manifest.lines(rows)
        return pa.table(
            {SHARD: shard, "start": start, "end": end, "line": lines, "wav": Edits.of(rows).audio}
        )

    def rewrite(self, kept: dict[int, pa.Table]) -> Written:
        rows = pa.concat_tables(each.sort_by("start") for each in kept.values())
        is_first = np.diff(integers(rows["start"]), prepend=-1) | np.diff(integers(rows[SHARD]), prepend=-1)
        shares = self._shares(rows, np.flatnonzero(is_first))  # several rows may be spans of one member
        bounds = itertools.pairwise([*(share[0] for share in shares), len(rows)])
        parts = [rows[start:end] for start, end in bounds]
        self.write(list(itertools.starmap(self._shard, enumerate(parts))))
        folder = self.destination.staged.parent
        for number, part in enumerate(parts):
            lines = "".join(self._lines(number, part)).encode()
            self._manifest.append_to(self.destination.staged, lines)
            if self._dialect.has_shard_manifests:
                (folder / SHARD_MANIFESTS).mkdir(exist_ok=True)
                (folder / SHARD_MANIFESTS / f"manifest_{number}.json").write_bytes(lines)
        fewest, most, notes = min(map(len, shares)), max(map(len, shares)), []
        if self._dialect.metadata is not None:
            (folder / METADATA).write_text(_with_counts(self._dialect.metadata, len(parts), fewest), "utf-8")
        if fewest != most:
            notes.append(f"its {len(parts):,} shards hold {fewest:,} or {most:,} clips each.")
        if len(parts) != len(self.input.files) + len(self.input.missing):
            notes.append(f"it has {len(parts):,} shards now, so change the pattern in the trainer's config.")
        return Written(notes=tuple(notes))

    def _shares(self, rows: pa.Table, firsts: Positions) -> list[Positions]:
        """Returns the first row of each member, by new shard. There are as many shards as before."""
        shards, old = self._dialect.shards, integers(rows[SHARD])[firsts]
        if not self.input.missing and np.bincount(old).tolist() == [each.members or -1 for each in shards]:
            return np.split(firsts, np.flatnonzero(np.diff(old)) + 1)
        return np.array_split(firsts, min(len(shards) + len(self.input.missing), len(firsts)))

    def _shard(self, number: int, rows: pa.Table) -> NewShard:
        old = pc.unique(rows[SHARD]).to_pylist()
        shard, path = self._dialect.shards[old[0]], self.input.files[old[0]]
        is_whole = len(old) == 1 and shard.is_sound and len(pc.unique(rows["start"])) == shard.members
        ending = files.name_of(self.input.files[0]).partition(".")[2]
        is_same = is_whole and not present(rows["wav"]).any() and path.endswith(ending)
        target = self.destination.staged.with_name(f"audio_{number}.{ending}")
        return tar_shard(target, partial(self._pieces, rows), path if is_same else None, self.recipe(rows))

    def _pieces(self, rows: pa.Table) -> Iterator[Piece]:
        for (row, *_), wav in _by_member(rows.drop_columns("line")):
            piece = Piece(self.input.files[row[SHARD]], row["start"], row["end"])
            yield piece.with_audio(wav, self.destination.reads_flac) if wav else piece

    def _lines(self, number: int, rows: pa.Table) -> Iterator[str]:
        keys = self.input.dialect_as(JsonDialect).audio
        for spans, wav in _by_member(rows):
            for row in spans:
                record = json.loads(row["line"])
                changes: Record = {"shard_id": number}
                if wav:
                    for key in record.keys() & {*keys}:
                        changes[key] = converted_name(record[key], self.destination.reads_flac)
                is_same = record | changes == record
                yield (row["line"] if is_same else json.dumps(record | changes, ensure_ascii=False)) + "\n"


def _by_member(rows: pa.Table) -> Iterator[tuple[list[Record], str | None]]:
    """Yields the rows of each member, and the file that it was converted to."""
    for _, group in itertools.groupby(rows.to_pylist(), lambda row: (row[SHARD], row["start"])):
        spans = list(group)
        yield spans, next(filter(None, (row["wav"] for row in spans)), None)
