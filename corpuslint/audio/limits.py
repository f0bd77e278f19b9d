"""What no real recording exceeds. Past these, a small file could cost any amount of time and disk."""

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
    """In each channel of a file of this many bytes."""
    return min(MOST_HOURS * 3600 * rate, (_SAMPLES_OF_ANY_FILE + _SAMPLES_FOR_A_BYTE * size) // channels)


def too_much_audio(rate: int, channels: int, size: int) -> AudioFault:
    seconds = most_samples(rate, channels, size) // rate
    return AudioFault(
        Fault.UNREADABLE, f"it claims more than {seconds:,} s, the limit for such a file of {size:,} bytes"
    )
