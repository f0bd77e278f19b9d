"""Measurements of decoded audio.

Each module here declares one probe, and so may the `probe.py` of an analysis. Nothing else lists them.
"""

import functools
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.effects import EffectOutput
from corpuslint.audio.kernels import Samples, compile_ahead
from corpuslint.schema.columns import Columns, columns_of
from corpuslint.schema.locations import NO_REFERENCE, Reference
from corpuslint.schema.plugins import analysis_modules, declared_in, import_all

Unrounded = NDArray[np.float32] | None
Bounds = NDArray[np.int64]  # a row for each block: its clip's number, its start and its stop
BOUNDS = "int64[:, ::1]"  # their type in a signature
MOST_CLIPS = 128  # that one instance of a probe gets


class Clip(NamedTuple):
    """A clip is the audio that a probe is about to get: the source, before any command changes it."""

    sample_rate: int
    channels: int
    codec: str | None
    output: EffectOutput | None  # what a command makes of it, if there is one
    reference: Reference = NO_REFERENCE


class Probe:
    """One instance measures several clips that have one rate, channel count and codec.

    A probe has its own cache, which is rebuilt when its file or its `version` changes. No result may
    depend on how the samples were cut into blocks.
    """

    Result: ClassVar[Any]  # a NamedTuple that declares its columns
    version: ClassVar[int] = 1  # raise it when something outside the file changes its values
    listens: ClassVar[bool] = False  # it is too slow for the default depth, and runs only at `listen`
    reads_reference: ClassVar[bool] = False  # so that its results are cached by the reference too

    def __init__(self, clips: list[Clip]) -> None:
        """Starts with a list that holds the first clip, and grows as others start."""
        self.clips = clips

    def add(self, samples: Samples, unrounded: Unrounded, bounds: Bounds) -> None:
        """Takes the next block of some clips, interleaved and in 16 bits, so that lossless copies agree.

        `unrounded` has the same samples from -1 to 1, if the codec gave more than 16 bits. Both are
        overwritten later, so copy what you keep.
        """
        raise NotImplementedError

    def values(self) -> list[list[Any]]:
        """Gives each column, with a value for each clip. Those of a clip without samples are ignored."""
        raise NotImplementedError

    @classmethod
    def prepare(cls) -> None:
        """Does what takes long the first time, before any file is opened."""
        compile_ahead(cls.__module__)

    @classmethod
    def columns(cls) -> Columns:
        return columns_of(cls.Result)


class Meter:
    """A meter holds the state of a `ClipProbe` for one clip."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        raise NotImplementedError

    def result(self) -> Any:
        """Gives a `Result`, or None for nulls. It is asked only if there were samples."""
        raise NotImplementedError


class ClipProbe(Probe):
    """This probe is written for one clip at a time, which is simpler and costs a few microseconds more."""

    meter: ClassVar[type[Meter]]

    def __init__(self, clips: list[Clip]) -> None:
        super().__init__(clips)
        self._meters: dict[int, Meter] = {}

    def add(self, samples: Samples, unrounded: Unrounded, bounds: Bounds) -> None:
        for number, start, stop in bounds.tolist():
            if number not in self._meters:
                self._meters[number] = self.meter(self.clips[number])
            self._meters[number].add(
                samples[start:stop], None if unrounded is None else unrounded[start:stop]
            )

    def values(self) -> list[list[Any]]:
        results = {number: meter.result() for number, meter in self._meters.items()}
        nulls = (None,) * len(self.columns())
        return transposed([results.get(number) or nulls for number in range(len(self.clips))])


def transposed(rows: list[Any]) -> list[list[Any]]:
    return list(map(list, zip(*rows, strict=True)))


@functools.cache
def all_probes() -> dict[str, type[Probe]]:
    probes: dict[str, type[Probe]] = {}
    for probe in declared_in(import_all(__name__) + analysis_modules("probe"), Probe):
        if probes.setdefault(name_of(probe), probe) is not probe:
            raise TypeError(f"{probe.__module__} declares two probes. Give each a file of its own.")
    return probes


def name_of(probe: type[Probe]) -> str:
    return probe.__module__.removesuffix(".probe").rpartition(".")[2]
