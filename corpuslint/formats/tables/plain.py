"""The plain table of --to csv. It is read again as any other table is."""

from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.fields import AUDIO_NAMES, CHANNEL, SPAN_NAMES, TEXT_NAMES
from corpuslint.formats.reading import Input
from corpuslint.formats.tables.delimited import CsvDialect, DelimitedWriter
from corpuslint.formats.writers.base import Destination, NeedsLengths, Writer, seconds_as_text
from corpuslint.formats.writers.carrying import carried_texts
from corpuslint.formats.writers.exporter import Exporter
from corpuslint.schema.arrays import Array, numbers, present
from corpuslint.schema.wording import count
from corpuslint.settings.options import Reading

# Any name that is preferred to `path` or `text` would be read in its place.
_AS_PATH, _AS_TEXT = AUDIO_NAMES[: AUDIO_NAMES.index("path") + 1], TEXT_NAMES[: TEXT_NAMES.index("text") + 1]


class PlainCsv(Format):
    name = "csv"
    suffix = ".csv"
    own_columns: ClassVar = dict.fromkeys((*_AS_PATH, *_AS_TEXT, *SPAN_NAMES, "duration", CHANNEL))
    holds_spans = cuts_clips = read_by_pandas = True

    def read(self, input: Input, candidate: Candidate, options: Reading) -> None:
        return None

    def writer(self, destination: Destination) -> Writer:
        return _Exporter(destination)


class _Exporter(Exporter, NeedsLengths, DelimitedWriter):
    def __init__(self, destination: Destination) -> None:
        others = [each.name for each in destination.carried]
        span = ["start", "end"] * any(input.has_spans for input in destination.sources)
        columns = [*{"id"}.intersection(others), "path", *span, "text", "duration", *others]
        super().__init__(destination, list(dict.fromkeys(columns)), CsvDialect())

    def count_unknown(self, rows: pa.Table) -> int:
        is_open = (numbers(rows["start"]) > 0) & ~present(rows["length_seconds"]) & ~present(rows["end"])
        return int(is_open.sum())

    def about_unknown(self, rows: int) -> str:
        return f"the end of {count(rows, 'segment')} is unknown."

    def cells(self, rows: pa.Table) -> list[Array]:
        start, seconds = numbers(rows["start"]), numbers(rows["length_seconds"])
        own = {
            # A spreadsheet would take such a name for a formula.
            "path": pc.replace_substring_regex(self.audio_paths(rows), r"^([\s=+\-@])", r"./\1"),
            "start": seconds_as_text(start),
            "end": pc.coalesce(seconds_as_text(start + seconds), seconds_as_text(numbers(rows["end"]))),
            "text": rows["transcript"],
            "duration": seconds_as_text(seconds),
        }
        return list(map((own | dict(carried_texts(rows))).__getitem__, self._columns))
