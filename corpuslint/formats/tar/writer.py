"""Writing tars from the members of others, byte for byte, and the clean copy of shards of samples."""

import contextlib
import gzip
import io
import itertools
import json
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import RunError
from corpuslint.formats.fields import FIELD_NAMES, find_name
from corpuslint.formats.json_records import Record
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.tar.reader import AUDIO, JSON, TEXT, WAV, SampleCells, Span, TarShards, holder_of
from corpuslint.formats.writers.base import Destination, Written
from corpuslint.formats.writers.edits import EDITS, Edit, Edits, converted_bytes, converted_name
from corpuslint.formats.writers.shards import SHARD, NewShard, ShardRewriter
from corpuslint.schema.arrays import Array, flat, mask, only, present
from corpuslint.schema.facts import ending_of
from corpuslint.storage.gzipped import BROKEN_GZIP, Unpacked
from corpuslint.storage.tar import BLOCK

_CHUNK_BYTES = 4 << 20

# From a member's name and content to those of the member that takes its place.
Change = Callable[[str, bytes], tuple[str, bytes]]


class Piece(NamedTuple):
    """Whole members of a shard, with their headers. One with a `change` is one member."""

    shard: str
    start: int
    end: int
    change: Change | None = None
    growth: int = 0  # the bytes that the change may add

    def with_audio(self, wav: str, reads_flac: bool, keeps_name: bool = False) -> "Piece":
        """Returns this member with converted audio in it. It `keeps_name` if another has the new one."""

        def change(name: str, content: bytes) -> tuple[str, bytes]:
            new_name = converted_name(name, reads_flac)
            return name if keeps_name else new_name, converted_bytes(wav, new_name)

        return self._replace(change=change, growth=os.path.getsize(wav))


def entry(name: str, content: bytes, like: tarfile.TarInfo | None = None) -> bytes:
    header = like or tarfile.TarInfo()
    header.name, header.size, header.pax_headers = name, len(content), {}
    return header.tobuf(tarfile.PAX_FORMAT) + content + bytes(-len(content) % BLOCK)


@contextlib.contextmanager
def new_tar(target: Path) -> Iterator[Callable[[bytes], object]]:
    """Yields the function that writes entries. The tar is gzipped if its name says so."""
    is_gzipped = target.name.lower().endswith("gz")
    with gzip.GzipFile(target, "wb", compresslevel=1, mtime=0) if is_gzipped else open(target, "wb") as file:
        yield file.write
        file.write(bytes(2 * BLOCK + -(file.tell() + 2 * BLOCK) % tarfile.RECORDSIZE))


def tar_shard(
    target: Path, pieces: Callable[[], Iterable[Piece]], same_as: str | None, recipe: str
) -> NewShard:
    """The pieces are made when they are needed, as those of all shards may not fit in memory."""
    size = 0 if same_as else sum(piece.end - piece.start + piece.growth for piece in pieces())
    return NewShard(target, lambda target: _write(target, list(pieces())), size, same_as, recipe)


