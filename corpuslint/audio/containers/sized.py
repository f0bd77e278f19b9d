"""Containers of which only the stated sizes are read here, because no decoder says when a file is shorter."""

import re
import struct

from corpuslint.audio.containers.header import Damage, Header, bytes_missing
from corpuslint.audio.containers.tags import before_trailing_tags
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import BUFFER_BYTES, Blob

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_BOXES_OF_AUDIO = (b"mdat", b"moov", b"moof")

_MOST_CHUNKS = 1000
# A program that writes to a pipe leaves a size near the largest that the field holds.
_UNKNOWN_32, _UNKNOWN_64 = 0x7F000000, 1 << 48
_MOST_PADDING = 4096
_CHUNK_OR_TAG = re.compile(rb"\0?(ID3|[ -~]{4}\0)|TAG|APETAGEX|LYRICSBEGIN")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

_SSND_FIELDS = 8


def read_mp4(blob: Blob) -> Header:
    header = Header("mp4", needs_ffmpeg=True)
    position, indexed = 0, False
    while position + 8 <= blob.size:
        size, name = struct.unpack(">I4s", blob.read(position, 8))
        if size == 1:
            size = int.from_bytes(blob.read(position + 8, 8), "big")
        indexed |= name == b"moov"
        is_trailer = position + size > blob.size and name not in _BOXES_OF_AUDIO  # such as a tag
        if size < 8 or not name.isalnum() or is_trailer:
            break
        position += size
    if position > blob.size:
        header.damage = bytes_missing(position, blob.size)
    elif not indexed:
        raise AudioFault(Fault.TRUNCATED, "it lacks the index (moov box) that ends a finished MP4 file")
    return header


def read_matroska(blob: Blob) -> Header:
    header = Header("webm", needs_ffmpeg=True)
    position, segment_end = 0, None
    while position < min(blob.size, segment_end or blob.size):
        start = blob.read(position, 12).ljust(12, b"\x80")
        if start.startswith(b"ID3") and segment_end is None:  # a tag after a live recording
            header.size = position
            break
        id_width = 9 - start[0].bit_length()
        size_width = 9 - start[min(id_width, 4)].bit_length()
        if id_width > 4 or size_width > 8:
            header.damage = Damage(Fault.UNREADABLE, f"its structure is damaged at byte {position}", 0.0)
            return header
        element = int.from_bytes(start[:id_width], "big")
        unknown = (1 << 7 * size_width) - 1  # what a live recorder writes
        size = int.from_bytes(start[id_width : id_width + size_width], "big") & unknown
        position += id_width + size_width
        if element == _SEGMENT and size != unknown:
            segment_end = position + size
        if element not in (_SEGMENT, _CLUSTER):
            position += size
    if (end := max(position, segment_end or 0)) > blob.size:
        header.damage = bytes_missing(end, blob.size)
    return header


def _checked(header: Header, blob: Blob, declared: int, unknown: int) -> Header:
    if blob.size < declared < unknown:
        header.damage = bytes_missing(declared, blob.size)
    return header


def stale_size(blob: Blob, end: int) -> Damage | None:
    """Reports damage if samples go on past their declared end, where every decoder stops."""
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
    """Walks the blocks. Some writers misstate a size, so bytes that start no block end the search."""
    position = int.from_bytes(blob.read(20, 2), "little")
    while len(block := blob.read(position, 4)) == 4 and 1 <= block[0] <= 9 and blob.size - position > 16:
        position += 4 + int.from_bytes(block[1:], "little")
    return _checked(Header("voc"), blob, position, _UNKNOWN_32)


def read_flv(blob: Blob) -> Header:
    """Checks the last tag alone, since each tag is followed by its own size."""
    header = Header("flv", needs_ffmpeg=True)
    size = int.from_bytes(blob.read(blob.size - 4, 4), "big")
    if size + 4 > blob.size or int.from_bytes(blob.read(blob.size - 3 - size, 3), "big") + 11 != size:
        header.damage = Damage(Fault.TRUNCATED, "it ends inside an FLV tag")
    return header


def read_aiff(blob: Blob) -> Header:
    position = 12
    while position + 8 <= blob.size:
        name, size = struct.unpack(">4sI", blob.read(position, 8))
        if not name.isascii() or b"\0" in name:
            raise AudioFault(Fault.UNREADABLE, f"its AIFF header is damaged at byte {position}")
        position += 8
        if name == b"SSND":
            header = Header("aiff")
            present = blob.size - position
            if present < size < _UNKNOWN_32 - 64:
                detail = f"the header declares {size} bytes of audio but the file holds {present}"
                header.damage = Damage(Fault.TRUNCATED, detail, lost_bytes=size - present)
            elif size > _SSND_FIELDS:  # a writer to a pipe declares no samples, and decoders then read on
                header.damage = stale_size(blob, position + size)
            return header
        position += size + size % 2
    raise AudioFault(Fault.TRUNCATED, f"it ends after {blob.size} bytes, inside the AIFF header")
