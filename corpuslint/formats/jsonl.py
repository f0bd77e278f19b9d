"""JSON Lines: one object on each line, with common key names."""

import functools
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.fields import (
    AUDIO_NAMES,
    ID_NAMES,
    NO_PATH,
    RATE_NAMES,
    SPEAKER_NAMES,
    TEXT_NAMES,
    Oddities,
    missing_column,
    note_choice,
)
from corpuslint.formats.paths import with_absolute_paths
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.textfile import Lines, TextFile
from corpuslint.formats.writing import Destination, FileWriter, Writer
from corpuslint.model.arrays import from_tuples, holds_any
from corpuslint.settings.options import Reading

MAX_NESTING = 64
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_TEXT, _NUMBER = pa.string(), pa.float64()
_FIELDS = pa.schema(
    {"line": pa.int64(), "id": _TEXT, "transcript": _TEXT, "speaker": _TEXT, "explicit_id": _TEXT,
     "offset": _NUMBER, "duration": _NUMBER, "rate": _NUMBER, "cells": pa.list_(_TEXT)}
)  # fmt: skip
Record = dict[str, Any]


class _Malformed(Exception):
    def __init__(self, message: str, rule: str = "malformed-row") -> None:
        self.message, self.rule = message, rule


def is_json(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head(50) if line.strip()]
    return bool(lines) and (
        bool(re.match(r'\{|\[\s*([\[{"\]]|$)', lines[0]))
        or 2 * sum(line[0] == "{" for line in lines) >= len(lines)
    )


def first_key(record: Record, names: tuple[str, ...]) -> str | None:
    for name in names:
        if name in record:
            return name
    return None


def _parse(line: str, place: str) -> Record:
    if line.count("[") + line.count("{") > MAX_NESTING:
        steps = (1 if mark in "[{" else -1 for mark in re.findall(r"[\[\]{}]", _STRING.sub("", line)))
        if max(itertools.accumulate(steps), default=0) > MAX_NESTING:
            raise UsageError(f"{place}: this JSON is nested over {MAX_NESTING} deep, the limit for a record.")
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise _Malformed(
                f"More follows the object, at column {error.colno}. Put each on its own line."
            ) from None
        raise _Malformed(
            f"It is not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}."
        ) from None
    except ValueError:
        raise _Malformed("It holds a number too long to read.") from None
    if not isinstance(record, dict):
        raise _Malformed("It is not a JSON object.")
    if ("\\ud" in line or "\\uD" in line) and _LONE_SURROGATE.search(json.dumps(record, ensure_ascii=False)):
        raise _Malformed("It escapes half of a surrogate pair, which is no character.", "invalid-encoding")
    return record


def _first_records(file: TextFile) -> list[Record]:
    records = []
    for number, line in enumerate(file.head(200), 1):
        try:
            records.append(_parse(line, f"{file.shown}:{number}"))
        except _Malformed:
            continue
    return records


def unreadable_json(file: TextFile, options: Reading) -> UsageError:
    keys = list(dict.fromkeys(key for record in _first_records(file) for key in record))
    if keys and not _is_one_document(file):
        return missing_column(file.shown, keys, options, "key")
    kind = "one JSON document (pretty-printed, or an array)" if _is_one_document(file) else "not valid JSON"
    return UsageError(
        f"{file.shown} is {kind}, not JSON Lines. Write one object on each line, as `jq -c '.[]'` does."
    )


def _is_one_document(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head(50) if line.strip()]
    objects = sum(line[0] == "{" and line[-1] == "}" for line in lines)
    opens = lines[0].startswith("[") or lines[0] == "{" or (len(lines) > 1 and lines[1].startswith('"'))
    return opens and 2 * objects < len(lines)


def _number(value: Any) -> float | None:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 1e12 else None


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _label(record: Record, key: str | None) -> str | None:
    value = record.get(key) if key else None
    return str(value) if isinstance(value, str | int) and value != "" else None


