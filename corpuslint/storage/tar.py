"""Walking through a tar once, from its start to its very end.

`tarfile` ends without an error at a cut, gives up at a damaged header, and takes longer over a header than
a clip takes to check.
"""

import json
import re
import zlib
from collections.abc import Callable
from typing import Any

from corpuslint.schema.facts import AUDIO_MEMBERS, GZIPPED, Member, ending_of
from corpuslint.schema.locations import REMOTE
from corpuslint.schema.urls import is_url
from corpuslint.storage import files
from corpuslint.storage.blob import Heartbeat
from corpuslint.storage.gzipped import BROKEN_GZIP, MAX_HELD_BYTES, Unpacked

BLOCK = 512
MAX_MEMBERS = 2_000_000
MAX_TEXT_BYTES = 1 << 20
_MAX_EXPANSION, _FREE_BYTES = 200, 256 << 20
_HELD_AUDIO_BYTES = 32 << 20  # longer audio is decoded where it lies
_SHORT_BYTES = 4096
_TEXT_ENDINGS = frozenset(("txt", "text", "json", "lab", "wrd", "transcript", "transcription", "sentence"))
_ZEROS = bytes(BLOCK)
_FILES, _WITHOUT_CONTENT, _ABOUT_THE_NEXT = b"0\x007", b"123456", b"xXLK"
_PAX_FIELD = re.compile(rb"(?:^|\n)[0-9]+ (path|size)=([^\n]*)")

# Gets each whole member that is named as audio, with its bytes if they are in memory.
Listener = Callable[[Member, bytes | None], None]


class _Cut(Exception):
    """The shard ends before it should."""


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's way with large numbers
        return min(int.from_bytes(field[1:]), 1 << 60)
    return int(field.partition(b"\0")[0].strip() or b"0", 8)


def _size_in(block: bytes) -> int:
    """Returns a negative size if the block is no header."""
    try:
        # The low half of Adler-32 is one more than the sum of the bytes, which is much slower to get.
        total = (zlib.adler32(block) & 0xFFFF) - 1 - sum(block[148:156]) + 8 * ord(" ")
        return -1 if (total - _number(block[148:156])) % 65521 else _number(block[124:136])
    except ValueError:
        return -1


def _name_in(block: bytes) -> bytes:
    name = block[:100].partition(b"\0")[0]
    has_prefix = block[345] and block[257:263] == b"ustar\0"
    return block[345:500].partition(b"\0")[0] + b"/" + name if has_prefix else name


def _without_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return None if isinstance(value, list) else value
    return {key: _without_lists(each) for key, each in value.items()}


def _shortened(content: bytes) -> bytes:
    """Word timings and embeddings can outweigh the audio."""
    try:
        return json.dumps(_without_lists(json.loads(content))).encode()
    except (ValueError, RecursionError):
        return content


