"""Finding the cut-off edge that upsampling leaves in a spectrum."""

import functools

import numpy as np
from numpy.typing import NDArray

# The Nyquist frequencies of the rates that audio is commonly upsampled from.
_EDGES_HZ = (3000, 4000, 5512, 8000, 11025, 12000, 16000)
# The bands compared, relative to an edge. The gap between them lets a gentle filter finish its fall.
_BELOW, _ABOVE = (0.7, 0.9), (1.2, 1.5)
_DROP_DB = 41.0
# A notch is no cut-off: the spectrum must stay down, though a weak filter lets some images through.
_BEYOND, _STAYS_DOWN_DB = 1.8, 29.0
# A quiet clip cannot fall that far before it meets the rounding noise of 16 bits.
_DROP_TO_FLOOR_DB = 30.0
_FLOOR_POWER = 0.4  # dithered rounding noise has a variance of 0.25


def frame_size(sample_rate: int) -> int:
    return 256 if sample_rate <= 8000 else 512 if sample_rate <= 24000 else 1024


@functools.cache
def _window(size: int) -> NDArray[np.float32]:
    """Scaled so that white noise has its variance in every bin."""
    hann = np.hanning(size)
    return (size * hann / np.sqrt((hann**2).sum())).astype(np.float32)


def bandwidths(frames: NDArray[np.generic], sample_rate: int) -> NDArray[np.float64]:
    """For (clips, frames, samples): where each clip's spectrum falls off a cliff, else the Nyquist frequency."""
    size, nyquist = frames.shape[2], sample_rate / 2
    result = np.full(len(frames), nyquist)
    edges = [edge for edge in _EDGES_HZ if edge * (_ABOVE[0] + 0.1) <= nyquist]
    if not edges:
        return result
    # With a norm, NumPy stays in single precision, which is several times faster.
    parts = np.fft.rfft(np.multiply(frames, _window(size), dtype=np.float32), norm="forward").view(np.float32)
    squared = np.einsum("cfb,cfb->cb", parts, parts) / frames.shape[1]
    power = squared[:, ::2] + squared[:, 1::2] + 1e-6
    bin_hz = sample_rate / size
    for edge in reversed(edges):  # the lowest edge wins
        shares = (*_BELOW, *_ABOVE, _BEYOND)
        low, fall, rest, high, top = (round(min(share * edge, nyquist) / bin_hz) for share in shares)
        below, above = power[:, low:fall].mean(axis=1), power[:, rest:high].mean(axis=1)
        drop = 10 * np.log10(below / above)
        found = np.flatnonzero(drop >= np.where(above < _FLOOR_POWER, _DROP_TO_FLOOR_DB, _DROP_DB))
        if len(found) and top > high:
            found = found[below[found] >= power[found, high:top].mean(axis=1) * 10 ** (_STAYS_DOWN_DB / 10)]
        if len(found):
            # The edge is the last bin before the flat floor that is above the middle of the fall.
            middle = np.sqrt(below[found] * above[found])[:, None]
            from_top = (power[found, low:rest] > middle)[:, ::-1].argmax(axis=1)
            result[found] = np.round((rest - 1 - from_top) * bin_hz)
    return result
