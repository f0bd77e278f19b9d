"""What a file is, by a look at its bytes: something other than text, or text in a legacy encoding."""

import contextlib
import itertools
import re
import zlib
from collections.abc import Iterable

import numpy as np

from corpuslint.audio.containers.impostors import describe_content, known_impostor
from corpuslint.errors import UsageError
from corpuslint.storage import files
from corpuslint.text.encodings import WINDOWS_LATIN, LegacyGuess, excerpt, is_utf8

_HEAD_BYTES = 1 << 18
_SAMPLED_BYTES, _LINES_TO_DECIDE = 150_000, 20_000
_ACCENT = re.compile(rb"(?<![\x80-\xff])[\x80-\xfe](?![\x80-\xff])")
_AUDIO_MAGIC = (b"RIFF", b"fLaC", b"OggS", b"ID3\x02", b"ID3\x03", b"ID3\x04", b"NIST_1A")
_CONTROLS = bytes([*range(9), *range(14, 26)])


def head_of(path: str) -> str:
    """Returns the start of a file, legible enough to show its keys in any encoding or a cut gzip stream."""
    try:
        head = files.read_range(files.local_copy(path), 0, _HEAD_BYTES)
    except PermissionError as error:
        if files.is_url(path):
            raise
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if head.startswith(b"\x1f\x8b"):
        packed, head = head, b""
        with contextlib.suppress(zlib.error):
            while packed and len(head) < _HEAD_BYTES:  # our own copies have a member for each batch
                member = zlib.decompressobj(wbits=31)
                head += member.decompress(packed, _HEAD_BYTES)
                packed = member.unused_data
    return head.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore").strip()


def refuse_binary(head: bytes, path: str, shown: str, wanted: str) -> None:
    """Raises a UsageError that says what a file is, unless it starts like text."""
    controls = len(head) - len(head.translate(None, _CONTROLS))
    kind = known_impostor(head)
    is_zip = head.startswith(b"PK\x03\x04")
    if is_zip and (b"[Content_Types]" in head or b"xl/" in head or path.endswith(".xlsx")):
        raise UsageError(f"{shown} is an Excel workbook (xlsx), not a {wanted}. Save it as CSV UTF-8.")
    if head.startswith(_AUDIO_MAGIC) and controls:
        kind = "an audio file"
    elif head[257:262] == b"ustar":
        kind = "a tar archive"
    elif not controls and kind and "pointer" not in kind:
        kind = None  # text that merely starts like a signature
    elif kind is None and controls > 8 + len(head) // 25:
        kind = describe_content(head)
    if kind:
        raise UsageError(f"{shown} is {kind}, not a {wanted}.")


def count_byte(data: bytes, character: str) -> int:
    """It is several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def legacy_encoding(blocks: Iterable[bytes], stated: str | None, shown: str) -> tuple[str, str] | None:
    """Returns the encoding of some blocks of whole lines and a sample of their text, unless it is UTF-8."""
    total = valid = invalid = sampled = 0
    samples: list[bytes] = []
    for block in blocks:
        total += (lines := count_byte(block, "\n") + 1)
        if block.isascii():
            continue
        if is_utf8(block):
            valid += lines
        else:
            for line in itertools.filterfalse(bytes.isascii, block.split(b"\n")):
                if is_utf8(line):
                    valid += 1
                    continue
                invalid += 1
                if sampled < _SAMPLED_BYTES:
                    samples.append(line)
                    sampled += len(line)
        if valid + invalid > _LINES_TO_DECIDE:
            break
    # A few legacy lines are valid UTF-8 by chance; more than that, and the bad lines are strays.
    if not samples or invalid < (1 if stated else 9) * valid:
        return None
    encoding = stated or _encoding_throughout(samples, invalid, total, shown)
    return (encoding, excerpt(samples[0].decode(encoding, "replace"))) if encoding else None


def _encoding_throughout(broken: list[bytes], invalid: int, total: int, shown: str) -> str | None:
    """Returns None if the lines that are not UTF-8 are a few strays, and say nothing of the whole file."""
    text = b"\n".join(broken)
    high = len(text) - len(text.decode("ascii", "ignore"))
    if invalid == 1 and (total > 2 or high <= 2):
        return None
    guess = LegacyGuess(broken)
    # Only a language in Latin letters can leave most lines plain ASCII, with an accent here and there.
    has_accents = set(guess.candidates) & set(WINDOWS_LATIN) and 2 * len(_ACCENT.findall(text)) > high
    return guess.encoding(shown) if 2 * invalid >= total - 1 or has_accents else None