class _Walk:
    def __init__(self, shard: Unpacked, listener: Listener | None, wants_bytes: bool) -> None:
        self._shard, self._listener = shard, listener
        self._stored_bytes = files.size_of(shard.path)
        self._storage = GZIPPED if shard.is_gzipped else REMOTE if is_url(shard.path) else None
        holds = listener and (wants_bytes or self._storage)
        self._held_bytes = -1 if not holds else MAX_HELD_BYTES if shard.is_gzipped else _HELD_AUDIO_BYTES
        self._found: list[Member] = []
        self._open: Member | None = None  # whose content is being read

    @property
    def _after(self) -> str:
        last = self._found[-1].name if self._found else None
        return f"after {last}" if last else "further on" if self._found else "at its start"

    def members(self) -> list[Member]:
        try:
            return self._to_the_end()
        except (_Cut, *BROKEN_GZIP) as error:
            member = self._open or Member()
            return [*self._found, member._replace(damage=self._in_words(error, member))]

    def _in_words(self, error: Exception, member: Member) -> str:
        if isinstance(error, _Cut):
            return str(error)
        what = "is cut off" if isinstance(error, EOFError) else f"cannot be unpacked ({error})"
        place = f"in {member.name}" if member.name else self._after
        return f"The gzip stream {what} {place}. Fetch the shard again."

    def _to_the_end(self) -> list[Member]:
        read, found, position, start = self._shard.read, self._found, 0, 0
        stated: dict[bytes, bytes] = {}  # by the headers that describe the next one
        while len(found) <= MAX_MEMBERS:
            block = read(BLOCK)
            if (size := _size_in(block) if len(block) == BLOCK else -1) < 0:
                block, skipped = self._next_header(block, position)
                if not block:
                    return found
                start = position = position + skipped
                size, stated = _size_in(block), {}
            kind, position = block[156], position + BLOCK
            if kind in _ABOUT_THE_NEXT and size <= MAX_TEXT_BYTES:
                text = read(size + -size % BLOCK)[:size]
                stated |= {b"path": text.rstrip(b"\0")} if kind == ord("L") else _PAX_FIELD.findall(text)
                position = self._within_limit(position + size + -size % BLOCK)
                continue
            name = _name_in(block)
            if stated:
                size = int(given) if (given := stated.get(b"size", b"")[:18]).isdigit() else size
                name, stated = stated.get(b"path", name), {}
            if kind in _WITHOUT_CONTENT:
                size = 0
            shown, of_file = name.decode(errors="backslashreplace"), size if kind in _FILES else None
            self._open = member = Member(shown, start, position, of_file, None, None, self._storage)
            start = position = self._within_limit(position + size + -size % BLOCK)
            found.append(self._with_content(member, size, position))
            self._open = None
        raise _Cut(f"It has over {MAX_MEMBERS:,} members, the limit for a shard. Split it.")

    def _within_limit(self, position: int) -> int:
        self._shard.beat()
        if self._shard.is_gzipped and position > max(_FREE_BYTES, _MAX_EXPANSION * self._stored_bytes):
            raise _Cut(
                f"It unpacks to over {_MAX_EXPANSION} times its size, the limit for a gzipped shard. If it is"
                " a real one, unpack it first."
            )
        return position

    def _with_content(self, member: Member, size: int, end: int) -> Member:
        shard, ending = self._shard, ending_of(member.name or "")
        offset, is_audio = member.offset or 0, ending in AUDIO_MEMBERS
        most = self._held_bytes if is_audio else MAX_TEXT_BYTES if ending in _TEXT_ENDINGS else _SHORT_BYTES
        content = None
        if size <= most:
            content = shard.read(size)
            reached = offset + len(content)
            shard.read(end - offset - size)
        elif shard.is_gzipped:
            shard.go_to(end)
            reached = shard.tell()
        else:
            shard.go_to(reached := min(end, self._stored_bytes))
        if reached < offset + size:
            raise _Cut(
                f"It is cut off inside {member.name}, after {reached - offset:,} of that member's {size:,}"
                " bytes. Fetch the shard again."
            )
        if is_audio:
            if self._listener and member.size is not None:
                self._listener(member, content)
            return member
        if content and ending == "json" and size > _SHORT_BYTES:
            content = _shortened(content)
        return Member(*member[:4], content, None, self._storage)

    def _next_header(self, block: bytes, position: int) -> tuple[bytes, int]:
        """Goes on from a block that is no header. Returns the next one, if any, and the bytes up to it."""
        first, skipped = block, 0
        while len(block) == BLOCK and (block[257:262] != b"ustar" or _size_in(block) < 0):
            self._within_limit(position + (skipped := skipped + BLOCK))
            block = self._shard.read(BLOCK)
        if len(block) == BLOCK:
            what = (
                "an end mark, as where tars are joined with `cat`" if first == _ZEROS else "a damaged header"
            )
            self._found.append(
                Member(damage=f"There is {what}, {self._after}. Loaders miss all that follows it.")
            )
            return block, skipped
        if first == _ZEROS:
            return b"", 0
        if not position:
            raise _Cut(f"It is {'not a tar archive' if first else 'empty'}. Fetch the shard again.")
        if len(first) == BLOCK:
            raise _Cut(
                f"Nothing can be read {self._after}: the next header is damaged. Fetch the shard again."
            )
        raise _Cut(
            f"It is cut off {self._after}, as the end mark is missing. Loaders stop there without an error."
            " Fetch the shard again."
        )


def members_of(
    path: str, beat: Heartbeat = lambda: None, listener: Listener | None = None, wants_bytes: bool = False
) -> list[Member]:
    """Only the machine's faults raise. A listener also gets the bytes where they must be read anyway."""
    try:
        shard = Unpacked(path, beat)
    except PermissionError:
        return [Member(damage="Permission to read it is denied.")]
    with shard:
        return _Walk(shard, listener, wants_bytes).members()
