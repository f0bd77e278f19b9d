"""The cuts of each Shar shard, matched by id with what its other files hold for them."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Format
from corpuslint.formats.json_records import Malformed, parse_record
from corpuslint.formats.lhotse.hearing import Heard, heard_in_shard
from corpuslint.formats.lhotse.kinds import CUTS
from corpuslint.formats.lhotse.manifests import Manifest
from corpuslint.formats.lhotse.records import Cut, Recording, decoded
from corpuslint.formats.lhotse.rows import Utterance, parsed, utterance_of_cut
from corpuslint.formats.lhotse.shar_files import RECORDING, Layout
from corpuslint.formats.members import MEMBERS, Scan, audio_columns, report_damage
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.tar.packing import end_of
from corpuslint.schema.arrays import is_blank, present, with_columns
from corpuslint.schema.findings import WARNING
from corpuslint.schema.shards import Member
from corpuslint.settings.options import Reading

_NO_AUDIO = Heard(unknown="its shard has no recording for it, and features are not opened")


class _Entry(NamedTuple):
    """What one file holds for one cut: a line, or two members, of data and of JSON about it."""

    number: int
    stored: str  # the line; or where the first member starts, where the second does, and where that ends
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
        stored = f"{data.start} {about.start} {end_of(about.offset, about.size)}"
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
    """A row's `cells` are its cut, its shard's number, its recording, and what each field has `stored`."""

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
        utterance = utterance_of_cut(cut, heard_in_shard if recording else lambda _: _NO_AUDIO)
        self._matched.append((entries, recording))
        return utterance

    def located(self, rows: pa.Table, tar: str | None) -> pa.Table:
        cells: list[list[str] | None] = [None] * len(rows)
        members: list[int | None] = [None] * len(rows)
        lines, cuts = rows["line"].to_pylist(), pc.list_element(rows["cells"], 0).to_pylist()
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
    input.dialect["whole"] = []  # for each shard, its number of cuts if its tars hold just those, in order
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
        input.dialect["whole"].append(shard.count if is_whole else None)
        about_files = pa.concat_tables([problems.take(), *(field.problems.take() for field in fields)])
        yield Parsed(format.rows(0, {}), about_files)
    next(tars, None)  # lets the scan finish


def _opened(path: str, shown: str, options: Reading, problems: Problems) -> Manifest | None:
    try:
        return Manifest(path, shown, options.encoding)
    except UsageError as error:  # one shard of thousands must not stop the run
        problems.add("damaged-shard", str(error))
        return None
