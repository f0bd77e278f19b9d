"""Where a clip's bytes are, how to decode them, and which part of them a row uses."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from corpuslint.schema.columns import Columns, Public, columns_of

COMMAND = "command"  # the one storage that runs something, so only --run-commands may name it
MIX = "mix"  # `address` is a packed `schema.effects.Mix`
REMOTE = "remote"  # given to the rows whose URL may be opened, once they are read
UNOPENED = "unopened"  # the audio counts as unchecked, for the reason in `address`


class Location(NamedTuple):
    """Measuring, converting and playing all reach audio through this, and `storage/` opens it."""

    path: Annotated[str | None, "The file that holds the bytes. Its size and time date the cache."] = None
    storage: Annotated[str | None, "The module of `storage/` that opens it. Null means `file`."] = None
    byte_offset: Annotated[int | None, "Where the bytes start inside an archive."] = None
    byte_count: Annotated[int | None, "How many bytes there are. Null means all that follow."] = None
    address: Annotated[str | None, "What else the storage needs, such as the text of a command."] = None
    address_root: Annotated[str | None, "The folder from which the address is read."] = None


class Decoding(NamedTuple):
    """This holds what a row knows about its audio that the bytes do not say."""

    by_ffmpeg: Annotated[bool | None, "The trainer gets it through FFmpeg, which gives Opus at 48 kHz."] = (
        None
    )
    raw_codec: Annotated[str | None, "The codec of samples that have no header."] = None
    raw_rate: Annotated[int | None, "Their sample rate."] = None
    raw_channels: Annotated[int | None, "Their channel count."] = None
    raw_big_endian: Annotated[bool | None, "Their byte order."] = None
    ignore_length: Annotated[bool | None, "The samples go on to the end, whatever the header says."] = None


class View(NamedTuple):
    """A view is the part of a recording that one row uses. Times are counted after `effects`."""

    start: Annotated[float | None, Public("Where a span starts in its recording, in seconds.")] = None
    end: Annotated[float | None, Public("Where a span ends, in seconds.")] = None
    length: Annotated[float | None, "Set where the trainer counts from the start, not to the end."] = None
    channel: Annotated[int | None, "The one channel that is used, counted from 0."] = None
    effects: Annotated[str | None, "What a command does to the audio, packed by `schema.effects`."] = None
    part: Annotated[str | None, "A part that is no stretch of time, such as the range of a matrix."] = None


WHOLE: tuple[View, ...] = (View(),)


class Reference(NamedTuple):
    """A reference is what a view is said to hold, for a probe that compares it with that."""

    text: Annotated[str | None, "The transcript."] = None
    model: Annotated[str | None, "The file of the model that judges it, named after its content."] = None


NO_REFERENCE = Reference()


class Job(NamedTuple):
    """A job is one recording, opened once for all its views."""

    location: Location
    decoding: Decoding = Decoding()
    views: tuple[View, ...] = WHOLE
    references: tuple[Reference, ...] = ()  # one for each view, if any are to be judged


class Target(NamedTuple):
    """A target is the 16-bit mono WAV file that a view is converted to."""

    wav_path: Annotated[str, "The file to write."]
    wav_rate: Annotated[int, "Its sample rate."]
    first_channel: Annotated[bool, "Take that channel alone, as the trainer would, not the average."] = False


class Conversion(NamedTuple):
    job: Job
    targets: tuple[Target, ...]


def job_of(item: "str | Job | Conversion") -> Job:
    if isinstance(item, str):
        return Job(Location(item))
    return item.job if isinstance(item, Conversion) else item


def location_columns(prefix: str = "") -> Columns:
    """Returns a Location's columns but for the path, which each kind of content names for itself."""
    return columns_of(Location, prefix)[1:]


def location_names(path: str, prefix: str = "") -> dict[str, str]:
    """Maps each field of a Location to the column that holds it."""
    return {field: prefix + field for field in Location._fields} | {"path": path}


# For each field of a Job, the column of a row that holds it.
AUDIO_JOB = location_names("audio") | {field: field for field in (*Decoding._fields, *View._fields)}


def job_from(fields: Mapping[str, Any]) -> Job:
    """Builds the job of one row, from a value for each key of AUDIO_JOB."""
    location, decoding, view = (
        [fields[name] for name in each._fields] for each in (Location, Decoding, View)
    )
    return Job(Location(*location), Decoding(*decoding), (View(*view),))
