"""Segment ends that both Kaldi and Lhotse's importer accept."""

import numpy as np

from corpuslint.schema.arrays import Numbers

_SHORTEST_SEGMENT = 0.1  # Kaldi skips this too
_LHOTSE_ALLOWS = 0.0009  # a millisecond, less its own rounding to samples


def _whole_milliseconds(seconds: Numbers) -> Numbers:
    """What Lhotse takes for the length of a recording."""
    return np.floor(1000 * seconds) / 1000


def last_end(start: Numbers, recording: Numbers) -> Numbers:
    """The end of a segment that runs to the end of its recording."""
    end = _whole_milliseconds(recording)
    return np.where(end - start > _SHORTEST_SEGMENT + 1e-6, end, recording)


def overshoots(end: Numbers, recording: Numbers) -> np.ndarray:
    return end > _whole_milliseconds(recording) + _LHOTSE_ALLOWS
