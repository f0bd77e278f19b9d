"""JSON Lines: one object on each line, with common key names. The dialects refine this."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    CHANNEL,
    CLOCK,
    END_NAMES,
    FIELD_NAMES,
    RATE_NAMES,
    TEXT_NAMES,
    find_name,
    is_span,
    may_hold_span,
    may_select_audio,
    name_among,
    names_a_channel,
    note_choice,
)
from corpuslint.formats.json_records import (
    LARGEST_NUMBER,
    Record,
    first_key,
    first_keys,
    first_records,
    is_json,
    is_one_document,
    label_in,
    number_in,
    parse_json,
    parse_records,
    prediction_in,
    unreadable_json,
)
from corpuslint.formats.junk import Junk
from corpuslint.formats.reading import Dialect, Input, Parsed, Problems
from corpuslint.formats.tables.table import MALFORMED, NO_END, NO_PATH, NO_START, Table
from corpuslint.formats.textfile import Lines, Oddities, TextFile
from corpuslint.formats.traits import Traits, traits_in_json
from corpuslint.formats.writers.base import Destination, FileWriter, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import Array, Mask, Numbers, are_whitespace, holds_any, lists_of, only, present
from corpuslint.settings.options import Reading

_KEYS_KEPT = 1000
_NESTED_STARTS = ("start", "start_time", "begin_time")
_dumps = json.JSONEncoder(ensure_ascii=False).encode


class JsonDialect(Dialect):
    """The keys that may hold the audio and the transcript, in order of preference, and all that were seen."""

    audio: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    keys: Sequence[str] = ()


def json_lines(rows: pa.Table) -> Array:
    """Returns each row's record as it was written, which is the first of its `cells`."""
    return pc.list_element(rows["cells"], 0)


class JsonTable(Table):
    """A table whose cells are the values of JSON objects. A row that is refused has none from then on."""

    def __init__(self, file: TextFile, block: Lines, field_keys: Mapping[str, str | None] = {}) -> None:
        filled = ~are_whitespace(block.texts)
        numbers = block.first + np.flatnonzero(filled)
        super().__init__(file.source_lines(numbers))
        self.texts, self._field_keys = block.texts.filter(filled), field_keys
        self.with_more_files: list[int] = []  # the rows that list further channels
        self.records, refusals = parse_records(self.texts, lambda at: f"{file.shown}:{self.lines[at]}")
        for at in np.flatnonzero(np.isin(numbers, list(block.invalid))).tolist():
            self.refuse_row(at, block.invalid[numbers[at]], "invalid-encoding")
        for at, problem in refusals.items():
            self.refuse_row(at, problem.message, problem.rule)
        self.keys = set[str]().union(*self.records)

    def written(self, position: int) -> str:
        return str(self.texts[position].as_py())

    def refuse_row(self, position: int, message: str, rule: str = MALFORMED) -> None:
        super().refuse_row(position, message, rule)
        self.records[position] = {}

    def values(self, *keys: str) -> list[Any]:
        """Returns each row's value under the first of these keys that it has."""
        first, *others = [key for key in keys if key in self.keys] or keys
        if others:
            return [record.get(first_key(record, keys) or first) for record in self.records]
        return [record.get(first) for record in self.records]

    def where(self, key: str, test: Callable[[Any], bool] = lambda value: True) -> Mask:
        """Returns the rows that have this key, with a value that passes the test."""
        if key not in self.keys:
            return np.zeros(len(self.records), bool)
        return np.array([key in record and test(record[key]) for record in self.records], bool)

    def numbers(self, key: str) -> Numbers:
        if key not in self.keys:
            return np.full(len(self.records), np.nan)
        stated = [each if type(each) is float else number_in(each) for each in self.values(key)]
        values = np.array(stated, float)
        return np.where(np.abs(values) < LARGEST_NUMBER, values, np.nan)

    def field(self, name: str) -> Array | Numbers | None:
        if (key := self._field_keys[name]) is None:
            return None
        if name.startswith("declared_"):
            return self.numbers(key)
        value_in = prediction_in if name == "pred_text" else label_in
        return pa.array([value_in(record, key) for record in self.records], pa.string())

    def checked_essentials(self, paths: list[Any], texts: list[Any]) -> tuple[Array, Array]:
        """Refuses the rows whose path or transcript is no text, and returns both as columns."""
        for at in [at for at, path in enumerate(paths) if type(path) is not str or not path]:
            self.refuse_row(at, NO_PATH)
        for at in [at for at, text in enumerate(texts) if type(text) is not str]:
            if texts[at] is not None:
                self.refuse_row(at, "Its transcript is not a JSON string. Put it in quotes.")
            texts[at] = ""
        for at in self.faults:
            paths[at] = texts[at] = None
        return pa.array(paths, pa.string()), pa.array(texts, pa.string())


