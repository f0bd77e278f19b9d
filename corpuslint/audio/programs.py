"""What the programs of a wav.scp command cannot read, as measured with sox 14.4, flac 1.4 and FFmpeg 5.1."""

from corpuslint.schema.effects import Opens
from corpuslint.schema.facts import Quirk, format_name

_PCM = ("pcm_u8", "pcm_s8", "pcm_s16", "pcm_s24", "pcm_s32", "pcm_f32", "pcm_f64", "mulaw", "alaw")
_IN_WAV = (*_PCM, "pcm_s64", "ima_adpcm", "ms_adpcm", "gsm610")
# For each container that sox tells from its first bytes, the codecs that it takes.
_SOX_CODECS = {"wav": _IN_WAV, "rf64": _IN_WAV, "ogg": ("vorbis",), "flac": _PCM, "aiff": _PCM, "caf": _PCM}
_SOX_CODECS |= {"svx": ("pcm_s8",)}
_SOX_RECOGNISES = (*_SOX_CODECS, "sphere", "au", "voc", "wv", "amr", "avr", "paf", "ircam", "sox", "wve")
# The others it reads only under these types or extensions.
_SOX_NAMES = {"mp3": ("mp3", "mp2")} | {
    name: (name,) for name in ("w64", "htk", "pvf", "sds", "mat4", "mat5")
}
_FLAWS = {
    Quirk.ZERO_DATA_SIZE: "whose header declares no data",
    Quirk.WRONG_BYTE_RATE: "with a wrong byte rate",
    Quirk.PADDED_ODD_CHUNK: "with an odd-sized chunk before its data",
    Quirk.UNPADDED_ODD_CHUNK: "with an odd-sized chunk that lacks its pad byte",
    Quirk.DATA_BEFORE_FMT: "with its data before its fmt chunk",
    Quirk.LEADING_TAG: "that starts with an ID3 tag",
    Quirk.BIG_ENDIAN | Quirk.EXTENSIBLE: "that is both big-endian and extensible",
}
_REFUSED = {
    "sox": ~(Quirk.WRONG_BYTE_RATE | Quirk.PADDED_ODD_CHUNK),
    "wav-copy": Quirk.WRONG_BYTE_RATE | Quirk.PADDED_ODD_CHUNK | Quirk.DATA_BEFORE_FMT | Quirk.LEADING_TAG,
    "ffmpeg": Quirk.UNPADDED_ODD_CHUNK,
}


def refusal(step: Opens, container: str, codec: str | None, quirks: int, joined: bool) -> str | None:
    """Why the program fails on such a file, or loses some of it."""
    program, kind = step.program, format_name(container, codec)
    quirks &= _refused(step, container)
    if flaw := next((text for flags, text in _FLAWS.items() if quirks & flags == flags), None):
        return f"{program} cannot read a file {flaw}"
    if joined and program != "ffmpeg":
        return f"{program} reads only the first of the streams that are joined in it"
    if program == "sox" and container in _SOX_NAMES:
        names = _SOX_NAMES[container]
        return None if step.kind in names else f"it is {kind}, which sox reads only after -t {names[0]}"
    return None if _decodes(step, container, codec) else f"{program} cannot read {kind}"


def _refused(step: Opens, container: str) -> int:
    refused = int(_REFUSED.get(step.program, 0)) & ~(Quirk.ZERO_DATA_SIZE.value * step.ignores_length)
    if step.program == "sox" and step.kind == container and container in ("flac", "wv"):
        return refused & ~Quirk.LEADING_TAG.value  # told the type, it leaves the tag to the codec's library
    return refused | Quirk.LEADING_TAG.value * ((step.program, container) == ("ffmpeg", "mp4"))


def _decodes(step: Opens, container: str, codec: str | None) -> bool:
    match step.program:
        case "sox":
            return container in _SOX_RECOGNISES and codec in _SOX_CODECS.get(container, (codec,))
        case "flac" if container == "ogg":
            return codec == "flac" and step.kind in ("oga", "ogg")
        case "flac":
            return container == "flac" and codec != "flac"  # which only frames without a header have
        case "wav-copy":
            return (container, codec) == ("wav", "pcm_s16")
    return True
