"""RIFF, RIFX and RF64 headers, including the ways in which they lie."""

import struct
from typing import NamedTuple

from corpuslint.audio.containers.header import Damage, Header, PcmLayout, bytes_missing, cut_short
from corpuslint.audio.containers.mpeg import find_frames, read_mpeg_after_junk
from corpuslint.audio.containers.tags import TRAILING_TAGS, after_leading_tags, before_trailing_tags
from corpuslint.schema.facts import AudioFault, Fault, Quirk
from corpuslint.storage.blob import BUFFER_BYTES, Blob

_PCM, _FLOAT, _ALAW, _MULAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_PLAIN = struct.Struct("<4sI8sIHHIIHH4sI")
_MPEG = (0x50, 0x55)
# What sox, arecord, GStreamer and FFmpeg write when they cannot seek back: nearly the largest number.
_PLACEHOLDERS = (range(0x7FFE0000, 0x80000100), range(0xFFFE0000, 1 << 32), range(1 << 62, 1 << 64))
_COMMON_CODECS = ("pcm_u8", "pcm_s16", "pcm_s24", "pcm_s32", "pcm_f32", "pcm_f64", "alaw", "mulaw")
_TRAILERS = (*TRAILING_TAGS, b"ID3", b"id3 ", b"LIST", b"RIFF")
_MOST_CHUNKS = 10_000
_LEAST_STALE_SECONDS = 0.1  # less after the declared end is padding


class _Chunks(NamedTuple):
    fmt: bytes
    data_start: int
    data_size: int
    quirks: int
    is_tidy: bool  # every chunk has a proper name


