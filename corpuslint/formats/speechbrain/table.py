"""SpeechBrain's CSV."""

import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.cells import Cells
from corpuslint.formats.delimited import Delimited, DelimitedWriter
from corpuslint.formats.fields import (
    Oddities,
    delimiter_name,
    find_name,
)
from corpuslint.formats.paths import mapped
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.records import Layout, header_cells
from corpuslint.formats.samples import SAMPLE_COLUMNS, USUAL_RATE
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.arrays import Array, as_text, flat, numbers, only, present, with_columns
from corpuslint.settings.options import Reading

_ROOT = r"^(\$\w+|\{\w+\})[/\\]+"
SPAN = ("start", "stop")
_RATES = np.array([8000, 16000, 22050, 32000, 44100, 48000])
RECORDS_SAMPLED = 200
ID = "ID"


class SpeechBrainCsv(Delimited):
    """One with neither a placeholder nor a span is an ordinary table."""

    name = "speechbrain-csv"
    order = 155
    columns = SAMPLE_COLUMNS
    delimiter = ","
    trainer = "SpeechBrain"
    unique_ids = ignores_channel = True
    read_by_pandas = False

    def claims(self, columns: list[str], audio: int, text: int) -> bool:
        return find_name(columns, (ID,)) is not None

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        if (layout := super().layout(file, options)) is None:
            return None
        lines = file.head(layout.header_line + RECORDS_SAMPLED)[layout.header_line :]
        rows = [
            row for line in lines if len(row := header_cells(line, layout.delimiter)) >= len(layout.columns)
        ]
        paths = mapped(pa.array([row[layout.audio].strip() for row in rows], pa.string()), options)
        has_root = pc.any(pc.match_substring_regex(paths, _ROOT)).as_py()
        is_own = find_name(layout.columns, ("wav",)) == layout.audio and find_name(
            layout.columns, ("duration",)
        )
        return layout if has_root or (is_own and counts_samples(layout.columns, rows)) else None

    def _batches(self, input: Input, file: TextFile, layout: Layout) -> Iterator[Parsed]:
        lines = file.head(layout.header_line + RECORDS_SAMPLED)[layout.header_line :]
        input.has_spans = counts_samples(
            layout.columns, [header_cells(each, layout.delimiter) for each in lines]
        )
        return super()._batches(input, file, layout)

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd(), "..", "../..")

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        def without_root(parsed: Parsed) -> Parsed:
            rows = parsed.rows
            paths = pc.replace_substring_regex(mapped(flat(rows["audio"]), options), _ROOT, "")
            ids = pc.coalesce(rows["explicit_id"], rows["id"])
            return parsed._replace(rows=with_columns(rows, {"audio": paths, "id": ids}))

        return super().located(map(without_root, batches), input, options)

    def fields(self, cells: Cells, input: Input) -> dict[str, Any]:
        duration = cells.numbers(("duration", "length"))
        fields = {"explicit_id": cells.named((ID,)), "declared_duration": duration}
        if not input.has_spans or cells.named(("stop",)) is None:
            return super().fields(cells, input) | fields
        cells.understood |= {find_name(cells.layout.columns, (name,)) for name in SPAN}
        start, stop = (_whole_numbers(cells, name) for name in SPAN)
        cells.refuse(
            np.isnan(start) != np.isnan(stop),
            lambda _: "It has only one of start and stop. Fill in the other.",
        )
        start[list(cells.problems)] = stop[list(cells.problems)] = np.nan
        # SpeechBrain reads to the end if the two are equal.
        stop = np.where(stop == start, np.nan, stop)
        start = np.where(np.isnan(stop) & (start == 0), np.nan, start)
        rate = _likely_rates(stop - start, duration)
        return fields | {
            "start_sample": start,
            "stop_sample": stop,
            "start": start / rate,
            "end": stop / rate,
        }

    def inspect(self, input: Input, file: TextFile, layout: Layout, oddities: Oddities) -> None:
        if layout.delimiter != ",":
            oddities.add(f"{delimiter_name(layout.delimiter)} between the fields")
        if layout.header_line > 1:
            oddities.add("lines above the header", 1)
        if file.bom and find_name(layout.columns, (ID,)) == 0:
            oddities.add("a byte order mark", 1)
        if ID not in layout.columns:
            oddities.add("column names that are not exactly its own", layout.header_line)

    def writer(self, destination: Destination) -> Writer:
        columns = list(destination.input.columns)
        columns[find_name(columns, (ID,)) or 0] = ID
        return _CsvWriter(destination, columns)


def counts_samples(columns: tuple[str, ...], rows: list[list[str]]) -> bool:
    """Some recipes have seconds under the same names."""
    start, stop = (find_name(columns, (name,)) for name in SPAN)
    if start is None or stop is None:
        return False
    stops = [row[stop].strip() for row in rows if len(row) > stop and row[stop].strip()]
    return 2 * sum(bool(re.fullmatch(r"[0-9]+([.,]0+)?", each)) for each in stops) > len(stops) and any(
        re.match(r"[0-9]{4}|0$", each) for each in stops
    )


def _whole_numbers(cells: Cells, name: str) -> Any:
    values, written = cells.numbers((name,)), cells.named((name,))
    assert written is not None
    is_whole = values % 1 == 0
    cells.refuse(
        present(written) & ~is_whole,
        lambda at: f"Its {name} is {written[at].as_py()!r}, which is not a number of samples.",
    )
    return values.copy()


def _likely_rates(samples: Any, seconds: Any) -> Any:
    """For as long as the audio has not been opened."""
    if seconds is None:
        return USUAL_RATE
    fits = np.abs(samples[:, None] / _RATES - seconds[:, None]) < 0.02
    return np.where(fits.any(axis=1), _RATES[fits.argmax(axis=1)], USUAL_RATE)


def new_spans(rows: pa.Table) -> dict[str, Array]:
    """Audio that was converted may have another rate. Null for the other rows."""
    converted = present(rows["original_audio"]) & present(rows["start_sample"])
    start, end = (numbers(rows[name]) * numbers(rows["sample_rate"]) for name in ("start", "end"))
    both = zip(SPAN, (start, np.where(np.isnan(end), start, end)), strict=True)
    return {name: only(converted, as_text(values)) for name, values in both} if converted.any() else {}


class _CsvWriter(DelimitedWriter):
    starts_at_working_directory = True

    def cells(self, rows: pa.Table) -> list[Array]:
        cells = super().cells(rows)
        for name, values in new_spans(rows).items():
            if (index := find_name(self._columns, (name,))) is not None:
                cells[index] = pc.coalesce(values, cells[index])
        return cells
