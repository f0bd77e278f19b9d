"""NeMo's tarred datasets: a manifest whose rows name members of audio_N.tar by `shard_id`."""

import os
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.json_records import Malformed, Record, first_keys, is_json
from corpuslint.formats.jsonl import Pass
from corpuslint.formats.members import Scan, audio_columns, report_damage
from corpuslint.formats.nemo import NeMo
from corpuslint.formats.reading import Found, Input, Parsed, Problems
from corpuslint.formats.series import gaps_in, in_series, numbered
from corpuslint.formats.tar.nemo_copies import TarredWriter
from corpuslint.formats.tar.nemo_metadata import SHARD_MANIFESTS, report_stale
from corpuslint.formats.tar.packing import end_of
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.arrays import (
    Array,
    Keys,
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
from corpuslint.schema.findings import WARNING
from corpuslint.schema.keys import keys
from corpuslint.schema.urls import is_on_web
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_MANIFEST = "tarred_audio_manifest.json"
_SHARD = re.compile(r"audio_[0-9]+\.tar(\.gz)?")
_EXTENSION = r"\.[^./]*$"


def manifest_of(shard: str) -> str | None:
    path = os.path.join(os.path.dirname(shard), _MANIFEST)
    return path if _SHARD.fullmatch(files.name_of(shard)) and files.is_file(path) else None


def _shards_in(folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in files.listing(folder) if _SHARD.fullmatch(name)]
    return [path for series in in_series(paths) for path in series]


def _number_of(shard: str) -> str:
    parts = numbered(shard)
    assert parts
    return str(int(parts.digits))


def _stems(names: Array) -> Array:
    return pc.replace_substring_regex(names, rf"^.*/|{_EXTENSION}", "")


class NeMoTarred(NeMo):
    name = "nemo-tarred"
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

    def essentials(self, record: Record, reading: Pass, position: int, line: int) -> tuple[str, str]:
        """The path is the shard's number and the member's name."""
        if isinstance(record.get("audio_filepath"), list):
            raise Malformed("It lists several files, which a tarred dataset cannot hold.")
        path, text = super().essentials(record, reading, position, line)
        return f"{str(record.get('shard_id', '')).replace('/', '')}/{path}", text

    def ordinary_keys(self, audio: str, text: str, reading: Pass) -> None:
        """No path is taken as it is written."""

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        return batches

    def writer(self, destination: Destination) -> Writer:
        return TarredWriter(destination)


class _Index:
    """The members of all shards, by their names less the extension, which is all that NeMo goes by."""

    def __init__(self, input: Input, scan: Scan, problems: Problems) -> None:
        tables, sound = [], []
        for number, (path, members) in enumerate(zip(input.files, scan(input.files), strict=True)):
            sound.append(not report_damage(members, input.shown(path), problems))
            members = members.filter(present(members["size"])).drop_columns("content")
            members = members.append_column("shard", pa.array(np.full(len(members), number)))
            tables.append(members)
        self.members = pa.concat_tables(tables).combine_chunks()
        self.is_used = np.zeros(len(self.members), bool)
        self.paths = pa.array(input.files)
        numbers = pa.array(map(_number_of, input.files), pa.string()).take(self.members["shard"])
        stems = _stems(self.members["name"])
        # A row without a `shard_id` may be in any shard.
        both = [keys(pc.binary_join_element_wise(shard, stems, "/")) for shard in (numbers, "")]
        self._order = np.argsort(known := np.concatenate(both), kind="stable")
        self._known: Keys = known[self._order]
        counts = [len(table) for table in tables]
        input.dialect["shards"] = [
            {"members": count, "is_sound": ok} for count, ok in zip(counts, sound, strict=True)
        ]

    def count(self, shards: Array, stems: Array) -> np.ndarray:
        wanted = keys(pc.binary_join_element_wise(shards, stems, "/"))
        return np.searchsorted(self._known, wanted, "right") - np.searchsorted(self._known, wanted)

    def find(self, shards: Array, stems: Array) -> np.ndarray:
        """The place of each among the members, or -1."""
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
    message = fill("{name} is not in the manifest.", name=unlisted["name"])
    problems.add_many(
        "unlisted-audio", len(unlisted), message, severity=WARNING, file=shown, found=unlisted["name"]
    )
    first = numbered(input.files[0])
    assert first
    absent = {
        first._replace(digits="").named(each)
        for each in rows_by_shard.keys() - map(_number_of, input.files)
        if each.isdigit()
    }
    input.missing = sorted(map(input.shown, absent.union(gaps_in(input.files))))
    report_stale(input, rows_by_shard, problems)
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
    ends = end_of(integers(members["offset"]), integers(members["size"]))
    stored = fill("{shard} {start} {end}", shard=members["shard"], start=members["start"], end=ends)
    cells = only(present(rows["cells"]), lists_of([pc.list_element(rows["cells"], 0), stored]))
    columns = audio_columns(only(~is_cut, index.paths.take(members["shard"])), members)
    return with_columns(
        rows, columns | {"id": ids, "cells": cells, "storage": only(~is_cut, members["storage"])}
    )
