"""From samples at any rate to 50 frames of MFCCs a second, and which of those frames are loud.

Levels are natural logarithms of power, so 1 is 4.3 dB.
"""

import functools
import struct
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND, LONGEST_MINUTES, LONGEST_SECONDS, LOWEST_RATE
from corpuslint.audio.channels import averaged_unless_cancelling
from corpuslint.audio.kernels import SAMPLES, Samples, kernel

Powers = NDArray[np.float32]  # for each frame and mel band

FEWEST_FRAMES = 5  # anything shorter is a click
_VOICE_BANDS = slice(2, 25)
_LEAST_CONTRAST = 0.9
_SOUND_RANGE, _LOUD_RANGE = 8, 6  # below the top
_BLOCK_FRAMES, _BLOCKS_AROUND = 25, 3
_CONTRAST_OF_A_VOICE, _FAINTEST_VOICE = 4, 9

Floats = NDArray[np.float32]
COEFFICIENTS = 13
DIMENSIONS = 3 * COEFFICIENTS  # with their deltas and delta-deltas
BANDS, _LOWEST_HZ, _HIGHEST_HZ = 32, 60, 7600
_WINDOW_STEPS = 1.6
_FRAMES_AT_ONCE = 100  # they stay in the CPU's cache, and no result depends on how the blocks fall
_FLOOR = 0.01  # of each band's mean power in speech. It makes all silences alike
_FLOOR_OF_A_BAND, _USUAL_SPREAD = 1e-4, 3
# A short clip's own spread says little, so it is mixed with that of so many frames of usual speech.
_USUAL_FRAMES = 200
_USUAL_VARIANCES = np.square([36, 22, 13, 12, 9, 7, 6.5, 5.5, 5, 5, 4.3, 4, 4], dtype=np.float32)
_NOISE_TAKEN_OFF, _LEAST_LEFT = 2, 0.15
_EMPTY_BAND = 1e-5  # of the strongest. Narrow-band audio lacks the treble, so its highest band stands in
_LONG_FRAMES = 20 * FRAMES_A_SECOND  # such a clip may well hold several voices
_HEAD = struct.Struct("<?Q")
_COSINES = np.cos(np.pi * np.outer(np.arange(BANDS) + 0.5, np.arange(COEFFICIENTS)) / BANDS).astype("f4")


class Loudness(NamedTuple):
    loud: NDArray[np.bool_]
    quiet: NDArray[np.bool_]
    varies: bool


def log_levels(powers: Powers) -> NDArray[np.float32]:
    return np.log(powers[:, _VOICE_BANDS].sum(axis=1))


