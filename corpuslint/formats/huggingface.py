"""The metadata.csv and metadata.jsonl of a Hugging Face audio folder."""

from corpuslint.formats.jsonl import JsonLines
from corpuslint.formats.table import Table


class HuggingFaceCsv(Table):
    name = "huggingface-csv"
    audio_names = ("file_name",)

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        return columns[audio] == "file_name" and "wav_filename" not in columns


class HuggingFaceJsonl(JsonLines):
    name = "huggingface-jsonl"
    audio_names = ("file_name",)
