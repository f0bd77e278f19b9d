"""NeMo manifests: JSON Lines in which `offset` and `duration` select what is loaded.

NeMo has a classic loader and one that is built on Lhotse. A clean copy gives both the same rows.
"""

import functools
import json
import os
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import CHANNEL, RATE_NAMES
from corpuslint.formats.json_records import Malformed, Record, first_key, is_number, translation_in
from corpuslint.formats.paths import mapped
from corpuslint.formats.reading import SLACK_SECONDS, Dialect, Input, Parsed
from corpuslint.formats.tables.jsonl import JsonLines, JsonTable, JsonWriter, Pass
from corpuslint.formats.tables.table import NO_PATH
from corpuslint.formats.textfile import MAX_RECORD_BYTES
from corpuslint.formats.writers.base import Destination, NeedsLengths, Writer, Written
from corpuslint.formats.writers.carrying import carried_records
from corpuslint.formats.writers.exporter import Exporter
from corpuslint.schema.arrays import Array, Mask, flat, mask, numbers, present, replace_at, with_columns
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading

_AUDIO, _TEXT_FILE, _ANSWER = "audio_filepath", "text_filepath", "answer"
_CLASSIC_TEXTS = (_TEXT_FILE, "normalized_text")  # the Lhotse loader gives such a row no text
_PATH_ENDINGS = ("_filepath", "_filename", "rttm_file", "feature_file")
_LONGEST_JOINED = 255  # a relative path of this length is not joined to the manifest's folder


class _NeMoDialect(Dialect):
    working_directory: str | None = None  # of the check


def _found_at(written: str, input: Input, options: Reading, from_here_first: bool = False) -> str | None:
    """Returns the file in the manifest's folder, or else from the working directory."""
    if options.map_path or "\\" in written:
        written = mapped(pa.array([written]), options)[0].as_py()
    if "\0" in written:
        return None
    roots = [os.path.dirname(input.path), input.dialect_as(_NeMoDialect).working_directory or input.root]
    for root in (options.audio_root, *(reversed(roots) if from_here_first else roots), input.root):
        if root and os.path.isfile(path := os.path.join(root, os.path.expanduser(written))):
            folder, name = os.path.split(path)
            return os.path.join(os.path.realpath(folder) if ".." in folder else os.path.abspath(folder), name)
    return None


def _found_row_by_row(batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
    """The rows have the root where most files are. Those that may be elsewhere are looked for one by one."""
    roots = {os.path.dirname(input.path), os.getcwd()}
    listing = functools.cache(lambda root: set(os.listdir(root)) if os.access(root, os.R_OK) else set())

    def may_be_elsewhere(top: str) -> bool:
        return any(
            os.path.lexists(os.path.join(root, top)) if "/" in top else top in listing(root)
            for root in roots - {input.root}
        )

    def found(path: str, under_root: str) -> str:
        return _found_at(path, input, options) or (
            os.path.expanduser(path) if path[:2] == "~/" else under_root
        )

    for parsed in batches:
        rows = parsed.rows
        relative = mask(rows["relative"])
        if relative.any():
            written = flat(rows["id"])
            at_home = mask(pc.starts_with(written, "~"))
            doubtful = at_home
            if roots - {input.root} and not options.audio_root:
                tops = pc.extract_regex(written, r"^(?P<top>(?:\.\.?/)*[^/\x00]*)").field("top")
                elsewhere = list(filter(may_be_elsewhere, pc.unique(tops).drop_null().to_pylist()))
                doubtful = at_home | mask(pc.is_in(tops, pa.array(elsewhere, pa.string())))
            places = np.flatnonzero(doubtful & relative)
            paths = list(map(found, *(rows[name].take(places).to_pylist() for name in ("id", "audio"))))
            columns = {"audio": replace_at(rows["audio"], places, paths), "relative": relative & ~at_home}
            parsed = parsed._replace(rows=with_columns(rows, columns))
        yield parsed


def _text_in(written: Any, reading: Pass, line: int) -> str:
    """Reads the transcript that `text_filepath` names. NeMo deletes its line ends."""
    input, options = reading.input, reading.options
    path = isinstance(written, str) and _found_at(written, input, options, from_here_first=True)
    if not path:
        raise Malformed(f"Its text_filepath, {str(written)[:200]}, is no file.")
    if not os.path.isfile(written):
        reading.oddities.add("a text_filepath that does not start at the working directory", line)
    if os.path.getsize(path) > MAX_RECORD_BYTES:
        raise Malformed(f"{path} is over {MAX_RECORD_BYTES >> 20} MiB, the limit for a record.")
    try:
        with open(path, encoding="utf-8") as file:
            return file.read(MAX_RECORD_BYTES).replace("\n", "")
    except UnicodeDecodeError:
        raise Malformed(f"{path} is not UTF-8. Save it as that.", "invalid-encoding") from None
    except PermissionError:
        raise Malformed(f"Permission to read {path} is denied.") from None


class NeMo(JsonLines):
    name = "nemo"
    order = 110
    suffix: str | None = ".jsonl"
    holds_spans = needs_durations = duration_cuts = falls_back = ignores_channel = True
    audio_names = ("audio_filename", _AUDIO)
    text_names = ("text", *_CLASSIC_TEXTS, _ANSWER)
    trainer = "NeMo"
    own_columns: ClassVar = {"speaker": "speaker", "split": "split"} | dict.fromkeys(
        (*audio_names, "text", _TEXT_FILE, "duration", "offset", CHANNEL)
    )

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd())

    def text_choices(self, keys: list[str]) -> tuple[str, ...]:
        """Beside Canary's `answer`, a `text` may be the transcript of what it translates."""
        return (_ANSWER, *self.text_names[:-1]) if "target_lang" in keys else self.text_names

    def further_columns(self, table: JsonTable) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        if "target_lang" in table.keys:
            columns["translated_into"] = list(map(translation_in, table.records))
        if "_skipme" in table.keys:
            columns["skip_mark"] = [str(each) if each else None for each in table.values("_skipme")]
        return columns

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        input.note_dialect(_NeMoDialect(os.getcwd()))
        return _found_row_by_row(super().located(batches, input, options), input, options)

    def essentials(self, table: JsonTable, reading: Pass) -> tuple[Array, Array]:
        dialect = reading.dialect
        paths, texts = table.values(*dialect.audio), table.values(*dialect.text)
        has_lists = np.array([type(path) is list and bool(path) for path in paths], bool)
        for at in np.flatnonzero(has_lists | table.where(_TEXT_FILE)).tolist():
            try:
                if first_key(table.records[at], dialect.text) == _TEXT_FILE:
                    texts[at] = _text_in(texts[at], reading, int(table.lines[at]))
                if has_lists[at]:
                    paths[at] = _first_channel(paths[at], texts[at], table, at, reading)
            except Malformed as problem:
                table.refuse_row(at, problem.message, problem.rule)
        written, transcripts = table.checked_essentials(paths, texts)
        lacks_duration = table.valid() & ~table.where("duration", is_number)
        for what, rows in (
            ("a duration that is missing or not a number", lacks_duration),
            ("backslashes in paths", mask(pc.match_substring(written, "\\"))),
            *((f"{what}, in its Lhotse loader", rows) for what, rows in _only_classic(table, has_lists)),
        ):
            if rows.any():
                reading.oddities.add(what, table.first_line(rows))
        return written, transcripts

    def writer(self, destination: Destination) -> Writer:
        return (_Exporter if destination.is_export else OwnWriter)(destination)


