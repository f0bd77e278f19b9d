"""Whether the average of several channels keeps what they hold."""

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


def averaged_unless_cancelling(block: Block, channels: int) -> NDArray[np.float32]:
    """For a quick look at a short block: the mean of its channels, or else the loudest of them."""
    apart = block.reshape(-1, channels).astype(np.float32)
    mean, powers = apart @ np.full(channels, 1 / channels, np.float32), np.einsum("fc,fc->c", apart, apart)
    cancels = channels**2 * (mean @ mean) < _CANCELS_OVERALL * powers.sum()
    return apart[:, powers.argmax()] if cancels else mean


class Mixing:
    """Looks at windows as well as at the whole, because an edit can invert only a part of a recording."""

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
        """All of them, unless they cancel. Then only one of each group that carries the same sound."""
        powers = self._powers()
        if not self.cancels():
            return list(range(len(powers)))
        kept: list[int] = []
        for channel in np.argsort(-powers, kind="stable").tolist():
            is_copy = self._likeness[channel, kept] > _LIKE_A_COPY * np.sqrt(powers[channel] * powers[kept])
            if powers[channel] >= _FAINT * powers.max() and not is_copy.any():
                kept.append(channel)
        return kept
