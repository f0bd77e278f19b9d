"""Conversations for speech language models: a user's turn names a clip, and the answer is its transcript."""

import copy
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import AUDIO_NAMES, TEXT_NAMES, find_name, may_select_audio
from corpuslint.formats.json_records import Malformed, Record, first_key
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.tables.json_documents import ArrayWriter, JsonArray
from corpuslint.formats.tables.jsonl import JsonLines, JsonTable, JsonWriter, Pass, note_unread
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values
from corpuslint.schema.arrays import Array
from corpuslint.settings.options import Reading

_TURNS = ("messages", "conversations", "conversation")
_LONE_ANSWERS = ("response", "output")  # ms-swift's and LLaMA-Factory's records of one turn
_BESIDE_TURNS = ("audios", "speech", *AUDIO_NAMES)
_CONTENT = ("content", "value", "text")
_SOURCES = ("audio", "audios", "audio_url", "audio_path", "path", "url")
_ANSWERING = ("assistant", "gpt", "model")
# FunASR's marks and Qwen-Audio's. An <audio> that is never closed only shows where the clip goes.
_MARKED = re.compile(r"<\|startofspeech\|>!?([^<]+)<\|endofspeech\|>|<audio>([^<]+)</audio>")


class _Place(NamedTuple):
    """A string of a record, or a part of one."""

    holder: Any
    key: str | int
    part: slice | None = None

    @property
    def value(self) -> Any:
        return self.holder[self.key][self.part] if self.part else self.holder[self.key]

    def put(self, new: str) -> None:
        old = self.holder[self.key]
        self.holder[self.key] = old[: self.part.start] + new + old[self.part.stop :] if self.part else new


def _paths_at(holder: Any, key: str | int | None) -> Iterator[_Place]:
    """A path may be wrapped in a list, or in an object such as {"url": ...}."""
    value = None if key is None else holder[key]
    if isinstance(value, list):
        yield from (place for at in range(len(value)) for place in _paths_at(value, at))
    elif isinstance(value, dict):
        yield from _paths_at(value, first_key(value, _SOURCES))
    elif key is not None and value:
        yield _Place(holder, key)


def _places(record: Record) -> tuple[list[_Place], _Place]:
    """Returns where a record has the path of its clip, which it may repeat, and where its transcript."""
    turns = record.get(first_key(record, _TURNS) or "")
    lone = first_key(record, _LONE_ANSWERS) if turns is None else None
    turns = [] if lone else turns
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise Malformed("It has no list of messages.")
    clips, answers = list[_Place](), [_Place(record, lone)] if lone else []
    for turn in turns:
        is_answer = str(turn.get("role", turn.get("from"))).lower() in _ANSWERING
        content = turn.get(first_key(turn, _CONTENT) or "")
        for part in [turn, *(content if isinstance(content, list) else ())]:
            if not isinstance(part, dict):
                continue
            key = first_key(part, _CONTENT)
            is_audio = "audio" in str(part.get("type", part.get("message_type")))
            source = next((name for name in _SOURCES if part.get(name)), key if is_audio else None)
            clips += _paths_at(part, source)
            if key and isinstance(part[key], str) and not is_audio:
                answers += [_Place(part, key)] if is_answer else []
                found = _MARKED.finditer(part[key])
                clips += [_Place(part, key, slice(*each.span(each.lastindex or 0))) for each in found]
    beside = _paths_at(record, first_key(record, _BESIDE_TURNS))
    clips += [each for each in beside if not clips or each.value == clips[0].value]
    if not clips or str(clips[0].value).startswith("data:"):
        raise Malformed("Its messages name no audio file. Audio that is inside the record is not read.")
    if not answers:
        raise Malformed("It has no text from the assistant. Add its transcript.", "missing-transcript")
    if len(answers) > 1 or record.get("history") or any(each.value != clips[0].value for each in clips):
        raise Malformed("It has several clips or several answers. Give each clip a record of its own.")
    return clips, answers[0]


class Chat(JsonLines):
    name = "chat"
    order = 115
    ignores_channel = True

    def audio_choices(self, keys: list[str]) -> tuple[str, ...]:
        return _TURNS + _LONE_ANSWERS * ("audios" in keys)

    def text_choices(self, keys: list[str]) -> tuple[str, ...]:
        return self.audio_choices(keys)

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd())

    def claims(self, keys: list[str], audio: str | None) -> bool:
        """Beside a transcript of the record's own, the answer may be to any question."""
        is_plain = find_name(keys, TEXT_NAMES) is not None and find_name(keys, AUDIO_NAMES) is not None
        return audio is not None and not is_plain and find_name(keys, self.audio_choices(keys)) is not None

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        wants_answers = options.text_column in (None, *_TURNS, *_LONE_ANSWERS)
        return super().read(input, candidate, options) if wants_answers else None

    def essentials(self, table: JsonTable, reading: Pass) -> tuple[Array, Array]:
        paths, texts = [None] * len(table.records), [None] * len(table.records)
        for at, record in enumerate(table.records):
            try:
                (clip, *_), answer = _places(record)
            except Malformed as problem:
                table.refuse_row(at, problem.message, problem.rule)
                continue
            paths[at], texts[at] = clip.value, answer.value
            if isinstance(clip.holder, dict) and clip.holder is not record:
                note_unread(clip.holder, set(filter(may_select_audio, clip.holder)), reading.input)
        return table.checked_essentials(paths, texts)

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        values = super().other_columns(input, rows)
        return {name: column for name, column in values.items() if name not in _BESIDE_TURNS}

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


class ChatArray(JsonArray, Chat):
    name = "chat-json"
    order = 92
    claims = Chat.claims

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        has_turns = any(f'"{key}"' in candidate.head for key in (*_TURNS, "audios"))
        return super().read(input, candidate, options) if has_turns else None

    def writer(self, destination: Destination) -> Writer:
        return ArrayWriter(_Writer(destination))


class _Writer(JsonWriter):
    starts_at_working_directory = True

    def essentials(self, record: Record, path: str, text: str | None) -> Record:
        changed = copy.deepcopy(record)
        clips, answer = _places(changed)
        for clip in reversed(clips):
            clip.put(path)
        if text is not None:
            answer.put(text)
        return {key: value for key, value in changed.items() if value != record[key]}
