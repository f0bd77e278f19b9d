"""Whether two clips hold the same waveform, frame by frame.

Two readings of one text can have alike spectra, but never alike phases for long.
"""

import numpy as np
from numpy.typing import NDArray

from corpuslint.schema.arrays import Mask
from corpuslint.schema.copies import LOW_RATE, MOST_COMPARED, Comparison

Sound = NDArray[np.int16]  # at LOW_RATE
Spectra = NDArray[np.complex64]  # for each frame
Powers = NDArray[np.float32]

_HOP = 128
_WINDOW = np.hanning(2 * _HOP).astype(np.float32)
_BINS = slice(7, 103)  # 110 to 1,600 Hz
_FINE = 8  # the delay is found to this part of a sample
_ALIKE = 0.6  # the least likeness of frames that are the same
_BELOW_PEAK, _BELOW_PEAK_IN_NOISE, _ABOVE_NOISE = (
    3e-4,
    1e-2,
    8,
)  # ratios of power that tell sound from silence
_SHORTEST_RUN = 3  # frames; a codec spoils single ones


def compare(first: Sound, second: Sound, delay: float) -> Comparison:
    """`delay` is a guess at how many seconds later the second has the same sound, good to 20 ms."""
    lag = round(delay * LOW_RATE)
    if not -len(first) < lag < len(second):  # they meet only after the part that is compared
        return Comparison(delay, 0, 0, 0, 0, 0)
    start, end = min(0, -lag) - _HOP, max(len(first), len(second) - lag) + _HOP
    for sound, shift in ((first, 0), (second, lag)):
        end = min(end, len(sound) - shift) if len(sound) == MOST_COMPARED else end
    own, own_power = _spectra(first, start, end)
    lag += round(_lag(own * _spectra(second, start + lag, end + lag)[0].conj()))
    other, other_power = _spectra(second, start + lag, end + lag)
    products = own * other.conj()
    rest = _lag(products)
    turns = np.exp(-2j * np.pi * rest / len(_WINDOW) * np.arange(_BINS.start, _BINS.stop))
    scale = np.sqrt(_energies(own) * _energies(other))
    agreements = np.einsum("fb,b->f", products, turns.astype(np.complex64))
    # One turn of phase for the whole clip allows for a codec's filters, and for inverted polarity.
    likeness = (agreements * np.exp(-1j * np.angle(agreements.sum()))).real / (scale + 1e-9)
    alike = likeness > _ALIKE
    if alike.any():
        other_power *= np.median(own_power[alike] / other_power[alike])
    least = max(_faintest_sound(own_power), _faintest_sound(other_power))
    in_first, in_second = own_power > least, other_power > least
    shared = alike & (in_first | in_second)
    counts = (
        int(shared.sum()),
        *(_in_runs(~alike & frames) for frames in (in_first & in_second, in_first, in_second)),
    )
    overall = float(np.average(likeness[shared], weights=scale[shared])) if shared.any() else 0.0
    return Comparison((lag + rest) / LOW_RATE, overall, *(count * _HOP / LOW_RATE for count in counts))


def _spectra(sound: Sound, start: int, end: int) -> tuple[Spectra, Powers]:
    """Flattened, so that one strong harmonic cannot make two frames alike; and each frame's true power."""
    padded = np.zeros((max(end - start, 0) // _HOP + 2) * _HOP, np.float32)
    inside = sound[max(start, 0) : max(end, 0)]
    padded[max(-start, 0) :][: len(inside)] = inside
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(_WINDOW))[::_HOP]
    spectra = np.fft.rfft(frames * _WINDOW, norm="forward")[:, _BINS].astype(np.complex64, copy=False)
    sizes = np.abs(spectra)
    return spectra * (1 / np.sqrt(sizes + np.float32(1e-9))), np.einsum("fb,fb->f", sizes, sizes)


def _energies(spectra: Spectra) -> Powers:
    parts = spectra.view(np.float32)
    return np.einsum("fb,fb->f", parts, parts)


def _lag(products: Spectra) -> float:
    """In samples, from the products of one clip's spectra with the other's conjugates."""
    size = _FINE * len(_WINDOW)
    peak = int(np.abs(np.fft.fft(products.sum(axis=0), size)).argmax())
    return ((peak + size // 2) % size - size // 2) / _FINE


def _faintest_sound(powers: Powers) -> float:
    if not len(heard := np.sort(powers[powers > 0])):
        return 0.0
    noise, peak = heard[len(heard) // 10], heard[-1]
    return float(np.clip(_ABOVE_NOISE * noise, _BELOW_PEAK * peak, _BELOW_PEAK_IN_NOISE * peak))


def _in_runs(frames: Mask) -> int:
    edges = np.flatnonzero(np.diff(frames, prepend=False, append=False))
    lengths = edges[1::2] - edges[::2]
    return int(lengths[lengths >= _SHORTEST_RUN].sum())