def _write(target: Path, pieces: list[Piece]) -> None:
    with new_tar(target) as write, contextlib.closing(_Source()) as source:
        early = {piece: b"".join(source.chunks(piece)) for piece in _out_of_order(pieces)}
        for piece in pieces if early else _joined(pieces):
            chunks = [early.pop(piece)] if piece in early else source.chunks(piece)
            for chunk in [_changed(b"".join(chunks), piece.change)] if piece.change else chunks:
                write(chunk)


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Makes one piece of unchanged neighbours."""
    joined = pieces[:1]
    for piece in pieces[1:]:
        last = joined[-1]
        if (last.shard, last.end, last.change, piece.change) == (piece.shard, piece.start, None, None):
            joined[-1] = Piece(last.shard, last.start, piece.end)
        else:
            joined.append(piece)
    return joined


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


def _with_text(text: str, name: str, content: bytes) -> tuple[str, bytes]:
    return name, text.encode() + content[len(content.rstrip(b"\r\n")) :]


def _with_values(edit: Edit, text_key: str, encoding: str, name: str, content: bytes) -> tuple[str, bytes]:
    record = json.loads(content.decode(encoding).removeprefix("\ufeff"))
    if not isinstance(record, dict):
        return name, content
    before = json.dumps(record)
    if text_key and edit.text is not None:
        holder, key = holder_of(record, text_key)
        holder[key] = edit.text
    keys = list(record)
    for field, value in (("declared_duration", edit.duration), ("declared_rate", edit.rate)):
        if value is not None and (at := find_name(keys, FIELD_NAMES[field])) is not None:
            record[keys[at]] = value
    is_same = json.dumps(record) == before and encoding == "utf-8"
    return name, content if is_same else json.dumps(record, ensure_ascii=False).encode()


def _endings_of(members: Array) -> set[str]:
    return set(pc.utf8_lower(pc.replace_substring_regex(members, r"^.*\.", "")).unique().to_pylist())


def mixed_endings_note(endings: set[str]) -> Iterator[str]:
    if len(endings) > 1:
        listed = " and ".join(f".{each}" for each in sorted(endings))
        yield f"the copy's audio members end in {listed}, so its loader must take each."


class SampleWriter(ShardRewriter):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._dialect = self.input.dialect_as(TarShards)

    def render(self, rows: pa.Table) -> pa.Table:
        edits = Edits.of(rows)
        if self._dialect.recoded:  # every text is written again, as UTF-8
            edits = edits._replace(text=rows["transcript"])
        kept = rows.select(["cells", "member"]).append_column(SHARD, SampleCells.shards(rows["cells"]))
        return edits.added_to(kept).append_column("is_changed", [edits.changed() | self._dialect.recoded])

    def rewrite(self, kept: dict[int, pa.Table]) -> Written:
        targets = self.targets([self.input.files[number] for number in kept])
        self.write(list(map(self._shard, kept, kept.values(), targets)))
        written, rows = self.finished(targets), pa.concat_tables(kept.values())
        if not (is_converted := present(Edits.of(rows).audio)).any():
            return written
        stored, converted = (
            _endings_of(rows["member"].filter(each)) for each in (~is_converted, is_converted)
        )
        renamed = {ending_of(converted_name(f".{each}", self.destination.reads_flac)) for each in converted}
        return written.noting(*mixed_endings_note(stored | renamed))

    def targets(self, shards: list[str]) -> list[Path]:
        """Returns where the copies of these shards go."""
        return list(map(self.destination.beside, renumbered(shards, self.input.files)))

    def finished(self, targets: list[Path]) -> Written:
        pattern = pattern_of([self.destination.name_of(target) for target in targets])
        return Written(name=self.destination.top_name if self.input.folder else pattern, for_training=pattern)

    def _shard(self, number: int, rows: pa.Table, target: Path) -> NewShard:
        path, shard = self.input.files[number], self._dialect.shards[number]
        is_same = shard.is_sound and len(rows) == shard.samples and not mask(rows["is_changed"]).any()
        return tar_shard(
            target,
            partial(self._pieces, path, shard.others, rows),
            path if is_same else None,
            self.recipe(rows),
        )

    def _pieces(self, path: str, others: list[Span], rows: pa.Table) -> Iterator[Piece]:
        waiting = [Piece(path, start, end) for start, end in reversed(others)]
        # Most rows are unchanged, and making their edits into Python objects would be most of the work.
        edits = only(mask(rows["is_changed"]), flat(rows[EDITS])).to_pylist()
        samples = map(partial(self._of_sample, path), rows["cells"].to_pylist(), edits)
        # By their audio, so that a shard whose samples lay scattered is still read forwards.
        for start, pieces in sorted(samples, key=lambda sample: sample[0]):
            while waiting and waiting[-1].start < start:
                yield waiting.pop()
            yield from pieces
        yield from reversed(waiting)

    def _of_sample(self, path: str, stored: list[str], changes: Record | None) -> tuple[int, list[Piece]]:
        cells = SampleCells.of(stored)
        pieces = [Piece(path, *span) for span in cells.spans]
        if changes:
            pieces = list(map(partial(self._edited, cells, Edit(**changes)), cells.roles, pieces))
        return pieces[cells.roles.index(AUDIO)].start, pieces

    def _edited(self, cells: SampleCells, edit: Edit, role: str, piece: Piece) -> Piece:
        if role == JSON:
            encoding = self.destination.options.reading.encoding or "utf-8"
            return piece._replace(change=partial(_with_values, edit, cells.text_key, encoding))
        if role == TEXT and edit.text is not None:
            return piece._replace(change=partial(_with_text, edit.text))
        if role == AUDIO and edit.audio:
            return piece.with_audio(edit.audio, self.destination.reads_flac, keeps_name=WAV in cells.roles)
        return piece
