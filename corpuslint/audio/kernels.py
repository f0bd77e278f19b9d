"""Compiling the loops that touch every sample.

The main process imports the probes for their columns and must not pay for numba. So a kernel is compiled,
or loaded from numba's cache, when it is first called.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")
Samples = NDArray[np.int16]
SAMPLES = "Array(int16, 1, 'C', readonly=True)"  # their type in a signature

_kernels: list["Kernel[..., Any]"] = []
_unregistered_helpers: list[Any] = []


class Kernel(Generic[P, R]):
    def __init__(self, signature: str, function: Callable[P, R]) -> None:
        self._signature, self._function, self.module = signature, function, function.__module__
        _kernels.append(self)

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.compiled(*arguments, **keywords)

    @functools.cached_property
    def compiled(self) -> Callable[P, R]:
        import numba.extending

        while _unregistered_helpers:
            numba.extending.register_jitable(forceinline=True)(_unregistered_helpers.pop())
        try:
            return numba.njit(self._signature, nogil=True, cache=True)(self._function)
        except RuntimeError:  # nowhere to cache: a read-only install and no home
            return numba.njit(self._signature, nogil=True)(self._function)


def kernel(signature: str) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Marks a loop that Python calls."""
    return functools.partial(Kernel, signature)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that only kernels call."""
    _unregistered_helpers.append(function)
    return function


def compile_ahead(*modules: str) -> None:
    """Compiles the kernels of these modules or packages now, so that no file seems to stall on them."""
    for each in _kernels:
        if each.module.startswith((__name__, *modules)):
            _ = each.compiled


@helper
def sum_of_squares(values: Samples) -> int:
    """Sums the squares in pairs, which a CPU multiplies and adds in one step, as unsigned 32 bits."""
    total = 0
    for i in range(len(values) // 2):
        even, odd = np.int32(values[np.uint64(2 * i)]), np.int32(values[np.uint64(2 * i + 1)])
        total += int(np.uint32(np.int32(even * even) + np.int32(odd * odd)))
    return total + int(values[-1]) * int(values[-1]) if len(values) % 2 else total


def rounded(floats: NDArray[np.float32]) -> Samples:
    """Rounds floats to 16-bit samples. NaN and infinity become 0."""
    samples = np.empty(len(floats), np.int16)
    _round(floats, samples)
    return samples


@kernel("void(Array(float32, 1, 'C', readonly=True), int16[::1])")
def _round(floats: NDArray[np.float32], out: Samples) -> None:
    for i in range(len(floats)):
        finite = abs(floats[i]) < np.float32(math.inf)
        scaled = floats[i] * np.float32(32768) if finite else np.float32(0)
        out[i] = np.int16(np.rint(min(max(scaled, np.float32(-32768)), np.float32(32767))))
