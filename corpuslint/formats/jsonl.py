"""JSON Lines: one object on each line, with common key names. Known dialects refine this."""

import functools
import json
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
    TEXT_NAMES,
    Oddities,
    find_name,
    name_among,
    note_choice,
)
from corpuslint.formats.json_records import (
    Malformed,
    Record,
    first_key,
    first_keys,
    is_json,
    is_one_document,
    label_in,
    number_in,
    parse_record,
    prediction_in,
    unreadable_json,
)
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.spans import CLOCK, NO_END, is_span, may_hold_span, may_select_audio
from corpuslint.formats.swapped import swapped_message, swapped_rows
from corpuslint.formats.textfile import Lines, TextFile
from corpuslint.formats.traits import Traits, traits_in_json
from corpuslint.formats.writing import Destination, FileWriter, Writer
from corpuslint.model.arrays import Array, from_tuples, holds_any, mask, only
from corpuslint.model.findings import WARNING
from corpuslint.settings.options import Reading

_TEXT, _NUMBER = pa.string(), pa.float64()
_FIELDS = pa.schema(
    {"line": pa.int64(), "id": _TEXT, "transcript": _TEXT, "speaker": _TEXT, "explicit_id": _TEXT,
     "split": _TEXT, "language": _TEXT, "pred_text": _TEXT, "offset": _NUMBER, "duration": _NUMBER,
     "rate": _NUMBER, "cells": pa.list_(_TEXT)}
)  # fmt: skip
_KEYS_KEPT = 1000
_AS_READ = ("line", "id", "transcript", "speaker", "explicit_id", "split", "language", "pred_text", "cells")


