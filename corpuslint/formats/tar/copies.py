"""The clean copy of shards of samples: the same shards, less the dropped samples."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_records import Record
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.tar.changes import audio_name, under_its_name, with_audio, with_text, with_values
from corpuslint.formats.tar.packing import Piece, Plan, write_shards
from corpuslint.formats.tar.rows import AUDIO, JSON, TEXT, WAV
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.edits import EDITS, Edits
from corpuslint.schema.arrays import Array, integers, mask
from corpuslint.schema.shards import ending_of


def _endings_of(members: Array) -> set[str]:
    return set(pc.utf8_lower(pc.replace_substring_regex(members, r"^.*\.", "")).unique().to_pylist())


def mixed_endings_note(endings: set[str]) -> tuple[str, ...]:
    listed = " and ".join(f".{each}" for each in sorted(endings))
    return (f"the copy's audio members end in {listed}, so its loader must take each.",) * (len(endings) > 1)


class ShardWriter(Writer):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kept: list[pa.Table] = []

    def render(self, rows: pa.Table) -> pa.Table:
        edits, is_recoded = Edits.of(rows), self.input.dialect["recoded"]
        columns = {
            "shard": pc.list_element(rows["cells"], 0).cast(pa.int64()),
            "new_text": rows["transcript"] if is_recoded else edits.text,
            "wav": edits.audio,
            "is_changed": edits.changed() | is_recoded,
        }
        return pa.table(columns | {name: rows[name] for name in ("cells", "member", EDITS)})

    def append(self, rendered: pa.Table) -> None:
        self._kept.append(rendered)

    def close(self) -> Written:
        if not self._kept:
            return Written(usable=False)
        kept = pa.concat_tables(self._kept)
        stored, converted = (
            _endings_of(kept["member"].filter(test(kept["wav"]))) for test in (pc.is_null, pc.is_valid)
        )
        numbers, starts, counts = np.unique(integers(kept["shard"]), return_index=True, return_counts=True)
        targets = self.targets([self.input.files[number] for number in numbers])
        plans = [
            self._plan(number, kept.slice(start, count), target)
            for number, start, count, target in zip(numbers, starts, counts, targets, strict=True)
        ]
        write_shards(plans, self.destination)
        endings = stored | {
            ending_of(audio_name(f".{each}", self.destination.reads_flac)) for each in converted
        }
        return self.finished(targets)._replace(notes=mixed_endings_note(endings) if converted else ())

    def targets(self, shards: list[str]) -> list[Path]:
        """Where the copies of these shards go."""
        return list(map(self.destination.beside, renumbered(shards, self.input.files)))

    def finished(self, targets: list[Path]) -> Written:
        pattern = pattern_of([self.destination.name_of(target) for target in targets])
        return Written(name=self.destination.top_name if self.input.folder else pattern, for_training=pattern)

    def _plan(self, number: int, rows: pa.Table, target: Path) -> Plan:
        path, shard = self.input.files[number], self.input.dialect["shards"][number]
        is_same = shard["is_sound"] and len(rows) == shard["samples"] and not mask(rows["is_changed"]).any()
        return Plan(target, partial(self._pieces, path, shard["others"], rows), path if is_same else None)

    def _pieces(self, path: str, others: list[list[int]], rows: pa.Table) -> Iterator[Piece]:
        waiting = [Piece(path, start, end) for start, end in reversed(others)]
        samples = (self._of_sample(path, row) for part in rows.to_batches(4096) for row in part.to_pylist())
        # By their audio, so that a shard whose samples lay scattered is still read forwards.
        for start, pieces in sorted(samples, key=lambda sample: sample[0]):
            while waiting and waiting[-1].start < start:
                yield waiting.pop()
            yield from pieces
        yield from reversed(waiting)

    def _of_sample(self, path: str, row: Record) -> tuple[int, list[Piece]]:
        _, letters, text_key, spans = row["cells"]
        places = list(map(int, spans.split()))
        pieces = [Piece(path, *span) for span in zip(places[::2], places[1::2], strict=True)]
        if row["is_changed"]:
            encoding = self.destination.options.reading.encoding or "utf-8"
            changes = {JSON: partial(with_values, row, text_key, encoding)}
            if row["new_text"] is not None:
                changes[TEXT] = partial(with_text, row["new_text"])
            if row["wav"]:
                change = partial(with_audio, row["wav"], self.destination.reads_flac)
                changes[AUDIO] = partial(under_its_name, change) if WAV in letters else change
            for at, (letter, piece) in enumerate(zip(letters, pieces, strict=True)):
                growth = os.path.getsize(row["wav"]) if letter == AUDIO and row["wav"] else 0
                pieces[at] = piece._replace(change=changes.get(letter), growth=growth)
        return pieces[letters.index(AUDIO)].start, pieces
