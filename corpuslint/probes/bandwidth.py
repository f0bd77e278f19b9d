"""Finding the cut-off edge that upsampling leaves in a spectrum."""

import functools
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.channels import averaged_unless_cancelling
from corpuslint.audio.effects import EffectOutput
from corpuslint.audio.kernels import SAMPLES, Samples, helper, kernel, sum_of_squares
from corpuslint.probes import BOUNDS, MOST_CLIPS, Bounds, Clip, Probe, Unrounded
from corpuslint.schema.columns import Public

_FRAMES = 8  # those with the most treble show the bandwidth best
_CLIPS_IN_FFT = 16  # their frames stay in the CPU's cache
# The Nyquist frequencies of the rates that audio is commonly upsampled from.
_EDGES_HZ = (3000, 4000, 5512, 8000, 11025, 12000, 16000)
# Bands, relative to an edge. The gap between the first two lets a gentle filter finish its fall.
_BELOW, _ABOVE = (0.7, 0.9), (1.175, 1.3)
_NEAR, _FAR, _BEYOND = (1.2, 1.35), (1.4, 1.7), (1.5, 1.8)
_AFTER_THE_GENTLEST = (1.3, 1.45)
_FEWEST_BINS = 8  # below an edge, or the narrowest of those bands would have none
_DROP_DB = 48
# A quiet clip cannot fall that far before it meets the rounding noise of 16 bits.
_DROP_TO_FLOOR_DB, _FLOOR_DB = 30, -4  # dithered rounding noise is at -6 dB
# After a cut-off the spectrum is flat, while a dull microphone's goes on falling.
# A huge drop needs no such proof.
_FLAT_DB, _SURE_DROP_DB, _FLAT_ROUNDING_DB = 2, 55, 3
# A notch is no cut-off: the spectrum must stay down, though a weak filter lets some images through.
_STAYS_DOWN_DB = 29
# Noise, or a low level, leaves only the top of a cliff. It is known by its shape: the sooner it reaches an
# even floor, the less it need fall. Each is the band before it, where the floor starts, and the fall in dB.
_FALLS_TO_NOISE = (((0.8, 0.93), 1.02, 18), (_BELOW, _ABOVE[0], 30))
_LOWEST_BY_SHAPE_HZ = 4000  # loud vowels end near 3 kHz in just that shape
_BINS_IN_STRIP, _FEWEST_STRIPS = 8, 4
_EVEN_DB = 2.5  # no strip of the floor is further above the others. Chance alone gives about half of it
_LEAST_DROP_DB = 18  # below it, no test is worth its time

Power = NDArray[np.float32]  # by clip and bin, or by clip


class Bandwidth(Probe):
    class Result(NamedTuple):
        bandwidth_hz: Annotated[
            float,
            Public("Where the spectrum is cut off, else half the source's rate. Null if too short."),
        ]

    def __init__(self, clips: list[Clip]) -> None:
        super().__init__(clips)
        self._rate, self._channels = clips[0].sample_rate, clips[0].channels
        # Place _FRAMES of each clip is for the frame that a block ends in, and for how much of it is there.
        self._frames = np.empty((MOST_CLIPS, _FRAMES + 1, _frame_size(self._rate) * self._channels), np.int16)
        self._trebles = np.zeros((MOST_CLIPS, _FRAMES + 1), np.int64)

    def add(self, samples: Samples, unrounded: Unrounded, bounds: Bounds) -> None:
        _keep_brightest(samples, bounds, self._channels, self._frames, self._trebles)

    def values(self) -> list[list[float | None]]:
        found: list[float | None] = [None] * len(self.clips)
        if len(long_enough := np.flatnonzero(self._trebles[:, :_FRAMES].all(axis=1))):
            parts = np.split(long_enough, range(_CLIPS_IN_FFT, len(long_enough), _CLIPS_IN_FFT))
            power = np.concatenate([_mean_power(self._mono_frames(part)) for part in parts])
            for number, hertz in zip(
                long_enough.tolist(), _bandwidths(power, self._rate).tolist(), strict=True
            ):
                found[number] = _after_command(hertz, self.clips[number].output)
        return [found]

    def _mono_frames(self, numbers: NDArray[np.intp]) -> NDArray[np.float32]:
        frames = self._frames[numbers, :_FRAMES]
        if self._channels == 1:
            return frames.astype(np.float32)
        mixed = [averaged_unless_cancelling(each, self._channels) for each in frames]
        return np.array(mixed, np.float32).reshape(len(frames), _FRAMES, -1)


