"""JSON Lines: one object on each line, with common key names. Known dialects refine this."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    ID_NAMES,
    LANGUAGE_NAMES,
    NO_PATH,
    PREDICTION_NAMES,
    RATE_NAMES,
    SPEAKER_NAMES,
    SPLIT_NAMES,
    TEXT_NAMES,
    Oddities,
    find_name,
    name_among,
    note_choice,
)
from corpuslint.formats.json_blocks import (
    CHANNEL_NUMBER,
    FILLED,
    LABEL,
    NUMBER,
    Decoded,
    Key,
    can_name,
)
from corpuslint.formats.json_records import (
    JsonDialect,
    Malformed,
    Record,
    first_key,
    first_keys,
    first_records,
    is_json,
    is_one_document,
    label_in,
    number_in,
    parse_record,
    prediction_in,
    unreadable_json,
)
from corpuslint.formats.json_writer import JsonWriter
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.spans import (
    BAD_CHANNEL,
    CHANNEL,
    CLOCK,
    NO_END,
    NO_START,
    are_channels,
    is_span,
    may_hold_span,
    may_select_audio,
    names_a_channel,
)
from corpuslint.formats.swapped import swapped_message, swapped_rows
from corpuslint.formats.textfile import Lines, TextFile
from corpuslint.formats.traits import Traits, traits_in_json
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import (
    Mask,
    Positions,
    are_whitespace,
    from_tuples,
    holds_any,
    mask,
    only,
)
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading

_TEXT, _NUMBER = pa.string(), pa.float64()
_FIELDS = pa.schema(
    {"line": pa.int64(), "id": _TEXT, "transcript": _TEXT, "speaker": _TEXT, "explicit_id": _TEXT,
     "split": _TEXT, "language": _TEXT, "pred_text": _TEXT, "offset": _NUMBER, "duration": _NUMBER,
     "rate": _NUMBER, "channel": _NUMBER, "lacks_start": pa.bool_(), "cells": pa.list_(_TEXT)}
)  # fmt: skip
_KEYS_KEPT = 1000
_AS_READ = ("line", "id", "transcript", "speaker", "explicit_id", "split", "language", "pred_text", "cells")


class Pass(NamedTuple):
    """One reading of a file, and what it has found wrong."""

    input: Input
    dialect: JsonDialect
    options: Reading
    problems: Problems
    oddities: Oddities
    named: tuple[str | None, ...]  # the keys of the speaker, id, split, language, prediction and rate
    with_more_files: list[int]  # lines
    has_channels: bool  # a key that numbers them, and does not name broadcasters


class JsonLines(Format):
    name = "jsonl"
    order = 120
    audio_names: tuple[str, ...] = AUDIO_NAMES
    text_names: tuple[str, ...] = TEXT_NAMES
    id_names: tuple[str, ...] = ID_NAMES
    speaker_names: tuple[str, ...] = SPEAKER_NAMES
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
        text = (options.text_column,) if options.text_column else self.text_names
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
        prediction_key = name_among(keys, PREDICTION_NAMES)
        input.split_column = key_for(SPLIT_NAMES)
        named = (
            *map(key_for, (self.speaker_names, self.id_names, SPLIT_NAMES)),
            name_among(keys, LANGUAGE_NAMES),
            None if prediction_key in text else prediction_key,  # --text-column may have chosen it
            key_for(RATE_NAMES),
        )
        reading = Pass(
            input, dialect, options, Problems(input.given), Oddities(), named, [], _has_channels(file, keys)
        )
        return self.located(self._batches(reading, file), input, options)

    def audio_choices(self, keys: list[str]) -> tuple[str, ...]:
        return self.audio_names

    def claims(self, keys: list[str], audio: str | None) -> bool:
        return audio in self.audio_choices(keys)

    def _batches(self, reading: Pass, file: TextFile) -> Iterator[Parsed]:
        last_starts = functools.cache(lambda: self._last_starts(reading, file))
        for block in file.blocks():
            fields = self._fields(block, reading)
            if len(fields):
                yield Parsed(self._rows(fields, reading, last_starts), reading.problems.take())
        if file.bom and self.falls_back:
            reading.oddities.add("a byte order mark", 1)
        reading.oddities.report(file, reading.problems, self.trainer)
        yield Parsed(problems=reading.problems.take())

    def _fields(self, block: Lines, reading: Pass) -> pa.Table:
        filled = ~are_whitespace(block.texts)
        ordinary = self._ordinary_fields(block, filled, reading)
        rest = filled.copy()
        rest[ordinary["line"].to_numpy() - block.first] = False
        if not rest.any():
            return ordinary
        others = self._line_by_line(block, np.flatnonzero(rest), np.flatnonzero(rest[filled]), reading)
        return pa.concat_tables([ordinary, from_tuples(_FIELDS, list(others))]).sort_by("line")

    def _ordinary_fields(self, block: Lines, filled: Mask, reading: Pass) -> pa.Table:
        """Those of the lines about which `_line_by_line` would have nothing to say, and much sooner."""
        dialect = reading.dialect
        audio, text = (
            first_key(dict.fromkeys(dialect.keys), names) for names in (dialect.audio, dialect.text)
        )
        if not (audio and text and (keys := self.ordinary_keys(audio, text, reading))):
            return _FIELDS.empty_table()
        is_valid = ~np.isin(block.first + np.arange(len(filled)), list(block.invalid))
        found = Decoded(block.texts, filled & is_valid, keys)
        *labels, prediction, rate = reading.named
        offset, duration = found.column("offset", _NUMBER), found.column("duration", _NUMBER)
        if "end" in keys and keys["end"].required:
            offset = found.column("start", _NUMBER)
            duration = pc.subtract(found.column("end", _NUMBER), offset)
        columns = [
            block.first + found.rows, found.column(audio, _TEXT), found.column(text, _TEXT),
            *map(found.labels, labels), found.column(prediction, _TEXT), offset, duration,
            found.column(rate, _NUMBER), found.column(CHANNEL if reading.has_channels else None, _NUMBER),
            pa.nulls(len(found.lines), pa.bool_()),
            pa.ListArray.from_arrays(np.arange(len(found.lines) + 1, dtype=np.int32), found.lines),
        ]  # fmt: skip
        fields = pa.table(columns, schema=_FIELDS)
        odd = self.first_oddities(fields)
        return fields.take(np.delete(np.arange(len(fields)), odd)) if odd else fields

    def ordinary_keys(self, audio: str, text: str, reading: Pass) -> dict[str, Key] | None:
        """What an ordinary line has. None if every line needs a closer look."""
        *labels, prediction, rate = reading.named
        number, present, unread = Key(NUMBER | None), reading.dialect.keys, reading.input.unread
        roles = [(audio, Key(FILLED, True)), (text, Key(str, True)), (prediction, Key(str | None))]
        roles += [(rate, number), ("duration", number), *((key, Key(LABEL)) for key in labels)]
        keys = {key: kind for key, kind in roles if key}
        if len(keys) < sum(bool(key) for key, _ in roles) or any(
            _may_select(key) or not can_name(key) for key in keys
        ):
            return None
        keys["offset"] = Key(NUMBER)
        if reading.has_channels:
            keys[CHANNEL] = Key(CHANNEL_NUMBER | None)
        if not self.duration_cuts:
            has_ends = {"start", "end"} <= set(present) and "offset" not in present
            keys |= dict.fromkeys(("start", "end"), Key(NUMBER, True) if has_ends else Key(None))
            if has_ends:
                del keys["offset"]
        others = filter(can_name, present)
        return {key: Key(None if _may_select(key) and key not in unread else Any) for key in others} | keys

    def first_oddities(self, fields: pa.Table) -> list[int]:
        """Of lines with ordinary keys, the first to show each oddity that `essentials` notes."""
        return []

    def _line_by_line(
        self, block: Lines, rows: Positions, positions: Positions, reading: Pass
    ) -> Iterator[tuple[Any, ...]]:
        """`positions` count only the lines that are not blank."""
        speaker_key, id_key, split_key, language_key, prediction_key, rate_key = reading.named
        numbers, lines = (block.first + rows).tolist(), block.texts.take(rows).to_pylist()
        harmless: set[str] = set()
        for position, number, line in zip(positions.tolist(), numbers, lines, strict=True):
            try:
                if number in block.invalid:
                    raise Malformed(block.invalid[number], "invalid-encoding")
                record = parse_record(line, f"{reading.input.given}:{number}")
                path, text = self.essentials(record, reading, position, number)
                offset, duration, used = self._span(record, reading)
                channel = _channel_in(record) if reading.has_channels else None
            except Malformed as problem:
                reading.problems.add(
                    problem.rule, problem.message, position=position, line=number, found=line[:300]
                )
                yield (number, *[None] * (len(_FIELDS) - 1))
                continue
            if not harmless.issuperset(record):
                harmless.update(key for key in record if not _may_select(key))
                used |= {CHANNEL} if reading.has_channels else set()
                _note_unread(record, record.keys() - harmless - used, reading.input)
            yield (
                number, path, text, label_in(record, speaker_key), label_in(record, id_key),
                label_in(record, split_key), label_in(record, language_key) if language_key else None,
                prediction_in(record, prediction_key) if prediction_key else None, offset, duration,
                number_in(record.get(rate_key)) if rate_key else None, channel,
                offset is None and "offset" in record, [line],
            )  # fmt: skip

    def essentials(self, record: Record, reading: Pass, position: int, line: int) -> tuple[str, str]:
        """The path and the transcript."""
        dialect = reading.dialect
        path = record.get(first_key(record, dialect.audio) or "")
        if isinstance(path, dict):  # as `datasets` exports it
            _note_unread(path, set(filter(may_select_audio, path)), reading.input)
            path = path.get("path")
        return checked_essentials(path, record.get(first_key(record, dialect.text) or ""))

    def _span(self, record: Record, reading: Pass) -> tuple[float | None, float | None, set[str]]:
        """The offset, the duration, and the keys that gave the span."""
        if record.get("offset") is not None:
            if (offset := number_in(record["offset"])) is None:
                raise Malformed("Its offset is not a number of seconds.")
            return offset, number_in(record.get("duration")), {"offset"}
        if not self.duration_cuts and "end" in record:
            start, end = number_in(written := record.get("start")), number_in(record["end"])
            if start is not None:
                duration = number_in(record.get("duration")) if end is None else end - start
                return start, duration, {"start", "end"}
            is_a_span = "start" in record or "start" in reading.dialect.keys
            if end is not None and is_a_span and not _is_time(written):
                raise Malformed(NO_START.format(end=end))
        return None, number_in(record.get("duration")), set()

    def _last_starts(self, reading: Pass, file: TextFile) -> dict[str, float]:
        """For each audio file that has an offset on any line, the greatest."""
        starts: dict[str, float] = {}
        unheard = reading._replace(problems=Problems(""), oddities=Oddities(), with_more_files=[])
        for block in file.blocks():
            if holds_any(block.texts, ('"offset"',) if self.duration_cuts else ('"offset"', '"end"')):
                fields = self._fields(block, unheard)
                spans = fields.select(["id", "offset"]).drop_null().to_pydict()
                for path, offset in zip(*spans.values(), strict=True):
                    starts[path] = max(offset, starts.get(path, 0))
        return starts

    def _rows(self, fields: pa.Table, reading: Pass, last_starts: Callable[[], dict[str, float]]) -> pa.Table:
        input = reading.input
        offset, duration = (fields[name].to_numpy().astype(float) for name in ("offset", "duration"))
        input.has_spans |= not np.isnan(offset).all()
        faults = {
            position: swapped_message(reading.dialect.audio[-1], reading.dialect.text[0])
            for position in np.flatnonzero(swapped_rows(fields["id"], fields["transcript"])).tolist()
        }
        for position in np.flatnonzero(~np.isnan(offset) & ~(duration > 0)).tolist():
            if offset[position] or last_starts()[fields["id"][position].as_py()]:
                message = NO_END.format(start=offset[position], what="duration above 0")
                if duration[position] == 0 and self.duration_cuts:  # which is how NeMo is asked for that
                    line = fields["line"][position].as_py()
                    reading.problems.add(
                        "malformed-row", message, severity=WARNING, position=position, line=line
                    )
                else:
                    faults.setdefault(position, message)
        # The first span of a recording often leaves out its offset of 0. A null is a value that was lost.
        lacks_start = mask(fields["lacks_start"])
        if np.isnan(offset).any() and (spanned := last_starts()):
            is_spanned = [path in spanned for path in fields["id"].to_pylist()]
            offset = np.where(np.isnan(offset) & is_spanned & ~lacks_start, 0.0, offset)
        whole = np.isnan(offset)
        length = np.where(duration > 0, duration, 0.0)  # NeMo reads to the end for 0
        columns = {name: fields[name] for name in _AS_READ} | {
            "audio": fields["id"],
            "start": offset,
            "end": np.where(length > 0, offset + length, np.nan),
            "length": np.where(whole, np.nan, length),
            "cut": np.where(whole & (length > 0) & self.duration_cuts, length, np.nan),
            "declared_duration": np.where(duration == 0, np.nan, duration),
            "declared_rate": fields["rate"].to_numpy().astype(float),
            "channel": fields["channel"].to_numpy().astype(float),
            "unplaced_length": np.where(lacks_start & (length > 0), length, np.nan),
        }
        if reading.with_more_files:
            columns["has_more_files"] = np.isin(fields["line"].to_numpy(), reading.with_more_files)
            reading.with_more_files.clear()
        for position, message in sorted(faults.items()):
            line, (record,) = (fields[name][position].as_py() for name in ("line", "cells"))
            reading.problems.add("malformed-row", message, position=position, line=line, found=record[:300])
        if faults:
            sound = ~np.isin(np.arange(len(fields)), list(faults))
            columns |= {name: only(sound, columns[name]) for name in ("audio", "transcript", "cells")}
        return self.rows(len(fields), columns)

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        return traits_in_json(pc.list_element(rows["cells"], 0))

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        dialect = input.dialect_as(JsonDialect)

        def others(record: Record) -> Record:
            used = [first_key(record, dialect.audio), first_key(record, dialect.text)]
            used += ["offset"] * self.duration_cuts
            return {key: value for key, value in record.items() if key not in used}

        return in_records(map(others, parsed_records(pc.list_element(rows["cells"], 0))))

    def writer(self, destination: Destination) -> Writer:
        return JsonWriter(destination)


def checked_essentials(path: Any, text: Any) -> tuple[str, str]:
    if not isinstance(path, str) or not path:
        raise Malformed(NO_PATH)
    if not isinstance(text, str | None):
        raise Malformed("Its transcript is not a JSON string. Put it in quotes.")
    return path, text or ""


def _has_channels(file: TextFile, keys: list[str]) -> bool:
    return CHANNEL in keys and any(number_in(each.get(CHANNEL)) is not None for each in first_records(file))


def _channel_in(record: Record) -> float | None:
    if (value := record.get(CHANNEL)) in (None, ""):
        return None
    if (channel := number_in(value)) is None or not are_channels(channel):
        raise Malformed(BAD_CHANNEL.format(value=value))
    return channel


def _is_time(value: Any) -> bool:
    return number_in(value) is not None or (isinstance(value, str) and bool(CLOCK.fullmatch(value)))


def _may_select(key: str) -> bool:
    return may_select_audio(key) or may_hold_span(key)


def _note_unread(record: Record, keys: set[str], input: Input) -> None:
    for key in keys.difference(input.unread):
        value = record[key]
        selects = _is_time(value) or (CHANNEL in key.lower() and names_a_channel(value))
        if is_span(value) or (selects and may_select_audio(key)):
            input.note_unread(key)
