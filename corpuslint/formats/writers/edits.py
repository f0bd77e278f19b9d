"""What the repair stage changed in each row. A writer applies it, and never compares rows to find out.

The edits travel in the column `EDITS` of the rows that a writer gets, so they stay with their rows through
any filter. `Edits.of` gives them by the column, and `Edit.of` for one row.
"""

import io
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa

from corpuslint.schema.arrays import Array, Mask, flat, mask, present

EDITS = "edits"
# The kinds of edit, as a writer names those that it cannot express.
TEXT, AUDIO, SPAN, DECLARED = "text", "audio", "span", "declared values"


class Edit(NamedTuple):
    """The changes to one row. A value is None where the input's own still holds."""

    text: str | None = None
    audio: str | None = None  # the path of a mono WAV file, in place of the whole recording
    replaced_audio: str | None = None  # the path or the command of that recording
    channel: int | None = None  # in the new file, for a row that names one
    start: float | None = None  # in seconds
    end: float | None = None
    duration: float | None = None  # as the copy must declare it, for a row that declares one
    rate: int | None = None  # likewise
    is_restated: bool = False  # a declared value was wrong, so the copy states only measured ones
    is_recut: bool = False  # the span selects other audio, unlike an end clipped to its recording

    @classmethod
    def of(cls, row: dict[str, Any]) -> Self:
        return cls(**row[EDITS])


class Edits(NamedTuple):
    """The changes to some rows, with a column for each field of `Edit`."""

    text: Array
    audio: Array
    replaced_audio: Array
    channel: Array
    start: Array
    end: Array
    duration: Array
    rate: Array
    is_restated: Mask
    is_recut: Mask

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        *values, is_restated, is_recut = flat(rows[EDITS]).flatten()
        return cls._make((*values, mask(is_restated), mask(is_recut)))

    def added_to(self, rows: pa.Table) -> pa.Table:
        columns = [flat(each) if hasattr(each, "type") else pa.array(each) for each in self]
        return rows.append_column(EDITS, pa.StructArray.from_arrays(columns, self._fields))

    def by_kind(self) -> dict[str, Mask]:
        """Returns the rows that have each kind of edit."""
        return {
            TEXT: present(self.text),
            AUDIO: present(self.audio),
            SPAN: self.is_recut,
            DECLARED: self.is_restated,
        }

    def changed(self) -> Mask:
        """Returns the rows that have any edit."""
        return present(self.text) | present(self.audio) | self.is_restated


def converted_name(name: str, reads_flac: bool) -> str:
    """Returns the name that a clip or a member of a tar has once it is converted."""
    stem, _, ending = name.rpartition(".")
    return name if ending == "wav" or (reads_flac and ending == "flac") else f"{stem}.wav"


def converted_bytes(wav: str, name: str) -> bytes:
    """Returns the audio of an edit in the format that its `converted_name` promises."""
    if name.lower().endswith("wav"):
        return Path(wav).read_bytes()
    import soundfile  # little else needs it outside the decoder processes

    soundfile.write(flac := io.BytesIO(), *soundfile.read(wav, dtype="int16"), format="FLAC")
    return flac.getvalue()
