"""The members that take the place of others, after a fix."""

import json
from pathlib import Path

from corpuslint.formats.fields import RATE_NAMES, find_name
from corpuslint.formats.json_records import Record
from corpuslint.formats.tar.packing import Change
from corpuslint.formats.tar.rows import holder_of
from corpuslint.formats.writers.clips import as_flac
from corpuslint.formats.writers.edits import Edit


def with_text(text: str, name: str, content: bytes) -> tuple[str, bytes]:
    return name, text.encode() + content[len(content.rstrip(b"\r\n")) :]


def with_values(row: Record, text_key: str, encoding: str, name: str, content: bytes) -> tuple[str, bytes]:
    record = json.loads(content.decode(encoding).removeprefix("\ufeff"))
    if not isinstance(record, dict):
        return name, content
    before = json.dumps(record)
    if text_key and row["new_text"] is not None:
        holder, key = holder_of(record, text_key)
        holder[key] = row["new_text"]
    keys, edit = list(record), Edit.of(row)
    for names, value in ((("duration",), edit.duration), (RATE_NAMES, edit.rate)):
        if value is not None and (at := find_name(keys, names)) is not None:
            record[keys[at]] = value
    is_same = json.dumps(record) == before and encoding == "utf-8"
    return name, content if is_same else json.dumps(record, ensure_ascii=False).encode()


def audio_name(name: str, reads_flac: bool) -> str:
    """Of a member once it is converted."""
    stem, _, ending = name.rpartition(".")
    return name if ending.lower() == "wav" or (reads_flac and ending.lower() == "flac") else f"{stem}.wav"


def with_audio(wav: str, reads_flac: bool, name: str, content: bytes) -> tuple[str, bytes]:
    name = audio_name(name, reads_flac)
    return name, Path(wav).read_bytes() if name.lower().endswith("wav") else as_flac(wav)


def under_its_name(change: Change, name: str, content: bytes) -> tuple[str, bytes]:
    """Where another member has the name that it would get."""
    return name, change(name, content)[1]
