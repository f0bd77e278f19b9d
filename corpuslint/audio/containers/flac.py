"""FLAC's STREAMINFO block. The frames carry checksums, so the decoder finds their damage."""

import struct

from corpuslint.audio.containers.header import Header
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import Blob

_STREAMINFO_BYTES = 34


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


def even_frames(blob: Blob) -> tuple[int, int] | None:
    """Where the frames start and how many samples each holds, if all but the last hold the same."""
    magic, kind, shortest, longest = struct.unpack(">4sI2H", blob.read(0, 12))
    is_even = magic == b"fLaC" and kind & 0x7FFFFFFF == _STREAMINFO_BYTES and shortest == longest >= 16
    return (_after_metadata(blob, 4), longest) if is_even else None


def _after_metadata(blob: Blob, position: int) -> int:
    while len(block := blob.read(position, 4)) == 4:
        position += 4 + int.from_bytes(block[1:], "big")
        if block[0] & 0x80:
            break
    return position
