"""MPEG audio. Decoders skip damage and guess lengths, so the sequence of frames is walked here."""

import functools
import re
from typing import NamedTuple

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.audio.containers.tags import TRAILING_TAGS, before_trailing_tags, id3_size
from corpuslint.schema.facts import Fault, Quirk
from corpuslint.storage.blob import Blob

_SYNC = re.compile(rb"\xff(?=[\xe2-\xe5\xf2-\xf5\xfa-\xfd][\x10-\xeb])")
_SEARCH_BYTES = 1 << 16
_PADDING_BYTES = 2048  # more zeros than this are no padding, but a download that stopped
_LEAST_JUNK_BYTES = 256
_KBITS_LOW = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_KBITS = {
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 2): _KBITS_LOW,
    (False, 3): _KBITS_LOW,
}
_SKIPPED_TAGS = (b"TAG", b"APETAGEX")  # FFmpeg takes any other end for a damaged frame
_DELAY_FRAMES = 4  # encoder delay and padding, which a gapless decoder leaves out


class _Frame(NamedTuple):
    size: int
    samples: int
    rate: int
    layer: int


@functools.lru_cache(maxsize=4096)
def _frame(start: bytes) -> _Frame | None:
    """Returns the frame that begins with these three bytes."""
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


def starts_frames(blob: Blob, position: int) -> bool:
    return _is_frame_run(blob, position, trusted=True)


def find_frames(blob: Blob, start: int, end: int) -> int | None:
    """Finds the first position before `end` where a run of frames begins. One sync word alone is chance."""
    for base in range(start, min(end, blob.size), _SEARCH_BYTES):
        blob.beat()
        for match in _SYNC.finditer(blob.view(base, _SEARCH_BYTES + 2)):
            if _is_frame_run(blob, base + match.start(), trusted=base + match.start() == start):
                return base + match.start()
    return None


def _is_frame_run(blob: Blob, position: int, trusted: bool) -> bool:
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
    """Returns whether the first frame is a Xing, Info or VBRI tag, and the frame count that it declares."""
    first = blob.read(start, 64)
    for name in (b"Xing", b"Info"):
        if (at := first.find(name)) > 0 and len(first) >= at + 12:
            return True, int.from_bytes(first[at + 8 : at + 12], "big") if first[at + 7] & 1 else 0
    if first[36:40] == b"VBRI":
        return True, int.from_bytes(first[50:54], "big")
    return False, 0


def read_mpeg(blob: Blob, start: int) -> Header:
    first = _frame(blob.read(start, 3))
    assert first is not None
    tagged, declared = _declared_frames(blob, start)
    count, end, damage, has_inner_tag = _walk(blob, start, first)
    has_odd_end = end < blob.size and not blob.read(end, 8).startswith(_SKIPPED_TAGS)
    count -= tagged
    if damage is None and count < declared - 1:
        detail = f"its header declares {declared} frames but the file holds {count}"
        damage = Damage(Fault.TRUNCATED, detail)
    elif damage is None and end < blob.size and not declared - 1 <= count <= declared:
        damage = _lost_tail(blob, end, count * first.samples / first.rate)
    if damage and end == blob.size and count < declared:
        damage = damage._replace(lost_samples=(declared - count) * first.samples)
    return Header(
        "mp3",
        f"mp{first.layer}",
        quirks=Quirk.STRAY_BYTES.value * (has_inner_tag or has_odd_end),
        damage=damage,
        at_least_samples=(count - (_DELAY_FRAMES if tagged else 0)) * first.samples,
        needs_ffmpeg=start > id3_size(blob, 0),
    )


def read_mpeg_after_junk(blob: Blob, start: int, first: int) -> Header:
    """Reads frames after junk. Beyond a partial frame or an understated tag, the junk has replaced audio."""
    header, head = read_mpeg(blob, first), blob.read(start, 11)
    is_untagged = not start and not head.startswith(TRAILING_TAGS)
    if first - start > _PADDING_BYTES and (_frame(head[:3]) or (is_untagged and first > blob.size // 10)):
        detail = f"{first - start} bytes at its start are not mp3 frames"
        header.damage = Damage(Fault.UNREADABLE, detail, 0.0)
    return header


def _walk(blob: Blob, position: int, first: _Frame) -> tuple[int, int, Damage | None, bool]:
    """Returns the count of frames, their end, any damage before it, and whether a long tag parts them."""
    count, size, has_inner_tag = 0, blob.size, False
    window, base = b"", 0
    sizes: dict[bytes, int] = {}
    while position < size:
        if position + 3 > base + len(window):
            window, base = blob.read(position, _SEARCH_BYTES), position
        frame = _frame(window[position - base : position - base + 3])
        if frame is not None:
            sizes[window[position - base : position - base + 3]] = frame.size
            at = position - base
            while step := sizes.get(window[at : at + 3]):  # nearly all the time is spent here
                at, count = at + step, count + 1
            position = base + at
            count -= position > size
        elif tag_size := id3_size(blob, position):
            position, has_inner_tag = min(position + tag_size, size), True
        elif (resumed := find_frames(blob, position, size)) is None:
            break
        elif blob.read(position, 11).startswith(TRAILING_TAGS):
            has_inner_tag |= blob.read(position, 3) != b"TAG"
            position = resumed
        else:
            seconds = max(count - 2, 0) * first.samples / first.rate
            detail = f"{resumed - position} bytes at {seconds:.2f} s (byte {position}) are not mp3 frames"
            return count, position, Damage(Fault.UNREADABLE, detail, seconds), has_inner_tag
    if position > size:
        return (
            count,
            size,
            Damage(Fault.TRUNCATED, f"it ends in mid-frame, after {count} mp3 frames"),
            has_inner_tag,
        )
    return count, position, None, has_inner_tag


def _lost_tail(blob: Blob, end: int, seconds: float) -> Damage | None:
    """Reports damage if what follows the last frame is too much for padding, and is no tag."""
    rest, start = before_trailing_tags(blob) - end, blob.read(end, _PADDING_BYTES)
    if start.startswith(TRAILING_TAGS):
        return None
    if not start[:rest].strip(b"\0"):
        if rest > max(_PADDING_BYTES, blob.size // 10):
            return Damage(Fault.TRUNCATED, f"its frames stop at byte {end}, and zeros follow")
    elif rest > min(_PADDING_BYTES, max(blob.size // 4, _LEAST_JUNK_BYTES)):
        detail = f"its frames stop at {seconds:.2f} s (byte {end}), and {rest} bytes of junk follow"
        return Damage(Fault.TRUNCATED, detail, seconds)
    return None
