"""MP4 boxes and Matroska elements: each states its size, which shows where a file was cut."""

import struct

from corpuslint.audio.containers.header import Damage, Header, bytes_missing
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import Blob

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_BOXES_OF_AUDIO = (b"mdat", b"moov", b"moof")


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
