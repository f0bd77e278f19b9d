"""The columns of a row, from reading to its verdict. Those measured are in `facts` and the probes."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Hash, Public, columns_of, joined
from corpuslint.schema.locations import Decoding, View, location_columns

_BATCH_ROWS = 32_768


def batch_rows() -> int:
    """Returns the most rows in a batch. No result depends on it, which a test shows by changing it."""
    return _BATCH_ROWS


class AsRead(NamedTuple):
    """This is what a reader makes of a record, whatever the format."""

    line: Annotated[
        int, Public("The line where the record starts: in `text`, in a data dir. In a shard, its number.")
    ]
    id: Annotated[
        str, Public("The id that a data dir or a store gives it, and otherwise the audio path as written.")
    ]
    explicit_id: Annotated[str, "The value of an id column, which must not repeat."]
    speaker: Annotated[str, Public("The speaker, where the input names one.")]
    language: Annotated[str, "The language, as the input names it."]
    translated_into: Annotated[str, "The language of its text, where that is not the one that is spoken."]
    skip_mark: Annotated[str, "The value with which its record tells the trainer to skip it."]
    traits: Annotated[list[str], "Its speaker's gender, age and the like, where `cells` leaves them out."]
    record: Annotated[str, "Under --to, its other columns as JSON, where `cells` leaves them out."]
    pred_text: Annotated[str, "What a recogniser made of the audio, as the input states it."]
    split: Annotated[str, Public("The split that a store, a `split` column or the audio's folder names.")]
    transcript: Annotated[str, Public("The text, after any edit or fix.")]
    audio: Annotated[
        str, Public("The absolute path of the audio. For a command or a shard, the file that is read.")
    ]
    member: Annotated[str, "What messages call the audio inside that file, if it is a shard."]
    file: Annotated[str, "The file that holds the record, as findings name it, if the input has several."]
    has_more_files: Annotated[bool, "Whether further channels are in other files, so that none is converted."]
    relative: Annotated[bool, "Whether the input had that path as a relative one."]
    command: Annotated[str, "How the input names audio that is not a plain path, as written."]
    cut: Annotated[float, "The seconds after which the trainer stops reading a whole file."]
    unplaced_length: Annotated[float, "The seconds of a span that the input states, and that cuts nothing."]
    declared_size: Annotated[int, "The file's bytes, as the input states them."]
    declared_duration: Annotated[float, "The row's seconds, as the input states them."]
    declared_recording_duration: Annotated[float, "The seconds of its recording, likewise."]
    declared_rate: Annotated[int, "Its sample rate, likewise."]
    declared_frames: Annotated[int, "The frame count of its features, likewise."]
    cells: Annotated[list[str], "The record, for the format's writer. Null if no copy could hold it."]


class Origin(NamedTuple):
    row: Annotated[int, Public("The row's position in the report, from 0. It joins the two tables.")]
    manifest: Annotated[str, Public("The input, as it was named on the command line.")]


class Stored(NamedTuple):
    file_size: Annotated[int, "The bytes of the audio's file, or of its part of an archive."]
    file_stamp: Annotated[Hash, "Of that file's size and time when it was measured, unless it is a shard."]


class Lengths(NamedTuple):
    """These lengths follow from the measurements and the profile."""

    measured_samples: Annotated[int, "`samples` before the trainer's own `cut`."]
    duration: Annotated[float, Public("The measured length in seconds.")]
    recording_duration: Annotated[float, "That of the whole recording."]
    frames: Annotated[int, Public("The frames that the loss sees, after any resampling and `--speed`.")]
    length_from: Annotated[str, "What the `length_` columns rest on: `audio`, `features` or `declared`."]
    length_seconds: Annotated[float, "The best known length."]
    length_samples: Annotated[int, "The same in samples, as the trainer loads them."]
    length_frames: Annotated[int, "The same in frames."]
    resampled_frames: Annotated[int, "The frames that it would give at the trainer's rate."]


class Labelled(NamedTuple):
    characters: Annotated[int, "The code points of the transcript."]
    labels: Annotated[int, Public("How many labels the transcript has.")]
    frames_needed: Annotated[int, Public("The labels, plus one for each label that repeats its neighbour.")]
    text_prefix: Annotated[str, "What the trainer wants before the transcript, which no rule or fix sees."]
    unknown_label: Annotated[bool, "Whether a tokenizer gives its unknown id for some of it."]


class Repairs(NamedTuple):
    """These columns record what fixes changed, and what must be remembered of the row from before."""

    original_transcript: Annotated[str, Public("The text as read, where an edit or a fix changed it.")]
    original_audio: Annotated[str, Public("The audio as read, where a fix converted it.")]
    redeclared: Annotated[bool, "Whether a declared value was corrected."]
    source_hash: Annotated[Hash, "`audio_hash` before any conversion."]
    source_key: Annotated[Hash, "The location before any conversion, or 0 if there is none."]
    source_file: Annotated[Hash, "The same, but a mix counts as its first file."]
    source_effects: Annotated[str, "What the input declared to be done to that: `effects`, or the mix."]


class Verdict(NamedTuple):
    kept: Annotated[bool, Public("Whether the row is in the clean copy.")]
    rules: Annotated[list[str], Public("The rules of all its findings, warnings and fixed ones included.")]


READ_COLUMNS = joined(columns_of(AsRead), location_columns(), columns_of(Decoding), columns_of(View))
DERIVED_COLUMNS = joined(*map(columns_of, (Lengths, Labelled, Repairs)))
