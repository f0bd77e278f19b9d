"""The mean power spectrum of a few short frames, for which NumPy's FFT takes three times as long."""

import functools

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.kernels import helper, kernel

Floats = NDArray[np.float32]
PLAN = "float32[::1], float32[:, :, ::1], uint32[::1], float32[:, ::1]"  # its types in a signature


@functools.cache
def plan(size: int) -> tuple[Floats, Floats, NDArray[np.uint32], Floats]:
    """The window, each stage's cosines and sines, where each bin ends up, and room to work in."""
    stages, hann, places = size.bit_length() - 1, np.hanning(size), np.arange(size // 2)
    angles = np.array([-2 * np.pi * (places >> stage << stage) / size for stage in range(stages)])
    return (
        (hann / np.sqrt((hann**2).sum())).astype(np.float32),
        np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32),
        np.array([int(f"{bin:0{stages}b}"[::-1], 2) for bin in range(size)], np.uint32),
        np.empty((5, size + 16), np.float32),  # rows a power of two apart compete for the cache
    )


@helper
def _stage(
    real: Floats, imaginary: Floats, new_real: Floats, new_imaginary: Floats, cosines: Floats, sines: Floats
) -> None:
    """Every stage pairs the two halves, so that the compiler can take many pairs at once."""
    half = len(cosines)
    for i in range(half):
        partner, even, odd = np.uint64(i + half), np.uint64(2 * i), np.uint64(2 * i + 1)
        a, b, c, d, cosine, sine = (
            real[i],
            imaginary[i],
            real[partner],
            imaginary[partner],
            cosines[i],
            sines[i],
        )
        new_real[even], new_real[odd] = a + c, (a - c) * cosine - (b - d) * sine
        new_imaginary[even], new_imaginary[odd] = b + d, (a - c) * sine + (b - d) * cosine


@kernel(f"void(float32[:, ::1], {PLAN}, float32[::1])", allocates=False)
def mean_power(
    frames: Floats, window: Floats, turns: Floats, places: NDArray[np.uint32], work: Floats, out: Floats
) -> None:
    """Of an even number of frames, a power of two long. White noise has its variance in each bin.

    Two frames go through one complex FFT. Their powers are in a bin and its mirror image together.
    """
    size = len(window)
    for i in range(size):
        work[4, i] = 0
    for first in range(0, len(frames), 2):
        for part in range(2):
            for i in range(size):
                work[part, i] = frames[first + part, i] * window[i]
        at = 0
        for stage in range(len(turns)):
            _stage(work[at], work[at + 1], work[2 - at], work[3 - at], turns[stage, 0], turns[stage, 1])
            at = 2 - at
        for i in range(size):
            work[4, i] += work[at, i] * work[at, i] + work[at + 1, i] * work[at + 1, i]
    share = np.float32(0.5 / len(frames))
    for bin in range(len(out)):
        out[bin] = (work[4, places[bin]] + work[4, places[(size - bin) & (size - 1)]]) * share
