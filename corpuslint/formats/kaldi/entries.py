"""The values of a data dir's tables as columns of its rows: audio, segments, features and CMVN."""

import functools
import os
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.commands import PROGRAMS, Opaque, interpret, split_offset, template_of
from corpuslint.formats.reading import Dialect, Input
from corpuslint.schema.arrays import (
    Mask,
    Numbers,
    fill,
    flat,
    holds_any,
    integers,
    mask,
    numbers,
    only,
    parse_numbers,
    present,
)
from corpuslint.schema.columns import columns_of, joined
from corpuslint.schema.effects import packed
from corpuslint.schema.facts import MatrixFacts
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.schema.jobs import Attachment, JobKind
from corpuslint.schema.locations import Decoding, location_columns, location_names

# rule, the rows, the message, the severity
Complain = Callable[[str, Mask, Any, str], None]

_LIKELY_COMMAND = rf"^(\S*/)?({'|'.join(PROGRAMS)}|wav-reverberate|python3?|bash)\s"
_SPECIAL = rf"\||:\d+$|^~|^-?$|{_LIKELY_COMMAND}"
_ARCHIVE_ENTRY = r"^(?P<path>.*?)(?::(?P<offset>\d{1,15}))?(?:\[(?P<range>[^\[\]]*)\])?$"
_LACKS_ITS_PIPE = (
    "It looks like a command but does not end with |, so Kaldi takes it for a file name. Add the |."
)
_SHORTEST_SEGMENT = 0.1  # Kaldi skips this too
_LHOTSE_ALLOWS = 0.0009  # a millisecond, less its own rounding to samples


class _Own(NamedTuple):
    features: Annotated[str, "The archive that its line in feats.scp names."]
    features_range: Annotated[str, "The rows and columns that this line selects."]
    cmvn: Annotated[str, "The archive that its speaker's line in cmvn.scp names."]
    cell_lines: Annotated[list[int], "Each cell's line in its own table."]


OWN_COLUMNS = joined(columns_of(_Own), location_columns("features_"), location_columns("cmvn_"))

_MATRICES = JobKind("features", "features", "corpuslint.formats.kaldi.matrices:MatrixReader", MatrixFacts)
ARCHIVES = {
    "feats.scp": Attachment(
        "features",
        _MATRICES,
        location_names("features", "features_") | {"part": "features_range"},
        "feature_",
    ),
    "cmvn.scp": Attachment("cmvn", _MATRICES, location_names("cmvn", "cmvn_"), "cmvn_"),
}


class SegmentsDialect(Dialect):
    channel_mark: str  # goes between a recording's id and its channel


def table_values(input: Input, rows: pa.Table, table: str) -> pa.Array:
    """Returns each row's value in a table. Its `cells` has one for each of `input.columns`."""
    return flat(pc.list_element(rows["cells"], input.columns.index(table)))


class CmvnFaults(NamedTuple):
    unreadable: Mask
    misshapen: Mask
    non_finite: Mask


def cmvn_faults(rows: pa.Table, feature_columns: Numbers | float) -> CmvnFaults:
    """Statistics are two rows of sums, with a last column for the count."""
    wrong_width = abs(numbers(rows["cmvn_columns"]) - feature_columns - 1) > 0
    wrong_height = abs(numbers(rows["cmvn_rows"]) - 2) > 0
    return CmvnFaults(
        present(rows["cmvn_fault"]), wrong_width | wrong_height, numbers(rows["cmvn_non_finite"]) > 0
    )


def _whole_milliseconds(seconds: Numbers) -> Numbers:
    """Returns what Lhotse takes for the length of a recording."""
    return np.floor(1000 * seconds) / 1000


def last_end(start: Numbers, recording: Numbers) -> Numbers:
    """Returns the end of a segment that runs to the end of its recording."""
    end = _whole_milliseconds(recording)
    return np.where(end - start > _SHORTEST_SEGMENT + 1e-6, end, recording)


def overshoots(end: Numbers, recording: Numbers) -> np.ndarray:
    return end > _whole_milliseconds(recording) + _LHOTSE_ALLOWS


class _WavEntry(NamedTuple):
    """Nothing is set for a command that cannot be interpreted."""

    audio: str | None = None
    byte_offset: int | None = None
    effects: str | None = None
    decoding: Decoding = Decoding()
    problem: str | None = None


@functools.lru_cache(maxsize=1 << 12)  # the segments of a recording are mostly neighbours
def _wav_entry(value: str) -> _WavEntry:
    if value.endswith("|"):
        try:
            chain = interpret(value)
        except Opaque:
            return _WavEntry()
        return _WavEntry(chain.source, chain.offset, packed(chain.steps), chain.decoding)
    if not value:
        return _WavEntry(
            problem="The line has no value, which silently ends Kaldi's list there. Add the path."
        )
    if value.startswith("~"):
        return _WavEntry(problem="The path starts with ~, which Kaldi does not expand. Write it in full.")
    if value == "-":
        return _WavEntry(problem="The value - means standard input. Name a file.")
    has_options = re.match(_LIKELY_COMMAND, value) and re.search(r"\s-", value)
    if "|" in value or (has_options and not os.path.exists(value)):
        return _WavEntry(problem=_LACKS_ITS_PIPE)
    path, offset = split_offset(value)
    return _WavEntry(path, offset if path != value else None)


