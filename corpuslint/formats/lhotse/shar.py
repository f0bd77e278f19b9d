"""Lhotse Shar: a folder of files called FIELD.SHARD.EXTENSION, where those of one shard are read in step.

An input is a folder, or those of its shards whose cuts were named.
"""

import contextlib
import gzip
import itertools
import json
import os
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.json_records import Malformed, parse_record
from corpuslint.formats.lhotse.audio_source import CutAudio, audio_in_shard
from corpuslint.formats.lhotse.manifests import CUTS, Manifest
from corpuslint.formats.lhotse.reader import (
    LhotseFormat,
    Utterance,
    parsed,
    records_of,
    utterance_of_cut,
)
from corpuslint.formats.lhotse.record_edits import edited_cut
from corpuslint.formats.lhotse.records import IN_SHARD, Cut, Recording, decoded
from corpuslint.formats.lhotse.writer import dumped, edited_rows, features_note
from corpuslint.formats.members import MEMBERS, Scan, audio_columns, end_of, report_damage
from corpuslint.formats.reading import Dialect, Found, Input, Parsed, Problems, gathered
from corpuslint.formats.series import renumbered
from corpuslint.formats.tar.writer import Piece, tar_shard
from corpuslint.formats.writers.base import Destination, Writer, Written, as_lines
from corpuslint.formats.writers.edits import Edit, Edits
from corpuslint.formats.writers.shards import SHARD, NewShard, ShardRewriter, by_shard
from corpuslint.schema.arrays import Array, is_blank, mask, nulls, present, replace_at, with_columns
from corpuslint.schema.facts import Member
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading
from corpuslint.storage import files

RECORDING, FEATURES = "recording", "features"
_MOST_SPLITS = 100  # a folder with more names is not searched for Shar folders
_NO_AUDIO = CutAudio(unknown="its shard has no recording for it, and features are not opened")
_ENDING = re.compile(r"\.(?i:jsonl|tar)(?i:\.gz)?")
_NAME = re.compile(rf"([^.]+)((?:\.[^.]+)*?)({_ENDING.pattern})")


class SharName(NamedTuple):
    field: str
    shard: str  # such as .000012, or empty where there is only one
    extension: str

    @property
    def is_tar(self) -> bool:
        return self.extension.lower().startswith(".tar")


def shar_name(path: str) -> SharName | None:
    found = _NAME.fullmatch(files.name_of(path))
    return SharName(*found.groups()) if found else None


class Layout:
    """`paths` has each file by its shard and field. `fields` has a name for each field but the cuts."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths: dict[str, dict[str, str]] = {}
        self.fields: dict[str, SharName] = {}
        for path in paths:
            if name := shar_name(path):
                self.paths.setdefault(name.shard, {})[name.field] = path
                self.fields[name.field] = name
        self._cuts = self.fields.pop(CUTS, None)

    @property
    def is_shar(self) -> bool:
        has_tars = any(self.fields[each].is_tar for each in (RECORDING, FEATURES) if each in self.fields)
        return has_tars and bool(self._cuts and not self._cuts.is_tar)

    @property
    def shards(self) -> list[dict[str, str]]:
        """Returns the shards that have cuts."""
        return [paths for _, paths in sorted(self.paths.items()) if CUTS in paths]

    def files(self) -> list[str]:
        return [path for paths in self.paths.values() for path in paths.values()]

    def missing(self, folder: str) -> list[str]:
        return [
            os.path.join(folder, "".join(name._replace(shard=shard)))
            for shard, paths in self.paths.items()
            for name in (self._cuts, *self.fields.values())
            if name and name.field not in paths
        ]


def layout_of(folder: str) -> Layout:
    """A manifest that has no shard's number, among files that have one, is no field."""
    paths = [os.path.join(folder, name) for name in filter(_ENDING.search, files.listing(folder or "."))]
    whole = Layout(paths)
    is_numbered = any(CUTS in each for shard, each in whole.paths.items() if shard)
    unnumbered = set(whole.paths.get("", {}).values()) if is_numbered else set()
    return Layout(path for path in paths if path not in unnumbered)


