"""The columns of a typed table, which may be nested: finding the known ones, and reading them as text."""

import contextlib
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    ID_NAMES,
    PREDICTION_NAMES,
    RATE_NAMES,
    SPEAKER_NAMES,
    SPLIT_NAMES,
    TEXT_NAMES,
    find_name,
    is_heard,
    may_select_audio,
    missing_column,
    note_choice,
    plain_name,
)
from corpuslint.formats.reading import Dialect, Input
from corpuslint.formats.tables.table import MAX_COLUMNS
from corpuslint.formats.traits import TRAIT_NAMES
from corpuslint.schema.arrays import Array, Mask, as_text, lists_of
from corpuslint.settings.options import Reading
from corpuslint.storage.cells import RATE, SAMPLES, Column, retyped, values_of

Kinds = dict[Column, pa.DataType]

_KNOWN = (*ID_NAMES, *SPEAKER_NAMES, *TRAIT_NAMES, *PREDICTION_NAMES, *RATE_NAMES, *SPLIT_NAMES, "duration")
_LIKE_AUDIO = re.compile("audio|wav|speech|sound|voice|clip|flac|mp3|ogg|opus", re.IGNORECASE)
_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_BYTE_LISTS = [listed(byte) for listed in (pa.list_, pa.large_list) for byte in (pa.int8(), pa.uint8())]
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
# Omnilingual ASR's names for the audio, and for its length in samples.
AUDIO_BYTES, AUDIO_SIZE = "audio_bytes", "audio_size"
_MAX_BATCH_BYTES = 1 << 30
_LARGEST_VALUE = 16 << 10  # beyond this many bytes a row, a column holds features or images


class Audio(NamedTuple):
    column: Column
    content: Column | None  # its bytes, or the struct of its samples and their rate
    path: Column | None


class Chosen(NamedTuple):
    audio: Audio
    text: Column
    others: dict[str, Column]  # by the name that a flat table would give them


class ShardColumns(Dialect, omit_defaults=True):
    """The columns that were read. An input whose shards are all damaged has none."""

    chosen: Chosen | None = None
    classes: dict[str, list[str]] | None = None  # the names of each trait that is stored as a number


class ShardCounts(Dialect):
    counts: list[int | None]  # the rows of each shard, or None if it is damaged


class ShardCells(NamedTuple):
    """The `cells` of a row. Its writer takes all else from the shard again."""

    shard: Array  # its place in `Input.files`
    path: Array  # as it is written

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        return cls(pc.list_element(rows["cells"], 0).cast(pa.int64()), pc.list_element(rows["cells"], 1))

    def stored(self) -> pa.ListArray:
        return lists_of([as_text(self.shard), self.path])


def dotted(column: Column) -> str:
    return ".".join(column)


def kinds_in(fields: Iterable[pa.Field], above: Column = ()) -> Kinds:
    """Returns the type of every column and field, the outer ones first. A dictionary has its values'."""
    kinds = {
        (*above, field.name): field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        for field in fields
    }
    for column, kind in list(kinds.items()):
        if pa.types.is_struct(kind):
            kinds |= kinds_in(kind, column)
    return kinds


def without_views(kind: pa.DataType) -> pa.DataType:
    """Polars stores text and bytes as views, among which Arrow cannot choose."""
    return retyped(kind, _WITHOUT_VIEWS)


def is_text(kind: pa.DataType | None) -> bool:
    return kind in _TEXT


def is_bytes(kind: pa.DataType | None) -> bool:
    return kind in _BYTES


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def reads_as_text(kind: pa.DataType | None) -> bool:
    return kind is not None and (is_number(kind) or kind in (*_TEXT, *_BYTES, pa.null(), pa.uuid()))


def audio_at(column: Column, kinds: Kinds) -> Audio | None:
    kind = kinds.get(column)
    # Under any other name, a list of small numbers is likelier to be samples or a mask.
    if is_bytes(kind) or (kind in _BYTE_LISTS and "bytes" in column[-1].lower()):
        return Audio(column, column, None)
    if is_text(kind):
        return Audio(column, None, column)
    path = (*column, "path") if is_text(kinds.get((*column, "path"))) else None
    if is_bytes(kinds.get((*column, "bytes"))):
        return Audio(column, (*column, "bytes"), path)
    sample = getattr(kinds.get((*column, SAMPLES)), "value_type", None)
    if sample is not None and is_number(sample) and is_number(kinds.get((*column, RATE), pa.null())):
        return Audio(column, column, path)
    return Audio(column, None, path) if path else None


