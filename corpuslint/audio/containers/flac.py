"""FLAC's STREAMINFO block, and the numbers of its frames. Their checksums are left to the decoder."""

import re

from corpuslint.audio.containers.header import Header
from corpuslint.audio.containers.tags import after_leading_tags
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import BUFFER_BYTES, Blob

_HEADER_BYTES = 8  # of a frame, up to the end of its number
_MOST_FRAMES = 0x10FFFF  # that Python can write as UTF-8, in which they are numbered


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


def _after_metadata(blob: Blob, position: int) -> int:
    while len(block := blob.read(position, 4)) == 4:
        position += 4 + int.from_bytes(block[1:], "big")
        if block[0] & 0x80:
            break
    return position
