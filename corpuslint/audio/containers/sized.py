"""Containers of which only the stated size is read here, because no decoder says when they are cut."""

import re
import struct

from corpuslint.audio.containers.header import Damage, Header, bytes_missing
from corpuslint.audio.containers.tags import before_trailing_tags
from corpuslint.schema.facts import Fault
from corpuslint.storage.blob import BUFFER_BYTES, Blob

_MOST_CHUNKS = 1000
# A program that writes to a pipe leaves a size near the largest that the field holds.
_UNKNOWN_32, _UNKNOWN_64 = 0x7F000000, 1 << 48
_MOST_PADDING = 4096
_CHUNK_OR_TAG = re.compile(rb"\0?(ID3|[ -~]{4}\0)|TAG|APETAGEX|LYRICSBEGIN")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def _checked(header: Header, blob: Blob, declared: int, unknown: int) -> Header:
    if blob.size < declared < unknown:
        header.damage = bytes_missing(declared, blob.size)
    return header


def stale_size(blob: Blob, end: int) -> Damage | None:
    """Whether samples go on past their declared end, where every decoder stops."""
    rest = 0 if blob.size - end < _MOST_PADDING or blob.is_open_ended() else before_trailing_tags(blob) - end
    following = blob.read(end, min(rest, BUFFER_BYTES)) if rest >= _MOST_PADDING else b""
    if not following.strip(b"\0") or _CHUNK_OR_TAG.match(following):
        return None
    return Damage(
        Fault.UNREADABLE, f"its header says that the audio ends at byte {end}, but {rest} more follow"
    )


def read_w64(blob: Blob) -> Header:
    position = 40
    for _ in range(_MOST_CHUNKS):
        chunk = blob.read(position, 24)
        size = int.from_bytes(chunk[16:], "little")
        if chunk.startswith(b"data") or size < 24:
            break
        position += size + -size % 8
    return _checked(Header("w64"), blob, position + size, _UNKNOWN_64)


def read_caf(blob: Blob) -> Header:
    position = 8
    for _ in range(_MOST_CHUNKS):
        chunk = blob.read(position, 12)
        position += 12 + int.from_bytes(chunk[4:], "big")
        if chunk.startswith(b"data") or len(chunk) < 12:
            break
    return _checked(Header("caf"), blob, position, _UNKNOWN_64)


def read_au(blob: Blob) -> Header:
    fields = blob.read(4, 8).ljust(8, b"\0")
    start, size = struct.unpack(">II" if blob.read(0, 4) == b".snd" else "<II", fields)
    return _checked(Header("au", damage=stale_size(blob, start + size)), blob, start + size, _UNKNOWN_32)


def read_avi(blob: Blob) -> Header:
    size = int.from_bytes(blob.read(4, 4), "little")
    return _checked(Header("avi", needs_ffmpeg=True), blob, 8 + size, _UNKNOWN_32)


def read_asf(blob: Blob) -> Header:
    head = blob.read(0, 1 << 16)
    at = head.find(_ASF_FILE_PROPERTIES)
    size = int.from_bytes(head[at + 40 : at + 48], "little") if at > 0 else 0
    return _checked(Header("asf", needs_ffmpeg=True), blob, size, _UNKNOWN_64)


def read_svx(blob: Blob) -> Header:
    return _checked(Header("svx"), blob, 8 + int.from_bytes(blob.read(4, 4), "big"), _UNKNOWN_32)


def read_voc(blob: Blob) -> Header:
    """Some writers misstate the size of a block, so bytes that start none end the search."""
    position = int.from_bytes(blob.read(20, 2), "little")
    while len(block := blob.read(position, 4)) == 4 and 1 <= block[0] <= 9 and blob.size - position > 16:
        position += 4 + int.from_bytes(block[1:], "little")
    return _checked(Header("voc"), blob, position, _UNKNOWN_32)


def read_flv(blob: Blob) -> Header:
    """Each tag is followed by its own size, so a whole file can be read from its end."""
    header = Header("flv", needs_ffmpeg=True)
    size = int.from_bytes(blob.read(blob.size - 4, 4), "big")
    if size + 4 > blob.size or int.from_bytes(blob.read(blob.size - 3 - size, 3), "big") + 11 != size:
        header.damage = Damage(Fault.TRUNCATED, "it ends inside an FLV tag")
    return header