class _WholeShards(Dialect):
    whole: list[int | None]  # for each shard, its number of cuts if its tars hold just those, in order


class _Members(NamedTuple):
    """Where a cut's data starts in a tar, where the JSON about it does, and where that ends."""

    start: int
    middle: int
    end: int

    def stored(self) -> str:
        return f"{self.start} {self.middle} {self.end}"

    @classmethod
    def of(cls, stored: str) -> Self:
        return cls._make(map(int, stored.split()))


class _Cells(NamedTuple):
    """The `cells` of some rows, by the column."""

    cut: Array
    shard: Array
    recording: Array  # as its tar states it, or empty
    fields: dict[str, Array]  # what each has `stored` for the cut

    @classmethod
    def of(cls, cells: Array, fields: Collection[str]) -> Self:
        cut, shard, recording, *stored = (pc.list_element(cells, at) for at in range(3 + len(fields)))
        return cls(cut, shard.cast(pa.int64()), recording, dict(zip(fields, stored, strict=True)))


class _Entry(NamedTuple):
    """What one file holds for one cut: a line, or two members, of data and of JSON about it."""

    number: int
    stored: str  # the line, or its `_Members`
    member: int | None = None  # the position of the data in its tar, unless it is a placeholder
    about: bytes = b""
    problem: Malformed | None = None


class _Field:
    def __init__(self, name: str, shown: str, problems: Problems) -> None:
        self.name, self.shown, self.problems = name, shown, problems
        self.members = MEMBERS.empty_table()
        self.is_sound, self.count = True, 0
        self.out_of_step: int | None = None  # the line of the first cut that is
        self._waiting: dict[str, deque[_Entry]] = {}

    def read_tar(self, members: pa.Table) -> None:
        self.members, self.is_sound = members, not report_damage(members, self.shown, self.problems)
        listed = enumerate(map(Member._make, zip(*members.to_pydict().values(), strict=True)))
        named = [(at, each) for at, each in listed if each.name and each.size is not None]
        for key, run in itertools.groupby(named, lambda each: str(each[1].name).rpartition(".")[0]):
            for (at, data), *rest in _in_pairs(list(run)):
                self._add(key.removeprefix("./"), self._entry(at, data, rest[0][1] if rest else None))

    def _entry(self, at: int, data: Member, about: Member | None) -> _Entry:
        if data.damage or (about and about.damage):
            return _Entry(
                self.count, "", problem=Malformed(f"{self.shown} is cut off here.", "damaged-shard")
            )
        if not about or not str(about.name).endswith((".json", ".nometa")):
            message = f"In {self.shown}, {data.name} is not one of a pair of data and JSON, in that order."
            return _Entry(self.count, "", problem=Malformed(message))
        stored = _Members(data.start or 0, about.start or 0, end_of(about.offset, about.size)).stored()
        return _Entry(
            self.count, stored, None if str(data.name).endswith(".nodata") else at, about.content or b""
        )

    def read_lines(self, manifest: Manifest) -> None:
        for records in manifest.batches():
            for line, text in zip(records.lines, records.texts.to_pylist(), strict=True):
                key = f"Line {line}"
                with contextlib.suppress(Malformed):
                    key = str(parse_record(text, f"{self.shown}:{line}").get("cut_id", key))
                self._add(key, _Entry(self.count, text))
        manifest.report(self.problems)

    def _add(self, key: str, entry: _Entry) -> None:
        self._waiting.setdefault(key, deque()).append(entry)
        self.count += 1

    def take(self, key: str) -> _Entry:
        if entries := self._waiting.get(key):
            return entries.popleft()
        rule = "missing-audio" if self.name == RECORDING else "malformed-row"
        return _Entry(-1, "", problem=Malformed(f"{self.shown} has no {self.name} for it.", rule))

    def report(self) -> None:
        unused = [key for key, entries in self._waiting.items() for each in entries if not each.problem]
        messages = [f"{key} belongs to no cut, and is left out of the clean copy." for key in unused]
        self.problems.add_many("unlisted-audio", len(unused), messages, severity=WARNING, found=unused)
        if self.out_of_step and self.is_sound:
            message = (
                f"It is out of step with its cuts at their line {self.out_of_step}, so Lhotse stops by then."
                " Train on the clean copy."
            )
            self.problems.add("manifest-dialect", message)


