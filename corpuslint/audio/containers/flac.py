"""FLAC's STREAMINFO block. The frames carry checksums, so the decoder finds their damage."""

from corpuslint.audio.containers.header import Header
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import Blob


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


def _after_metadata(blob: Blob, position: int) -> int:
    while len(block := blob.read(position, 4)) == 4:
        position += 4 + int.from_bytes(block[1:], "big")
        if block[0] & 0x80:
            break
    return position
