"""Audio that a trainer puts together from several tracks as it loads it. `audio.mixes` renders it."""

import msgspec

from corpuslint.schema.locations import Decoding, View


class Excerpt(msgspec.Struct, array_like=True):
    """A view of one file."""

    path: str
    byte_offset: int | None
    decoding: Decoding
    view: View
    stamp: str = ""  # changes when the file does, and so keeps a cache true


class Track(msgspec.Struct, omit_defaults=True):
    """Holds an excerpt, a mix of its own, or else silence."""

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