class JsonLines(Format):
    name = "jsonl"
    order = 120
    audio_names: tuple[str, ...] = AUDIO_NAMES
    text_names: tuple[str, ...] = TEXT_NAMES
    trainer: str | None = None
    duration_cuts = False

    def folders(self) -> tuple[str, ...]:
        return ("",)

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        file = candidate.text
        if not is_json(file):
            return None
        if _is_one_document(file):
            raise unreadable_json(file, options)
        keys = dict.fromkeys(key for record in _first_records(file) for key in record)
        audio = (options.audio_column,) if options.audio_column else self.audio_names
        text = (options.text_column,) if options.text_column else self.text_names
        audio_key, text_key = first_key(keys, audio), first_key(keys, text)
        if type(self) is not JsonLines and (audio_key not in self.audio_names or not text_key):
            return None
        if not audio_key or not text_key:
            raise unreadable_json(file, options)
        if self.trainer is None:  # only a trainer's own fallbacks may differ from row to row
            audio, text = (audio_key,), (text_key,)
            if not options.text_column:
                note_choice(input, list(keys), list(keys).index(text_key), TEXT_NAMES, "--text-column")
        input.dialect = {"audio": audio, "text": text}
        named = (first_key(keys, SPEAKER_NAMES), first_key(keys, ID_NAMES), first_key(keys, RATE_NAMES))
        return with_absolute_paths(self._batches(input, file, named), input, options, self.folders())

    def _batches(self, input: Input, file: TextFile, named: tuple[str | None, ...]) -> Iterator[Parsed]:
        problems, oddities = Problems(input.given), Oddities()
        spanned_files = functools.cache(lambda: self._spanned_files(input, file))
        for block in file.blocks():
            fields = from_tuples(_FIELDS, list(self._fields(block, input, named, problems, oddities)))
            if len(fields):
                yield Parsed(self._rows(fields, input, spanned_files), problems.take())
        if file.bom:
            oddities.add("a byte order mark", 1)
        oddities.report(file, problems, self.trainer)
        yield Parsed(problems=problems.take())

    def _fields(
        self,
        block: Lines,
        input: Input,
        named: tuple[str | None, ...],
        problems: Problems,
        oddities: Oddities,
    ) -> Iterator[tuple[Any, ...]]:
        speaker_key, id_key, rate_key = named
        lines = (
            (number, line) for number, line in enumerate(block.texts.to_pylist(), block.first) if line.strip()
        )
        for position, (number, line) in enumerate(lines):
            try:
                if number in block.invalid:
                    raise _Malformed(block.invalid[number], "invalid-encoding")
                record = _parse(line, f"{input.given}:{number}")
                path, text, offset = _essentials(record, input)
            except _Malformed as problem:
                problems.add(problem.rule, problem.message, position=position, line=number, found=line[:300])
                yield (number, *[None] * (len(_FIELDS) - 1))
                continue
            duration = record.get("duration")
            if not self.duration_cuts and offset is None and "end" in record:
                offset, end = _number(record.get("start")), _number(record["end"])
                duration = duration if offset is None or end is None else end - offset
            if not is_number(duration):
                oddities.add("a duration that is missing or not a number", number)
            if "\\" in path:
                oddities.add("backslashes in paths", number)
            yield (
                number, path, text, _label(record, speaker_key), _label(record, id_key), offset,
                _number(duration), _number(record.get(rate_key)) if rate_key else None, [line],
            )  # fmt: skip

    def _spanned_files(self, input: Input, file: TextFile) -> set[str]:
        """The audio files that have an offset on any line."""
        paths: set[str] = set()
        for block in file.blocks():
            if holds_any(block.texts, ('"offset"',) if self.duration_cuts else ('"offset"', '"end"')):
                unnamed = (None, None, None)
                fields = from_tuples(
                    _FIELDS, list(self._fields(block, input, unnamed, Problems(""), Oddities()))
                )
                paths.update(fields["id"].filter(fields["offset"].is_valid()).to_pylist())
        return paths

    def _rows(self, fields: pa.Table, input: Input, spanned_files: Callable[[], set[str]]) -> pa.Table:
        offset, duration = (fields[name].to_numpy().astype(float) for name in ("offset", "duration"))
        input.has_spans |= not np.isnan(offset).all()
        # The first span of a recording often leaves out its offset of 0.
        if np.isnan(offset).any() and (spanned := spanned_files()):
            is_spanned = [path in spanned for path in fields["id"].to_pylist()]
            offset = np.where(np.isnan(offset) & is_spanned, 0.0, offset)
        whole = np.isnan(offset)
        length = np.where(duration > 0, duration, 0.0)  # NeMo reads to the end for 0
        columns = {
            name: fields[name] for name in ("line", "id", "transcript", "speaker", "explicit_id", "cells")
        }
        columns |= {
            "start": offset,
            "end": np.where(length > 0, offset + length, np.nan),
            "length": np.where(whole, np.nan, length),
            "cut": np.where(whole & (length > 0) & self.duration_cuts, length, np.nan),
            "declared_duration": np.where(duration == 0, np.nan, duration),
            "declared_rate": fields["rate"].to_numpy().astype(float),
        }
        return self.rows(len(fields), columns | {"audio": fields["id"]})

    def writer(self, destination: Destination) -> Writer:
        return JsonWriter(destination)


def _essentials(record: Record, input: Input) -> tuple[str, str, float | None]:
    path = record.get(first_key(record, input.dialect["audio"]) or "")
    text = record.get(first_key(record, input.dialect["text"]) or "")
    offset = _number(record["offset"]) if record.get("offset") is not None else None
    if not isinstance(path, str) or not path:
        raise _Malformed(NO_PATH)
    if not isinstance(text, str | None):
        raise _Malformed("Its transcript is not a JSON string. Put it in quotes.")
    if offset is None and record.get("offset") is not None:
        raise _Malformed("Its offset is not a number of seconds.")
    return path, text or "", offset


class JsonWriter(FileWriter):
    """A line is written as it was read unless something in it must change."""

    _USED = ("cells", "transcript", "original_transcript", "redeclared", "declared_duration",
             "declared_rate", "duration", "start", "speaker")  # fmt: skip

    def content(self, rows: pa.Table) -> bytes:
        used = rows.select(self._USED).append_column("path", self.audio_paths(rows))
        return "".join(self.line(row) + "\n" for row in used.to_pylist()).encode()

    def line(self, row: Record) -> str:
        record = json.loads(row["cells"][0])
        changes = self.changes(record, row)
        if all(record.get(key) == value for key, value in changes.items()):
            return row["cells"][0]
        return json.dumps(record | changes, ensure_ascii=False)

    def changes(self, record: Record, row: Record) -> Record:
        changes = {str(first_key(record, self.input.dialect["audio"])): row["path"]}
        if row["original_transcript"] is not None:
            changes[first_key(record, self.input.dialect["text"]) or self.input.dialect["text"][0]] = row[
                "transcript"
            ]
        if row["redeclared"]:
            for key, column in (
                ("duration", "declared_duration"),
                (first_key(record, RATE_NAMES), "declared_rate"),
            ):
                if key and key in record and row[column] is not None:
                    changes[key] = row[column]
        return changes
