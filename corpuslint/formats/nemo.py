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
from corpuslint.formats.json_values import Values
from corpuslint.formats.json_writer import JsonWriter
from corpuslint.formats.jsonl import JsonLines, Pass, checked_essentials
from corpuslint.formats.nemo_paths import LONGEST_JOINED, NeMoDialect, found_at, found_row_by_row, text_in
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.carrying import carried_records
from corpuslint.schema.arrays import Array, Mask, holds_any, map_distinct, mask, present
from corpuslint.schema.findings import WARNING
from corpuslint.settings.options import Reading

_TEXT_FILE = "text_filepath"
_PATH_ENDINGS = ("_filepath", "_filename", "rttm_file", "feature_file")
_ABOVE_ZERO = r"^([1-9]\d{0,9}(\.\d+)?|0\.0{0,9}[1-9]\d*)$"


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
        return (OwnWriter if destination.input.format == self.name else _ConvertingWriter)(destination)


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

    _USED = (*JsonWriter._USED, "length_seconds")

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

    @staticmethod
    def duration(row: Record) -> Record:
        return {} if row["length_seconds"] is None else {"duration": whole_seconds(row["length_seconds"])}


class OwnWriter(_NeMoWriter):
    def close(self) -> Written:
        written, key = super().close(), self.destination.options.reading.text_column
        if key in (None, *NeMo.text_names):
            return written
        note = f"NeMo reads 'text', not '{key}'. Rename that key in the copy to train on it."
        return written._replace(notes=(*written.notes, note), loads=False)

    def changes(self, record: Record, row: Record) -> Record:
        audio = str(first_key(record, self.dialect.audio))
        changes = {
            key: self._moved(value, key)
            for key, value in record.items()
            if key.endswith(_PATH_ENDINGS) and (key != audio or isinstance(value, list))
        }
        others = changes.get(audio)
        changes |= super().changes(record, row)
        if len(changes[audio]) >= LONGEST_JOINED:
            changes[audio] = row["audio"]
        if others:
            changes[audio] = [changes[audio], *others[1:]]
        if not is_number(record.get("duration")) or not record["duration"] > 0:
            changes |= (
                {"duration": row["declared_duration"]} if row["declared_duration"] else self.duration(row)
            )
        if isinstance(record.get("offset"), str):
            changes["offset"] = row["start"]
        return changes

    def are_ordinary(self, values: Values, audio: str, rows: pa.Table) -> Mask:
        if any(key.endswith(_PATH_ENDINGS) and key != audio for key in values):
            return np.zeros(len(rows), bool)
        ordinary = super().are_ordinary(values, audio, rows)
        ordinary &= mask(pc.less(pc.utf8_length(rows["path"]), LONGEST_JOINED))
        if "offset" in values:
            ordinary &= ~mask(pc.starts_with(values["offset"], '"'))
        if "duration" in values:
            return ordinary & mask(pc.match_substring_regex(values["duration"], _ABOVE_ZERO))
        return ordinary & present(rows["length_seconds"]) & ~present(rows["declared_duration"])

    def additions(self, values: Values, rows: pa.Table) -> dict[str, pa.Array]:
        if "duration" in values:
            return {}
        return {
            "duration": map_distinct(rows["length_seconds"], lambda seconds: repr(whole_seconds(seconds)))
        }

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


class _ConvertingWriter(_NeMoWriter):
    def content(self, rows: pa.Table, files: dict[str, Array] | None = None) -> bytes:
        used = rows.select(self._USED).drop_columns("cells").append_column("path", self.audio_paths(rows))
        records = (
            self._record(row) | others
            for row, others in zip(used.to_pylist(), carried_records(rows), strict=True)
        )
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()

    def _record(self, row: Record) -> Record:
        path = row["path"] if len(row["path"] or "") < LONGEST_JOINED else row["audio"]
        record = {"audio_filepath": path, **self.duration(row), "text": row["transcript"] or ""}
        optional = {"offset": row["start"], "speaker": row["speaker"], "split": row["split"]}
        return record | {key: value for key, value in optional.items() if value is not None}