def _only_classic(table: JsonTable, has_lists: Mask) -> Iterator[tuple[str, Mask]]:
    """Yields what only the classic loader reads, with the rows that have it."""
    if "audio_filename" in table.keys:
        names, paths = table.values("audio_filename"), table.values(_AUDIO)
        differs = [name not in (None, path) for name, path in zip(names, paths, strict=True)]
        yield "the key audio_filename", np.array(differs)
    for key in table.keys.intersection(_CLASSIC_TEXTS):
        yield f"{key} without text", table.where(key) & ~table.where("text") & ~table.where(_ANSWER)
    yield "a list for a path", has_lists
    for key in table.keys.intersection(RATE_NAMES):
        yield f"a {key} in quotes", table.where(key, lambda value: isinstance(value, str))
    if "offset" in table.keys:
        yield "an offset in quotes", table.where("offset", lambda value: isinstance(value, str))
        has_offset = table.where("offset", is_number)
        yield "a duration of 0 beside an offset", has_offset & (table.numbers("duration") == 0)


def has_misleading_rate(rows: pa.Table) -> Mask:
    """Given a rate, the Lhotse loader takes a row for a whole mono file of that rate and duration."""
    rate = numbers(rows["sample_rate"])
    seconds = numbers(rows["measured_samples"]) / rate
    return present(rows["declared_rate"]) & (
        (numbers(rows["start"]) > 0)
        | (numbers(rows["channels"]) > 1)
        | (abs(numbers(rows["declared_rate"]) - rate) > 0)
        | (abs(numbers(rows["declared_duration"]) - seconds) > SLACK_SECONDS)
    )


def _first_channel(paths: list[Any], text: Any, table: JsonTable, at: int, reading: Pass) -> Any:
    """NeMo stacks the files of a list as channels. Returns the first, and reports on the others."""
    if len(paths) == 1 or not isinstance(text, str | None):
        return paths[0]
    if not all(isinstance(path, str) and path for path in paths):
        raise Malformed(NO_PATH)
    input, options = reading.input, reading.options
    table.with_more_files.append(at)
    if options.to not in (None, NeMo.name):
        raise Malformed(
            f"It lists a file for each of {len(paths)} channels, which --to {options.to} cannot hold."
        )
    place: dict[str, Any] = {"position": at, "line": int(table.lines[at])}
    absent = [
        path for path in paths[1:] if options.depth != "manifest" and not _found_at(path, input, options)
    ]
    if absent:
        message = f"{absent[0]}, which it lists as a further channel: no such file."
        reading.problems.add("missing-audio", message, found=absent[0], **place)
    else:
        message = f"It lists a file for each of {len(paths)} channels, and only the first was checked."
        reading.problems.add("unchecked-audio", message, severity=WARNING, **place)
    return paths[0]


