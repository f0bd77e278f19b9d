"""Writing a tar from members of others, byte for byte, and from new ones."""

import contextlib
import gzip
import io
import itertools
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from corpuslint.errors import RunError
from corpuslint.formats.writers.base import Destination
from corpuslint.formats.writers.disk import new_place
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


def end_of(offset: Any, size: Any) -> Any:
    """Where the member ends whose content starts there. It takes arrays too."""
    return offset + size + -size % BLOCK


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
