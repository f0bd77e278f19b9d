"""MPEG audio. Decoders skip damage and guess lengths, so the chain of frames is walked here."""

import functools
import re
from typing import NamedTuple

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.model.facts import Fault
from corpuslint.sources.blob import Blob

_SYNC = re.compile(rb"\xff(?=[\xe2-\xff])")
_SEARCH_BYTES = 1 << 16
_PADDING_BYTES = 2048  # more zeros than this are no padding, but a download that stopped
_TAGS = (b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_KBITS_LOW = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_KBITS = {
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 2): _KBITS_LOW,
    (False, 3): _KBITS_LOW,
}
_DELAY_FRAMES = 4  # encoder delay and padding, which a gapless decoder leaves out


class _Frame(NamedTuple):
    size: int
    samples: int
    rate: int
    layer: int


@functools.lru_cache(maxsize=4096)
def _frame(start: bytes) -> _Frame | None:
    """The frame that begins with these three bytes."""
    if len(start) < 3 or start[0] != 0xFF or start[1] < 0xE0:
        return None
    version, layer = start[1] >> 3 & 3, 4 - (start[1] >> 1 & 3)
    bitrate, rate_index, padding = start[2] >> 4, start[2] >> 2 & 3, start[2] >> 1 & 1
    if version == 1 or layer not in (2, 3) or bitrate in (0, 15) or rate_index == 3:
        return None
    rate = (44100, 48000, 32000)[rate_index] // {3: 1, 2: 2, 0: 4}[version]
    samples = 576 if layer == 3 and version != 3 else 1152
    size = samples * 125 * _KBITS[version == 3, layer][bitrate - 1] // rate + padding
    return _Frame(size, samples, rate, layer)


def id3_size(blob: Blob, position: int) -> int:
    """The size of the ID3v2 tag at this position, or 0."""
    tag = blob.read(position, 10)
    if len(tag) < 10 or not tag.startswith(b"ID3"):
        return 0
    return 10 + (tag[6] << 21 | tag[7] << 14 | tag[8] << 7 | tag[9]) + (10 if tag[5] & 0x10 else 0)


def find_frames(blob: Blob, start: int, end: int) -> int | None:
    """The first position before `end` where a chain of frames begins. One sync word alone is chance."""
    for base in range(start, min(end, blob.size), _SEARCH_BYTES):
        for match in _SYNC.finditer(blob.view(base, _SEARCH_BYTES + 1)):
            if _is_chain(blob, base + match.start(), trusted=base + match.start() == start):
                return base + match.start()
    return None


def _is_chain(blob: Blob, position: int, trusted: bool) -> bool:
    first = _frame(blob.read(position, 3))
    for count in range(5):
        frame = _frame(blob.read(position, 3))
        if first is None or frame is None or frame[1:] != first[1:]:
            return trusted and count >= 2
        position += frame.size
        if position >= blob.size:
            return trusted or (position == blob.size and count >= 1)
    return True


def _declared_frames(blob: Blob, start: int) -> tuple[bool, int]:
    """Whether the first frame is a Xing or Info tag, and the number of frames that it declares."""
    first = blob.read(start, 64)
    for name in (b"Xing", b"Info"):
        if (at := first.find(name)) > 0 and len(first) >= at + 12:
            return True, int.from_bytes(first[at + 8 : at + 12], "big") if first[at + 7] & 1 else 0
    return False, 0


def read_mpeg(blob: Blob, start: int) -> Header:
    first = _frame(blob.read(start, 3))
    assert first is not None
    tagged, declared = _declared_frames(blob, start)
    count, damage = _walk(blob, start, first)
    count -= tagged
    if damage is None and count < declared - 1:
        detail = f"its header declares {declared} frames but the file holds {count}"
        damage = Damage(Fault.TRUNCATED, detail)
    return Header(
        "mp3",
        f"mp{first.layer}",
        damage=damage,
        at_least_samples=(count - (_DELAY_FRAMES if tagged else 0)) * first.samples,
        needs_ffmpeg=start > id3_size(blob, 0),
    )


def _walk(blob: Blob, position: int, first: _Frame) -> tuple[int, Damage | None]:
    count, size = 0, blob.size
    window, base = b"", 0
    while position < size:
        if position + 3 > base + len(window):
            window, base = blob.read(position, _SEARCH_BYTES), position
        frame = _frame(window[position - base : position - base + 3])
        if frame is not None:
            position += frame.size
            count += position <= size
        elif tag_size := id3_size(blob, position):
            position = min(position + tag_size, size)
        else:
            resumed = find_frames(blob, position, size)
            if resumed is None:
                if size - position > max(_PADDING_BYTES, size // 10) and not blob.read(
                    position, _PADDING_BYTES
                ).strip(b"\0"):
                    return count, Damage(
                        Fault.TRUNCATED, f"its frames stop at byte {position}, and zeros follow"
                    )
                break
            if not blob.read(position, 11).startswith(_TAGS):
                seconds = max(count - 2, 0) * first.samples / first.rate
                detail = f"{resumed - position} bytes at {seconds:.2f} s (byte {position}) are not mp3 frames"
                return count, Damage(Fault.UNREADABLE, detail, seconds)
            position = resumed
    if position > size:
        return count, Damage(Fault.TRUNCATED, f"it ends in mid-frame, after {count} mp3 frames")
    return count, None
