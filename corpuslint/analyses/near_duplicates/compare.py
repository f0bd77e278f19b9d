"""Whether two clips hold the same waveform, frame by frame, and so which pairs are near duplicates.

Two readings of one text can have alike spectra, but never alike phases for long.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpuslint.analyses.near_duplicates import LOW_RATE, MOST_COMPARED, Comparison
from corpuslint.analyses.near_duplicates.search import Candidates
from corpuslint.schema.arrays import Mask, Numbers, Positions, numbers

# A vowel that one speaker says twice can agree for a moment, so a short match must be a closer one.
_LIKENESS, _LIKENESS_IF_SHORT = 0.8, 0.92
_SHORT_SECONDS, _FEWEST_SECONDS = 0.5, 0.12
_LEAST_SHARE = 0.4  # of either clip's sound, that the other must have
_CLASH_SECONDS, _CLASH_SHARE = 0.1, 0.01  # what a codec or clipping may spoil
_UNSPOILT = 0.97  # a likeness that shows neither
_TRIMMED_SECONDS, _TRIMMED_SHARE = 0.25, 0.1  # what each may have that was cut from the other
_ROUGH_SECONDS = 0.15  # by which two measures of one sound differ

Sound = NDArray[np.int16]  # at LOW_RATE
Spectra = NDArray[np.complex64]  # for each frame
Powers = NDArray[np.float32]
_HOP = 128
_WINDOW = np.hanning(2 * _HOP).astype(np.float32)
_BINS = slice(7, 103)  # 110 to 1,600 Hz
_FINE = 8  # the delay is found to this part of a sample
_ALIKE = 0.6  # the least likeness of frames that are the same
# Ratios of power that tell sound from silence.
_BELOW_PEAK, _BELOW_PEAK_IN_NOISE, _ABOVE_NOISE = 3e-4, 1e-2, 8
_SHORTEST_RUN = 3  # frames; a codec spoils single ones


class _Relations(NamedTuple):
    """This is what each pair shows by itself."""

    match: Mask
    clash: Mask  # they share a sound, and then each goes its own way
    nested: Mask  # they match, and `whole` has sound that `part` lacks
    part: Positions
    whole: Positions
    shared: Numbers


def _relations(pairs: Candidates, compared: pa.Table) -> _Relations:
    likeness, shared, clashing, only_first, only_second = (
        numbers(compared[name]) for name in ("likeness", "shared", "clashing", "only_first", "only_second")
    )
    least_likeness = np.where(shared < _SHORT_SECONDS, _LIKENESS_IF_SHORT, _LIKENESS)
    is_same_sound = (shared >= _FEWEST_SECONDS) & (likeness >= least_likeness)
    may_clash = np.maximum(_CLASH_SECONDS * (likeness < _UNSPOILT), _CLASH_SHARE * shared)
    clash = is_same_sound & (clashing > may_clash)
    less, more = np.minimum(only_first, only_second), np.maximum(only_first, only_second)
    one_holds_other = less - clashing <= np.minimum(_TRIMMED_SECONDS, _TRIMMED_SHARE * shared)
    match = is_same_sound & ~clash & one_holds_other & (shared >= _LEAST_SHARE * (shared + more))
    part, whole = np.where(only_first < only_second, pairs[:2], pairs[1::-1])
    return _Relations(match, clash, match & (more > _ROUGH_SECONDS), part, whole, shared)


def rivals(pairs: Candidates, compared: pa.Table) -> Candidates:
    """Returns further pairs, of clips that hold the same part. They tell a trimmed clip from a jingle."""
    found = _relations(pairs, compared)
    part, whole = found.part[found.nested], found.whole[found.nested]
    place = np.where(found.part == pairs.first, pairs.delay, -pairs.delay)[found.nested]
    order = np.lexsort((place, part))
    is_shared = np.diff(part[order]) == 0
    one, other = order[:-1][is_shared], order[1:][is_shared]
    one, other = np.where(whole[one] < whole[other], (one, other), (other, one))
    keys, new = np.unique(whole[one] << 32 | whole[other], return_index=True)
    new = new[~np.isin(keys, pairs.first << 32 | pairs.second)]
    return Candidates(whole[one[new]], whole[other[new]], place[other[new]] - place[one[new]])


def are_duplicates(pairs: Candidates, compared: pa.Table) -> Mask:
    """Marks the near duplicates. `compared` has a Comparison for each pair, or nulls if that failed."""
    found = _relations(pairs, compared)
    # What a clip shares with one that clashes with it is a jingle. A part that has no more is that jingle.
    jingle_seconds = np.full(pairs.second.max(initial=0) + 1, -np.inf)
    for clips in pairs[:2]:
        np.maximum.at(jingle_seconds, clips[found.clash], found.shared[found.clash])
    has_no_more = found.shared <= jingle_seconds[found.whole] + _ROUGH_SECONDS
    is_jingle = np.isin(pairs[:2], found.part[found.nested & has_no_more])
    return found.match & ~is_jingle.any(axis=0)  # not even with each other: faint speech may set them apart


def compare(first: Sound, second: Sound, delay: float) -> Comparison:
    """Compares two waveforms. `delay` guesses, to 20 ms, how many seconds later the second has the sound."""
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
    """Returns flattened spectra, so no strong harmonic makes frames alike, and each frame's true power."""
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
    """Finds the lag in samples, from the products of one clip's spectra with the other's conjugates."""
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