def features_of(schema: pa.Schema, key: str) -> dict[str, Any]:
    """Returns what `datasets` says of each column: its `_type`, or the `names` of its classes."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: each.get(key) for name, each in features.items() if isinstance(each, dict)}
    return {}


def audio_columns(schema: pa.Schema) -> Iterator[Audio]:
    """Yields the likeliest first. One that holds audio beats a path, which is often stale."""
    kinds, features = kinds_in(schema), features_of(schema, "_type")
    found = [audio for column in kinds if (audio := audio_at(column, kinds))]
    inner = {part for each in found for part in (each.content, each.path) if part != each.column}
    found = [each for each in found if each.column not in inner]

    def holds_audio(audio: Audio) -> bool:
        feature, is_struct = features.get(audio.column[0]), pa.types.is_struct(kinds[audio.column])
        if feature in ("Image", "Video", "Pdf") or audio.path == audio.column:
            return False
        is_named = _LIKE_AUDIO.search(dotted(audio.column)) or audio.column[-1] == "bytes"
        return bool(feature == "Audio" or is_named or (is_struct and audio.content))

    def rank(audio: Audio) -> tuple[bool, bool]:
        return plain_name(audio.column[-1]) != "audio", not _LIKE_AUDIO.search(dotted(audio.column))

    yield from sorted(filter(holds_audio, found), key=rank)
    paths = [each.column for each in found if each.path == each.column]
    if column := _named(paths, AUDIO_NAMES):
        yield Audio(column, None, column)


def _named(columns: list[Column], names: tuple[str, ...]) -> Column | None:
    """Finds a column by its whole name, or else by that of the field alone."""
    index = find_name(list(map(dotted, columns)), names)
    index = find_name([column[-1] for column in columns], names) if index is None else index
    return None if index is None else columns[index]


def choose_columns(schema: pa.Schema, input: Input, options: Reading) -> Chosen:
    kinds = kinds_in(schema)
    if len(kinds) > MAX_COLUMNS:
        raise UsageError(f"{input.given} has over {MAX_COLUMNS:,} columns, the limit for a table.")
    if len(set(schema.names)) < len(schema.names):
        raise UsageError(f"{input.given} has two columns of the same name. Rename one.")
    if options.audio_column:
        column = _named(list(kinds), (options.audio_column,))
        audios = [audio] if column and (audio := audio_at(column, kinds)) else []
    else:
        audios = list(audio_columns(schema))
    plain = [column for column, kind in kinds.items() if reads_as_text(kind)]
    plain = [column for column in plain if not audios or column not in audios[0]]
    text = _named(plain, (options.text_column,) if options.text_column else TEXT_NAMES)
    if not audios or not text:
        raise _unusable(kinds, audios, input, options)
    audio = audios[0]
    if rivals := [each for each in audios[1:] if each.content or not audio.content]:
        names = dotted(audio.column), dotted(rivals[0].column)
        input.notes.append(f"{input.given}: read '{names[0]}', not '{names[1]}'. --audio-column chooses.")
    if not options.text_column:
        note_choice(input, list(map(dotted, plain)), plain.index(text), TEXT_NAMES, "--text-column")
    others: dict[str, Column] = {}
    for column in plain:
        # The `id` inside `speaker` is the speaker's, and that beside the text is the row's.
        name = column[-1] if column[:-1] in (text[:-1], audio.column) else "_".join(column)
        if column != text and (plain_name(name) in _KNOWN or may_select_audio(name)):
            others.setdefault(name, column)
    if audio.column == (AUDIO_BYTES,) and is_number(kinds.get((AUDIO_SIZE,), pa.null())):
        others[AUDIO_SIZE] = (AUDIO_SIZE,)
    return Chosen(audio, text, others)


def _unusable(kinds: Kinds, audios: list[Audio], input: Input, options: Reading) -> UsageError:
    stated, flag = (
        (options.text_column, "--text-column") if audios else (options.audio_column, "--audio-column")
    )
    column = _named(list(kinds), (stated,) if stated else TEXT_NAMES if audios else (*AUDIO_NAMES, "audios"))

    def may_do(other: Column) -> bool:
        if audios:
            return is_text(kinds[other]) and other not in audios[0] and not is_heard(other[-1])
        return bool(audio_at(other, kinds)) and plain_name(other[-1]) not in (*_KNOWN, *TEXT_NAMES)

    unfit = [dotted(each) for each in kinds if not may_do(each)]
    if column:
        wanted = "one transcript" if audios else "one clip or path"
        advice = f" Name another with {flag}." if len(unfit) < len(kinds) else ""
        return UsageError(
            f"{input.given}: its column '{dotted(column)}' holds {str(kinds[column])[:100]}, not {wanted} for"
            f" each row.{advice}"
        )
    names = (dotted(audios[0].column),) if audios else ("audio", *AUDIO_NAMES)
    return missing_column(input.given, list(map(dotted, kinds)), options, audio_names=names, unfit=unfit)


def records_of(batch: pa.RecordBatch, schema: pa.Schema, used: Collection[Column], input: Input) -> pa.Array:
    """Returns JSON records for --to, without the `used` columns. `input` notes those that none can hold."""
    classes, read, columns = features_of(schema, "names"), kinds_in(batch.schema), {}
    for column, kind in _others(schema, used):
        name = "_".join(column)
        try:
            if read.get(column) != kind or _holds_bytes(kind):
                raise ValueError
            if (values := values_of(batch, column)).get_total_buffer_size() > _LARGEST_VALUE * max(
                len(batch), 64
            ):
                raise ValueError
            columns[name] = values.to_pylist()
        except (ValueError, OverflowError, pa.ArrowException):
            input.note_uncarried(name)
            continue
        if isinstance(names := classes.get(name), list) and pa.types.is_integer(kind):  # a ClassLabel
            columns[name] = list(map(dict(enumerate(names)).get, columns[name]))
    rows = zip(*columns.values(), strict=True) if columns else [()] * len(batch)
    return pa.array(
        [json.dumps(dict(zip(columns, row, strict=True)), default=str) for row in rows], pa.string()
    )


def _others(schema: pa.Schema, used: Collection[Column]) -> Iterator[tuple[Column, pa.DataType]]:
    """A struct that holds a used column gives its other fields."""
    holders = {column[:depth] for column in used for depth in range(len(column))} - set(used)
    for column, kind in kinds_in(schema).items():
        if column[:-1] in holders and column not in holders and column not in used:
            yield column, kind


def _holds_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return is_bytes(kind) or pa.types.is_fixed_size_binary(kind) or any(map(_holds_bytes, inner))


def fitted(chosen: Chosen, schema: pa.Schema) -> Chosen | None:
    """Finds the chosen columns in a shard whose schema may differ from the first one's."""
    kinds = kinds_in(schema)
    audio = audio_at(chosen.audio.column, kinds)
    others = {name: column for name, column in chosen.others.items() if reads_as_text(kinds.get(column))}
    return Chosen(audio, chosen.text, others) if audio and reads_as_text(kinds.get(chosen.text)) else None


