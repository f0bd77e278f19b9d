"""The tags that music players put before and after any kind of audio file."""

from corpuslint.storage.blob import Blob

TRAILING_TAGS = (b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_MOST_TAGS = 100


def id3_size(blob: Blob, position: int) -> int:
    """Returns the size of the ID3v2 tag at this position, or 0."""
    tag = blob.read(position, 10)
    if len(tag) < 10 or not tag.startswith(b"ID3"):
        return 0
    return 10 + (tag[6] << 21 | tag[7] << 14 | tag[8] << 7 | tag[9]) + (10 if tag[5] & 0x10 else 0)


def after_leading_tags(blob: Blob) -> int:
    start = 0
    while size := id3_size(blob, start):
        start += size
    return start


def before_trailing_tags(blob: Blob) -> int:
    """Returns where the audio ends and the trailing tags start. Each can be found from its end."""
    end = blob.size
    for _ in range(_MOST_TAGS):
        tail = blob.read(max(end - 128, 0), min(end, 128))
        if tail[-32:].startswith(b"APETAGEX") and len(tail) >= 32:
            size = int.from_bytes(tail[-20:-16], "little") + (32 if tail[-9] & 0x80 else 0)
        elif tail.endswith(b"LYRICS200") and tail[-15:-9].isdigit():
            size = int(tail[-15:-9]) + 15
        else:
            size = 128 if tail.startswith(b"TAG") else 0
        if not 0 < size <= end:
            break
        end -= size
    return end
