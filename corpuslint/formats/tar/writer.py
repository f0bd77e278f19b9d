"""The clean copy of shards of samples: the same shards, less the dropped samples."""

import contextlib
import gzip
import io
import itertools
import json
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import RunError
from corpuslint.formats.fields import RATE_NAMES, find_name
from corpuslint.formats.json_records import Record
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.tar.reader import AUDIO, JSON, TEXT, WAV, holder_of
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.clips import as_flac
from corpuslint.formats.writers.disk import new_place
from corpuslint.formats.writers.edits import EDITS, Edit, Edits
from corpuslint.schema.arrays import Array, integers, mask
from corpuslint.schema.shards import ending_of
from corpuslint.schema.vault import run_threads
from corpuslint.storage.gzipped import BROKEN_GZIP, Unpacked
from corpuslint.storage.tar import BLOCK

_CHUNK_BYTES = 4 << 20
_SHARDS_AT_ONCE = 4

# From a member's name and content to those of the member that takes its place.
Change = Callable[[str, bytes], tuple[str, bytes]]


class Piece(NamedTuple):
    """Whole members of a shard, with their headers. One with a `change` is one member."""

    shard: str
    start: int
    end: int
    change: Change | None = None
    growth: int = 0  # the bytes that the change may add


class Plan(NamedTuple):
    """One shard of a copy."""

    target: Path
    pieces: Callable[[], Iterable[Piece]]  # made when they are needed, as all of them may not fit in memory
    same_as: str | None = None  # a shard that has just its content


def entry(name: str, content: bytes, like: tarfile.TarInfo | None = None) -> bytes:
    header = like or tarfile.TarInfo()
    header.name, header.size, header.pax_headers = name, len(content), {}
    return header.tobuf(tarfile.PAX_FORMAT) + content + bytes(-len(content) % BLOCK)


@contextlib.contextmanager
def new_tar(target: Path) -> Iterator[Callable[[bytes], object]]:
    """Gives the function that writes entries. The tar is gzipped if its name says so."""
    new_place(target)
    is_gzipped = target.name.lower().endswith("gz")
    with gzip.GzipFile(target, "wb", compresslevel=1, mtime=0) if is_gzipped else open(target, "wb") as file:
        yield file.write
        file.write(bytes(2 * BLOCK + -(file.tell() + 2 * BLOCK) % tarfile.RECORDSIZE))


def write_shards(plans: Sequence[Plan], destination: Destination) -> None:
    packed = [plan for plan in plans if not plan.same_as]
    destination.place(
        {str(new_place(plan.target)): plan.same_as for plan in plans if plan.same_as},
        sum(piece.end - piece.start + piece.growth for plan in packed for piece in plan.pieces()),
    )
    with run_threads(min(os.cpu_count() or 1, _SHARDS_AT_ONCE)) as pool:
        list(pool.map(_write, packed))


def _write(plan: Plan) -> None:
    pieces = list(plan.pieces())
    with new_tar(plan.target) as write, contextlib.closing(_Source()) as source:
        early = {piece: b"".join(source.chunks(piece)) for piece in _out_of_order(pieces)}
        for piece in pieces:
            chunks = [early.pop(piece)] if piece in early else source.chunks(piece)
            for chunk in [_changed(b"".join(chunks), piece.change)] if piece.change else chunks:
                write(chunk)


def _out_of_order(pieces: list[Piece]) -> list[Piece]:
    """Where a sample's members lay apart, the small ones are fetched in a pass of their own."""
    if all(one.shard != two.shard or one.start < two.start for one, two in itertools.pairwise(pieces)):
        return []
    small = (piece for piece in pieces if piece.end - piece.start <= 16 * BLOCK)
    return sorted(small, key=lambda piece: piece[:2])


def _changed(stored: bytes, change: Change) -> bytes:
    with tarfile.open(fileobj=io.BytesIO(stored), mode="r:") as tar:
        header = tar.next()
    assert header
    return entry(*change(header.name, stored[header.offset_data :][: header.size]), like=header)


class _Source:
    """Keeps the last shard open, so that pieces in order cost one pass."""

    _shard: Unpacked | None = None

    def chunks(self, piece: Piece) -> Iterator[bytes]:
        if not self._shard or self._shard.path != piece.shard:
            self.close()
            self._shard = Unpacked(piece.shard)
        self._shard.go_to(piece.start)
        for start in range(piece.start, piece.end, _CHUNK_BYTES):
            count = min(piece.end - start, _CHUNK_BYTES)
            try:
                chunk = self._shard.read(count)
            except BROKEN_GZIP:
                chunk = b""
            if count - len(chunk) >= BLOCK:
                raise RunError(f"{piece.shard} has changed since it was read. Run the check again.")
            yield chunk.ljust(count, b"\0")  # a cut may have taken a member's padding alone

    def close(self) -> None:
        if self._shard:
            self._shard.close()


def with_text(text: str, name: str, content: bytes) -> tuple[str, bytes]:
    return name, text.encode() + content[len(content.rstrip(b"\r\n")) :]


def with_values(row: Record, text_key: str, encoding: str, name: str, content: bytes) -> tuple[str, bytes]:
    record = json.loads(content.decode(encoding).removeprefix("\ufeff"))
    if not isinstance(record, dict):
        return name, content
    before = json.dumps(record)
    if text_key and row["new_text"] is not None:
        holder, key = holder_of(record, text_key)
        holder[key] = row["new_text"]
    keys, edit = list(record), Edit.of(row)
    for names, value in ((("duration",), edit.duration), (RATE_NAMES, edit.rate)):
        if value is not None and (at := find_name(keys, names)) is not None:
            record[keys[at]] = value
    is_same = json.dumps(record) == before and encoding == "utf-8"
    return name, content if is_same else json.dumps(record, ensure_ascii=False).encode()


def audio_name(name: str, reads_flac: bool) -> str:
    """Of a member once it is converted."""
    stem, _, ending = name.rpartition(".")
    return name if ending.lower() == "wav" or (reads_flac and ending.lower() == "flac") else f"{stem}.wav"


def with_audio(wav: str, reads_flac: bool, name: str, content: bytes) -> tuple[str, bytes]:
    name = audio_name(name, reads_flac)
    return name, Path(wav).read_bytes() if name.lower().endswith("wav") else as_flac(wav)


def under_its_name(change: Change, name: str, content: bytes) -> tuple[str, bytes]:
    """Where another member has the name that it would get."""
    return name, change(name, content)[1]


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
