"""What a container says about itself, before any decoder is asked, and what no real recording exceeds.

Past those limits, a small file could cost any amount of time and disk.
"""

from dataclasses import dataclass
from typing import NamedTuple

from corpuslint.schema.facts import AudioFault, Fault

LOWEST_RATE, HIGHEST_RATE = 1000, 3_000_000
MOST_CHANNELS = 256
MOST_HOURS = 100
FASTEST_SPEED = 100
# Counted over all channels. Speech gives under 200 for each byte, even in the most frugal codecs.
_SAMPLES_OF_ANY_FILE, _SAMPLES_FOR_A_BYTE = 1 << 26, 1000


def require_plausible(rate: int, channels: int, whose: str = "its header declares") -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise AudioFault(
            Fault.UNREADABLE,
            f"{whose} a rate of {rate} Hz, and audio has {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz",
        )
    if channels > MOST_CHANNELS:
        raise AudioFault(Fault.UNREADABLE, f"{whose} {channels} channels, and the limit is {MOST_CHANNELS}")


def most_samples(rate: int, channels: int, size: int) -> int:
    """Returns the most samples that each channel of a file of this many bytes may have."""
    return min(MOST_HOURS * 3600 * rate, (_SAMPLES_OF_ANY_FILE + _SAMPLES_FOR_A_BYTE * size) // channels)


def too_much_audio(rate: int, channels: int, size: int) -> AudioFault:
    seconds = most_samples(rate, channels, size) // rate
    return AudioFault(
        Fault.UNREADABLE, f"it claims more than {seconds:,} s, the limit for such a file of {size:,} bytes"
    )


class Damage(NamedTuple):
    fault: Fault
    detail: str
    intact_seconds: float | None = None  # None: whatever decodes is intact
    lost_samples: int | None = None  # at the end, if that is known
    lost_bytes: int = 0  # likewise, where only they are
    is_in_frame: bool = False  # so a decoder raises an error there


class PcmLayout(NamedTuple):
    """This says where uncompressed samples lie in the file."""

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
        lost_samples=declared - present,
    )


def bytes_missing(declared: int, present: int) -> Damage:
    detail = f"the container declares {declared} bytes but the file holds {present}"
    return Damage(Fault.TRUNCATED, detail, lost_bytes=declared - present)
