"""Container headers, read by content and never by file name."""

from corpuslint.audio.containers.aiff import read_aiff
from corpuslint.audio.containers.boxes import read_matroska, read_mp4
from corpuslint.audio.containers.flac import read_flac
from corpuslint.audio.containers.header import Header
from corpuslint.audio.containers.impostors import describe_content, known_impostor
from corpuslint.audio.containers.mpeg import find_frames, id3_size, read_mpeg
from corpuslint.audio.containers.ogg import read_ogg
from corpuslint.audio.containers.sphere import read_sphere
from corpuslint.audio.containers.wav import read_plain_wav, read_wav
from corpuslint.model.facts import AudioFault, Fault
from corpuslint.sources.blob import Blob

_WAV_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"BW64")
_READERS = {
    b"OggS": read_ogg,
    b"NIST_1A": read_sphere,
    b"FORM": read_aiff,
    b"\x1a\x45\xdf\xa3": read_matroska,
}
# Audio whose structure is not checked here, under FFmpeg's name for the container.
OTHER_CONTAINERS = {
    b".snd": "au",
    b"caff": "caf",
    b"riff\x2e\x91": "w64",
    b"wvpk": "wv",
    b"MAC ": "ape",
    b"TTA1": "tta",
    b"#!AMR": "amr",
    b"ajkg": "shn",
    b"MPCK": "mpc8",
    b"MP+": "mpc",
    b"DSD ": "dsf",
    b"FLV\x01": "flv",
    b"Creative Voice": "voc",
    b"\x30\x26\xb2\x75\x8e\x66": "asf",
    b"\x0b\x77": "ac3",
    b"\xff\xf1": "aac",
    b"\xff\xf9": "aac",
}


def read_header(blob: Blob) -> Header:
    """Raises AudioFault for a file that is no audio at all."""
    if header := read_plain_wav(blob):
        return header
    head = blob.read(0, 12)
    if head.startswith(_WAV_MAGIC) and b"WAVE".startswith(head[8:]):
        return read_wav(blob)
    if not blob.size:
        raise AudioFault(Fault.EMPTY, "it has no bytes")
    if head[4:8] in (b"ftyp", b"moov"):
        return read_mp4(blob)
    for magic, reader in _READERS.items():
        if head.startswith(magic):
            return reader(blob)
    return _read_after_tags(blob)


def _read_after_tags(blob: Blob) -> Header:
    start = 0
    while tag_size := id3_size(blob, start):
        start += tag_size
    if start >= blob.size:
        raise AudioFault(Fault.TRUNCATED, "it ends with its ID3 tag, before any audio")
    head = blob.read(start, 512)
    if head.startswith(b"fLaC"):
        return read_flac(blob, start)
    if head.startswith(b"OggS"):
        return Header("ogg", needs_ffmpeg=True)
    if head.startswith(b"\xff\xf8"):
        return Header("flac", needs_ffmpeg=True)  # frames without a header
    for magic, container in OTHER_CONTAINERS.items():
        if head.startswith(magic):
            return Header(container, needs_ffmpeg=container not in ("au", "caf", "w64", "voc"))
    if not known_impostor(head) and (first := find_frames(blob, start, start + 1)) is not None:
        return read_mpeg(blob, first)
    raise AudioFault(Fault.UNREADABLE, f"it is {describe_content(head)}, not audio")
