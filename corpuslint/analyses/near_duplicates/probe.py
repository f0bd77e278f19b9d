"""A few landmarks of a clip, which its recoded, resampled, rescaled, trimmed or padded copies have too.

A landmark is a peak of loudness, with 256 bits of the fine spectrum around it.
"""

import functools
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.near_duplicates import FINGERPRINT, LANDMARKS, LOW_RATE, UNUSED
from corpuslint.audio.kernels import SAMPLES, Samples, helper, kernel
from corpuslint.probes import Clip, ClipProbe, Meter, Unrounded

Floats = NDArray[np.float32]

_STEP = 16  # samples for each value of the loudness: 4 ms
_SMOOTHING = 9  # steps in each of three moving sums
_BORDER = 2 * _SMOOTHING  # steps of silence around the loudness, so that a peak can lie at an end
_APART, _REACH = 25, 1000  # steps: the least room around a landmark, and the most that counts for it
_FIRM = 100  # steps of room, with which no codec moves a peak
_BY_MERIT = 3
_FAINTEST = 3e-4  # of the loudest peak's power
_SHORTEST = LOW_RATE // 8  # any two beeps of one pitch are alike
_BITS = 256
# A frame's samples, and its first bin. The first shape is 512 ms, from 117 to 620 Hz. The others fill the
# places that a clip with few peaks has to spare, and their shorter frames suffer less from trimming.
_SHAPES = ((2048, 60), (1024, 30), (1024, 140), (768, 22), (2048, 188), (1536, 45), (640, 19), (1536, 173))
_CLEARLY = 1.001  # or rounding would give a flat spectrum a pattern
_FEWEST_FLIPS = 40  # between neighbouring bits; a click or a hum has fewer
# A long clip is looked at in stretches, each with enough on both sides to rank its peaks.
_MARGIN = _REACH * _STEP
_STRETCH = 8 * _MARGIN


class _Landmark(NamedTuple):
    rank: tuple[int, float]
    milliseconds: int
    bits: bytes


class _Result(NamedTuple):
    fingerprint: Annotated[bytes, "A `FINGERPRINT`. Null if the clip has no landmark."]


