"""FLAC's STREAMINFO block, the numbers of its frames, and where the last one ends."""

import re
from collections.abc import Iterator

from corpuslint.audio.containers.header import Header
from corpuslint.audio.containers.tags import after_leading_tags
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import BUFFER_BYTES, Blob

_HEADER_BYTES = 8  # of a frame, up to the end of its number
_MOST_FRAMES = 0x10FFFF  # that Python can write as UTF-8, in which they are numbered
_SHORTEST_FRAME = 10  # FFmpeg forgives fewer stray bytes
_SYNCS = (b"\xff\xf8", b"\xff\xf9")  # of frames of fixed and of varying length
_MOST_SYNCS = 100  # the audio of the largest frame has fewer by chance


def read_flac(blob: Blob, start: int) -> Header:
    info = blob.read(start + 18, 8)
    if blob.size < start + 42:
        raise AudioFault(Fault.TRUNCATED, f"it ends after {blob.size} bytes, inside the FLAC header")
    packed = int.from_bytes(info, "big")
    rate, channels, bits = packed >> 44, (packed >> 41 & 7) + 1, (packed >> 36 & 31) + 1
    samples = packed & (1 << 36) - 1
    if not rate:
        raise AudioFault(Fault.UNREADABLE, "its FLAC header declares a rate of 0 Hz")
    if not samples and _after_metadata(blob, start + 4) >= blob.size:
        raise AudioFault(Fault.EMPTY, "it has a header but no samples")
    # A stream written to a pipe has no length, and only FFmpeg tells its end from damage.
    codec = f"pcm_s{bits}"
    return Header("flac", codec, rate, channels, samples or None, needs_ffmpeg=not samples, tagged=start > 0)


def samples_in_sequence(blob: Blob) -> int | None:
    """Returns the samples before the first frame that is not found in its place, or None if all are.

    libsndfile fills in silence for lost frames. Frames of varying length are never found.
    """
    start = after_leading_tags(blob)
    size = int.from_bytes(blob.read(start + 10, 2), "big") or 1
    samples = int.from_bytes(blob.read(start + 18, 8), "big") & (1 << 36) - 1
    first, frames, number = _after_metadata(blob, start + 4), min((samples - 1) // size, _MOST_FRAMES), 0
    # All but the last start alike, up to the byte for the channels.
    header = re.compile(b"\xff\xf8" + re.escape(blob.read(first + 2, 1)) + b"(?=.(....))", re.DOTALL)
    for position in range(first, blob.size, BUFFER_BYTES):
        for stated in header.findall(blob.view(position, BUFFER_BYTES + _HEADER_BYTES - 1)):
            number += stated.startswith(chr(number).encode(errors="surrogatepass"))
        if number >= frames:
            return None
    return number * size


def has_stray_end(blob: Blob) -> bool:
    """Tells whether something follows the last frame, which only its checksum delimits."""
    info = blob.read(after_leading_tags(blob) + 10, 12)
    block, channels = int.from_bytes(info[:2], "big"), (info[10] >> 1 & 7) + 1
    longest = max(int.from_bytes(info[5:8], "big"), 5 * (block + 8) * channels) + _SHORTEST_FRAME
    tail = blob.read(max(blob.size - longest, 0), longest)
    frames = (int.from_bytes(frame, "big") for sync in _SYNCS for frame in _ends_from(sync, tail))
    is_frame = (_passes_crc(each >> 8 * stray) for each in frames for stray in range(_SHORTEST_FRAME))
    return tail.endswith(bytes(_SHORTEST_FRAME)) or not any(is_frame)  # zeros change no CRC


def _ends_from(sync: bytes, tail: bytes) -> Iterator[bytes]:
    """Yields each end that may be the last frame, the shortest first."""
    start = len(tail)
    for _ in range(_MOST_SYNCS):
        if (start := tail.rfind(sync, 0, start)) < 0:
            return
        yield tail[start:]


def _passes_crc(bits: int) -> bool:
    """FLAC's polynomial is (x + 1)(x^15 + x + 1). By the second, x^(15 * 2^n) equals x^(2^n) + 1."""
    is_even = bits.bit_count() % 2 == 0
    while bits >> 15:
        step = 1 << ((bits.bit_length() - 1) // 15).bit_length() - 1
        high = bits >> 15 * step
        bits ^= (high << 15 * step) ^ (high << step) ^ high
    return is_even and not bits


def _after_metadata(blob: Blob, position: int) -> int:
    while len(block := blob.read(position, 4)) == 4:
        position += 4 + int.from_bytes(block[1:], "big")
        if block[0] & 0x80:
            break
    return position
