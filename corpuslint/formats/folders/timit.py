"""TIMIT and its kin: clips beside texts that start with the first and the last sample of their speech."""

import os
import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.folders.reader import Entry
from corpuslint.formats.folders.sidecar import Sidecar
from corpuslint.formats.folders.writer import FolderWriter, Kept
from corpuslint.formats.json_records import Record
from corpuslint.formats.reading import SAMPLE_COLUMNS, USUAL_RATE, Input, Parsed
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.arrays import with_columns
from corpuslint.storage import files

_SPAN = r"^\s*(?P<start>\d{1,10})[ \t]+(?P<stop>\d{1,10})(?:[ \t]+|$)"
_MARKS = re.compile(rb"(?m)^[ \t]*(\d{1,10})[ \t]+(\d{1,10})(?=\s)")
_FEWEST_SAMPLES = 800  # between smaller numbers, they are more likely spoken


def _has_span(entry: Entry) -> bool:
    found = re.match(_SPAN + r".*[^\W\d]", entry.transcript or "")
    is_one_line = len(entry.written.strip().splitlines()) == 1
    return bool(found and is_one_line and int(found["stop"]) - int(found["start"]) >= _FEWEST_SAMPLES)


class Timit(Sidecar):
    name = "timit"
    order = 98
    folder_hint = ""
    columns = SAMPLE_COLUMNS

    def inputs_in(self, folder: str) -> list[str]:
        return []

    def claims(self, sample: Iterable[Entry]) -> bool:
        found = list(map(_has_span, sample))
        return 2 * sum(found) > len(found)

    def batches(self, input: Input, entries: Iterable[Entry]) -> Iterator[Parsed]:
        input.has_spans = True
        return (parsed._replace(rows=_with_spans(parsed.rows)) for parsed in super().batches(input, entries))

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


def _with_spans(rows: pa.Table) -> pa.Table:
    found = pc.extract_regex(rows["transcript"], _SPAN)
    start, stop = (pc.struct_field(found, name).cast(pa.int64()) for name in ("start", "stop"))
    return with_columns(
        rows,
        {
            "transcript": pc.replace_substring_regex(rows["transcript"], _SPAN, "", max_replacements=1),
            "start_sample": start,
            "stop_sample": stop,
            "start": pc.divide(start, float(USUAL_RATE)),
            "end": pc.divide(stop, float(USUAL_RATE)),
        },
    )


class _Writer(FolderWriter):
    used = ("start", "end", "stop_sample", "sample_rate")
    cannot_express = ()

    def text_of(self, kept: Kept) -> str:
        row, cells, edit = kept
        span = found[0] if (found := re.match(_SPAN, cells.written)) else ""
        words = cells.written.removeprefix(span) if edit.text is None else edit.text + "\n"
        if span and (edit.audio or edit.is_restated):
            span = "".join(f"{round(row[name] * row['sample_rate'])} " for name in ("start", "end"))
        return span + words

    def rewritten(self, companion: str, row: Record) -> bytes | None:
        """The times of words and phones are in samples too."""
        path = os.path.join(self.input.path, companion)
        if not (path.lower().endswith((".wrd", ".phn")) and row["stop_sample"] and files.is_file(path)):
            return None
        factor = row["end"] * row["sample_rate"] / row["stop_sample"]
        with files.open_file(path) as file:
            return _MARKS.sub(
                lambda found: b"%d %d" % tuple(round(int(each) * factor) for each in found.groups()),
                file.read(),
            )
