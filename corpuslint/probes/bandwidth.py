"""Finding the cut-off edge that upsampling leaves in a spectrum."""

import functools

import numpy as np
from numpy.typing import NDArray

# The Nyquist frequencies of the rates that audio is commonly upsampled from.
_EDGES_HZ = (3000, 4000, 5512, 8000, 11025, 12000, 16000)
# Bands, relative to an edge. The gap between the first two lets a gentle filter finish its fall.
_BELOW, _ABOVE = (0.7, 0.9), (1.175, 1.3)
_NEAR, _FAR, _BEYOND = (1.2, 1.35), (1.4, 1.7), (1.5, 1.8)
_DROP_DB = 48
# A quiet clip cannot fall that far before it meets the rounding noise of 16 bits.
_DROP_TO_FLOOR_DB, _FLOOR_POWER = 30, 0.4  # dithered rounding noise has a variance of 0.25
# After a cut-off the spectrum is flat, while a dull microphone's goes on falling.
# A huge drop needs no such proof.
_FLAT_DB, _SURE_DROP_DB = 2, 55
# A notch is no cut-off: the spectrum must stay down, though a weak filter lets some images through.
_STAYS_DOWN_DB = 29


def frame_size(sample_rate: int) -> int:
    return 256 if sample_rate <= 8000 else 512 if sample_rate <= 24000 else 1024


@functools.cache
def _window(size: int) -> NDArray[np.float32]:
    """Scaled so that white noise has its variance in every bin."""
    hann = np.hanning(size)
    return (size * hann / np.sqrt((hann**2).sum())).astype(np.float32)


def bandwidths(frames: NDArray[np.generic], sample_rate: int) -> NDArray[np.float64]:
    """For (clips, frames, samples): each clip's cut-off in Hz, else the Nyquist frequency."""
    size, nyquist = frames.shape[2], sample_rate / 2
    result = np.full(len(frames), nyquist)
    edges = [edge for edge in _EDGES_HZ if edge * _ABOVE[1] <= nyquist]
    if not edges:
        return result
    # With a norm, NumPy stays in single precision, which is several times faster.
    windowed = frames.astype(np.float32)
    windowed *= _window(size)
    parts = np.fft.rfft(windowed, norm="forward").view(np.float32)
    squared = np.einsum("cfb,cfb->cb", parts, parts) / frames.shape[1]
    power = squared[:, ::2] + squared[:, 1::2] + 1e-6
    bin_hz = sample_rate / size
    for edge in reversed(edges):  # the lowest edge wins
        found, bins = _cliffs(power, edge / bin_hz)
        result[found] = np.round(bins * bin_hz)
    return result


def _cliffs(power: NDArray[np.float32], edge: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The clips with a cliff near this bin, and the bin of each."""
    last = power.shape[1] - 1

    def bins(band: tuple[float, float]) -> slice:
        return slice(min(round(band[0] * edge), last - 4), min(round(band[1] * edge), last))

    below, above = (power[:, bins(band)].mean(axis=1) for band in (_BELOW, _ABOVE))
    drop = 10 * np.log10(below / above)
    found = np.flatnonzero(drop >= np.where(above < _FLOOR_POWER, _DROP_TO_FLOOR_DB, _DROP_DB))
    if not len(found):
        return found, found
    near, far, beyond = (
        10 * np.log10(power[found, bins(band)].mean(axis=1)) for band in (_NEAR, _FAR, _BEYOND)
    )
    is_flat = (near - far <= _FLAT_DB) | (drop[found] >= _SURE_DROP_DB)
    found = found[is_flat & (10 * np.log10(below[found]) - beyond >= _STAYS_DOWN_DB)]
    # The cliff is at the last bin that is above the middle of the fall.
    start, stop = bins(_BELOW).start, bins(_ABOVE).start
    is_high = power[found, start:stop] > np.sqrt(below[found] * above[found])[:, None]
    return found, stop - 1 - is_high[:, ::-1].argmax(axis=1)
