"""Cutting audio that is too long for a model at its pauses."""

from collections.abc import Iterator

import numpy as np
import soundfile
from numpy.typing import NDArray

_PAUSE_SECONDS = 0.2
_SEARCHED_SHARE = 1 / 3  # of the longest piece, at its end


def quietest(samples: NDArray[np.float32], rate: int, first: int, end: int) -> int:
    """Returns the middle of the quietest pause between these samples."""
    energy, pause = np.cumsum(np.square(samples[first:end], dtype=float)), round(_PAUSE_SECONDS * rate)
    return first + int(np.argmin(energy[pause:] - energy[:-pause])) + pause // 2


def chunks_of(path: str, longest_seconds: float) -> Iterator[NDArray[np.float32]]:
    """Yields a mono file in chunks that are cut at pauses, so that memory holds one at a time."""
    with soundfile.SoundFile(path) as file:
        longest, start = round(longest_seconds * file.samplerate), 0
        while file.frames - start > longest:
            file.seek(start)
            samples = file.read(longest, "float32")
            # No scrap is left for the last piece: a model makes words up for one.
            end = min(longest, file.frames - start - longest // 10)
            cut = quietest(samples, file.samplerate, end - round(longest * _SEARCHED_SHARE), end)
            yield samples[:cut]
            start += cut
        file.seek(start)
        yield file.read(dtype="float32")
