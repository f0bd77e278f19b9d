"""What a container says about itself, before any decoder is asked."""

from dataclasses import dataclass
from typing import NamedTuple

from corpuslint.schema.facts import Fault


class Damage(NamedTuple):
    fault: Fault
    detail: str
    sound_seconds: float | None = None  # None: whatever decodes is sound


class PcmLayout(NamedTuple):
    """Where uncompressed samples lie in the file."""

    start: int
    size: int
    width: int
    big_endian: bool


@dataclass(slots=True)
class Header:
    container: str
    codec: str | None = None
    sample_rate: int | None = None
    channels: int | None = None
    samples: int | None = None
    pcm: PcmLayout | None = None
    quirks: int = 0
    damage: Damage | None = None
    unsupported: str | None = None  # why this valid file cannot be decoded here
    at_least_samples: int = 0  # a decoder that offers fewer would stop early
    needs_ffmpeg: bool = False
    start: int = 0  # of the container, behind any tags; the positions of samples count from there
    size: int | None = None  # from there, if tags follow that a decoder would take for damage
    later_pcm: tuple[PcmLayout, ...] = ()  # of further files that were appended to this one
    tagged: bool = False  # a FLAC file behind an ID3 tag, which is common enough to be no quirk
    joined: bool = False  # several streams follow each other, and most programs stop after the first
    unusual: bool = False  # only asking soundfile can tell how much of it that reads
    soundfile_share: float = 1.0


def cut_short(declared: int, present: int, rate: int) -> Damage:
    return Damage(
        Fault.TRUNCATED,
        f"the header declares {declared} samples ({declared / rate:.2f} s)"
        f" but the file holds {present} ({present / rate:.2f} s)",
    )


def bytes_missing(declared: int, present: int) -> Damage:
    return Damage(Fault.TRUNCATED, f"the container declares {declared} bytes but the file holds {present}")
