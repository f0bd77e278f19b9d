"""What the decoder child finds out about audio, features and paths. None means not measured."""

from enum import IntFlag, StrEnum
from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Public

GZIPPED = "gzipped"  # the storage of a member of such a shard
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
AUDIO_MEMBERS = {
    "wav", "flac", "mp3", "ogg", "opus", "oga", "sph", "m4a", "mp4", "aac", "webm", "aiff", "aif", "wma",
    "amr",
}  # fmt: skip

LOSSY_CODECS = ("mp3", "mp2", "aac", "opus", "vorbis")

_Fault = Annotated[str | None, "The kind of fault, one of `Fault`."]
_Detail = Annotated[str | None, "The fault in words."]
_Cacheable = Annotated[bool, "False where the answer may change although the file does not."]


class Member(NamedTuple):
    """A member is a tar entry, or damage between two. In a gzipped shard, offsets count unpacked bytes."""

    name: Annotated[str | None, "As stored, but in valid Unicode. Null for damage."] = None
    start: Annotated[int | None, "Where its first header starts."] = None
    offset: Annotated[int | None, "Where its content starts."] = None
    size: Annotated[int | None, "The bytes of its content. Null for a folder, a link or the like."] = None
    content: Annotated[bytes | None, "Kept for what may be text. Of long JSON, the lists are left out."] = (
        None
    )
    damage: Annotated[str | None, "What is wrong with the shard here. Such a member is not whole."] = None
    storage: Annotated[str | None, "That of the `Location` of its content."] = None


def ending_of(name: str) -> str:
    return name.rpartition(".")[2].lower()


class Fault(StrEnum):
    MISSING = "missing"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    TRUNCATED = "truncated"
    UNCHECKED = "unchecked"
    DAMAGED = "damaged"  # the part of a shard that holds it


class Quirk(IntFlag):
    """Quirks are oddities of a sound file that some loaders refuse. The values are stored in reports."""

    EXTENSIBLE = 1
    BIG_ENDIAN = 2
    ZERO_DATA_SIZE = 4
    PLACEHOLDER_SIZE = 8
    SMALL_RIFF_SIZE = 16
    ZERO_RIFF_SIZE = 32
    WRONG_BYTE_RATE = 64
    PADDED_ODD_CHUNK = 128
    UNPADDED_ODD_CHUNK = 256
    DATA_BEFORE_FMT = 512
    LEADING_TAG = 1024
    STALE_DATA_SIZE = 2048
    STRAY_BYTES = 4096
    SHORT_CHUNK = 8192
    PARTIAL_SAMPLE = 16384
    SHORT_END = 32768  # a few milliseconds that the header declares are absent
    CUT_FRAME = 65536  # such a file ends inside a compressed frame
    CUT_SAMPLE = 131072  # or inside a sample


QUIRK_NAMES = {str(quirk.name).lower().replace("_", "-"): quirk for quirk in Quirk}


def format_name(container: str, codec: str | None) -> str:
    """Names a format for a message: `wav/pcm_s24`, but just `mp3`."""
    return container if codec in (None, container) else f"{container}/{codec}"


class AudioFault(Exception):
    """The file is at fault, and not the machine."""

    def __init__(self, fault: Fault, detail: str, cacheable: bool = True) -> None:
        super().__init__(detail)
        self.fault = fault
        self.detail = detail
        self.cacheable = cacheable


class AudioFacts(NamedTuple):
    """These describe one view as the trainer would receive it. The probes add what needs the samples."""

    container: Annotated[
        str | None, Public("Told from the content, such as `wav`. For a command, that of its output.")
    ] = None
    codec: Annotated[str | None, Public("The encoding of the samples, such as `pcm_s16`.")] = None
    sample_rate: Annotated[int | None, Public("In hertz, as the trainer receives it.")] = None
    channels: Annotated[int | None, Public("The channel count, as the trainer receives it.")] = None
    quirks: Annotated[int, "The flags of `Quirk`."] = 0
    samples: Annotated[int | None, Public("The samples in each channel, as the trainer receives them.")] = (
        None
    )
    recording_samples: Annotated[int | None, "The samples of the whole recording."] = None
    source_start: Annotated[float | None, "Where the view starts in its file, before any effect."] = None
    source_end: Annotated[float | None, "Where it ends there."] = None
    source_channel: Annotated[int | None, "The channel of the file that it uses, if only one."] = None
    speed: Annotated[float | None, "How much faster a command plays it."] = None
    soundfile_share: Annotated[float | None, "How much of its file soundfile reads, from 0 to 1."] = None
    audio_checked: Annotated[str, Public("How far the audio was opened: `decoded`, `header` or `none`.")] = (
        "none"
    )
    fault_seconds: Annotated[float | None, "How far into the view the damage begins."] = None
    fault: _Fault = None
    detail: _Detail = None
    cacheable: _Cacheable = True


class MatrixFacts(NamedTuple):
    """These describe one stored matrix, such as an utterance's features."""

    rows: Annotated[int | None, "Its rows. Features have one for each frame."] = None
    columns: Annotated[int | None, "Its columns."] = None
    non_finite: Annotated[int | None, "How many of its values are NaN or infinite."] = None
    fault: _Fault = None
    detail: _Detail = None
    cacheable: _Cacheable = True


class Converted(NamedTuple):
    """This is the outcome of a conversion. Without a fault, the file was written."""

    fault: _Fault = None
    detail: _Detail = None
    cacheable: _Cacheable = False


class Unconverted(NamedTuple):
    """This describes a row whose audio needs converting, and which --fix left as it is."""

    obstacle: Annotated[str, "Why it could not be converted, as a clause."]
    foregone_rate: Annotated[int, "Set if another error drops it anyway: the rate that it would have got."]


class Status(NamedTuple):
    """This is what `stat` says of a path."""

    size: Annotated[int | None, "In bytes."] = None
    modified_ns: Annotated[int | None, "When it was last written."] = None
    fault: _Fault = None
    detail: _Detail = None