class Pass(NamedTuple):
    """One reading of a file, and what it has found wrong."""

    input: Input
    dialect: JsonDialect
    options: Reading
    problems: Problems
    oddities: Oddities
    field_keys: dict[str, str | None]  # for each of `FIELD_NAMES`
    has_channels: bool  # a key that numbers them, and does not name broadcasters


class JsonLines(Format):
    name = "jsonl"
    order = 120
    audio_names: tuple[str, ...] = AUDIO_NAMES
    text_names: tuple[str, ...] = TEXT_NAMES
    field_names: Mapping[str, tuple[str, ...]] = FIELD_NAMES
    trainer: str | None = None
    duration_cuts = False
    falls_back = False  # to its later names, row by row

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        file = candidate.text
        if not is_json(file):
            return None
        if is_one_document(file):
            raise unreadable_json(file, options)
        keys = first_keys(file)

        def key_for(names: tuple[str, ...]) -> str | None:
            index = None if self.falls_back else find_name(keys, names)
            return next((name for name in names if name in keys), None if index is None else keys[index])

        audio = (options.audio_column,) if options.audio_column else self.audio_choices(keys)
        text = (options.text_column,) if options.text_column else self.text_choices(keys)
        audio_key, text_key = key_for(audio), key_for(text)
        if type(self) is not JsonLines and not (text_key and self.claims(keys, audio_key)):
            return None
        if not audio_key or not text_key:
            raise unreadable_json(file, options)
        if not self.falls_back:
            audio, text = (audio_key,), (text_key,)
            if not options.text_column:
                note_choice(input, keys, keys.index(text_key), TEXT_NAMES, "--text-column")
        input.note_dialect(dialect := JsonDialect(audio, text, keys[:_KEYS_KEPT]))
        field_keys = {field: key_for(names) for field, names in self.field_names.items()}
        # No trainer reads these two, so any spelling will do.
        field_keys |= {field: name_among(keys, FIELD_NAMES[field]) for field in ("language", "pred_text")}
        if field_keys["pred_text"] in text:  # --text-column has chosen it
            field_keys["pred_text"] = None
        input.split_column = field_keys["split"]
        has_channels = CHANNEL in keys and any(
            number_in(each.get(CHANNEL)) is not None for each in first_records(file)
        )
        reading = Pass(input, dialect, options, Problems(input.given), Oddities(), field_keys, has_channels)
        return self.located(self._batches(reading, file), input, options)

    def audio_choices(self, keys: list[str]) -> tuple[str, ...]:
        return self.audio_names

    def text_choices(self, keys: list[str]) -> tuple[str, ...]:
        return self.text_names

    def claims(self, keys: list[str], audio: str | None) -> bool:
        return audio in self.audio_choices(keys)

    def _batches(self, reading: Pass, file: TextFile) -> Iterator[Parsed]:
        last_starts = functools.cache(lambda: self._last_starts(reading, file))
        for block in file.blocks():
            if (table := JsonTable(file, block, reading.field_keys)).records:
                yield Parsed(self._rows(table, reading, last_starts), reading.problems.take())
        if file.bom and self.falls_back:
            reading.oddities.add("a byte order mark", 1)
        reading.oddities.report(file, reading.problems, self.trainer)
        yield Parsed(problems=reading.problems.take())

    def essentials(self, table: JsonTable, reading: Pass) -> tuple[Array, Array]:
        """Returns the paths and the transcripts."""
        paths = table.values(*reading.dialect.audio)
        for at, path in enumerate(paths):
            if type(path) is dict:  # as `datasets` exports it
                names = _nested_span(table.records[at], path)
                note_unread(path, set(filter(may_select_audio, path)) - {*names.values()}, reading.input)
                paths[at] = path.get("path")
                if names:
                    table.records[at] |= {name: path.get(key) for name, key in names.items()}
                    table.keys.update(names)
        return table.checked_essentials(paths, table.values(*reading.dialect.text))

    def _selections(self, table: JsonTable, reading: Pass) -> tuple[Numbers, Numbers, Numbers]:
        """Returns the offsets, the durations and the channels, and notes other keys that may select audio."""
        offset, duration = table.numbers("offset"), table.numbers("duration")
        has_offset = table.where("offset", lambda value: value is not None)
        table.refuse(has_offset & np.isnan(offset), "Its offset is not a number of seconds.")
        has_ends = ~has_offset & table.where("end") & (not self.duration_cuts)
        if has_ends.any():
            start, end = table.numbers("start"), table.numbers("end")
            wants_start = table.where("start") | ("start" in reading.dialect.keys)
            if (lacks_start := has_ends & wants_start & np.isnan(start) & ~np.isnan(end)).any():
                lacks_start &= ~table.where("start", _is_time)
                table.refuse(lacks_start, lambda at: NO_START.format(end=end[at]))
            has_ends &= ~np.isnan(start)
            offset = np.where(has_ends, start, offset)
            duration = np.where(has_ends & ~np.isnan(end), end - start, duration)
        suspects = {key for key in table.keys if may_select_audio(key) or may_hold_span(key)} - {"offset"}
        channel = np.full(len(offset), np.nan)
        if reading.has_channels:
            suspects.discard(CHANNEL)
            is_stated = table.where(CHANNEL, lambda value: value not in (None, ""))
            channel = table.checked_channels(
                table.numbers(CHANNEL), is_stated, lambda at: table.records[at][CHANNEL]
            )
        suspects.difference_update(reading.input.unread)
        for rows, keys in ((has_ends, suspects - {"start", "end"}), (~has_ends, suspects)):
            for at in np.flatnonzero(rows).tolist() if keys else ():
                note_unread(table.records[at], keys.intersection(table.records[at]), reading.input)
        offset, duration, channel = np.where(table.valid(), [offset, duration, channel], np.nan)
        return offset, duration, channel

    def _last_starts(self, reading: Pass, file: TextFile) -> dict[str, float]:
        """Returns the greatest offset of each audio file that has one on any line."""
        starts: dict[str, float] = {}
        silent = reading._replace(problems=Problems(""), oddities=Oddities())
        keys = ("offset",) if self.duration_cuts else ("offset", *_NESTED_STARTS)
        clues = [f'"{key}"' for key in keys]
        junk = Junk(file.shown)
        for block in file.blocks():
            if not holds_any(block.texts, clues):
                junk.parsed += len(block.texts)
                continue
            table = JsonTable(file, block)
            junk.count(len(table.faults), len(table.lines) - len(table.faults), "They are not JSON objects.")
            paths, offset = self.essentials(table, silent)[0], self._selections(table, silent)[0]
            for at, path in _stated(only(~np.isnan(offset), paths)):
                starts[path] = max(offset[at], starts.get(path, 0))
        return starts

    def _rows(self, table: JsonTable, reading: Pass, last_starts: Callable[[], dict[str, float]]) -> pa.Table:
        paths, texts = self.essentials(table, reading)
        offset, duration, channel = self._selections(table, reading)
        paths, texts = only(table.valid(), paths), only(table.valid(), texts)
        reading.input.has_spans |= not np.isnan(offset).all()
        fields = table.fields("speaker", "language", "pred_text", "split", "explicit_id", "declared_rate")
        lacks_start = np.isnan(offset) & table.where("offset")
        table.refuse_swapped(paths, texts, reading.dialect.audio[-1], reading.dialect.text[0])
        for at in np.flatnonzero(~np.isnan(offset) & ~(duration > 0)).tolist():
            if offset[at] or last_starts().get(paths[at].as_py()):
                message = NO_END.format(start=offset[at], what="duration above 0")
                if duration[at] == 0 and self.duration_cuts:  # which is how NeMo is asked for that
                    table.warnings[at] = message
                else:
                    table.refuse_row(at, message)
        # The first span of a recording often leaves out its offset of 0. A null is a value that was lost.
        if np.isnan(offset).any() and (spanned := last_starts()):
            is_spanned = [path in spanned for path in paths.to_pylist()]
            is_first = np.isnan(offset) & is_spanned & ~lacks_start
            offset = np.where(is_first, 0.0, offset)
            if is_first.any() and self.duration_cuts and not self.holds_audio:  # it would load the whole file
                line = table.first_line(is_first)
                reading.oddities.add("a span with no offset, in its Lhotse loader", line)
        table.report(reading.problems)
        whole, valid = np.isnan(offset), table.valid()
        length = np.where(duration > 0, duration, 0.0)  # NeMo reads to the end for 0
        fields |= {
            "line": table.lines,
            "id": paths,
            "audio": only(valid, paths),
            "transcript": only(valid, texts),
            "cells": only(valid, lists_of([table.texts])),
            "start": offset,
            "end": np.where(length > 0, offset + length, np.nan),
            "length": np.where(whole, np.nan, length),
            "cut": np.where(whole & (length > 0) & self.duration_cuts, length, np.nan),
            "declared_duration": np.where(duration == 0, np.nan, duration),
            "channel": channel,
            "unplaced_length": np.where(lacks_start & (length > 0), length, np.nan),
        }
        if table.with_more_files:
            fields["has_more_files"] = np.isin(np.arange(len(valid)), table.with_more_files)
        return self.rows(len(valid), fields | self.further_columns(table))

    def further_columns(self, table: JsonTable) -> dict[str, Any]:
        return {}

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        return traits_in_json(json_lines(rows))

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        dialect = input.dialect_as(JsonDialect)

        def others(record: Record) -> Record:
            used = [first_key(record, dialect.audio), first_key(record, dialect.text)]
            if self.duration_cuts:
                used.append("offset")
            return {key: value for key, value in record.items() if key not in used}

        return in_records(map(others, parsed_records(json_lines(rows))))

    def writer(self, destination: Destination) -> Writer:
        return JsonWriter(destination)


