"""Compiling the loops that touch every sample.

The main process imports the probes for their columns and must not pay for numba, so a kernel stays plain
Python until the decoder child calls `compile_kernels`.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])
Samples = NDArray[np.int16]
SAMPLES = "Array(int16, 1, 'C', readonly=True)"  # their type in a signature
Bounds = NDArray[np.int64]  # a row for each clip: where it starts and stops among the samples

_uncompiled: list[tuple[Any, str, bool, bool]] = []
_helpers: list[Any] = []


def kernel(signature: str, listens: bool = False, allocates: bool = True) -> Callable[[F], F]:
    """For a function at the top of a module, which is replaced there by its compiled form.

    `listens` is for those that only the depth `listen` needs, so that no other waits for them. One that
    makes no array is quicker with `allocates=False`, which spares it the counting of references.
    """

    def note(function: F) -> F:
        _uncompiled.append((function, signature, listens, allocates))
        return function

    return note


def helper(function: F) -> F:
    """For a function that kernels call."""
    _helpers.append(function)
    return function


def compiled(compiler: Any, signature: Any, function: Any, **options: Any) -> Any:
    try:
        return compiler(signature, cache=True, **options)(function)
    except RuntimeError:  # nowhere to cache: a read-only install and no home
        return compiler(signature, **options)(function)


def compile_kernels(listening: bool = False) -> None:
    import numba.extending

    while _helpers:
        numba.extending.register_jitable(forceinline=True)(_helpers.pop())
    for waiting in [each for each in _uncompiled if listening or not each[2]]:
        function, signature, _, allocates = waiting
        function.__globals__[function.__name__] = compiled(
            numba.njit, signature, function, nogil=True, _nrt=allocates
        )
        _uncompiled.remove(waiting)


@helper
def sum_of_squares(values: Samples) -> int:
    """Summed in pairs, which a CPU multiplies and adds in one step, as unsigned 32 bits."""
    total = 0
    for i in range(len(values) // 2):
        even, odd = np.int32(values[np.uint64(2 * i)]), np.int32(values[np.uint64(2 * i + 1)])
        total += int(np.uint32(np.int32(even * even) + np.int32(odd * odd)))
    return total + int(values[-1]) * int(values[-1]) if len(values) % 2 else total


def rounded(floats: NDArray[np.float32]) -> Samples:
    """As 16-bit values. NaN and infinity become 0."""
    samples = np.empty(len(floats), np.int16)
    _round(floats, samples)
    return samples


@kernel("void(Array(float32, 1, 'C', readonly=True), int16[::1])", allocates=False)
def _round(floats: NDArray[np.float32], out: Samples) -> None:
    for i in range(len(floats)):
        finite = abs(floats[i]) < np.float32(math.inf)
        scaled = floats[i] * np.float32(32768) if finite else np.float32(0)
        out[i] = np.int16(np.rint(min(max(scaled, np.float32(-32768)), np.float32(32767))))
