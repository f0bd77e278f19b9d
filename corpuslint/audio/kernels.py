"""The loops that touch every sample. Sums are integers, so block sizes cannot change a result."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

LOUD_FRAMES = 8
# Places in a meter's running totals; the energies of its loud frames follow.
LOW, HIGH, SQUARES, CLIPPED, ENERGIES = range(5)


def _compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(signature, cache=True, nogil=True)(function)
        except RuntimeError:  # nowhere to cache: a read-only install and no home
            return numba.njit(signature, nogil=True)(function)

    return compile_now


_SAMPLES = "Array(int16, 1, 'C', readonly=True)"


@numba.njit
def _squares(values: NDArray[np.int16]) -> int:
    """Summed in pairs, which a CPU multiplies and adds in one step. A pair's sum fits 32 unsigned bits."""
    total = 0
    for i in range(len(values) // 2):
        even, odd = np.int32(values[2 * i]), np.int32(values[2 * i + 1])
        total += int(np.uint32(np.int32(even * even) + np.int32(odd * odd)))
    return total + int(values[-1]) * int(values[-1]) if len(values) % 2 else total


@_compiled(f"void({_SAMPLES}, int64, int64, int64[::1], int16[:, ::1])")
def scan(
    samples: NDArray[np.int16],
    channels: int,
    ceiling: int,
    totals: NDArray[np.int64],
    loud: NDArray[np.int16],
) -> None:
    """Add to the totals, and keep the frames with the most treble: they show the bandwidth best."""
    size = loud.shape[1]
    differences = np.zeros(size, np.int16)
    for start in range(0, len(samples), size):
        frame = samples[start : start + size]
        low, high = np.int16(32767), np.int16(-32768)
        for i in range(len(frame)):
            low = min(low, frame[i])
            high = max(high, frame[i])
        squares = _squares(frame)
        totals[LOW] = min(totals[LOW], low)
        totals[HIGH] = max(totals[HIGH], high)
        totals[SQUARES] += squares
        if high >= ceiling or low <= -ceiling:
            for i in range(len(frame)):
                totals[CLIPPED] += frame[i] >= ceiling or frame[i] <= -ceiling
        weakest = ENERGIES
        for slot in range(ENERGIES + 1, ENERGIES + LOUD_FRAMES):
            if totals[slot] < totals[weakest]:
                weakest = slot
        # The energy of the halved differences is at most the frame's own.
        if len(frame) < size or squares <= totals[weakest]:
            continue
        later = frame[channels:]
        for i in range(len(later)):
            differences[i] = np.int16(np.int16(later[i] >> 1) - np.int16(frame[i] >> 1))
        treble = _squares(differences)
        if treble > totals[weakest]:
            totals[weakest] = treble
            kept = loud[weakest - ENERGIES]
            for i in range(size):
                kept[i] = frame[i]


@_compiled("int64(Array(float32, 1, 'C', readonly=True), int16[::1])")
def quantize(samples: NDArray[np.float32], out: NDArray[np.int16]) -> int:
    """Round to 16 bits, and count the values that are NaN or infinite; those become 0."""
    non_finite = 0
    for i in range(len(samples)):
        finite = abs(samples[i]) < np.float32(math.inf)
        non_finite += not finite
        scaled = samples[i] * np.float32(32768) if finite else np.float32(0)
        out[i] = np.int16(np.rint(min(max(scaled, np.float32(-32768)), np.float32(32767))))
    return non_finite