class Landmarks(Meter):
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._rest: Samples = np.empty(0, np.int16)  # too few for the next low sample
        self._phase = 0  # how far into the first of them that one starts, in parts of LOW_RATE
        self._low: Floats = np.empty(0, np.float32)
        self._start = 0  # of `_low` in the clip
        self._best: list[_Landmark] = []

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        most = (_STRETCH * self.clip.sample_rate // LOW_RATE + 1) * self.clip.channels
        for start in range(0, len(samples), most):
            self._extend(samples[start : start + most])
            while len(self._low) >= _STRETCH + 2 * _MARGIN:
                self._keep_best(self._low[: _STRETCH + 2 * _MARGIN], _STRETCH + _MARGIN)
                self._low, self._start = self._low[_STRETCH:], self._start + _STRETCH

    def _extend(self, samples: Samples) -> None:
        rate, channels = self.clip.sample_rate, self.clip.channels
        samples = np.concatenate([self._rest, samples]) if len(self._rest) else samples
        low = np.empty((len(samples) // channels * LOW_RATE - self._phase) // rate, np.float32)
        _sum_down(samples, channels, rate, self._phase, low)
        used, self._phase = divmod(self._phase + len(low) * rate, LOW_RATE)
        self._rest = samples[used * channels :].copy()
        self._low = np.concatenate([self._low, low]) if len(self._low) else low

    def _keep_best(self, low: Floats, end: int) -> None:
        ranks, centres = np.zeros(LANDMARKS), np.zeros(LANDMARKS, np.int64)
        loudness, start = _loudness(low), _MARGIN if self._start else -_MARGIN
        room = np.empty((3, len(loudness)), np.int64), np.zeros((2, len(loudness)))
        count = _choose_peaks(loudness, start, end, *room, ranks, centres)
        times = [max(self._start + centre, 0) * 1000 // LOW_RATE for centre in centres.tolist()]
        found: list[_Landmark] = []
        for order, (size, first_bin) in enumerate(_SHAPES):
            if not count or len(found) > LANDMARKS - count:
                break
            frames = np.zeros((count, size), np.float32)
            _cut_frames(low, centres, _window(size), frames)
            bits, flips = np.zeros((count, 4), np.uint64), np.zeros(count, np.int64)
            # With a norm, NumPy stays in single precision, which is several times faster.
            _describe(np.fft.rfft(frames, norm="forward").view(np.complex64), first_bin, bits, flips)
            found += [
                _Landmark((-order, ranks.item(place)), times[place], bits[place].tobytes())
                for place in range(count)
                if flips.item(place) >= _FEWEST_FLIPS
            ]
        self._best = sorted(self._best + found, reverse=True)[:LANDMARKS]

    def result(self) -> _Result | None:
        self._keep_best(self._low, len(self._low) + _MARGIN)
        if not self._best or len(self._low) < _SHORTEST:
            return None
        times = [each.milliseconds for each in self._best] + [UNUSED] * (LANDMARKS - len(self._best))
        bits = b"".join(each.bits for each in self._best).ljust(FINGERPRINT["bits"].itemsize, b"\0")
        return _Result(bits + np.array(times, "<i4").tobytes())


class Fingerprint(ClipProbe):
    """Like the hash, the fingerprint is the source's even behind a command."""

    Result, meter, listens = _Result, Landmarks, True


@functools.cache
def _window(size: int) -> Floats:
    return np.hanning(size).astype(np.float32)


@helper
def _sum_between(samples: Samples, start: int, end: int) -> int:
    total = 0
    for i in range(start, end):
        total += samples[np.uint64(i)]
    return total


@kernel(f"void({SAMPLES}, int64, int64, int64, float32[::1])")
def _sum_down(samples: Samples, channels: int, rate: int, phase: int, low: Floats) -> None:
    """Downsamples to mono at LOW_RATE by integer sums, so that block sizes cannot change a result."""
    if rate * channels == 4 * LOW_RATE and not rate % LOW_RATE:  # a constant width is much faster
        for i in range(len(low)):
            four = np.int32(0)
            for j in range(4):
                four = np.int32(four + samples[np.uint64(4 * i + j)])
            low[i] = four
        return
    start, before = 0, phase * _sum_between(samples, 0, channels) if phase else 0
    for i in range(len(low)):
        whole, part = divmod(phase + (i + 1) * rate, LOW_RATE)
        end = whole * channels
        after = part * _sum_between(samples, end, end + channels) if part else 0
        low[i] = (_sum_between(samples, start, end) * LOW_RATE + after - before) * (1 / LOW_RATE)
        start, before = end, after


def _loudness(low: Floats) -> Floats:
    loudness = np.zeros((4, max(len(low) - 2, 0) // _STEP + 2 * _BORDER), np.float32)
    _smooth_power(low, loudness)
    return loudness[-1]


@kernel("void(float32[::1], float32[:, ::1])")
def _smooth_power(low: Floats, stages: Floats) -> None:
    """Fills the first row with the power at each step, and each other with a moving sum of the one before."""
    power = stages[0]
    for i in range(len(power) - 2 * _BORDER):
        total = np.float32(0)
        for j in range(_STEP):  # the difference takes out any offset and rumble
            change = low[np.uint64(i * _STEP + j + 2)] - low[np.uint64(i * _STEP + j)]
            total += change * change
        power[_BORDER + i] = total
    for stage in range(1, len(stages)):
        power, smooth = stages[stage - 1], stages[stage]
        for i in range(len(power) - _SMOOTHING + 1):
            total = np.float32(0)
            for j in range(_SMOOTHING):
                total += power[np.uint64(i + j)]
            smooth[np.uint64(i + _SMOOTHING // 2)] = total


@helper
def _room(loudness: Floats, peaks: NDArray[np.int64], place: int, way: int) -> int:
    """Counts the steps from a peak to the next louder one on one side. Of equals, the earlier is louder."""
    own, other = loudness[peaks[place]], place + way
    while 0 <= other < len(peaks) and abs(peaks[other] - peaks[place]) < _REACH:
        if loudness[peaks[other]] > own or (way < 0 and loudness[peaks[other]] == own):
            return int(abs(peaks[other] - peaks[place]))
        other += way
    return _REACH


@kernel("int64(float32[::1], int64, int64, int64[:, ::1], float64[:, ::1], float64[::1], int64[::1])")
def _choose_peaks(
    loudness: Floats,
    start: int,
    end: int,
    places: NDArray[np.int64],
    scores: NDArray[np.float64],
    ranks: NDArray[np.float64],
    centres: NDArray[np.int64],
) -> int:
    """Fills in the best peaks between two samples, and returns how many there are.

    The first are those that tower over most. The rest go into the gaps between them, or a loud jingle would
    take every landmark from the speech beside it. `places` and `scores` are room to work in.
    """
    peaks, samples, gaps, merits, firmness = places[0], places[1], places[2], scores[0], scores[1]
    count, loudest = 0, np.float32(0)
    for i in range(1, len(loudness) - 1):
        if loudness[i - 1] < loudness[i] >= loudness[i + 1]:
            peaks[count], count, loudest = i, count + 1, max(loudest, loudness[i])
    peaks = peaks[:count]
    for place in range(count):
        at, gaps[place] = peaks[place], len(loudness)  # to the nearest peak that is chosen
        left, right = _room(loudness, peaks, place, -1), _room(loudness, peaks, place, 1)
        rise, fall = loudness[at] - loudness[at - 1], loudness[at] - loudness[at + 1]
        samples[place] = (at - _BORDER + rise / (rise + fall)) * _STEP  # the top of a parabola
        if (
            min(left, right) >= _APART
            and loudness[at] >= _FAINTEST * loudest
            and start <= samples[place] < end
        ):
            weight = np.sqrt(np.sqrt(np.sqrt(loudness[at])))
            merits[place], firmness[place] = left * right * weight, np.sqrt(min(left, right, _FIRM)) * weight
    for slot in range(LANDMARKS):
        best, most = -1, 0.0
        for place in range(count):
            priority = (
                merits[place] * (gaps[place] > 0) if slot < _BY_MERIT else firmness[place] * gaps[place]
            )
            if priority > most:
                best, most = place, priority
        if best < 0:
            return slot
        ranks[slot], centres[slot] = merits[best], samples[best]
        for place in range(count):
            gaps[place] = min(gaps[place], abs(peaks[place] - peaks[best]))
    return LANDMARKS


@kernel("void(float32[::1], int64[::1], float32[::1], float32[:, ::1])")
def _cut_frames(low: Floats, centres: NDArray[np.int64], window: Floats, frames: Floats) -> None:
    for place in range(len(frames)):
        start = centres[place] - len(window) // 2
        for i in range(max(-start, 0), min(len(window), len(low) - start)):
            frames[place, np.uint64(i)] = low[np.uint64(start + i)] * window[np.uint64(i)]


@kernel("void(complex64[:, ::1], int64, uint64[:, ::1], int64[::1])")
def _describe(
    spectra: NDArray[np.complex64], first: int, bits: NDArray[np.uint64], flips: NDArray[np.int64]
) -> None:
    """Sets each bit k to whether bin k is louder than bin k + 2.

    Neighbouring bits often agree, so the even ones fill the first two words and the odd ones the rest.
    """
    for place in range(len(spectra)):
        before = False
        for k in range(_BITS):
            own, other = spectra[place, first + k], spectra[place, first + k + 2]
            is_louder = own.real**2 + own.imag**2 > _CLEARLY * (other.real**2 + other.imag**2)
            bits[place, k % 2 * 2 + k // 128] |= np.uint64(is_louder) << np.uint64(k // 2 % 64)
            flips[place] += is_louder != before
            before = is_louder
