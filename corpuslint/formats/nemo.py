"""NeMo manifests: JSON Lines in which `offset` and `duration` select what is loaded."""

import json
import os
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_blocks import Key
from corpuslint.formats.json_records import Malformed, Record, first_key, is_number
from corpuslint.formats.json_writer import JsonWriter
from corpuslint.formats.jsonl import JsonLines, Pass, checked_essentials
from corpuslint.formats.nemo_paths import LONGEST_JOINED, NeMoDialect, found_at, found_row_by_row, text_in
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.carrying import carried_records
from corpuslint.schema.arrays import Array, flat, holds_any, mask, present
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading

_TEXT_FILE = "text_filepath"
_PATH_ENDINGS = ("_filepath", "_filename", "rttm_file", "feature_file")


class NeMo(JsonLines):
    name = "nemo"
    order = 110
    suffix: str | None = ".jsonl"
    holds_spans = needs_durations = duration_cuts = falls_back = ignores_channel = True
    audio_names = ("audio_filename", "audio_filepath")
    text_names = ("text", _TEXT_FILE, "normalized_text")
    trainer = "NeMo"
    own_columns: ClassVar = {"speaker": "speaker", "split": "split"} | dict.fromkeys(
        (*audio_names, "text", _TEXT_FILE, "duration", "offset")
    )

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd())

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        input.note_dialect(NeMoDialect(os.getcwd()))
        return found_row_by_row(super().located(batches, input, options), input, options)

    def essentials(self, record: Record, reading: Pass, position: int, line: int) -> tuple[str, str]:
        dialect = reading.dialect
        path, text_key = (
            record.get(first_key(record, dialect.audio) or ""),
            first_key(record, dialect.text),
        )
        text = record.get(text_key or "")
        if text_key == _TEXT_FILE:
            text = text_in(text, reading, line)
        if isinstance(path, list) and path:
            for each in path:
                checked_essentials(each, text)
            _report_other_channels(path[1:], reading, position, line)
            path = path[0]
        path, text = checked_essentials(path, text)
        if not is_number(record.get("duration")):
            reading.oddities.add("a duration that is missing or not a number", line)
        if "\\" in path:
            reading.oddities.add("backslashes in paths", line)
        return path, text

    def ordinary_keys(self, audio: str, text: str, reading: Pass) -> dict[str, Key] | None:
        return None if text == _TEXT_FILE else super().ordinary_keys(audio, text, reading)

    def first_oddities(self, fields: pa.Table) -> list[int]:
        odd = [~present(fields["duration"])]
        if holds_any(fields["id"], "\\"):
            odd.append(mask(pc.match_substring(fields["id"], "\\")))
        return [int(np.argmax(rows)) for rows in odd if rows.any()]

    def writer(self, destination: Destination) -> Writer:
        return (OwnWriter if destination.input.format == self.name else _Exporter)(destination)


def _report_other_channels(paths: list[str], reading: Pass, position: int, line: int) -> None:
    """NeMo stacks the files of a list as channels."""
    if not paths:
        return
    input, options = reading.input, reading.options
    reading.with_more_files.append(line)
    if options.to not in (None, NeMo.name):
        raise Malformed(
            f"It lists a file for each of {len(paths) + 1} channels, which --to {options.to} cannot hold."
        )
    place: dict[str, Any] = {"position": position, "line": line}
    absent = [path for path in paths if options.depth != "manifest" and not found_at(path, input, options)]
    if absent:
        message = f"{absent[0]}, which it lists as a further channel: no such file."
        reading.problems.add("missing-audio", message, found=absent[0], **place)
    else:
        message = f"It lists a file for each of {len(paths) + 1} channels, and only the first was checked."
        reading.problems.add("unchecked-audio", message, severity=WARNING, **place)


def whole_seconds(duration: float) -> float:
    """Rounded up, so that NeMo's int(duration * rate) loses no sample."""
    return round(duration + 5e-7, 6) if round(duration, 3) != duration else duration