def whole_seconds(duration: float) -> float:
    """Rounds up, so that NeMo's int(duration * rate) loses no sample."""
    return round(duration + 5e-7, 6) if round(duration, 3) != duration else duration


class _NeMoWriter(NeedsLengths, JsonWriter):
    """NeMo reads a duration of 0 as "all of it" and filters by it as 0 s, so an unknown one is left out."""

    def about_unknown(self, rows: int) -> str:
        return f"NeMo cannot load the copy, as the duration of {rows:,} rows is unknown."


def _duration(seconds: float | None) -> Record:
    return {} if seconds is None else {"duration": whole_seconds(seconds)}


class OwnWriter(_NeMoWriter):
    def close(self) -> Written:
        written, key = super().close(), self.destination.options.reading.text_column
        if (key or first_key(dict.fromkeys(self.dialect.keys), self.dialect.text)) == _ANSWER:
            return written.noting(f"its text is under '{_ANSWER}', so NeMo needs text_field={_ANSWER}.")
        if key in (None, *NeMo.text_names):
            return written
        note = f"NeMo reads 'text', not '{key}'. Rename that key in the copy to train on it."
        return written._replace(notes=(*written.notes, note), loads=False)

    def changes(self, records: list[Record], rows: pa.Table, paths: Array) -> list[Record]:
        changes = super().changes(records, rows, _joinable(paths, rows))
        keys = {key for key in set[str]().union(*records) if key.endswith(_PATH_ENDINGS)}
        names = ("declared_duration", "length_seconds", "start", "transcript")
        times = zip(*(rows[name].to_pylist() for name in names), strict=True)
        for record, change, (declared, seconds, start, text) in zip(records, changes, times, strict=True):
            for key in keys.intersection(record).difference(change) if keys else ():
                change[key] = self._moved(record[key], key)
            audio = next(iter(change))
            if isinstance(record[audio], list) and len(record[audio]) > 1:
                change[audio] = [change[audio], *self._moved(record[audio][1:], audio)]
            if audio == "audio_filename":
                change[_AUDIO] = change[audio]
            lacks_text = first_key(record, self.dialect.text) in _CLASSIC_TEXTS
            if lacks_text or (_ANSWER in change and record.get("text") == record.get(_ANSWER, "")):
                change["text"] = text
            if not is_number(record.get("duration")) or record["duration"] <= 0:
                change |= {"duration": declared} if declared else _duration(seconds)
            if isinstance(record.get("offset"), str) or (start == 0 and "offset" not in record):
                change["offset"] = start
            change |= {key: None for key in RATE_NAMES if isinstance(record.get(key), str)}
        for at in np.flatnonzero(has_misleading_rate(rows)).tolist():
            changes[at] |= {key: None for key in RATE_NAMES if key in records[at]}
        return changes

    def text_key(self, record: Record) -> str:
        key = super().text_key(record)
        return "text" if key == _TEXT_FILE else key

    def _moved(self, written: Any, key: str) -> Any:
        """Returns another path of the record as the copy must have it. One that leads nowhere stays."""
        if isinstance(written, list):
            return [self._moved(each, key) if isinstance(each, str) else each for each in written]
        options = self.destination.options
        if not isinstance(written, str):
            return written
        self.will_look_for_files()
        path = _found_at(written, self.input, options.reading, from_here_first=key == _TEXT_FILE)
        style = options.outcome.output_paths
        # NeMo opens a text file from the working directory, never from the manifest's folder.
        if not path or key == _TEXT_FILE or style == "absolute" or (style == "keep" and written[0] in "/~"):
            return path or written
        return os.path.relpath(path, self.destination.final_folder)


def _joinable(paths: Array, rows: pa.Table) -> Array:
    """Makes those paths absolute that are too long for NeMo to join to the manifest's folder."""
    return pc.if_else(pc.less(pc.utf8_length(paths), _LONGEST_JOINED), paths, flat(rows["audio"]))


class _Exporter(Exporter, _NeMoWriter):
    def lines(self, rows: pa.Table, files: dict[str, Array] | None = None) -> list[str]:
        names = ["length_seconds", "transcript", "start", "speaker", "split", "language", "channels"]
        used = rows.select(names).to_pylist()
        paths, lines = _joinable(self.audio_paths(rows), rows).to_pylist(), []
        for row, path, others in zip(used, paths, carried_records(rows), strict=True):
            record = {_AUDIO: path, **_duration(row["length_seconds"]), "text": row["transcript"] or ""}
            optional = {"offset": row["start"], "speaker": row["speaker"], "split": row["split"]}
            record |= {key: value for key, value in optional.items() if value is not None}
            record |= dict.fromkeys(self.destination.required_keys, row["language"])
            if row["start"] or (row["channels"] or 1) > 1:  # as `has_misleading_rate` explains
                others = {key: value for key, value in others.items() if key not in RATE_NAMES}
            lines.append(json.dumps(record | others, ensure_ascii=False))
        return lines
