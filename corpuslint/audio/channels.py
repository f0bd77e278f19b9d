"""Several channels: averaging them without losing their sound, and whether they hold the same speech.

That is judged on spectrograms, which gain, sign, delay and a room leave alike, though not the waveform.
"""

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.decoders import Block

_STRIDE = 13  # how channels relate shows as well in every so many frames
_WINDOW = 256  # of those frames
# The power of the channels' sum, as a share of the sum of their powers. Unrelated channels give 1.
_CANCELS_OVERALL, _CANCELS_IN_A_WINDOW = 0.5, 0.1
_SHARE_OF_WINDOWS = 0.1  # by power
_LIKE_A_COPY = 0.5  # a correlation
_FAINT, _UNHEARD = 0.1, 0.01  # shares of the loudest channel's power

_RATE = 8000  # roughly, after neighbouring samples are averaged
_FRAME = 256
_HANN = np.hanning(_FRAME).astype(np.float32) / _FRAME
_BINS = slice(4, 112)  # 125 to 3500 Hz
_STRETCH = 64 * _FRAME  # 2 s
_MOST_STRETCHES = 128  # in all channels together. Of a longer recording, evenly spaced ones are kept
_LONGEST_DELAY, _SYLLABLE = 8, 5  # in frames
_FEWEST_FRAMES = 3 * _SYLLABLE
# Ratios of power. Speech rises above its channel's floor, and is not lost beside the loudest channel.
_ABOVE_THE_FLOOR, _LOST = 4.0, 10**-3.5
_Spectra = NDArray[np.float32]  # by channel, frame and frequency


def averaged_unless_cancelling(block: Block, channels: int) -> NDArray[np.float32]:
    """Returns the mean of a short block's channels, or the loudest of them if they cancel."""
    apart = block.reshape(-1, channels).astype(np.float32)
    mean, powers = apart @ np.full(channels, 1 / channels, np.float32), np.einsum("fc,fc->c", apart, apart)
    cancels = channels**2 * (mean @ mean) < _CANCELS_OVERALL * powers.sum()
    return apart[:, powers.argmax()] if cancels else mean


class Mixing:
    """This looks for cancelling channels in windows too, as an edit can invert only a part of a recording."""

    def __init__(self, channels: int) -> None:
        self._pending = np.empty((0, channels))
        self._skip = 0
        self._likeness = np.zeros((channels, channels))  # the windows' covariances, without their signs
        self._of_sum = self._cancelled = 0.0

    def add(self, block: Block) -> None:
        frames = block.reshape(-1, len(self._likeness))
        picked = np.concatenate([self._pending, frames[self._skip :: _STRIDE]])
        self._skip = (self._skip - len(frames)) % _STRIDE
        whole = len(picked) - len(picked) % _WINDOW
        self._fold(picked[:whole].reshape(-1, _WINDOW, picked.shape[1]))
        self._pending = picked[whole:]

    def _fold(self, windows: NDArray[np.float64]) -> None:
        sums = np.ones(windows.shape[1]) @ windows
        products = windows.transpose(0, 2, 1) @ windows
        covariances = products - sums[:, :, None] * sums[:, None, :] / windows.shape[1]
        of_sum, of_each = covariances.sum(axis=(1, 2)), covariances.trace(axis1=1, axis2=2)
        self._likeness += np.abs(covariances).sum(axis=0)
        self._of_sum += of_sum.sum()
        self._cancelled += of_each[of_sum < _CANCELS_IN_A_WINDOW * of_each].sum()

    def _powers(self) -> NDArray[np.float64]:
        if len(self._pending) > _WINDOW // 8:  # fewer would cancel by chance
            self._fold(self._pending[None])
            self._pending = self._pending[:0]
        return self._likeness.diagonal()

    def cancels(self) -> bool:
        total = self._powers().sum()
        return bool(self._of_sum < _CANCELS_OVERALL * total or self._cancelled > _SHARE_OF_WINDOWS * total)

    def first_is_heard(self) -> bool:
        powers = self._powers()
        return bool(powers[0] >= _UNHEARD * powers.max())

    def channels_to_average(self) -> list[int]:
        """Returns all channels, or if they cancel, only one of each group that carries the same sound."""
        powers = self._powers()
        if not self.cancels():
            return list(range(len(powers)))
        kept: list[int] = []
        for channel in np.argsort(-powers, kind="stable").tolist():
            is_copy = self._likeness[channel, kept] > _LIKE_A_COPY * np.sqrt(powers[channel] * powers[kept])
            if powers[channel] >= _FAINT * powers.max() and not is_copy.any():
                kept.append(channel)
        return kept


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
            frames = slow.reshape(self._channels, -1, _FRAME) * _HANN
            self._kept.append(np.abs(np.fft.rfft(frames)[..., _BINS]).astype(np.float16))
        if len(self._kept) > max(_MOST_STRETCHES // self._channels, 2):
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._pending, self._held, self._stretches = [], 0, self._stretches + 1

    def difference(self) -> float:
        """Returns from 0, if one channel speaks or all say the same, to 1, if two share nothing."""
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
    """Lists the channels with speech, loudest first. Hiss and hum are steady, and a click is too short."""
    syllables = np.lib.stride_tricks.sliding_window_view((spectra**2).sum(axis=2), _SYLLABLE, axis=1)
    levels = np.median(syllables, axis=2)
    peaks, floors = levels.max(axis=1), np.quantile(levels, 0.1, axis=1)
    peaks = np.where(peaks > _ABOVE_THE_FLOOR * floors, peaks, 0)
    return [channel for channel in np.argsort(-peaks).tolist() if peaks[channel] > _LOST * peaks.max()]


def _pattern(spectra: _Spectra) -> _Spectra:
    """Returns how each frequency rises and falls, scaled to a norm of 1."""
    sizes = spectra * np.sqrt(spectra)  # so that noise and a faint echo of the other side count for little
    sizes -= sizes.mean(axis=0)
    sizes /= np.sqrt(sizes.std(axis=0) + 1e-9)
    return sizes / np.linalg.norm(sizes)


def _likeness(first: _Spectra, second: _Spectra) -> float:
    """Returns the correlation at the delay that fits best."""
    return max(
        float(np.vdot(early[: len(early) - delay], late[delay:]))
        for delay in range(_LONGEST_DELAY + 1)
        for early, late in ((first, second), (second, first))
    )