def _nested_span(record: Record, audio: Any) -> dict[str, str]:
    """Returns the keys under which the object of the audio holds a span, by their names in a flat record."""
    if type(audio) is not dict or len(audio) < 2 or first_key(record, ("offset", "start", "end")):
        return {}
    if "offset" in audio:
        return {"offset": "offset"} | ({"duration": "duration"} if "duration" in audio else {})
    start = first_key(audio, _NESTED_STARTS)
    if start and "duration" in audio and not first_key(audio, END_NAMES):
        return {"offset": start, "duration": "duration"}
    return {"start": start, "end": first_key(audio, END_NAMES) or "end"} if start else {}


def _is_time(value: Any) -> bool:
    return number_in(value) is not None or (isinstance(value, str) and bool(CLOCK.fullmatch(value)))


def note_unread(record: Record, keys: set[str], input: Input) -> None:
    for key in keys.difference(input.unread):
        value = record[key]
        selects = _is_time(value) or (CHANNEL in key.lower() and names_a_channel(value))
        if is_span(value) or (selects and may_select_audio(key)):
            input.note_unread(key)


def _stated(column: Array) -> Iterator[tuple[int, Any]]:
    """Yields the position and the value of each row that is not null."""
    return zip(np.flatnonzero(present(column)).tolist(), pc.drop_null(column).to_pylist(), strict=True)


