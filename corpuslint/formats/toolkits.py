"""The JSON Lines of toolkits that open each path from the working directory."""

import os

from corpuslint.formats.fields import AUDIO_NAMES, find_name
from corpuslint.formats.json_writer import JsonWriter
from corpuslint.formats.jsonl import JsonLines
from corpuslint.formats.reading import Input
from corpuslint.formats.writers.base import Destination, Writer


class _ToolkitList(JsonLines):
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


class WeNet(_ToolkitList):
    name = "wenet"
    order = 112
    audio_names = ("wav",)
    text_names = ("txt",)
    id_names = ("key",)


class FunAsr(_ToolkitList):
    name = "funasr"
    order = 113
    audio_names = ("source",)
    text_names = ("target",)
    id_names = ("key",)


class PaddleSpeech(_ToolkitList):
    name = "paddlespeech"
    order = 114
    audio_names = ("feat",)
    text_names = ("text",)
    id_names = ("utt",)
    speaker_names = ("utt2spk",)
