"""The metadata.csv and metadata.jsonl of a Hugging Face audio folder."""

from corpuslint.formats.delimited import Table
from corpuslint.formats.jsonl import JsonLines


class HuggingFaceCsv(Table):
    name = "huggingface-csv"
    audio_names = ("file_name",)

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        return columns[audio] == "file_name" and "wav_filename" not in columns


class HuggingFaceJsonl(JsonLines):
    name = "huggingface-jsonl"
    audio_names = ("file_name",)
