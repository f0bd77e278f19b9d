"""Files that are a few milliseconds shorter than they declare, as some recorders leave them."""

import numpy as np

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.audio.decoders import Block
from corpuslint.schema.facts import Quirk

_LONGEST_SECONDS, _LARGEST_SHARE = 0.075, 0.1  # a recorder's last buffer, which is too short for a word
_INAUDIBLE_SECONDS = 0.005
_FRAME_SECONDS = 0.02
_UNDER_THE_LOUDEST_DB, _OVER_THE_QUIETEST_DB = 20, 10


def _frame_bytes(header: Header) -> int | None:
    bits = {"mulaw": "8", "alaw": "8"}.get(header.codec or "", (header.codec or "")[len("pcm_s") :])
    return int(bits) // 8 * (header.channels or 1) if bits.isdecimal() else None


def slight_loss(header: Header, samples: int | None, damage: Damage | None) -> float | None:
    """Returns the seconds that a file lacks, if that is all its damage and they are very few."""
    if not (damage and samples and header.sample_rate):
        return None
    lost = damage.lost_samples
    if damage.lost_bytes and (size := _frame_bytes(header)):
        lost = -(-damage.lost_bytes // size)
    if lost is None or lost > min(_LONGEST_SECONDS * header.sample_rate, _LARGEST_SHARE * samples):
        return None
    return lost / header.sample_rate


def excuse(header: Header, damage: Damage) -> None:
    """Notes a slight loss as quirks, by which the rules can tell whether a trainer minds it."""
    header.quirks |= Quirk.SHORT_END.value | Quirk.CUT_FRAME.value * damage.is_in_frame
    header.unusual |= not header.pcm
    if header.container == "flac":  # soundfile.read seeks to the end that is declared, and raises
        header.soundfile_share = 0.0
    if header.quirks & Quirk.PARTIAL_SAMPLE or damage.lost_bytes % (_frame_bytes(header) or 1):
        header.quirks |= Quirk.PARTIAL_SAMPLE.value | Quirk.CUT_SAMPLE.value


class Ending:
    """A sink that compares the level of a recording's last moment with that of the rest."""

    def __init__(self, position: int, header: Header, channels: int) -> None:
        self._size = round(_FRAME_SECONDS * (header.sample_rate or 1)) * channels
        self._powers: list[Block] = []
        self._last = np.empty(0)

    def add(self, block: Block) -> None:
        """A part of a frame at a block's end is left out, which changes no percentile by much."""
        self._powers.append(block[: len(block) - len(block) % self._size].reshape(-1, self._size).var(axis=1))
        self._last = np.concatenate([self._last, block[-self._size :]])[-self._size :]

    def close(self) -> None:
        self._powers.append(self._last.var(keepdims=True))

    def is_cut_speech(self, lost_seconds: float) -> bool:
        powers = np.concatenate(self._powers)
        quiet, loud = np.percentile(powers, (5, 95))
        least = max(loud / 10 ** (_UNDER_THE_LOUDEST_DB / 10), quiet * 10 ** (_OVER_THE_QUIETEST_DB / 10))
        return lost_seconds > _INAUDIBLE_SECONDS and bool(powers[-1] > least)