def _in_pairs(members: list[tuple[int, Member]]) -> Iterator[list[tuple[int, Member]]]:
    return (members[start : start + 2] for start in range(0, len(members), 2))


class _Shard:
    """Matches the cuts of one shard, by their ids, with what its other files hold for them."""

    def __init__(self, number: int, shown: str, fields: list[_Field]) -> None:
        self._number, self._shown, self._fields = str(number), shown, fields
        self._audio = next((at for at, field in enumerate(fields) if field.name == RECORDING), None)
        self._matched: list[tuple[list[_Entry], str]] = []  # for each utterance that was made
        self.count = 0

    def utterance_of(self, cut: Cut) -> Utterance:
        entries = [field.take(str(cut.id)) for field in self._fields]
        if problem := next(filter(None, (entry.problem for entry in entries)), None):
            raise problem
        audio = None if self._audio is None else entries[self._audio]
        recording = ""
        if audio and audio.member is not None and not cut.tracks:
            recording = audio.about.decode(errors="replace")
            try:  # Lhotse puts it in the place of the cut's own
                cut.recording = decoded(Recording, recording, self._shown, audio.number + 1)
            except Malformed as problem:
                raise Malformed(f"{cut.id}.json, in its recording's tar: {problem.message}") from None
            if len(cut.recording.sources) > 1:
                raise Malformed(f"{cut.id}.json has several sources, which Lhotse refuses in a tar.")
        utterance = utterance_of_cut(cut, audio_in_shard if recording else lambda _: _NO_AUDIO)
        self._matched.append((entries, recording))
        return utterance

    def located(self, rows: pa.Table, tar: str | None) -> pa.Table:
        cells: list[list[str] | None] = [None] * len(rows)
        members: list[int | None] = [None] * len(rows)
        lines, cuts = rows["line"].to_pylist(), records_of(rows).to_pylist()
        sound = np.flatnonzero(present(rows["cells"])).tolist()
        for at, (entries, recording) in zip(sound, self._matched, strict=True):
            cells[at] = [cuts[at], self._number, recording, *(entry.stored for entry in entries)]
            members[at] = entries[self._audio or 0].member if recording else None
            for field, entry in zip(self._fields, entries, strict=True):
                if entry.number != self.count + at and not field.out_of_step:
                    field.out_of_step = lines[at]
        self._matched, self.count = [], self.count + len(rows)
        columns = {"cells": pa.array(cells, rows["cells"].type), "file": pa.repeat(self._shown, len(rows))}
        if tar and self._audio is not None:
            found = self._fields[self._audio].members.take(pa.array(members, pa.int64()))
            columns |= audio_columns(tar, found)
            columns["storage"] = pc.coalesce(rows["storage"], columns["storage"])
        return with_columns(rows, columns)


