"""Measurements of decoded audio. Each module here declares one probe, and nothing else lists them."""

import functools
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.delivery import Delivery
from corpuslint.audio.kernels import Bounds, Samples
from corpuslint.schema.columns import Columns, columns_of
from corpuslint.schema.listening import NO_CLAIM, Claim
from corpuslint.schema.plugins import declared_in

Unrounded = NDArray[np.float32] | None
MOST_CLIPS = 256  # in one call of `Many.add`


class Clip(NamedTuple):
    """The audio that a probe is about to get. That is the source, before any command changes it."""

    sample_rate: int
    channels: int
    codec: str | None
    delivery: Delivery | None  # what a command makes of it, if there is one
    claim: Claim = NO_CLAIM


class Many(Protocol):
    """Measures whole clips of mono 16-bit samples that are alike, with no object for each."""

    def add(self, samples: Samples, bounds: Bounds) -> None: ...

    def results(self) -> list[list[Any]]:
        """For each column of the probe, the values that it would give these clips one by one."""


class Probe:
    """One instance measures one clip. Its module's name is its name.

    A probe has its own cache, which is rebuilt when its file or its `version` changes. No result may
    depend on how the samples were cut into blocks.
    """

    Result: ClassVar[Any]  # a NamedTuple that declares its columns
    version: ClassVar[int] = 1  # raise it when something outside the file changes its values
    listens: ClassVar[bool] = False  # it is too slow for the default depth, and runs only at `listen`
    reads_claim: ClassVar[bool] = False  # so that its results are cached by the claim too
    code: ClassVar[tuple[str, ...]] = ()  # patterns of the package's other files that its values depend on

    @classmethod
    def load(cls) -> None:
        """Imports what a run without this probe should not wait for. Its kernels are compiled next."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        """The next block, interleaved, as 16-bit values, so that lossless copies measure alike.

        `unrounded` is the same block from -1 to 1, if the codec gave more than 16 bits. Both are
        overwritten later, so copy what you keep.
        """
        raise NotImplementedError

    def result(self) -> Any:
        """A `Result`, or None for nulls. It is asked only if there were samples."""
        raise NotImplementedError

    @classmethod
    def results(cls, probes: list[Self]) -> list[Any]:
        """For a probe that is faster when it finishes many clips at once."""
        return [probe.result() for probe in probes]

    @classmethod
    def for_many(cls, clip: Clip) -> Many | None:
        """A short cut, which is taken only if every probe has one."""
        return None

    @classmethod
    def columns(cls) -> Columns:
        return columns_of(cls.Result)


@functools.cache
def all_probes() -> dict[str, type[Probe]]:
    probes: dict[str, type[Probe]] = {}
    for probe in declared_in(__name__, Probe):
        if probes.setdefault(name_of(probe), probe) is not probe:
            raise TypeError(f"{probe.__module__} declares two probes. Give each a file of its own.")
    return probes


def name_of(probe: type[Probe]) -> str:
    return probe.__module__.rpartition(".")[2]