def read_plain_wav(blob: Blob) -> Header | None:
    """Reads the truthful 44-byte header of 16-bit PCM, which nearly every training file has."""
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
        and not size % align
    ):
        return Header("wav", "pcm_s16", rate, channels, size // align, PcmLayout(44, size, 2, False))
    return None


def read_wav(blob: Blob) -> Header:
    """Reads a WAV header and those of files appended to it, of which every decoder reads only the first."""
    header = last = _read_one(blob)
    start = 0
    later: list[PcmLayout] = []
    while last.pcm and not last.damage and (following := _next_file(blob, start, last.pcm)):
        start, last = following, _read_one(blob.part(following))
        formats = {(each.codec, each.sample_rate, each.channels) for each in (header, last)}
        if not last.pcm or len(formats) > 1 or len(later) == _MOST_CHUNKS:
            detail = f"another WAV file, which does not continue it, starts at byte {start}"
            header.damage = Damage(Fault.UNREADABLE, detail)
            break
        later.append(last.pcm._replace(start=start + last.pcm.start))
        header.samples = (header.samples or 0) + (last.samples or 0)
        header.damage = last.damage
        header.quirks |= Quirk.STALE_DATA_SIZE.value
    header.later_pcm = tuple(later)
    header.unusual |= bool(header.quirks & ~Quirk.EXTENSIBLE.value) or header.codec not in _COMMON_CODECS
    return header


def _next_file(blob: Blob, start: int, pcm: PcmLayout) -> int | None:
    if (end := start + pcm.start + pcm.size) + 44 > blob.size or blob.is_open_ended():
        return None
    for position in (end, start + 8 + int.from_bytes(blob.read(start + 4, 4), "little")):
        if position >= end and blob.read(position, 4) == b"RIFF" and blob.read(position + 8, 4) == b"WAVE":
            return position
    return None


def _read_one(blob: Blob) -> Header:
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
    if size_quirk != Quirk.ZERO_DATA_SIZE and (hidden := _hidden_bytes(blob, chunks, order, byte_rate)):
        size, size_quirk = size + hidden, Quirk.STALE_DATA_SIZE
    present = min(size, blob.size - chunks.data_start)
    header = Header("rf64" if large else "wav", None, rate, channels, quirks=int(quirks | size_quirk))
    header.unusual = not chunks.is_tidy or bits % 8 > 0
    width = (bits + 7) // 8
    if tag == _PCM and (width, align) == (3, 4 * channels):
        width, header.unusual = 4, True  # 24 bits carried in 32
    header.codec = _codec(tag, width)
    if header.codec is None:
        if tag in (_PCM, _FLOAT):
            raise AudioFault(Fault.UNREADABLE, f"its WAV header declares {bits} bits for each sample")
        if present < size:
            header.damage = bytes_missing(chunks.data_start + size, blob.size)
        elif size_quirk == Quirk.STALE_DATA_SIZE:
            detail = f"its WAV header declares only {chunks.data_size} of its {size} bytes of audio"
            header.damage = Damage(Fault.UNREADABLE, detail)
        elif tag in _MPEG:
            _check_frames(header, blob.part(chunks.data_start, present))
        return header

    frame = width * channels
    if align != frame or byte_rate != rate * frame:
        header.quirks |= Quirk.WRONG_BYTE_RATE.value
    if present % frame:
        header.quirks |= Quirk.PARTIAL_SAMPLE.value
    header.samples = present // frame
    header.pcm = PcmLayout(chunks.data_start, present, width, big_endian)
    if present < size:
        header.damage = cut_short(size // frame, header.samples, rate)
    return header


def _check_frames(header: Header, data: Blob) -> None:
    start = after_leading_tags(data)
    if (first := find_frames(data, start, data.size)) is not None:
        frames = read_mpeg_after_junk(data, start, first)
        header.at_least_samples = frames.at_least_samples
        # The sizes show that nothing was cut, though some encoders end in mid-frame.
        header.damage = frames.damage if frames.damage and frames.damage.intact_seconds is not None else None


def _codec(tag: int, width: int) -> str | None:
    if tag == _PCM and 1 <= width <= 8:
        return "pcm_u8" if width == 1 else f"pcm_s{8 * width}"
    if tag == _FLOAT and width in (4, 8):
        return f"pcm_f{8 * width}"
    return {(_ALAW, 1): "alaw", (_MULAW, 1): "mulaw"}.get((tag, width))


def _is_placeholder(size: int) -> bool:
    return any(size in sizes for sizes in _PLACEHOLDERS)


def _true_data_size(blob: Blob, chunks: _Chunks, order: str, large: bool) -> tuple[int, int]:
    """Returns the bytes of audio that the writer meant, and the quirk that hid the figure."""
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


def _hidden_bytes(blob: Blob, chunks: _Chunks, order: str, byte_rate: int) -> int:
    """Counts the audio past the declared end, which a recorder leaves if it stops updating its header."""
    end = chunks.data_start + chunks.data_size
    least = max(_LEAST_STALE_SECONDS * byte_rate, 256)
    if blob.size - end < least or blob.is_open_ended():
        return 0
    for position in {end, end + chunks.data_size % 2}:
        if _starts_chunk(blob, position, order) or blob.read(position, 11).startswith(_TRAILERS):
            return 0
    hidden = before_trailing_tags(blob) - end
    blocks = (
        blob.read(at, min(BUFFER_BYTES, end + hidden - at)) for at in range(end, end + hidden, BUFFER_BYTES)
    )
    return hidden if hidden >= least and any(block.strip(b"\0") for block in blocks) else 0


def _starts_chunk(blob: Blob, position: int, order: str) -> bool:
    chunk = blob.read(position, 8)
    if len(chunk) < 8 or not _is_name(chunk[:4]):
        return False
    return position + 8 + struct.unpack(order + "I", chunk[4:])[0] <= blob.size


def _is_name(name: bytes) -> bool:
    return len(name) == 4 and all(32 <= byte < 127 for byte in name)


def _is_padded(blob: Blob, position: int, order: str) -> bool:
    """Tells whether a pad byte stands here, after an odd-sized chunk, or already the next chunk."""
    following = blob.read(position, 5)
    if following[:4] in (b"fmt ", b"data"):
        return False
    return following[1:] in (b"fmt ", b"data") or not (
        following[:1].isalpha() and _starts_chunk(blob, position, order)
    )


def _short_chunk(blob: Blob, name: bytes, position: int, size: int) -> int:
    """FFmpeg wants the type of a LIST, and reads the 602 bytes of a bext's fields whatever its size."""
    is_short = (name == b"LIST" and size < 4) or (name == b"bext" and position + 610 > blob.size)
    return Quirk.SHORT_CHUNK.value * is_short


def _later_quirk(blob: Blob, position: int, order: str) -> int:
    """Looks for a short chunk behind the audio, since FFmpeg reads those too."""
    for _ in range(0 if blob.is_open_ended() else _MOST_CHUNKS):
        if not _starts_chunk(blob, position := position + position % 2, order):
            break
        name, size = struct.unpack(order + "4sI", blob.read(position, 8))
        if quirk := _short_chunk(blob, name, position, size):
            return quirk
        position += 8 + size
    return 0


def _find_chunks(blob: Blob, order: str, large: bool) -> _Chunks:
    fmt, data, large_size, quirks = b"", None, None, 0
    position, first_nameless = 12, 0
    for _ in range(_MOST_CHUNKS):
        if (fmt and data) or position + 8 > blob.size:
            break
        name, size = struct.unpack(order + "4sI", blob.read(position, 8))
        quirks |= _short_chunk(blob, name, position, size)
        if not _is_name(name):
            first_nameless = first_nameless or position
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
            padded = _is_padded(blob, position, order)
            quirks |= Quirk.PADDED_ODD_CHUNK if padded else Quirk.UNPADDED_ODD_CHUNK
            position += padded
    if len(fmt) >= 16 and data:
        return _Chunks(fmt, *data, quirks | _later_quirk(blob, position, order), not first_nameless)
    if first_nameless or (position + 8 <= blob.size and not data):
        raise AudioFault(Fault.UNREADABLE, f"its WAV header is damaged at byte {first_nameless or position}")
    if data:
        raise AudioFault(Fault.UNREADABLE, "its WAV header has no usable fmt chunk")
    raise AudioFault(Fault.TRUNCATED, f"it ends after {blob.size} bytes, inside the WAV header")
