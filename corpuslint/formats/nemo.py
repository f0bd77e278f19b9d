"""NeMo manifests: JSON Lines in which `offset` and `duration` select what is loaded."""

import json
import os

from corpuslint.formats.jsonl import JsonLines, JsonWriter, Record, is_number
from corpuslint.formats.writing import Destination, Writer


class NeMo(JsonLines):
    name = "nemo"
    order = 110
    suffix = ".jsonl"
    holds_spans = True
    audio_names = ("audio_filepath", "audio_filename")
    text_names = ("text", "normalized_text")
    trainer = "NeMo"
    duration_cuts = True

    def folders(self) -> tuple[str, ...]:
        return ("", os.getcwd())

    def writer(self, destination: Destination) -> Writer:
        return (_Writer if destination.input.format == self.name else _ConvertingWriter)(destination)


def whole_seconds(duration: float) -> float:
    """Rounded up, so that NeMo's int(duration * rate) loses no sample."""
    return round(duration + 5e-7, 6) if round(duration, 3) != duration else duration


def _duration(row: Record) -> float:
    known = row["duration"] if row["duration"] is not None else row["declared_duration"]
    return whole_seconds(known or 0.0)


class _Writer(JsonWriter):
    def changes(self, record: Record, row: Record) -> Record:
        changes = super().changes(record, row)
        if not is_number(record.get("duration")):
            changes["duration"] = row["declared_duration"] or _duration(row)
        if isinstance(record.get("offset"), str):
            changes["offset"] = row["start"]
        return changes


class _ConvertingWriter(JsonWriter):
    def line(self, row: Record) -> str:
        record = {"audio_filepath": row["path"], "duration": _duration(row), "text": row["transcript"] or ""}
        optional = {"offset": row["start"], "speaker": row["speaker"]}
        return json.dumps(
            record | {key: value for key, value in optional.items() if value is not None}, ensure_ascii=False
        )