class _NeMoWriter(JsonWriter):
    """NeMo reads a duration of 0 as "all of it" and filters by it as 0 s, so an unknown one is left out."""

    _unknown = 0

    def render(self, rows: Any) -> Any:
        return super().render(rows), rows["length_seconds"].null_count

    def append(self, rendered: Any) -> None:
        super().append(rendered[0])
        self._unknown += rendered[1]

    def close(self) -> Written:
        if not self._unknown:
            return Written()
        note = (
            f"NeMo cannot load the copy, as the duration of {self._unknown:,} rows is unknown. --depth header"
            " measures it."
        )
        return Written(False, (note,))


def _duration(seconds: float | None) -> Record:
    return {} if seconds is None else {"duration": whole_seconds(seconds)}


class OwnWriter(_NeMoWriter):
    def close(self) -> Written:
        written, key = super().close(), self.destination.options.reading.text_column
        if key in (None, *NeMo.text_names):
            return written
        note = f"NeMo reads 'text', not '{key}'. Rename that key in the copy to train on it."
        return written._replace(notes=(*written.notes, note), loads=False)

    def changes(self, records: list[Record], rows: pa.Table, paths: Array) -> list[Record]:
        changes = super().changes(records, rows, _joinable(paths, rows))
        keys = {key for key in set[str]().union(*records) if key.endswith(_PATH_ENDINGS)}
        times = zip(
            *(rows[name].to_pylist() for name in ("declared_duration", "length_seconds", "start")),
            strict=True,
        )
        for record, change, (declared, seconds, start) in zip(records, changes, times, strict=True):
            for key in keys.intersection(record).difference(change) if keys else ():
                change[key] = self._moved(record[key], key)
            audio = next(iter(change))
            if isinstance(record[audio], list):
                change[audio] = [change[audio], *self._moved(record[audio][1:], audio)]
            if not is_number(record.get("duration")) or record["duration"] <= 0:
                change |= {"duration": declared} if declared else _duration(seconds)
            if isinstance(record.get("offset"), str):
                change["offset"] = start
        return changes

    def text_key(self, record: Record) -> str:
        key = super().text_key(record)
        return "text" if key == _TEXT_FILE else key

    def _moved(self, written: Any, key: str) -> Any:
        """Another path of the record, as the copy must have it. One that leads nowhere stays as it is."""
        if isinstance(written, list):
            return [self._moved(each, key) if isinstance(each, str) else each for each in written]
        options = self.destination.options
        if not isinstance(written, str):
            return written
        self.will_look_for_files()
        path = found_at(written, self.input, options.reading, from_here_first=key == _TEXT_FILE)
        style = options.outcome.output_paths
        # NeMo opens a text file from the working directory, never from the manifest's folder.
        if not path or key == _TEXT_FILE or style == "absolute" or (style == "keep" and written[0] in "/~"):
            return path or written
        return os.path.relpath(path, self.destination.final_folder)


def _joinable(paths: Array, rows: pa.Table) -> Array:
    """Makes those paths absolute that are too long for NeMo to join to the manifest's folder."""
    return pc.if_else(pc.less(pc.utf8_length(paths), LONGEST_JOINED), paths, flat(rows["audio"]))


class _Exporter(_NeMoWriter):
    def lines(self, rows: pa.Table, files: dict[str, Array] | None = None) -> list[str]:
        used = rows.select(["length_seconds", "transcript", "start", "speaker", "split"]).to_pylist()
        paths, lines = _joinable(self.audio_paths(rows), rows).to_pylist(), []
        for row, path, others in zip(used, paths, carried_records(rows), strict=True):
            record = {
                "audio_filepath": path,
                **_duration(row["length_seconds"]),
                "text": row["transcript"] or "",
            }
            optional = {"offset": row["start"], "speaker": row["speaker"], "split": row["split"]}
            record |= {key: value for key, value in optional.items() if value is not None}
            lines.append(json.dumps(record | others, ensure_ascii=False))
        return lines