@functools.cache
def _window(size: int) -> NDArray[np.float32]:
    """Gives a Hann window, scaled so that white noise has its variance in each bin of `_mean_power`."""
    hann = np.hanning(size)
    return (hann / np.sqrt((hann**2).mean() * _FRAMES)).astype(np.float32)


def _mean_power(frames: NDArray[np.float32]) -> Power:
    frames *= _window(frames.shape[2])
    # With a norm, NumPy stays in single precision, which is four times as fast.
    parts = np.fft.rfft(frames, norm="ortho").view(np.float32)
    squares = np.einsum("cfb,cfb->cb", parts, parts)
    return squares[:, ::2] + squares[:, 1::2]


def _after_command(hertz: float, output: EffectOutput | None) -> float:
    return min(hertz * output.speed, output.narrowest_rate / 2) if output else hertz


def _frame_size(sample_rate: int) -> int:
    return 256 if sample_rate <= 8000 else 512 if sample_rate <= 24000 else 1024


@helper
def _halved_step(samples: Samples, place: int, channels: int) -> np.int16:
    """Returns half the step between two samples. Unsigned indices let the compiler vectorise it."""
    before, after = samples[np.uint64(place)], samples[np.uint64(place + channels)]
    return np.int16(np.int16(after >> 1) - np.int16(before >> 1))


@helper
def _energy_of_steps(samples: Samples, start: int, stop: int, channels: int) -> int:
    total = 0
    for place in range(start, stop):
        step = np.int32(_halved_step(samples, place, channels))
        total += int(np.int32(step * step))
    return total


@helper
def _treble(samples: Samples, start: int, size: int, channels: int) -> int:
    """Returns the energy of a frame's steps. A round number of them, summed in 32 bits, is far quicker."""
    stop = start + size - channels
    if start + size + channels <= len(samples):
        total, largest = np.int32(0), np.int16(0)
        for i in range(size):
            step = _halved_step(samples, start + i, channels)
            total = np.int32(total + np.int32(np.int32(step) * np.int32(step)))
            largest = max(largest, np.int16(abs(step)))
        if int(largest) * int(largest) * size < 1 << 32:
            return int(np.int64(np.uint32(total))) - _energy_of_steps(samples, stop, start + size, channels)
    return _energy_of_steps(samples, start, stop, channels)


@helper
def _offer(samples: Samples, channels: int, frames: Samples, trebles: NDArray[np.int64]) -> None:
    """Puts each whole frame in the place of the weakest one kept, if it has more treble."""
    size, weakest = frames.shape[1], _weakest(trebles)
    for start in range(0, len(samples), size):
        treble = _treble(samples, start, size, channels)
        # Only rounding can give the halved steps more energy than the frame has itself.
        if treble > trebles[weakest] and sum_of_squares(samples[start : start + size]) > trebles[weakest]:
            trebles[weakest] = treble
            for i in range(size):
                frames[weakest, i] = samples[np.uint64(start + i)]
            weakest = _weakest(trebles)


@helper
def _weakest(trebles: NDArray[np.int64]) -> int:
    """Finds the kept frame with the least treble, without `argmin`, which is slow to compile."""
    weakest = 0
    for place in range(1, _FRAMES):
        weakest = place if trebles[place] < trebles[weakest] else weakest
    return weakest


