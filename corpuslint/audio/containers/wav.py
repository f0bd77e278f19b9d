"""RIFF, RIFX and RF64 headers, including the ways in which they lie."""

import struct
from typing import NamedTuple

from corpuslint.audio.containers.header import Header, PcmLayout, cut_short
from corpuslint.model.facts import AudioFault, Fault, Quirk
from corpuslint.sources.blob import Blob

_PCM, _FLOAT, _ALAW, _MULAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_PLAIN = struct.Struct("<4sI8sIHHIIHH4sI")
# What sox, arecord and FFmpeg write when they cannot seek back. sox rounds down to a whole frame.
_PLACEHOLDERS = (range(0x7FFFEF00, 0x7FFFF100), range(0x7FFFFFD0, 0x80000030), range(0xFFFFFFD0, 1 << 32))


class _Chunks(NamedTuple):
    fmt: bytes
    data_start: int
    data_size: int
    quirks: int


def read_plain_wav(blob: Blob) -> Header | None:
    """The truthful 44-byte header of 16-bit PCM, which nearly every training file has."""
    if len(blob.head) < _PLAIN.size:
        return None
    riff, riff_size, wave, fmt_size, tag, channels, rate, byte_rate, align, bits, data, size = (
        _PLAIN.unpack_from(blob.head)
    )
    if (
        (riff, wave, fmt_size, tag, bits, data) == (b"RIFF", b"WAVEfmt ", 16, _PCM, 16, b"data")
        and size + 44 == riff_size + 8 == blob.size
        and align == 2 * channels
        and 0 < byte_rate == rate * align
    ):
        return Header("wav", "pcm_s16", rate, channels, size // align, PcmLayout(44, size, 2, False))
    return None


def read_wav(blob: Blob) -> Header:
    magic = blob.read(0, 4)
    big_endian, large = magic == b"RIFX", magic in (b"RF64", b"BW64")
    order = ">" if big_endian else "<"
    chunks = _find_chunks(blob, order, large)
    tag, channels, rate, byte_rate, align, bits = struct.unpack_from(order + "HHIIHH", chunks.fmt)
    if not channels or not rate:
        raise AudioFault(Fault.UNREADABLE, f"its WAV header declares {channels} channels at {rate} Hz")
    quirks = chunks.quirks | (Quirk.BIG_ENDIAN if big_endian else 0)
    if tag == _EXTENSIBLE and len(chunks.fmt) >= 28:
        quirks |= Quirk.EXTENSIBLE
        tag = struct.unpack_from(order + "I", chunks.fmt, 24)[0] & 0xFFFF

    size, size_quirk = _true_data_size(blob, chunks, order, large)
    present = min(size, blob.size - chunks.data_start)
    header = Header("rf64" if large else "wav", None, rate, channels, quirks=int(quirks | size_quirk))
    width = (bits + 7) // 8
    if tag == _PCM and (width, align) == (3, 4 * channels):
        width = 4  # 24 bits carried in 32
    header.codec = _codec(tag, width)
    if header.codec is None:
        if tag in (_PCM, _FLOAT):
            raise AudioFault(Fault.UNREADABLE, f"its WAV header declares {bits} bits for each sample")
        if present < size and byte_rate:
            header.damage = cut_short(size * rate // byte_rate, present * rate // byte_rate, rate)
        return header

    frame = width * channels
    if align != frame or byte_rate != rate * frame:
        header.quirks |= Quirk.WRONG_BYTE_RATE.value
    header.samples = present // frame
    header.pcm = PcmLayout(chunks.data_start, present, width, big_endian)
    if present < size:
        header.damage = cut_short(size // frame, header.samples, rate)
    return header


def _codec(tag: int, width: int) -> str | None:
    if tag == _PCM and 1 <= width <= 8:
        return "pcm_u8" if width == 1 else f"pcm_s{8 * width}"
    if tag == _FLOAT and width in (4, 8):
        return f"pcm_f{8 * width}"
    return {(_ALAW, 1): "alaw", (_MULAW, 1): "mulaw"}.get((tag, width))


def _is_placeholder(size: int) -> bool:
    return any(size in sizes for sizes in _PLACEHOLDERS)


def _true_data_size(blob: Blob, chunks: _Chunks, order: str, large: bool) -> tuple[int, int]:
    """The bytes of audio that the writer meant, and the quirk that hid the figure."""
    size, rest = chunks.data_size, blob.size - chunks.data_start
    (riff_size,) = struct.unpack(order + "I", blob.read(4, 4))
    if size == 0 and rest > 0 and not _starts_chunk(blob, chunks.data_start, order):
        return rest, Quirk.ZERO_DATA_SIZE
    if size > rest and _is_placeholder(size):
        return rest, Quirk.PLACEHOLDER_SIZE
    if large:
        return size, 0
    if riff_size == 0:
        return size, Quirk.ZERO_RIFF_SIZE
    if riff_size + 8 < chunks.data_start + min(size, rest):
        return size, Quirk.SMALL_RIFF_SIZE
    return size, Quirk.PLACEHOLDER_SIZE if riff_size > blob.size and _is_placeholder(riff_size) else 0


def _starts_chunk(blob: Blob, position: int, order: str) -> bool:
    chunk = blob.read(position, 8)
    if len(chunk) < 8 or not _is_name(chunk[:4]):
        return False
    return position + 8 + struct.unpack(order + "I", chunk[4:])[0] <= blob.size


def _is_name(name: bytes) -> bool:
    return len(name) == 4 and all(32 <= byte < 127 for byte in name)


def _find_chunks(blob: Blob, order: str, large: bool) -> _Chunks:
    fmt, data, large_size, quirks = b"", None, None, 0
    position = 12
    while not (fmt and data) and position + 8 <= blob.size:
        name, size = struct.unpack(order + "4sI", blob.read(position, 8))
        if not _is_name(name):
            raise AudioFault(Fault.UNREADABLE, f"its WAV header is damaged at byte {position}")
        position += 8
        if name == b"fmt ":
            fmt = blob.read(position, min(size, 40))
        elif name == b"ds64" and large:
            large_size = int.from_bytes(blob.read(position + 8, 8), "little")
        elif name == b"data":
            size = large_size if large_size is not None and size == 0xFFFFFFFF else size
            data = (position, size)
            quirks |= 0 if fmt else Quirk.DATA_BEFORE_FMT
        position += size
        if size % 2 and not (fmt and data):
            padded = blob.read(position, 4) not in (b"fmt ", b"data", b"LIST", b"JUNK", b"fact")
            quirks |= Quirk.PADDED_ODD_CHUNK if padded else Quirk.UNPADDED_ODD_CHUNK
            position += padded
    if len(fmt) >= 16 and data:
        return _Chunks(fmt, *data, quirks)
    if data:
        raise AudioFault(Fault.UNREADABLE, "its WAV header has no usable fmt chunk")
    raise AudioFault(Fault.TRUNCATED, f"it ends after {blob.size} bytes, inside the WAV header")