def wav_entries(values: pa.Array, complain: Complain) -> dict[str, pa.Array]:
    """`audio` is as written, and null for a command that cannot be interpreted."""
    filled = pc.fill_null(values, "x")
    if not holds_any(filled, "|:~ \t") and (pc.min(pc.binary_length(filled)).as_py() or 0) > 1:
        return {"audio": values, "command": pa.nulls(len(values), pa.string())}
    special = mask(pc.match_substring_regex(values, _SPECIAL))
    shared = [
        (None, None) if each is None else template_of(each) for each in only(special, values).to_pylist()
    ]
    templates, files = (pa.array([pair[side] for pair in shared], pa.string()) for side in range(2))
    distinct = templates.dictionary_encode()
    entries, places = list(map(_wav_entry, distinct.dictionary.to_pylist())), distinct.indices

    def column(found: list[Any], kind: pa.DataType | None = None) -> pa.Array:
        return pa.array(found, kind).take(places)

    audio = column([entry.audio for entry in entries], pa.string())
    problems = column([entry.problem for entry in entries], pa.string())
    complain("invalid-table", present(problems), problems, ERROR)
    offsets = column([entry.byte_offset for entry in entries], pa.int64())
    is_command = ~present(problems) & (mask(pc.ends_with(values, "|")) | present(offsets))
    decodings = zip(Decoding._fields, zip(*(entry.decoding for entry in entries), strict=True), strict=False)
    return {
        "audio": pc.if_else(special, pc.coalesce(files, audio), values),
        "command": only(is_command, values),
        "byte_offset": offsets,
        "effects": column([entry.effects for entry in entries], pa.string()),
    } | {name: column(list(found)) for name, found in decodings}


def archive_entries(values: pa.Array) -> tuple[pa.Array, Numbers, pa.Array]:
    """Returns the path, the offset and the range of each entry. A command has none of them."""
    fields = pc.extract_regex(only(~mask(pc.ends_with(values, "|")), values), _ARCHIVE_ENTRY)
    path, offset, ranges = (pc.struct_field(fields, name) for name in ("path", "offset", "range"))
    return path, parse_numbers(offset), only(mask(pc.not_equal(ranges, "")), ranges)


def segment_field(fields: pa.ListArray, index: int) -> pa.Array:
    starts = fields.offsets.to_numpy()
    return fields.values.take(pa.array(starts[:-1] + index, mask=np.diff(starts) <= index))


def segment_entries(values: pa.Array, complain: Complain) -> tuple[dict[str, Any], Mask]:
    """Returns the columns, and which rows are unusable."""
    fields = pc.ascii_split_whitespace(values)
    count = integers(pc.list_value_length(fields))
    texts = [segment_field(fields, index) for index in (1, 2, 3)]
    start, end, channel = (parse_numbers(text) for text in texts)
    open_ended = end == -1
    broken = np.zeros(len(values), bool)
    for rows, template in (
        (
            (count != 3) & (count != 4),
            "It has {fields} fields, but a segment is: utterance recording start end.",
        ),
        (
            np.isnan(start) | np.isnan(end),
            "Its times are '{start}' and '{end}', but Kaldi needs numbers with a decimal point.",
        ),
        (
            (count == 4) & ~((channel >= 0) & (channel < 1024) & (channel == np.floor(channel))),
            "Its channel '{channel}' is not a number counted from 0.",
        ),
        (start < 0, "It starts at {start} s, before its recording, so Kaldi skips it."),
        ((end <= start) & ~open_ended, "It ends at {end} s, which is not after its start at {start} s."),
    ):
        if (rows := rows & present(values) & ~broken).any():
            message = fill(template, fields=count + 1, start=texts[0], end=texts[1], channel=texts[2])
            complain("invalid-segment", rows, message, ERROR)
            broken |= rows
    for rows, what, remedy in (
        (open_ended, "It ends at -1", "the true end, where that is known"),
        (count == 4, "It has a channel field", "a recording for each channel"),
    ):
        message = (
            f"{what}. Kaldi's tools accept that, but its validator does not. The clean dir has {remedy}."
        )
        complain("invalid-segment", rows & ~broken, message, WARNING)
    columns = {"start": start, "end": np.where(open_ended, np.nan, end), "channel": channel}
    return {name: column + np.where(broken, np.nan, 0) for name, column in columns.items()}, broken
