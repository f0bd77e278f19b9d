"""The clean copy of a Shar folder: all the files of a shard lose the same cuts."""

import gzip
import itertools
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.lhotse.copies import dumped, edited_rows, features_note
from corpuslint.formats.lhotse.edits import edited_cut
from corpuslint.formats.lhotse.kinds import CUTS
from corpuslint.formats.lhotse.records import IN_SHARD
from corpuslint.formats.lhotse.shar_files import FEATURES, RECORDING, Layout, shar_name
from corpuslint.formats.series import renumbered
from corpuslint.formats.tar.changes import with_audio
from corpuslint.formats.tar.packing import Piece, Plan, write_shards
from corpuslint.formats.writers.base import Destination, Writer, Written, as_lines
from corpuslint.formats.writers.disk import new_place
from corpuslint.formats.writers.edits import Edit, Edits
from corpuslint.schema.arrays import integers, mask, nulls, present, replace_at


class _Part(NamedTuple):
    """Some kept rows of one shard."""

    shard: int
    lines: dict[str, bytes]  # by field, and gzipped, since they wait in memory
    members: pa.Table  # where they lie, by field; and what changes, in columns that start with a dot


def _renamed(extension: str, content: bytes, name: str, old: bytes) -> tuple[str, bytes]:
    return f"{name.rpartition('.')[0]}.{extension}", content


class SharWriter(Writer):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._layout = Layout(self.input.files)
        self._kept: dict[int, list[_Part]] = {}

    def render(self, rows: pa.Table) -> list[_Part]:
        cuts, shards, _, *stored = (
            pc.list_element(rows["cells"], at) for at in range(3 + len(self._layout.fields))
        )
        cuts, changes = self._edited(cuts, rows)
        columns = {CUTS: cuts, **dict(zip(self._layout.fields, stored, strict=True))}
        of_lines = [CUTS, *(field for field, name in self._layout.fields.items() if not name.is_tar)]
        table = pa.table(columns | changes)
        numbers, starts = np.unique(integers(shards.cast(pa.int64())), return_index=True)
        parts = (table[start:end] for start, end in itertools.pairwise([*starts, len(table)]))
        return [
            _Part(
                number,
                {field: gzip.compress(as_lines("", part[field]), 4, mtime=0) for field in of_lines},
                part.drop_columns(of_lines),
            )
            for number, part in zip(numbers.tolist(), parts, strict=True)
        ]

    def _edited(self, lines: pa.Array, rows: pa.Table) -> tuple[pa.Array, dict[str, pa.Array]]:
        at, edited = edited_rows(rows, np.zeros(len(rows), bool))
        cuts, recordings, loses_features = [], [], np.zeros(len(rows), bool)
        for position, row in zip(at, edited, strict=True):
            cut, _, stored = row["cells"][:3]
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
        return replace_at(lines, at, cuts), {
            ".wav": Edits.of(rows).audio,
            ".recording": replace_at(nulls(len(rows), pa.string()), at, recordings),
            ".loses_features": pa.array(loses_features),
        }

    def append(self, rendered: list[_Part]) -> None:
        for part in rendered:
            self._kept.setdefault(part.shard, []).append(part)

    def close(self) -> Written:
        if not self._kept:
            return Written(usable=False)
        shards, folder = self._layout.shards, self.destination.staged
        folder.mkdir(parents=True, exist_ok=True)
        old = [paths[CUTS] for paths in shards]
        plans, lines, lost = [], {}, 0
        for (number, parts), new in zip(
            self._kept.items(), renumbered([old[number] for number in self._kept], old), strict=True
        ):
            members = pa.concat_tables(part.members for part in parts)
            lost += int(mask(members[".loses_features"]).sum())
            for field, path in shards[number].items():
                name, numbered = shar_name(path), shar_name(new)
                assert name and numbered
                target = folder / "".join(name._replace(shard=numbered.shard))
                if field in parts[0].lines:
                    lines[target] = [part.lines[field] for part in parts]
                else:
                    plans.append(
                        self._plan(target, path, field, members, self.input.dialect["whole"][number])
                    )
        write_shards(plans, self.destination)
        for target, packed in lines.items():
            data = b"".join(packed)
            new_place(target).write_bytes(data if target.suffix.lower() == ".gz" else gzip.decompress(data))
        return Written(notes=features_note(lost))

    def _plan(self, target: Path, tar: str, field: str, members: pa.Table, whole: int | None) -> Plan:
        changed = {
            RECORDING: present(members[".wav"]) | present(members[".recording"]),
            FEATURES: mask(members[".loses_features"]),
        }
        is_same = len(members) == whole and not (field in changed and changed[field].any())
        return Plan(target, partial(self._pieces, tar, field, members), tar if is_same else None)

    def _pieces(self, tar: str, field: str, members: pa.Table) -> Iterator[Piece]:
        for row in members.to_pylist():
            start, middle, end = map(int, row[field].split())
            data, about = Piece(tar, start, middle), Piece(tar, middle, end)
            if field == FEATURES and row[".loses_features"]:
                data = data._replace(change=partial(_renamed, "nodata", b""))
                about = about._replace(change=partial(_renamed, "nometa", b""))
            if field == RECORDING and (wav := row[".wav"]):
                change = partial(with_audio, wav, self.destination.reads_flac)
                data = data._replace(change=change, growth=os.path.getsize(wav))
            if field == RECORDING and row[".recording"]:
                about = about._replace(change=partial(_renamed, "json", row[".recording"].encode()))
            yield from (data, about)