@kernel(f"void({SAMPLES}, {BOUNDS}, int64, int16[:, :, ::1], int64[:, ::1])")
def _keep_brightest(
    samples: Samples, bounds: Bounds, channels: int, frames: Samples, trebles: NDArray[np.int64]
) -> None:
    """Offers the frames of each block. They are counted from the clip's start, however the blocks fall."""
    size = frames.shape[2]
    for block in range(len(bounds)):
        clip, start, stop = bounds[block, 0], bounds[block, 1], bounds[block, 2]
        while start < stop:
            held, count = trebles[clip, _FRAMES], (stop - start) // size * size
            whole = samples[start : start + count]
            if held or not count:
                count, begun = min(size - held, stop - start), frames[clip, _FRAMES]
                for i in range(count):
                    begun[np.uint64(held + i)] = samples[np.uint64(start + i)]
                trebles[clip, _FRAMES] = (held + count) % size
                whole = begun[: (held + count) // size * size]
            _offer(whole, channels, frames[clip], trebles[clip])  # each further call would be compiled anew
            start += count


def _bandwidths(power: Power, sample_rate: int) -> NDArray[np.float64]:
    """Returns each clip's cut-off in Hz, else half the rate."""
    size, nyquist = _frame_size(sample_rate), sample_rate / 2
    power, result = power + np.float32(1e-6), np.full(len(power), nyquist)
    bin_hz = sample_rate / size
    edges = [edge for edge in _EDGES_HZ if _FEWEST_BINS * bin_hz <= edge and edge * _ABOVE[1] <= nyquist]
    for edge in reversed(edges):  # the lowest edge wins
        found, bins = _cliffs(power, edge / bin_hz, by_shape=edge >= _LOWEST_BY_SHAPE_HZ)
        result[found] = np.round(bins * bin_hz)
    return result


def _bins(power: Power, edge: float, band: tuple[float, float]) -> slice:
    last = power.shape[1] - 1
    return slice(min(round(band[0] * edge), last - 4), min(round(band[1] * edge), last))


def _level(power: Power, edge: float, band: tuple[float, float]) -> Power:
    part = power[:, _bins(power, edge, band)]
    return 10 * np.log10(np.einsum("cb->c", part) / part.shape[1])


def _cliffs(power: Power, edge: float, by_shape: bool) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns the clips with a cliff near this bin, and the bin of each."""
    below, above = (_level(power, edge, band) for band in (_BELOW, _ABOVE))
    found = np.flatnonzero(below - above >= _LEAST_DROP_DB)
    if not len(found):
        return found, found
    some, below, above = power[found], below[found], above[found]
    is_cliff = _is_deep(some, edge, below, above) | (by_shape and _meets_noise(some, edge))
    is_cliff |= by_shape and _slopes_to_rounding_noise(some, edge, below)
    # The cliff is at the last bin that is above the middle of the fall.
    start, stop = (_bins(power, edge, band).start for band in (_BELOW, _ABOVE))
    is_high = some[is_cliff, start:stop] > 10 ** ((below + above)[is_cliff, None] / 20)
    return found[is_cliff], stop - 1 - is_high[:, ::-1].argmax(axis=1)


def _is_deep(power: Power, edge: float, below: Power, above: Power) -> NDArray[np.bool_]:
    drop = below - above
    is_deep = drop >= np.where(above < _FLOOR_DB, _DROP_TO_FLOOR_DB, _DROP_DB)
    if not is_deep.any():
        return is_deep
    near, far, beyond = (_level(power, edge, band) for band in (_NEAR, _FAR, _BEYOND))
    return is_deep & ((near - far <= _FLAT_DB) | (drop >= _SURE_DROP_DB)) & (below - beyond >= _STAYS_DOWN_DB)


def _slopes_to_rounding_noise(power: Power, edge: float, below: Power) -> NDArray[np.bool_]:
    """The gentlest filters are still falling in the band above the edge, and end where nothing is left."""
    floor, far, beyond = (_level(power, edge, band) for band in (_AFTER_THE_GENTLEST, _FAR, _BEYOND))
    is_floor = (floor < _FLOOR_DB) & (floor - far <= _FLAT_ROUNDING_DB)
    return is_floor & (below - floor >= _DROP_DB) & (below - beyond >= _STAYS_DOWN_DB)


def _meets_noise(power: Power, edge: float) -> NDArray[np.bool_]:
    """Tells whether the spectrum falls onto an even floor, of any height, in which no speech is left."""
    meets = np.zeros(len(power), bool)
    for band, floor_start, least_db in _FALLS_TO_NOISE:
        floor = power[:, _bins(power, edge, (floor_start, _BEYOND[1]))]
        if (count := floor.shape[1] // _BINS_IN_STRIP) >= _FEWEST_STRIPS:
            strips = floor[:, : count * _BINS_IN_STRIP].reshape(len(power), count, -1)
            levels = 10 * np.log10(np.einsum("csb->cs", strips) / _BINS_IN_STRIP)  # faster than `mean`
            usual = levels.mean(axis=1)
            meets |= (levels.max(axis=1) - usual <= _EVEN_DB) & (
                _level(power, edge, band) - usual >= least_db
            )
    return meets