def read_shards(format: Format, input: Input, options: Reading, scan: Scan) -> Iterator[Parsed]:
    layout = Layout(input.files)
    input.note_uncarried(*(field for field in layout.fields if field != RECORDING))
    tar_fields = [field for field, name in layout.fields.items() if name.is_tar]
    tars = scan([paths[field] for paths in layout.shards for field in tar_fields if field in paths])
    whole = []
    for number, paths in enumerate(layout.shards):
        shown, fields = input.shown(paths[CUTS]), []
        for name in layout.fields:
            path = input.shown(paths[name]) if name in paths else "Its shard"
            fields.append(field := _Field(name, path, Problems(path)))
            if name in paths and name in tar_fields:
                field.read_tar(next(tars))
            elif name in paths and (manifest := _opened(paths[name], path, options, field.problems)):
                field.read_lines(manifest)
        shard, problems = _Shard(number, shown, fields), Problems(shown)
        if manifest := _opened(paths[CUTS], shown, options, problems):
            for records in manifest.batches():
                batch = parsed(format, records, Cut, shard.utterance_of, shown)
                input.has_spans |= not is_blank(batch.rows["start"])
                yield batch._replace(rows=shard.located(batch.rows, paths.get(RECORDING)))
            manifest.report(problems)
            for field in fields:
                field.report()
        is_whole = all(
            each.is_sound and not each.out_of_step and each.count == shard.count for each in fields
        )
        whole.append(shard.count if is_whole else None)
        about_files = pa.concat_tables([problems.take(), *(field.problems.take() for field in fields)])
        yield Parsed(format.rows(0, {}), about_files)
    input.note_dialect(_WholeShards(whole))
    next(tars, None)  # lets the scan finish


def _opened(path: str, shown: str, options: Reading, problems: Problems) -> Manifest | None:
    try:
        return Manifest(path, shown, options.encoding)
    except UsageError as error:  # one shard of thousands must not stop the run
        problems.add("damaged-shard", str(error))
        return None


def _found(folder: str, layout: Layout) -> Found:
    return Found(folder or ".", layout.files(), missing=layout.missing(folder))


class Shar(LhotseFormat):
    name = "lhotse-shar"
    order = 61
    copies_keep_folder = holds_audio = True

    def inputs_in(self, folder: str) -> list[Found]:
        if (layout := layout_of(folder)).is_shar:
            return [_found(folder, layout)]
        names = files.listing(folder)
        inner = [
            os.path.join(folder, name) for name in names if name[0] != "." and len(names) <= _MOST_SPLITS
        ]
        layouts = {each: layout_of(each) for each in inner if files.is_folder(each)}
        return [_found(each, layout) for each, layout in layouts.items() if layout.is_shar]

    def inputs_of(self, named: Sequence[str]) -> list[Found]:
        shards: dict[str, list[str]] = {}
        for path in named:
            if (name := shar_name(path)) and name.field == CUTS and not path.startswith("http"):
                shards.setdefault(os.path.dirname(path), []).append(name.shard)
        found = []
        for folder, chosen in shards.items():
            if (layout := layout_of(folder)).is_shar:
                layout.paths = {shard: layout.paths[shard] for shard in chosen if shard in layout.paths}
                if layout.paths:
                    found.append(_found(folder, layout))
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

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


_Lines = dict[tuple[int, str], bytes]  # by shard and field, and gzipped, since they wait in memory


