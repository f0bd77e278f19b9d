"""What stands between a file and the trainer: a command's steps or a mix of tracks. `audio` renders both."""

import functools

import msgspec

from corpuslint.schema.locations import Decoding, View


class Excerpt(msgspec.Struct, array_like=True):
    """An excerpt is a view of one file."""

    path: str
    byte_offset: int | None
    decoding: Decoding
    view: View
    stamp: str = ""  # changes when the file does, and so keeps a cache true


class Track(msgspec.Struct, omit_defaults=True):
    """A track holds an excerpt, a mix of its own, or else silence."""

    samples: int
    offset: int = 0
    excerpt: Excerpt | None = None
    mix: "Mix | None" = None
    into: int | None = None  # the one channel that it fills. Otherwise a mono track goes to all of them
    snr: float | None = None  # in dB below the reference
    is_reference: bool = False
    is_muted: bool = False


class Mix(msgspec.Struct):
    rate: int
    samples: int
    channels: int
    tracks: list[Track]
    slack: float  # the seconds by which a file may differ from its track, and be padded or cut to fit

    def excerpts(self) -> list[Excerpt]:
        return [
            excerpt
            for track in self.tracks
            for excerpt in ([track.excerpt] if track.excerpt else track.mix.excerpts() if track.mix else [])
        ]

    def packed(self) -> str:
        return msgspec.json.encode(self).decode()


def unpacked_mix(address: str) -> Mix:
    return msgspec.json.decode(address, type=Mix)


class _Step(msgspec.Struct, array_like=True, frozen=True, tag=str.lower):
    """Evidence stores a step as its lower-case name and its fields, so those may not change."""


class Reads(_Step, frozen=True):
    """This step fails on any other input."""

    containers: str
    codec: str | None


class Opens(_Step, frozen=True):
    """This step fails on what the program cannot decode. `kind` is the stated type, or the extension."""

    program: str
    kind: str
    ignores_length: bool = False


class Needs(_Step, frozen=True):
    """This step fails with fewer channels."""

    channels: int


class Pick(_Step, frozen=True):
    channel: int


class Channels(_Step, frozen=True):
    """This step mixes down, or duplicates."""

    count: int


class Rate(_Step, frozen=True):
    hertz: int


class Speed(_Step, frozen=True):
    """This step plays faster at the same rate."""

    factor: float


class Narrow(_Step, frozen=True):
    """This step divides the bandwidth."""

    divisor: int


class Trim(_Step, frozen=True):
    start: float
    end: float | None


class Gain(_Step, frozen=True):
    factor: float


class Normalize(_Step, frozen=True):
    peak: float


class Declared(_Step, frozen=True):
    """This step fails on audio that is not what a manifest says, since later steps count on that."""

    hertz: int | None
    channels: int | None


class Round(_Step, frozen=True):
    """This step rounds to a whole number of samples, as a transform in memory does."""


class Write(_Step, frozen=True):
    """This step ends one program. No codec keeps the source's, and "signed" keeps its width."""

    container: str
    codec: str | None
    rounding: str


Step = (
    Reads | Opens | Needs | Pick | Channels | Rate | Speed | Narrow | Trim | Gain | Normalize | Declared
    | Round | Write
)  # fmt: skip


def packed(steps: list[Step]) -> str | None:
    """Packs steps into one value of the `effects` column, which only `unpacked` may look into."""
    return msgspec.json.encode(steps).decode() if steps else None


@functools.lru_cache(maxsize=1024)
def unpacked(effects: str | None) -> list[Step]:
    return msgspec.json.decode(effects, type=list[Step]) if effects else []