class JsonWriter(FileWriter):
    """Writes a line as it was read, unless something in it must change."""

    @functools.cached_property
    def dialect(self) -> JsonDialect:
        return self.input.dialect_as(JsonDialect)

    def content(self, rows: pa.Table) -> bytes:
        return "".join(f"{line}\n" for line in self.lines(rows)).encode()

    def lines(self, rows: pa.Table, files: dict[str, Array] | None = None) -> list[str]:
        """`files` are new values for the keys that name files, the audio's first."""
        lines = json_lines(rows).to_pylist()
        records = list(map(parse_json, lines))
        changes = self.changes(records, rows, next(iter(files.values())) if files else self.audio_paths(rows))
        if files and len(files) > 1:
            for key, names in files.items():
                for at, name in _stated(names):
                    if name:
                        changes[at][key] = name
        return [
            line if change.items() <= record.items() else _dumps(record | change)
            for line, record, change in zip(lines, records, changes, strict=True)
        ]

    def changes(self, records: list[Record], rows: pa.Table, paths: Array) -> list[Record]:
        """Returns the values that each record must have in the copy."""
        edits = Edits.of(rows)
        changes = list(map(self.essentials, records, paths.to_pylist(), edits.text.to_pylist()))
        for at, channel in _stated(edits.channel):
            changes[at][CHANNEL] = str(channel) if isinstance(records[at][CHANNEL], str) else channel
        for at, duration in _stated(edits.duration):
            record, start = records[at], rows["start"][at].as_py()
            audio = changes[at].get(first_key(record, self.dialect.audio) or "", {})
            for name, key in _nested_span(record, audio).items():
                if name in ("end", "duration") and audio.get(key) is not None:
                    audio[key] = round(start + duration, 6) if name == "end" else duration
            # A span that is given by its two ends declares its duration with the second.
            has_ends = "offset" not in record and record.get("end") is not None
            if has_ends and start is not None and number_in(record.get("start")) == start:
                changes[at]["end"] = round(start + duration, 6)
        for names, column in ((("duration",), edits.duration), (RATE_NAMES, edits.rate)):
            for at, value in _stated(column):
                if declared := first_key(records[at], names):
                    changes[at][declared] = value
        return changes

    def essentials(self, record: Record, path: str, text: str | None) -> Record:
        """Returns the values that give a record this path, and this transcript if it has a new one."""
        old = record[key := str(first_key(record, self.dialect.audio))]
        change = {key: old | {"path": path} if isinstance(old, dict) else path}
        return change if text is None else change | {self.text_key(record): text}

    def text_key(self, record: Record) -> str:
        return first_key(record, self.dialect.text) or self.dialect.text[0]


class ToolkitList(JsonLines):
    """The list of a toolkit that opens each path from the working directory."""

    ignores_channel = True

    def looks_up_ids(self, input: Input) -> bool:
        return True

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd())

    def claims(self, keys: list[str], audio: str | None) -> bool:
        others = (name for name in AUDIO_NAMES if name not in self.audio_names)
        return super().claims(keys, audio) and find_name(keys, others) is None

    def writer(self, destination: Destination) -> Writer:
        writer = JsonWriter(destination)
        writer.starts_at_working_directory = True
        return writer


class WeNet(ToolkitList):
    name = "wenet"
    order = 112
    audio_names = ("wav",)
    text_names = ("txt",)
    field_names = FIELD_NAMES | {"explicit_id": ("key",)}


class FunAsr(ToolkitList):
    name = "funasr"
    order = 113
    audio_names = ("source",)
    text_names = ("target",)
    field_names = FIELD_NAMES | {"explicit_id": ("key",)}


class PaddleSpeech(ToolkitList):
    name = "paddlespeech"
    order = 114
    audio_names = ("feat",)
    text_names = ("text",)
    field_names = FIELD_NAMES | {"explicit_id": ("utt",), "speaker": ("utt2spk",)}
