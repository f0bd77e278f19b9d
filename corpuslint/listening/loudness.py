"""Which frames of a clip are loud. Levels are natural logarithms of power, so 1 is 4.3 dB."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Powers = NDArray[np.float32]  # for each frame and mel band

FEWEST_FRAMES = 5  # anything shorter is a click
_VOICE_BANDS = slice(2, 25)
_LEAST_CONTRAST = 0.9
_SOUND_RANGE, _LOUD_RANGE = 8, 6  # below the top
_BLOCK_FRAMES, _BLOCKS_AROUND = 25, 3
_CONTRAST_OF_A_VOICE, _FAINTEST_VOICE = 4, 9


class Loudness(NamedTuple):
    loud: NDArray[np.bool_]
    quiet: NDArray[np.bool_]
    varies: bool


def _levels(powers: Powers) -> NDArray[np.float32]:
    return np.log(powers[:, _VOICE_BANDS].sum(axis=1))


def loudness_of(powers: Powers) -> Loudness:
    ranked = np.sort(levels := _levels(powers))
    low, top = ranked[len(ranked) // 10], ranked[-FEWEST_FRAMES]
    # Counted among the frames with sound, so that no length of silence lowers it.
    sounding = len(ranked) - ranked.searchsorted(max((low + top) / 2, top - _SOUND_RANGE))
    high = ranked[-1 - sounding // 10]
    loud = levels >= min(max(low + 0.4 * (high - low), high - _LOUD_RANGE), high)
    return Loudness(loud, levels <= ranked[len(ranked) // 6], bool(high - low > _LEAST_CONTRAST))


def evened_out(powers: Powers) -> Powers:
    """With each quiet voice made as loud as the loudest. Long silences stay as they are."""
    levels = _levels(powers)
    blocks = np.sort(levels[: len(levels) - len(levels) % _BLOCK_FRAMES].reshape(-1, _BLOCK_FRAMES))

    def around(values: NDArray[np.float32]) -> NDArray[np.float32]:
        return sliding_window_view(np.pad(values, _BLOCKS_AROUND, "edge"), 2 * _BLOCKS_AROUND + 1)

    peaks, floors = around(blocks[:, -FEWEST_FRAMES]).max(axis=1), around(blocks[:, 2]).min(axis=1)
    lacking = peaks.max() - peaks
    gains = lacking * ((peaks - floors > _CONTRAST_OF_A_VOICE) & (lacking < _FAINTEST_VOICE))
    by_frame = np.interp(np.arange(len(levels)) / _BLOCK_FRAMES - 0.5, np.arange(len(gains)), gains)
    return powers * np.exp(by_frame, dtype=np.float32)[:, None]
