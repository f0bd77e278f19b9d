"""A hash of the samples, by which copies and leaks are found."""

from typing import Annotated, NamedTuple

import xxhash

from corpuslint.audio.kernels import Bounds, Samples
from corpuslint.probes import Clip, Probe, Unrounded
from corpuslint.schema.columns import Hash, Public


class Identity(Probe):
    """The hash is the source's even behind a command, so that a perturbed variant still matches."""

    class Result(NamedTuple):
        audio_hash: Annotated[Hash, Public("XXH3 of the samples as 16-bit values. Null for constant audio.")]

    version = 1

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._hash = xxhash.xxh3_64()
        self._first: int | None = None
        self._varies = False
        self._peak = 0

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        self._hash.update(samples)  # type: ignore[arg-type]
        if not self._varies:
            first = self._first = samples.item(0) if self._first is None else self._first
            self._varies = _differs(samples, first)
        if self.clip.delivery and self.clip.delivery.gain != 1:
            self._peak = max(self._peak, int(samples.max()), -int(samples.min()))

    def result(self) -> Result | None:
        # All silence is alike, and is no copy of anything.
        is_silenced = self.clip.delivery and self.clip.delivery.silences(self._peak / 32768)
        return self.Result(Hash(self._hash.intdigest())) if self._varies and not is_silenced else None

    @classmethod
    def for_many(cls, clip: Clip) -> "_Hashes | None":
        has_gain = clip.delivery and (clip.delivery.gain != 1 or clip.delivery.normalized)
        return None if has_gain else _Hashes()


class _Hashes:
    def __init__(self) -> None:
        self._hashes: list[int | None] = []

    def add(self, samples: Samples, bounds: Bounds) -> None:
        values = samples.data  # slices and items of a memoryview cost less
        for start, stop in bounds.tolist():
            first = values[start]
            varies = values[(start + stop) // 2] != first or _differs(samples[start:stop], first)
            self._hashes.append(xxhash.xxh3_64_intdigest(values[start:stop]) if varies else None)

    def results(self) -> list[list[int | None]]:
        return [self._hashes]


def _differs(samples: Samples, first: int) -> bool:
    return samples.item(len(samples) // 2) != first or bool((samples != first).any())
