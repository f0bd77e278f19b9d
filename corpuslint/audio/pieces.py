"""Cutting a long clip where it is quietest, for a model that hears only so much at once."""

from collections.abc import Iterator

import numpy as np
import soundfile
from numpy.typing import NDArray

_PAUSE_SECONDS = 0.2
_SEARCHED_SHARE = 1 / 3  # of the longest piece, at its end


def pieces_of(path: str, longest_seconds: float) -> Iterator[NDArray[np.float32]]:
    """All the samples of a mono file, of which memory holds one piece."""
    with soundfile.SoundFile(path) as file:
        longest, pause = (round(each * file.samplerate) for each in (longest_seconds, _PAUSE_SECONDS))
        start = 0
        while file.frames - start > longest:
            file.seek(start)
            samples = file.read(longest, "float32")
            # No scrap is left for the last piece: a model makes words up for one.
            end = min(longest, file.frames - start - longest // 10)
            first = end - round(longest * _SEARCHED_SHARE)
            energy = np.cumsum(np.square(samples[first:end], dtype=float))
            cut = first + int(np.argmin(energy[pause:] - energy[:-pause])) + pause // 2
            yield samples[:cut]
            start += cut
        file.seek(start)
        yield file.read(dtype="float32")
