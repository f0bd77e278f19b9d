"""What the decoder child is asked, and what it answers."""

from dataclasses import dataclass
from enum import IntFlag, StrEnum
from typing import NamedTuple


class Fault(StrEnum):
    MISSING = "missing"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    TRUNCATED = "truncated"
    UNCHECKED = "unchecked"


class Quirk(IntFlag):
    """WAV header oddities that some loaders refuse. The values are stored in reports."""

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


QUIRK_NAMES = {str(quirk.name).lower().replace("_", "-"): quirk for quirk in Quirk}


class AudioFault(Exception):
    """The file's own fault, as opposed to the machine's."""

    def __init__(self, fault: Fault, detail: str, cacheable: bool = True) -> None:
        super().__init__(detail)
        self.fault = fault
        self.detail = detail
        self.cacheable = cacheable


class View(NamedTuple):
    """The part of a recording that one row uses. Times are in seconds, after `effects`."""

    start: float | None = None
    end: float | None = None
    length: float | None = None  # NeMo counts a length from the start; Kaldi rounds both ends
    channel: int | None = None
    effects: str | None = None


WHOLE = (View(),)


class Job(NamedTuple):
    """One recording, opened once for all its views. `opener` is the JSON of an `Opener`."""

    path: str
    opener: str | None = None
    views: tuple[View, ...] = WHOLE


class Target(NamedTuple):
    path: str
    sample_rate: int
    first_channel: bool = False  # take it alone, as the trainer would, instead of the average


class Conversion(NamedTuple):
    job: Job
    targets: tuple[Target, ...]


@dataclass(frozen=True, slots=True)
class Opener:
    """How to get at a recording that is not simply a self-describing file."""

    offset: int = 0
    ffmpeg: bool = False  # the row's command decodes with FFmpeg, which gives Opus at 48 kHz
    raw: tuple[str, int, int, bool] | None = None  # codec, rate, channels, big-endian
    shell: str | None = None
    cwd: str | None = None


def runs_a_shell(opener: str | None) -> bool:
    return '"shell"' in (opener or "")


class Measurement(NamedTuple):
    """The facts about one view, as the trainer would receive it. None means not measured."""

    container: str | None = None
    codec: str | None = None
    sample_rate: int | None = None
    channels: int | None = None
    quirks: int = 0
    samples: int | None = None
    recording_samples: int | None = None
    source_start: float | None = None
    source_end: float | None = None
    source_channel: int | None = None
    speed: float | None = None
    audio_checked: str = "none"
    fault: str | None = None
    detail: str | None = None
    cacheable: bool = True
    peak: float | None = None
    rms_db: float | None = None
    clipped_fraction: float | None = None
    non_finite: int | None = None
    constant: bool | None = None
    first_channel_constant: bool | None = None  # of several
    audio_hash: int | None = None
    bandwidth_hz: float | None = None


class Features(NamedTuple):
    """The facts about one matrix of a Kaldi archive."""

    rows: int | None = None
    columns: int | None = None
    non_finite: int | None = None
    fault: str | None = None
    detail: str | None = None
    cacheable: bool = True


class Status(NamedTuple):
    """What `stat` says of a path."""

    size: int | None = None
    modified_ns: int | None = None
    fault: str | None = None
    detail: str | None = None
