"""The stored bytes of each row's audio, for a copy that holds its clips inside its own files."""

import io
import os
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.schema.facts import AudioFault
from corpuslint.schema.locations import Location, location_names
from corpuslint.schema.urls import without_query
from corpuslint.storage import open_location
from corpuslint.storage.cursors import close_cursor

_LOCATION = location_names("audio")
# All that `clips_of` needs of a row.
CLIP_COLUMNS = (*_LOCATION.values(), "container", "member")
_EXTENSIONS = {"mpeg": "mp3", "sphere": "sph", "mp4": "m4a", "matroska": "webm"}


class Clip(NamedTuple):
    data: bytes
    extension: str  # by the content where that was looked at, without the dot


def clips_of(rows: pa.Table) -> Iterator[Clip]:
    """One for each row. Sources share buffers and cursors, so call this from `append` or `close` alone.

    A format with `embeds_audio` gets no spans: those have been cut into files of their own by then.
    """
    for row in rows.select(CLIP_COLUMNS).to_pylist():
        location = Location(**{field: row[name] for field, name in _LOCATION.items()})
        try:
            with open_location(location, lambda: None) as blob:
                data = blob.read(0, blob.size)
        except AudioFault as fault:
            raise UsageError(
                f"The copy cannot hold {row['audio']}: {fault.detail}. At --depth decode, with its rule on,"
                " such a row is dropped."
            ) from None
        named = os.path.splitext(row["member"] or without_query(row["audio"] or ""))[1][1:].lower()
        container = _EXTENSIONS.get(row["container"], row["container"])
        yield Clip(data, container or (named if named.isalnum() else "wav"))
    close_cursor()


def as_flac(wav: str) -> bytes:
    """A file that --fix has converted."""
    import soundfile  # little else needs it outside the decoder processes

    soundfile.write(flac := io.BytesIO(), *soundfile.read(wav, dtype="int16"), format="FLAC")
    return flac.getvalue()