def loudness_of(powers: Powers) -> Loudness:
    ranked = np.sort(levels := log_levels(powers))
    low, top = ranked[len(ranked) // 10], ranked[-FEWEST_FRAMES]
    # Counted among the frames with sound, so that no length of silence lowers it.
    sounding = len(ranked) - ranked.searchsorted(max((low + top) / 2, top - _SOUND_RANGE))
    high = ranked[-1 - sounding // 10]
    loud = levels >= min(max(low + 0.4 * (high - low), high - _LOUD_RANGE), high)
    return Loudness(loud, levels <= ranked[len(ranked) // 6], bool(high - low > _LEAST_CONTRAST))


def evened_out(powers: Powers) -> Powers:
    """Makes each quiet voice as loud as the loudest. Long silences stay as they are."""
    levels = log_levels(powers)
    blocks = np.sort(levels[: len(levels) - len(levels) % _BLOCK_FRAMES].reshape(-1, _BLOCK_FRAMES))

    def around(values: NDArray[np.float32]) -> NDArray[np.float32]:
        return sliding_window_view(np.pad(values, _BLOCKS_AROUND, "edge"), 2 * _BLOCKS_AROUND + 1)

    peaks, floors = around(blocks[:, -FEWEST_FRAMES]).max(axis=1), around(blocks[:, 2]).min(axis=1)
    lacking = peaks.max() - peaks
    gains = lacking * ((peaks - floors > _CONTRAST_OF_A_VOICE) & (lacking < _FAINTEST_VOICE))
    by_frame = np.interp(np.arange(len(levels)) / _BLOCK_FRAMES - 0.5, np.arange(len(gains)), gains)
    return powers * np.exp(by_frame, dtype=np.float32)[:, None]


class Features(NamedTuple):
    cepstra: Floats | NDArray[np.float16]  # for each frame, with the clip's microphone and level taken out
    bands: NDArray[np.float16]  # their levels, likewise, with the faint sounds that a network can use
    loud: NDArray[np.bool_]
    varies: bool  # as speech does, and as silence, hiss and hum do not
    key: int  # of the samples

    def packed(self) -> bytes:
        frames = np.column_stack([self.cepstra.astype("<f2"), self.bands, self.loud])
        return _HEAD.pack(self.varies, self.key) + frames.tobytes()

    @classmethod
    def unpacked(cls, data: bytes) -> "Features":
        frames = np.frombuffer(data, "<f2", offset=_HEAD.size).reshape(-1, COEFFICIENTS + BANDS + 1)
        cepstra, bands = frames[:, :COEFFICIENTS], frames[:, COEFFICIENTS:-1]
        return cls(cepstra, bands, frames[:, -1] > 0, *_HEAD.unpack_from(data))

    def features(self) -> Floats:
        return with_deltas(self.cepstra)


def with_deltas(cepstra: Floats | NDArray[np.float16]) -> Floats:
    features = np.empty((len(cepstra), DIMENSIONS), np.float32)
    _with_deltas(np.ascontiguousarray(cepstra, np.float32), features)
    return features


class _Filters(NamedTuple):
    window: Floats
    size: int  # of the transform
    bands: Floats  # for each of its bins up to the highest band, the weight in each band


@functools.lru_cache(maxsize=16)
def _filters(rate: int) -> _Filters:
    width = round(_WINDOW_STEPS * round(rate / FRAMES_A_SECOND))
    size = 1 << (width - 1).bit_length()
    size = size * 3 // 4 if size * 3 // 4 >= width else size
    hertz = np.arange(size // 2 + 1) * rate / size
    edges = np.linspace(np.log1p(_LOWEST_HZ / 700), np.log1p(_HIGHEST_HZ / 700), BANDS + 2)
    apart = abs(np.log1p(hertz[hertz <= _HIGHEST_HZ, None] / 700) - edges[1:-1]) / (edges[1] - edges[0])
    bands = np.maximum(1 - apart, 0) * (700 * np.expm1(edges[1:-1]) < 0.9 * rate / 2)
    return _Filters(np.hamming(width).astype(np.float32), size, bands.astype(np.float32))


class MfccExtractor:
    """An extractor takes one clip, block by block."""

    most_minutes = LONGEST_MINUTES

    def __init__(self, rate: int, channels: int) -> None:
        self._rate, self._channels, self._step = rate, channels, round(rate / FRAMES_A_SECOND)
        self._hash = xxhash.xxh3_64()
        self._pending: Samples = np.empty(0, np.int16)
        self._powers: list[Floats] = []
        self._samples = 0

    @property
    def is_too_long(self) -> bool:
        """Tells whether the clip is too long to be aligned."""
        return self._samples > LONGEST_SECONDS * self._rate * self._channels

    def add(self, samples: Samples) -> None:
        self._samples += len(samples)
        if self._samples > 60 * self.most_minutes * self._rate * self._channels or self._rate < LOWEST_RATE:
            self._pending, self._powers = self._pending[:0], []
            return
        self._hash.update(samples)  # type: ignore[arg-type]
        samples = np.concatenate([self._pending, samples]) if len(self._pending) else samples
        stride = _FRAMES_AT_ONCE * self._step * self._channels
        length = stride + (len(_filters(self._rate).window) - self._step) * self._channels
        while len(samples) >= length:
            self._add_frames(samples[:length])
            samples = samples[stride:]
        self._pending = samples.copy()

    def _add_frames(self, samples: Samples) -> None:
        window, size, bands = _filters(self._rate)
        mono = _mono(samples, self._channels)
        count = (len(mono) - len(window)) // self._step + 1
        if count > 0:
            frames, powers = np.empty((count, size), np.float32), np.empty((count, len(bands)), np.float32)
            _cut(mono, self._step, window, frames)
            # With a norm, NumPy stays in single precision, which is several times faster.
            _square(np.fft.rfft(frames, norm="forward").view(np.float32), powers)
            self._powers.append(powers @ bands)

    @functools.cached_property
    def powers(self) -> Powers | None:
        """Ends the clip, and gives its bands, or None if it is too short, too long or at too low a rate."""
        if len(self._pending):
            self._add_frames(self._pending)
        blocks, self._powers = self._powers, []
        return np.concatenate(blocks) + np.float32(1e-6) if sum(map(len, blocks)) >= FEWEST_FRAMES else None

    def speech(self) -> Features | None:
        """Returns the features, or None for a clip that cannot be aligned."""
        if self.is_too_long or (powers := self.powers) is None:
            return None
        powers = evened_out(powers) if len(powers) > _LONG_FRAMES else powers
        loudness = loudness_of(powers)
        cepstra, bands = cepstra_of(powers, loudness), _band_levels(powers, loudness)
        return Features(cepstra, bands, loudness.loud, loudness.varies, self._hash.intdigest())


def _band_levels(powers: Floats, loudness: Loudness) -> NDArray[np.float16]:
    in_speech = (loudness.loud / loudness.loud.sum()).astype("f4")
    levels = np.log(powers / (in_speech @ powers) + np.float32(_FLOOR_OF_A_BAND))
    return ((levels - in_speech @ levels) / _USUAL_SPREAD).astype(np.float16)


def cepstra_of(powers: Floats, loudness: Loudness) -> Floats:
    in_speech, in_silence = (
        (frames / frames.sum()).astype("f4") for frames in (loudness.loud, loudness.quiet)
    )
    powers = np.maximum(powers - _NOISE_TAKEN_OFF * (in_silence @ powers), _LEAST_LEFT * powers)
    means = in_speech @ powers
    powers /= means
    highest = np.flatnonzero(means >= _EMPTY_BAND * means.max())[-1]
    powers[:, highest + 1 :] = powers[:, highest, None]
    cepstra = np.log(powers + np.float32(_FLOOR)) @ _COSINES
    cepstra -= in_speech @ cepstra
    own = int(loudness.loud.sum()) / (int(loudness.loud.sum()) + _USUAL_FRAMES)
    cepstra /= np.sqrt(own * (in_speech @ np.square(cepstra)) + (1 - own) * _USUAL_VARIANCES)
    return cepstra


def _mono(samples: Samples, channels: int) -> Samples:
    if channels == 1:
        return samples
    return np.rint(averaged_unless_cancelling(samples, channels)).astype(np.int16)


@kernel(f"void({SAMPLES}, int64, float32[::1], float32[:, ::1])")
def _cut(samples: Samples, step: int, window: Floats, frames: Floats) -> None:
    for number in range(len(frames)):
        stretch, frame = samples[number * step :], frames[number]
        for i in range(len(window)):
            frame[i] = stretch[i] * window[i]
        for i in range(len(window), len(frame)):
            frame[i] = 0


@kernel("void(float32[:, ::1], float32[:, ::1])")
def _square(parts: Floats, powers: Floats) -> None:
    """Squares a spectrum, of which `parts` has the real and the imaginary part of each bin."""
    for number in range(len(powers)):
        part, power = parts[number], powers[number]
        for i in range(len(power)):
            real, imaginary = part[np.uint64(2 * i)], part[np.uint64(2 * i + 1)]
            power[i] = real * real + imaginary * imaginary


@kernel("void(float32[:, ::1], float32[:, ::1])")
def _with_deltas(cepstra: Floats, features: Floats) -> None:
    last = len(cepstra) - 1
    for frame in range(len(cepstra)):
        now, row = cepstra[frame], features[frame]
        before, after = cepstra[max(frame - 1, 0)], cepstra[min(frame + 1, last)]
        earlier, later = cepstra[max(frame - 2, 0)], cepstra[min(frame + 2, last)]
        for i in range(COEFFICIENTS):
            row[i] = now[i]
            row[COEFFICIENTS + i] = after[i] - before[i]
            row[2 * COEFFICIENTS + i] = (earlier[i] + later[i]) / 2 - now[i]
