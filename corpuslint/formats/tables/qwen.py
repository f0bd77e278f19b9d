"""The JSON Lines of Qwen3-ASR's fine-tuning script, which opens each path from the working directory."""

import json
from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa

from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import AUDIO_NAMES, CHANNEL, SPAN_NAMES
from corpuslint.formats.json_records import first_records, is_json
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.tables.jsonl import ToolkitList
from corpuslint.formats.writers.base import Destination, FileWriter, Writer
from corpuslint.formats.writers.carrying import carried_records
from corpuslint.formats.writers.exporter import Exporter
from corpuslint.settings.options import Reading
from corpuslint.text.markers import PREFIX_END

_SELECTING = {"offset", "start", "end", "channel"}  # its script loads each file whole


class Qwen3Asr(ToolkitList):
    name = "qwen3-asr"
    order = 115
    suffix = ".jsonl"
    audio_names = ("audio",)
    text_names = ("text",)
    own_columns: ClassVar = dict.fromkeys((*AUDIO_NAMES, "text", *SPAN_NAMES, CHANNEL))
    guesses_types = True

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        records = list(first_records(candidate.text)) if is_json(candidate.text) else []
        is_plain = all(
            isinstance(each.get("audio", ""), str) and _SELECTING.isdisjoint(each) for each in records
        )
        if is_plain and any("prompt" in each or PREFIX_END in str(each.get("text")) for each in records):
            return super().read(input, candidate, options)
        return None

    def looks_up_ids(self, input: Input) -> bool:
        return False

    def column_name(self, name: str) -> str:
        """A key that ends in file_name would make the copy the metadata of an audio folder."""
        return name.replace("file_name", "filename")

    def writer(self, destination: Destination) -> Writer:
        return _Exporter(destination) if destination.is_export else super().writer(destination)


class _Exporter(Exporter, FileWriter):
    """Every record gets a `prompt`, by which the copy is known as this format again."""

    starts_at_working_directory = True

    def content(self, rows: pa.Table) -> bytes:
        columns = self.audio_paths(rows).to_pylist(), rows["transcript"].to_pylist(), carried_records(rows)
        blanks = {each.name: "" for each in self.destination.carried if each.type == pa.string()}
        records = (
            {"audio": path, "text": text or "", "prompt": ""} | blanks | others
            for path, text, others in zip(*columns, strict=True)
        )
        return "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in records).encode()
