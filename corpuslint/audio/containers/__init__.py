"""Container headers, read by content and never by file name."""

import re
from collections.abc import Callable

from corpuslint.audio.containers.flac import read_flac
from corpuslint.audio.containers.header import Header
from corpuslint.audio.containers.impostors import describe_content, known_impostor, may_be_audio
from corpuslint.audio.containers.mpeg import find_frames, read_mpeg, read_mpeg_after_junk, starts_frames
from corpuslint.audio.containers.ogg import read_ogg
from corpuslint.audio.containers.sized import (
    read_aiff,
    read_asf,
    read_au,
    read_avi,
    read_caf,
    read_flv,
    read_matroska,
    read_mp4,
    read_svx,
    read_voc,
    read_w64,
)
from corpuslint.audio.containers.sphere import read_sphere
from corpuslint.audio.containers.tags import after_leading_tags, before_trailing_tags, id3_size
from corpuslint.audio.containers.wav import read_plain_wav, read_wav
from corpuslint.schema.facts import AudioFault, Fault, Quirk
from corpuslint.storage.blob import Blob

Reader = Callable[[Blob], Header]

# The containers whose structure is checked here. About all others, the decoders are asked.
_READERS: dict[re.Pattern[bytes], Reader] = {
    re.compile(magic, re.DOTALL): reader
    for magic, reader in {
        rb"(RIFF|RIFX|RF64|BW64)(.{4}WAVE|.{0,7}\Z)": read_wav,
        rb"OggS": read_ogg,
        rb".{4}(ftyp|moov)|\0.{3}(free|wide|skip|mdat)": read_mp4,
        rb"NIST_1A": read_sphere,
        rb"FORM(.{4}AIF[FC]|.{0,7}\Z)": read_aiff,
        rb"\x1a\x45\xdf\xa3": read_matroska,
        rb"riff\x2e\x91": read_w64,
        rb"caff\0": read_caf,
        rb"\.snd|dns\.": read_au,
        rb"RIFF.{4}AVI ": read_avi,
        rb"\x30\x26\xb2\x75\x8e\x66": read_asf,
        rb"FLV\x01": read_flv,
        rb"FORM.{4}(8SVX|16SV)": read_svx,
        rb"Creative Voice File": read_voc,
    }.items()
}
_READ_TO_THE_END = (read_matroska, read_flv)  # these need not state their size
# Audio that may be intact even if no decoder here opens it, as when it is encrypted.
FOREIGN_CONTAINERS = {
    b"MAC ": "ape",
    b"ajkg": "shn",
    b"MPCK": "mpc8",
    b"#!AMR": "amr",
    b"\x30\x26\xb2\x75\x8e\x66": "asf",
}


def read_header(blob: Blob, ask_decoders: Callable[[Blob], Header | None]) -> Header:
    """Reads the header of any container. It raises AudioFault for a file that is no audio at all."""
    if header := read_plain_wav(blob):
        return header
    if not blob.size:
        raise AudioFault(Fault.EMPTY, "it has no bytes")
    start = after_leading_tags(blob)
    if start >= blob.size:
        raise AudioFault(Fault.TRUNCATED, "it ends with its ID3 tag, before any audio")
    head = blob.read(start, 512)
    if head.startswith(b"fLaC"):
        return _noting_stray_bytes(read_flac(blob, start), blob, start)
    if starts_frames(blob, start):
        return read_mpeg(blob, start)
    if header := _read_container(blob.part(start), head, ask_decoders):
        if start:
            header.start, header.unusual = start, True
            header.quirks |= 0 if header.container == "ogg" else Quirk.LEADING_TAG.value
        return _noting_stray_bytes(header, blob, start)
    if not known_impostor(head) and (first := find_frames(blob, start, start + 1)) is not None:
        return read_mpeg_after_junk(blob, start, first)
    raise AudioFault(Fault.UNREADABLE, f"it is {describe_content(head)}, not audio")


def _noting_stray_bytes(header: Header, blob: Blob, start: int) -> Header:
    """FFmpeg skips one tag at the start, except in mp4, and takes what follows these frames for another."""
    is_stray = start > {"mp4": 0, "aac": start}.get(header.container, id3_size(blob, 0) if start else 0)
    if header.container == "flac" and not blob.is_open_ended():
        is_stray |= before_trailing_tags(blob) < blob.size
    elif header.container == "wv":
        is_stray |= blob.read(max(blob.size - 128, 0), 3) == b"TAG"
    header.quirks |= Quirk.STRAY_BYTES.value * is_stray
    return header


def _read_container(blob: Blob, head: bytes, ask_decoders: Callable[[Blob], Header | None]) -> Header | None:
    for magic, reader in _READERS.items():
        if magic.match(head):
            return _without_trailing_tags(blob, reader) if reader in _READ_TO_THE_END else reader(blob)
    for start, container in FOREIGN_CONTAINERS.items():
        if head.startswith(start):
            return Header(container, needs_ffmpeg=True)
    if head.startswith(b"\xff\xf8"):
        return Header("flac", needs_ffmpeg=True)  # frames without a header
    header = _without_trailing_tags(blob, ask_decoders) if may_be_audio(head) else None
    return read_mp4(blob) if header and header.container == "mp4" else header


def _without_trailing_tags(blob: Blob, reader: Callable[[Blob], Header | None]) -> Header | None:
    size = before_trailing_tags(blob)
    if size == blob.size:
        return reader(blob)
    if header := reader(blob.part(0, size)):
        header.size = header.size or size
    return header
