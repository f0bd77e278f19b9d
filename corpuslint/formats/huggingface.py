"""The metadata.csv and metadata.jsonl of a Hugging Face audio folder."""

from corpuslint.formats.delimited import Delimited
from corpuslint.formats.jsonl import JsonLines
from corpuslint.formats.paths import files_in


class HuggingFaceCsv(Delimited):
    name = "huggingface-csv"
    order = 152
    audio_names = ("file_name",)

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        return columns[audio] == "file_name" and "wav_filename" not in columns

    def inputs_in(self, folder: str) -> list[str]:
        return files_in(folder, ("metadata.csv", "metadata.jsonl"))


class HuggingFaceJsonl(JsonLines):
    name = "huggingface-jsonl"
    order = 111
    audio_names = ("file_name",)