def as_cells(columns: list[Array], shown: str) -> pa.ListArray:
    """Returns the values of each row as text, in bytes that may not be UTF-8."""
    if sum(map(_spelled_out_bytes, columns)) > _MAX_BATCH_BYTES:
        raise UsageError(f"{shown} has over 1 GiB of text in {len(columns[0]):,} rows, which is the limit.")
    return lists_of(list(map(_as_bytes, columns)))


def has_bad_text(batch: pa.RecordBatch) -> Mask:
    """Returns the rows with text that is not UTF-8, in any column. A loader stops at those."""
    found = np.zeros(len(batch), bool)
    for column in batch.columns:
        if _has_bad_text(column):
            found |= [_has_bad_text(column, row) for row in range(len(batch))]
    return found


def _has_bad_text(column: Array, row: int | None = None) -> bool:
    try:
        column.validate(full=True) if row is None else column[row].as_py()
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return True
    return False


def _spelled_out_bytes(column: Array) -> int:
    if column.type in _WITHOUT_VIEWS:
        return int(column.get_total_buffer_size())  # pyarrow 21 has no `nbytes` for these
    if not pa.types.is_dictionary(column.type):
        return int(column.nbytes)
    return pc.sum(pc.binary_length(_as_bytes(column.dictionary)).take(column.indices)).as_py() or 0


def _as_bytes(column: Array) -> Array:
    if pa.types.is_dictionary(column.type):
        return pc.fill_null(_as_bytes(column.dictionary).take(column.indices), b"")
    if column.type == pa.uuid():
        column = pa.array([each and str(each) for each in column.to_pylist()], pa.string())
    if pa.types.is_floating(column.type):  # as pandas stores an empty cell
        column = pc.if_else(pc.is_nan(column), None, column)
    return pc.fill_null(
        (column.cast(pa.string()) if is_number(column.type) else column).cast(pa.binary()), b""
    )