class _Writer(ShardRewriter):
    """All the files of a shard lose the same cuts."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._layout = Layout(self.input.files)
        self._lines = defaultdict[tuple[int, str], list[bytes]](list)

    def render(self, rows: pa.Table) -> tuple[pa.Table, _Lines]:
        cells = _Cells.of(rows["cells"], self._layout.fields)
        table = pa.table({SHARD: cells.shard, **cells.fields, **self._edited(cells, rows)})
        of_lines = [CUTS, *(field for field, name in self._layout.fields.items() if not name.is_tar)]
        lines = {
            (number, field): gzip.compress(as_lines("", part[field]), 4, mtime=0)
            for number, part in by_shard(table).items()
            for field in of_lines
        }
        return table.drop_columns(of_lines), lines

    def _edited(self, cells: _Cells, rows: pa.Table) -> dict[str, Array]:
        """Returns the cuts, and what changes in the tars. No field's name starts with a dot."""
        at, edited = edited_rows(rows, np.zeros(len(rows), bool))
        cuts, recordings, loses_features = [], [], np.zeros(len(rows), bool)
        texts = (column.take(at).to_pylist() for column in (cells.cut, cells.recording))
        for position, row, cut, stored in zip(at, edited, *texts, strict=True):
            # The features that the tar holds count as the cut's, even where it does not name them.
            before = json.loads(cut) | ({"recording": json.loads(stored)} if stored else {})
            had_features = FEATURES in before
            after = edited_cut({FEATURES: None} | before, row)
            loses_features[position] = FEATURES not in after and (
                had_features or FEATURES in self._layout.fields
            )
            if not had_features:
                after.pop(FEATURES, None)
            if Edit.of(row).audio:
                after["recording"]["sources"][0] |= {"type": IN_SHARD, "source": ""}
            cuts.append(dumped(after))
            is_restated = stored and after["recording"] != json.loads(stored)
            recordings.append(dumped(after["recording"]) + "\n" if is_restated else None)
        return {
            CUTS: replace_at(cells.cut, at, cuts),
            ".wav": Edits.of(rows).audio,
            ".recording": replace_at(nulls(len(rows), pa.string()), at, recordings),
            ".loses_features": pa.array(loses_features),
        }

    def append(self, rendered: tuple[pa.Table, _Lines]) -> None:
        super().append(rendered[0])
        for key, lines in rendered[1].items():
            self._lines[key].append(lines)

    def rewrite(self, kept: dict[int, pa.Table]) -> Written:
        old, whole, shards = self._layout.shards, self.input.dialect_as(_WholeShards).whole, []
        new_cuts = renumbered([old[number][CUTS] for number in kept], [paths[CUTS] for paths in old])
        for (number, rows), numbered in zip(kept.items(), map(shar_name, new_cuts), strict=True):
            for field, path in old[number].items():
                name = shar_name(path)
                assert name and numbered
                target = self.destination.staged / "".join(name._replace(shard=numbered.shard))
                if lines := self._lines.get((number, field)):
                    shards.append(NewShard(target, partial(_write_lines, lines)))
                else:
                    same_as = path if len(rows) == whole[number] and not _changes(field, rows) else None
                    shards.append(
                        tar_shard(
                            target, partial(self._pieces, path, field, rows), same_as, self.recipe(rows)
                        )
                    )
        self.write(shards)
        lost = sum(int(mask(rows[".loses_features"]).sum()) for rows in kept.values())
        return Written(notes=features_note(lost))

    def _pieces(self, tar: str, field: str, rows: pa.Table) -> Iterator[Piece]:
        for row in rows.to_pylist():
            start, middle, end = _Members.of(row[field])
            data, about = Piece(tar, start, middle), Piece(tar, middle, end)
            if field == FEATURES and row[".loses_features"]:
                data = data._replace(change=partial(_renamed, "nodata", b""))
                about = about._replace(change=partial(_renamed, "nometa", b""))
            if field == RECORDING and row[".wav"]:
                data = data.with_audio(row[".wav"], self.destination.reads_flac)
            if field == RECORDING and row[".recording"]:
                about = about._replace(change=partial(_renamed, "json", row[".recording"].encode()))
            yield from (data, about)


def _changes(field: str, rows: pa.Table) -> bool:
    if field == RECORDING:
        return not (is_blank(rows[".wav"]) and is_blank(rows[".recording"]))
    return field == FEATURES and bool(mask(rows[".loses_features"]).any())


def _renamed(extension: str, content: bytes, name: str, old: bytes) -> tuple[str, bytes]:
    return f"{name.rpartition('.')[0]}.{extension}", content


def _write_lines(gzipped: list[bytes], target: Path) -> None:
    data = b"".join(gzipped)
    target.write_bytes(data if target.suffix.lower() == ".gz" else gzip.decompress(data))
