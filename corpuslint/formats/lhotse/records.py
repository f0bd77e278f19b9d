"""The fields of Lhotse's manifests that say what is heard and said. All others are only copied."""

import math
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from corpuslint.formats.json_records import MAX_NESTING, Malformed, parse_record

IN_SHARD = "shar"  # the type of a source whose bytes lie in a tar beside the manifest
PIPE = "pipe:"  # starts a URL that Lhotse gives to a shell
TOLERANCE = 0.5  # the seconds by which Lhotse pads or trims audio to its declared length
SAME_SECONDS = 1e-3  # lengths that Lhotse takes for equal

_Seconds = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_Rate = Annotated[float, msgspec.Meta(gt=0, lt=1 << 31, multiple_of=1)]  # pandas writes 16000.0
_Channel = Annotated[int, msgspec.Meta(ge=0, lt=1 << 16)]
_Channels = Annotated[list[_Channel], msgspec.Meta(min_length=1, max_length=1024)]
_Name = str | int


class Source(msgspec.Struct, gc=False):
    type: str
    channels: _Channels
    source: str


class Transform(msgspec.Struct, gc=False):
    name: str
    kwargs: dict[str, Any] = {}


class Recording(msgspec.Struct, gc=False):
    id: _Name
    sources: Annotated[list[Source], msgspec.Meta(min_length=1, max_length=1024)]
    sampling_rate: _Rate
    num_samples: Annotated[float, msgspec.Meta(gt=-1e15, lt=1e15)]
    duration: _Seconds
    transforms: list[Transform] | None = None


class Supervision(msgspec.Struct, gc=False):
    id: _Name
    recording_id: _Name
    start: _Seconds
    duration: _Seconds
    channel: _Channel | _Channels = 0
    text: str | None = None
    speaker: _Name | None = None
    language: Any = None  # Lhotse loads a supervision whatever these two hold
    custom: Any = None


class Cut(msgspec.Struct, gc=False):
    """A cut of any kind. That of a track may leave its `type` to the track."""

    id: _Name
    type: Literal["MonoCut", "Cut", "MultiCut", "MixedCut", "PaddingCut"] | None = None
    start: _Seconds = 0.0
    duration: _Seconds | None = None
    channel: _Channel | _Channels = 0
    supervisions: list[Supervision] = []
    recording: Recording | None = None
    sampling_rate: _Rate | None = None  # of padding
    tracks: "list[Track] | None" = None
    transforms: list[Transform] | None = None  # of a mix as a whole
    custom: Any = None


class Track(msgspec.Struct, gc=False):
    cut: Cut
    offset: _Seconds = 0.0
    snr: Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)] | None = None
    is_snr_reference: bool = False
    mute: bool = False


R = TypeVar("R", Recording, Supervision, Cut)
_DECODERS: dict[type, Any] = {kind: msgspec.json.Decoder(kind) for kind in (Recording, Supervision, Cut)}


def decoded(kind: type[R], text: str, file: str, line: int) -> R:
    if text.count("{") + text.count("[") <= MAX_NESTING and "\\ud" not in text and "\\uD" not in text:
        try:
            return _DECODERS[kind].decode(text)
        except msgspec.DecodeError:
            pass  # Python's parser, which Lhotse uses, also takes NaN, and says better what is wrong
    try:
        return msgspec.convert(parse_record(text, f"{file}:{line}"), kind)
    except msgspec.ValidationError as error:
        raise Malformed(f"It is not a Lhotse {kind.__name__.lower()}. {error}.") from None


def samples_in(seconds: float, rate: float) -> int:
    """Rounds as Lhotse does."""
    return math.floor(seconds * rate + 0.500000005)


def audible(tracks: list[Track]) -> list[Track]:
    return [track for track in tracks if not track.mute] or tracks


def seconds_of(cut: Cut) -> float:
    if cut.tracks:
        return round(max(track.offset + seconds_of(track.cut) for track in audible(cut.tracks)), 8)
    if cut.duration is None:
        raise Malformed("It is not a Lhotse cut: it has neither a duration nor tracks.")
    return cut.duration


def audible_supervisions(cut: Cut, offset: float = 0.0) -> list[tuple[float, Supervision]]:
    """Returns each supervision with its start in the whole cut, in the order written."""
    if cut.tracks:
        return [
            each
            for track in audible(cut.tracks)
            for each in audible_supervisions(track.cut, offset + track.offset)
        ]
    return [(offset + each.start, each) for each in cut.supervisions]