class Pass(NamedTuple):
    """One reading of a file, and what it has found wrong."""

    input: Input
    options: Reading
    problems: Problems
    oddities: Oddities
    named: tuple[str | None, ...]  # the keys of the speaker, id, split, language, prediction and rate
    with_more_files: list[int]  # lines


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
        input.dialect = {"audio": audio, "text": text, "keys": keys[:_KEYS_KEPT]}
        named = (
            *map(key_for, (self.speaker_names, self.id_names, ("split",))),
            *(name_among(keys, names) for names in (LANGUAGE_NAMES, PREDICTION_NAMES)),
            key_for(RATE_NAMES),
        )
        reading = Pass(input, options, Problems(input.given), Oddities(), named, [])
        return self.located(self._batches(reading, file), input, options)

    def audio_choices(self, keys: list[str]) -> tuple[str, ...]:
        return self.audio_names

    def claims(self, keys: list[str], audio: str | None) -> bool:
        return audio in self.audio_choices(keys)

    def _batches(self, reading: Pass, file: TextFile) -> Iterator[Parsed]:
        last_starts = functools.cache(lambda: self._last_starts(reading, file))
        for block in file.blocks():
            fields = from_tuples(_FIELDS, list(self._fields(block, reading)))
            if len(fields):
                yield Parsed(self._rows(fields, reading, last_starts), reading.problems.take())
        if file.bom and self.falls_back:
            reading.oddities.add("a byte order mark", 1)
        reading.oddities.report(file, reading.problems, self.trainer)
        yield Parsed(problems=reading.problems.take())

    def _fields(self, block: Lines, reading: Pass) -> Iterator[tuple[Any, ...]]:
        speaker_key, id_key, split_key, language_key, prediction_key, rate_key = reading.named
        if prediction_key in reading.input.dialect["text"]:  # --text-column chose it
            prediction_key = None
        filled = np.flatnonzero(mask(pc.not_equal(pc.utf8_trim_whitespace(block.texts), "")))
        lines = zip((block.first + filled).tolist(), block.texts.take(filled).to_pylist(), strict=True)
        harmless: set[str] = set()
        for position, (number, line) in enumerate(lines):
            try:
                if number in block.invalid:
                    raise Malformed(block.invalid[number], "invalid-encoding")
                record = parse_record(line, f"{reading.input.given}:{number}")
                path, text = self.essentials(record, reading, position, number)
                offset, duration, used = self._span(record)
            except Malformed as problem:
                reading.problems.add(
                    problem.rule, problem.message, position=position, line=number, found=line[:300]
                )
                yield (number, *[None] * (len(_FIELDS) - 1))
                continue
            if not harmless.issuperset(record):
                harmless.update(key for key in record if not (may_select_audio(key) or may_hold_span(key)))
                _note_unread(record, record.keys() - harmless - used, reading.input)
            yield (
                number, path, text, label_in(record, speaker_key), label_in(record, id_key),
                label_in(record, split_key), label_in(record, language_key) if language_key else None,
                prediction_in(record, prediction_key) if prediction_key else None, offset, duration,
                number_in(record.get(rate_key)) if rate_key else None, [line],
            )  # fmt: skip

    def essentials(self, record: Record, reading: Pass, position: int, line: int) -> tuple[str, str]:
        """The path and the transcript."""
        dialect = reading.input.dialect
        path = record.get(first_key(record, dialect["audio"]) or "")
        if isinstance(path, dict):  # as `datasets` exports it
            _note_unread(path, set(filter(may_select_audio, path)), reading.input)
            path = path.get("path")
        return checked_essentials(path, record.get(first_key(record, dialect["text"]) or ""))

    def _span(self, record: Record) -> tuple[float | None, float | None, set[str]]:
        """The offset, the duration, and the keys that gave the span."""
        if record.get("offset") is not None:
            if (offset := number_in(record["offset"])) is None:
                raise Malformed("Its offset is not a number of seconds.")
            return offset, number_in(record.get("duration")), {"offset"}
        if (
            not self.duration_cuts
            and "end" in record
            and (start := number_in(record.get("start"))) is not None
        ):
            end = number_in(record["end"])
            return start, number_in(record.get("duration")) if end is None else end - start, {"start", "end"}
        return None, number_in(record.get("duration")), set()

    def _last_starts(self, reading: Pass, file: TextFile) -> dict[str, float]:
        """For each audio file that has an offset on any line, the greatest."""
        starts: dict[str, float] = {}
        unheard = reading._replace(problems=Problems(""), oddities=Oddities(), with_more_files=[])
        for block in file.blocks():
            if holds_any(block.texts, ('"offset"',) if self.duration_cuts else ('"offset"', '"end"')):
                fields = from_tuples(_FIELDS, list(self._fields(block, unheard)))
                spans = fields.select(["id", "offset"]).drop_null().to_pydict()
                for path, offset in zip(*spans.values(), strict=True):
                    starts[path] = max(offset, starts.get(path, 0))
        return starts

    def _rows(self, fields: pa.Table, reading: Pass, last_starts: Callable[[], dict[str, float]]) -> pa.Table:
        input = reading.input
        offset, duration = (fields[name].to_numpy().astype(float) for name in ("offset", "duration"))
        input.has_spans |= not np.isnan(offset).all()
        faults = {
            position: swapped_message(input.dialect["audio"][-1], input.dialect["text"][0])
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
        # The first span of a recording often leaves out its offset of 0.
        if np.isnan(offset).any() and (spanned := last_starts()):
            is_spanned = [path in spanned for path in fields["id"].to_pylist()]
            offset = np.where(np.isnan(offset) & is_spanned, 0.0, offset)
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

    def writer(self, destination: Destination) -> Writer:
        return JsonWriter(destination)


def checked_essentials(path: Any, text: Any) -> tuple[str, str]:
    if not isinstance(path, str) or not path:
        raise Malformed(NO_PATH)
    if not isinstance(text, str | None):
        raise Malformed("Its transcript is not a JSON string. Put it in quotes.")
    return path, text or ""


def _note_unread(record: Record, keys: set[str], input: Input) -> None:
    for key in keys.difference(input.unread):
        value = record[key]
        is_time = number_in(value) is not None or (isinstance(value, str) and CLOCK.fullmatch(value))
        if is_span(value) or (is_time and may_select_audio(key)):
            input.note_unread(key)


class JsonWriter(FileWriter):
    """A line is written as it was read unless something in it must change."""

    _USED: tuple[str, ...] = ("cells", "transcript", "original_transcript", "redeclared", "declared_duration",
             "declared_rate", "duration", "start", "speaker", "split", "audio")  # fmt: skip

    def content(self, rows: pa.Table, files: dict[str, Array] | None = None) -> bytes:
        """`files` are new values for the keys that name files, the audio's first."""
        used = rows.select(self._USED).append_column(
            "path", next(iter(files.values())) if files else self.audio_paths(rows)
        )
        if files and len(files) > 1:
            used = used.append_column("files", pa.StructArray.from_arrays(list(files.values()), list(files)))
        return "".join(self.line(row) + "\n" for row in used.to_pylist()).encode()

    def line(self, row: Record) -> str:
        record = json.loads(row["cells"][0])
        changes = self.changes(record, row)
        if all(record.get(key) == value for key, value in changes.items()):
            return row["cells"][0]
        return json.dumps(record | changes, ensure_ascii=False)

    def changes(self, record: Record, row: Record) -> Record:
        dialect = self.input.dialect
        audio = str(first_key(record, dialect["audio"]))
        is_nested = isinstance(record[audio], dict)
        changes = {audio: record[audio] | {"path": row["path"]} if is_nested else row["path"]}
        changes |= {key: name for key, name in row.get("files", {}).items() if name}
        if row["original_transcript"] is not None:
            changes[self.text_key(record)] = row["transcript"]
        if row["redeclared"]:
            for key, column in (
                ("duration", "declared_duration"),
                (first_key(record, RATE_NAMES), "declared_rate"),
            ):
                if key and key in record and row[column] is not None:
                    changes[key] = row[column]
        return changes

    def text_key(self, record: Record) -> str:
        names = self.input.dialect["text"]
        return str(first_key(record, names) or names[0])
