"""The steps of a command that stands between a file and the trainer. `audio.effects` works them out."""

import functools

import msgspec


class _Step(msgspec.Struct, array_like=True, frozen=True, tag=str.lower):
    """Evidence stores a step as its lower-case name and its fields, so those may not change."""


class Reads(_Step, frozen=True):
    """Fails on any other input."""

    containers: str
    codec: str | None


class Opens(_Step, frozen=True):
    """Fails on what this program cannot decode. `kind` is the type that it is told, or the extension."""

    program: str
    kind: str
    ignores_length: bool = False


class Needs(_Step, frozen=True):
    """Fails with fewer channels."""

    channels: int


class Pick(_Step, frozen=True):
    channel: int


class Channels(_Step, frozen=True):
    """Mixes down, or duplicates."""

    count: int


class Rate(_Step, frozen=True):
    hertz: int


class Speed(_Step, frozen=True):
    """Plays faster at the same rate."""

    factor: float


class Narrow(_Step, frozen=True):
    """Divides the band."""

    divisor: int


class Trim(_Step, frozen=True):
    start: float
    end: float | None


class Gain(_Step, frozen=True):
    factor: float


class Normalize(_Step, frozen=True):
    peak: float


class Declared(_Step, frozen=True):
    """Fails on audio that is not what a manifest says, where the steps that follow count on that."""

    hertz: int | None
    channels: int | None


class Round(_Step, frozen=True):
    """To a whole number of samples, as a step in memory gives."""


class Write(_Step, frozen=True):
    """Ends one program. No codec keeps the source's, and "signed" keeps its width."""

    container: str
    codec: str | None
    rounding: str


Step = (
    Reads | Opens | Needs | Pick | Channels | Rate | Speed | Narrow | Trim | Gain | Normalize | Declared
    | Round | Write
)  # fmt: skip


def packed(steps: list[Step]) -> str | None:
    """As one value of the `effects` column, which only `unpacked` may look into."""
    return msgspec.json.encode(steps).decode() if steps else None


@functools.lru_cache(maxsize=1024)
def unpacked(effects: str | None) -> list[Step]:
    return msgspec.json.decode(effects, type=list[Step]) if effects else []
