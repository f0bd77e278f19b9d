"""A hash of the samples, by which duplicates and leaks are found."""

from collections import defaultdict
from typing import Annotated, NamedTuple

import xxhash

from corpuslint.audio.kernels import Samples
from corpuslint.probes import MOST_CLIPS, Bounds, Clip, Probe, Unrounded
from corpuslint.schema.columns import Hash, Public


class Identity(Probe):
    """The hash is the source's even behind a command, so that a perturbed variant still matches."""

    class Result(NamedTuple):
        audio_hash: Annotated[Hash, Public("XXH3 of the samples as 16-bit values. Null for constant audio.")]

    def __init__(self, clips: list[Clip]) -> None:
        super().__init__(clips)
        self._hashes = defaultdict[int, xxhash.xxh3_64](xxhash.xxh3_64)
        self._firsts: dict[int, int] = {}
        self._varying: set[int] = set()
        self._peaks = [0] * MOST_CLIPS  # only where a command changes the gain

    def add(self, samples: Samples, unrounded: Unrounded, bounds: Bounds) -> None:
        values = samples.data  # slices and items of a memoryview cost less
        for number, start, stop in bounds.tolist():
            self._hashes[number].update(values[start:stop])
            if number not in self._varying:
                first = self._firsts.setdefault(number, values[start])
                if values[(start + stop) // 2] != first or (samples[start:stop] != first).any():
                    self._varying.add(number)
            if (output := self.clips[number].output) and output.gain != 1:
                block = samples[start:stop]
                self._peaks[number] = max(self._peaks[number], int(block.max()), -int(block.min()))

    def values(self) -> list[list[int | None]]:
        hashes: list[int | None] = [None] * len(self.clips)
        for number in self._varying:  # all silence is alike, and is no duplicate of anything
            output = self.clips[number].output
            if not (output and output.silences(self._peaks[number] / 32768)):
                hashes[number] = self._hashes[number].intdigest()
        return [hashes]
