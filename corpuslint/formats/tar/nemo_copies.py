"""The clean copy of a tarred dataset. NeMo gives each worker whole shards, so they are packed evenly."""

import itertools
import json
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_records import first_key
from corpuslint.formats.nemo import OwnWriter
from corpuslint.formats.tar.changes import audio_name, with_audio
from corpuslint.formats.tar.nemo_metadata import METADATA, SHARD_MANIFESTS, with_counts
from corpuslint.formats.tar.packing import Piece, Plan, write_shards
from corpuslint.formats.writers.base import Destination, Written
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import Array, Positions, integers, present
from corpuslint.storage import files


class TarredWriter(OwnWriter):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kept: list[pa.Table] = []

    def audio_paths(self, rows: pa.Table) -> Array:
        records = map(json.loads, pc.list_element(rows["cells"], 0).to_pylist())
        return pa.array([record[first_key(record, self.input.dialect["audio"])] for record in records])

    def render(self, rows: pa.Table) -> pa.Table:
        places = pc.split_pattern(pc.list_element(rows["cells"], 1), " ")
        columns = {
            name: pc.list_element(places, at).cast(pa.int64())
            for at, name in enumerate(("shard", "start", "end"))
        }
        return pa.table(
            columns
            | {
                "line": self.content(rows).decode().split("\n")[:-1],
                "wav": Edits.of(rows).audio,
            }
        )

    def append(self, rendered: pa.Table) -> None:
        self._kept.append(rendered)

    def close(self) -> Written:
        if not self._kept:
            return Written(usable=False)
        rows = pa.concat_tables(self._kept).sort_by([("shard", "ascending"), ("start", "ascending")])
        is_first = np.diff(integers(rows["start"]), prepend=-1) | np.diff(integers(rows["shard"]), prepend=-1)
        firsts = np.flatnonzero(is_first)  # several rows may be spans of one member
        shares = self._shares(rows, firsts)
        parts = [
            rows[start:end] for start, end in itertools.pairwise([*(share[0] for share in shares), len(rows)])
        ]
        folder, dialect = self.destination.staged.parent, self.input.dialect
        write_shards(list(itertools.starmap(self._plan, enumerate(parts))), self.destination)
        for number, part in enumerate(parts):
            self.append_to(self.destination.staged, lines := "".join(self._lines(number, part)).encode())
            if dialect["has_shard_manifests"]:
                (folder / SHARD_MANIFESTS).mkdir(exist_ok=True)
                (folder / SHARD_MANIFESTS / f"manifest_{number}.json").write_bytes(lines)
        counts = sorted(map(len, shares))
        if "metadata" in dialect:
            (folder / METADATA).write_text(with_counts(dialect["metadata"], len(parts), counts[0]), "utf-8")
        notes = [f"its {len(parts):,} shards hold {counts[0]:,} or {counts[-1]:,} clips each."] * (
            counts[0] != counts[-1]
        )
        notes += [f"it has {len(parts):,} shards now, so change the pattern in the trainer's config."] * (
            len(parts) != len(self.input.files) + len(self.input.missing)
        )
        return Written(notes=tuple(notes))

    def _shares(self, rows: pa.Table, firsts: Positions) -> list[Positions]:
        """The first row of each member, by new shard. There are as many as before, as workers divide them."""
        shards, old = self.input.dialect["shards"], integers(rows["shard"])[firsts]
        if not self.input.missing and np.bincount(old).tolist() == [
            shard["members"] or -1 for shard in shards
        ]:
            return np.split(firsts, np.flatnonzero(np.diff(old)) + 1)
        return np.array_split(firsts, min(len(shards) + len(self.input.missing), len(firsts)))

    def _plan(self, number: int, rows: pa.Table) -> Plan:
        old = pc.unique(rows["shard"]).to_pylist()
        shard, path = self.input.dialect["shards"][old[0]], self.input.files[old[0]]
        is_whole = len(old) == 1 and shard["is_sound"] and len(pc.unique(rows["start"])) == shard["members"]
        ending = files.name_of(self.input.files[0]).partition(".")[2]
        is_same = is_whole and not present(rows["wav"]).any() and path.endswith(ending)
        target = self.destination.staged.with_name(f"audio_{number}.{ending}")
        return Plan(target, partial(self._pieces, rows), path if is_same else None)

    def _by_member(self, rows: pa.Table) -> Iterator[tuple[list[dict[str, Any]], str | None]]:
        """Its rows, and the file that it was converted to."""
        for _, group in itertools.groupby(rows.to_pylist(), lambda row: (row["shard"], row["start"])):
            spans = list(group)
            yield spans, next(filter(None, (row["wav"] for row in spans)), None)

    def _pieces(self, rows: pa.Table) -> Iterator[Piece]:
        for (row, *_), wav in self._by_member(rows.drop_columns("line")):
            piece = Piece(self.input.files[row["shard"]], row["start"], row["end"])
            yield (
                piece._replace(
                    change=partial(with_audio, wav, self.destination.reads_flac), growth=os.path.getsize(wav)
                )
                if wav
                else piece
            )

    def _lines(self, number: int, rows: pa.Table) -> Iterator[str]:
        for spans, wav in self._by_member(rows):
            for row in spans:
                record = json.loads(row["line"])
                changes: dict[str, Any] = {"shard_id": number}
                if wav:
                    key = str(first_key(record, self.input.dialect["audio"]))
                    changes[key] = audio_name(record[key], self.destination.reads_flac)
                is_same = record | changes == record
                yield (row["line"] if is_same else json.dumps(record | changes, ensure_ascii=False)) + "\n"
