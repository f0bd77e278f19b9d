"""Ogg pages. Decoders drop a damaged page and accept a missing end without a word."""

import struct
import zlib

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.schema.facts import Fault
from corpuslint.storage.blob import Blob

_PAGE = struct.Struct("<4sBBqIIIB")
_FIRST, _LAST = 2, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _checksum_matches(page: bytes) -> bool:
    # Ogg's CRC is zlib's with every bit mirrored and no inversions.
    mirrored = page.translate(_REVERSED_BITS)
    crc = zlib.crc32(mirrored[:22] + b"\0\0\0\0" + mirrored[26:], 0xFFFFFFFF) ^ 0xFFFFFFFF
    return crc.to_bytes(4, "big") == mirrored[22:26]


def _clock(first_page: bytes) -> tuple[int, int]:
    """Returns the granules in a second, and the granules before the first sample."""
    if (at := first_page.find(b"\x01vorbis")) >= 0:
        return int.from_bytes(first_page[at + 12 : at + 16], "little") or 48000, 0
    if (at := first_page.find(b"fLaC")) >= 0:
        return int.from_bytes(first_page[at + 18 : at + 21], "big") >> 4 or 48000, 0
    if (at := first_page.find(b"Speex   ")) >= 0:
        return int.from_bytes(first_page[at + 36 : at + 40], "little") or 48000, 0
    at = first_page.find(b"OpusHead")
    return 48000, int.from_bytes(first_page[at + 10 : at + 12], "little") if at >= 0 else 0


def read_ogg(blob: Blob) -> Header:
    header = Header("ogg")
    next_page: dict[int, int] = {}  # for each stream that has not ended
    clocks: dict[int, tuple[int, int]] = {}
    position, seconds, link_start = 0, 0.0, 0.0
    while position < blob.size:
        start = blob.read(position, _PAGE.size + 255)
        if not next_page and position and not start.startswith(b"OggS"):
            break  # a tag after the end of the stream
        if len(start) < _PAGE.size:
            break
        magic, _, flags, granule, serial, number, _, segments = _PAGE.unpack_from(start)
        size = _PAGE.size + segments + sum(start[_PAGE.size : _PAGE.size + segments])
        if magic == b"OggS" and position + size > blob.size:
            header.damage = Damage(Fault.TRUNCATED, f"its last Ogg page, at {seconds:.2f} s, is incomplete")
            return header
        if next_page.get(serial, number) != number or not _checksum_matches(blob.read(position, size)):
            detail = f"the Ogg page at {seconds:.2f} s (byte {position}) is damaged or missing"
            header.damage = Damage(Fault.UNREADABLE, detail, seconds)
            return header
        if flags & _FIRST or serial not in clocks:
            header.needs_ffmpeg |= bool(position)  # libsndfile reads one stream only
            header.joined |= serial in clocks  # a proper chain gives each link a serial of its own
            clocks[serial] = _clock(blob.read(position, 128))
            link_start = link_start if next_page else seconds
        next_page[serial] = number + 1
        if flags & _LAST:
            del next_page[serial]
        rate, skipped = clocks[serial]
        seconds = max(seconds, link_start + (granule - skipped) / rate)
        position += size
    if next_page or not position:
        header.damage = Damage(Fault.TRUNCATED, f"its Ogg stream stops at {seconds:.2f} s with no last page")
    return header
