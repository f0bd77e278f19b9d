"""Whether the channels of a recording hold the same speech.

It compares spectrograms, which gain, sign, delay and a room leave alike, where they change the waveform.
"""

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.decoders import Block

_RATE = 8000  # roughly, after neighbouring samples are averaged
_FRAME = 256
_WINDOW = np.hanning(_FRAME).astype(np.float32) / _FRAME
_BINS = slice(4, 112)  # 125 to 3500 Hz
_STRETCH = 64 * _FRAME  # 2 s
_MOST_STRETCHES = 128  # in all channels together. Of a longer recording, evenly spaced ones are kept
_LONGEST_DELAY, _SYLLABLE = 8, 5  # in frames
_FEWEST_FRAMES = 3 * _SYLLABLE
# Ratios of power. Speech rises above its channel's floor, and is not lost beside the loudest channel.
_ABOVE_THE_FLOOR, _UNHEARD = 4.0, 10**-3.5

_Spectra = NDArray[np.float32]  # by channel, frame and frequency


class ChannelComparison:
    def __init__(self, channels: int, sample_rate: int) -> None:
        self._channels, self._step = channels, max(round(sample_rate / _RATE), 1)
        self._pending: list[Block] = []
        self._kept: list[NDArray[np.float16]] = []
        self._held = self._stretches = 0
        self._stride = 1

    def add(self, block: Block) -> None:
        size = _STRETCH * self._step * self._channels
        while len(block):
            piece, block = np.split(block, [size - self._held])
            if self._stretches % self._stride == 0:
                self._pending.append(piece.copy())
            self._held += len(piece)
            if self._held == size:
                self._end_stretch()

    def _end_stretch(self) -> None:
        width = _FRAME * self._step * self._channels
        if self._pending and self._held >= width:
            samples = np.concatenate(self._pending)[: self._held - self._held % width]
            apart = samples.reshape(-1, self._channels).T.astype(np.float32, order="C")
            slow = apart.reshape(-1, self._step) @ np.full(self._step, 1 / self._step, np.float32)
            frames = slow.reshape(self._channels, -1, _FRAME) * _WINDOW
            self._kept.append(np.abs(np.fft.rfft(frames)[..., _BINS]).astype(np.float16))
        if len(self._kept) > max(_MOST_STRETCHES // self._channels, 2):
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._pending, self._held, self._stretches = [], 0, self._stretches + 1

    def difference(self) -> float:
        """From 0 where only one channel speaks or all say the same, to 1 where two have nothing in common."""
        self._end_stretch()
        if not self._kept:
            return 0.0
        spectra = np.concatenate(self._kept, axis=1, dtype=np.float32)
        sounding = spectra[:, spectra.any(axis=(0, 2))]  # beside a padding of zeros, hiss would seem to speak
        if sounding.shape[1] < _FEWEST_FRAMES:
            return 0.0
        speaking = _speaking(sounding)
        if len(speaking) < 2:
            return 0.0
        loudest, *others = (_pattern(spectra[channel]) for channel in speaking)
        return float(np.clip(1 - min(_likeness(loudest, other) for other in others), 0, 1))


def _speaking(spectra: _Spectra) -> list[int]:
    """The loudest first. Hiss and hum are steady, and a click is over sooner than a syllable."""
    syllables = np.lib.stride_tricks.sliding_window_view((spectra**2).sum(axis=2), _SYLLABLE, axis=1)
    levels = np.median(syllables, axis=2)
    peaks, floors = levels.max(axis=1), np.quantile(levels, 0.1, axis=1)
    peaks = np.where(peaks > _ABOVE_THE_FLOOR * floors, peaks, 0)
    return [channel for channel in np.argsort(-peaks).tolist() if peaks[channel] > _UNHEARD * peaks.max()]


def _pattern(spectra: _Spectra) -> _Spectra:
    """How each frequency rises and falls, with a length of 1."""
    sizes = spectra * np.sqrt(spectra)  # so that noise and a faint echo of the other side count for little
    sizes -= sizes.mean(axis=0)
    sizes /= np.sqrt(sizes.std(axis=0) + 1e-9)
    return sizes / np.linalg.norm(sizes)


def _likeness(first: _Spectra, second: _Spectra) -> float:
    """The correlation at the delay that fits best."""
    return max(
        float(np.vdot(early[: len(early) - delay], late[delay:]))
        for delay in range(_LONGEST_DELAY + 1)
        for early, late in ((first, second), (second, first))
    )
