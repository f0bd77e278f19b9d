"""Corpora for export, in which who says what in which recording is known."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from builders import check, encoded, noise, put, read_csv


class Said(NamedTuple):
    speaker: str
    sound: int  # rows with the same one have the same samples, unless they are spans of it
    seconds: float = 0.5
    text: str = ""
    start: float | None = None  # in a recording of a minute
    more: dict = {}  # noqa: RUF012


def words(number):
    """A short text that no other number gives."""
    return " ".join("abcdefghij"[int(digit)] + "o" for digit in str(number))


def table(path, rows):
    """Each row gets a column `n`, which is its sound, or that and its start."""
    records, folder = [], Path(path).parent
    for row in rows:
        is_span = row.start is not None
        name = f"talk{row.sound}.wav" if is_span else f"{Path(path).stem}-{row.speaker}-{row.sound}.wav"
        if not (folder / name).exists():
            put(folder / name, encoded(noise(round(16000 * (60 if is_span else row.seconds)), row.sound)))
        label = row.sound * 1000 + round(row.start) if is_span else row.sound
        record = {"path": name, "text": row.text or words(label), "speaker": row.speaker, "n": label}
        span = {"start": row.start, "end": row.start + row.seconds} if is_span else {}
        records.append(record | span | row.more)
    with put(path, "").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: None for record in records for name in record}))
        writer.writeheader()
        writer.writerows(records)
    return str(path)


def crowd(speakers, each=2, first=0, prefix="s", **fields):
    return [Said(f"{prefix}{at // each}", first + at, **fields) for at in range(speakers * each)]


def checked(output="out", options=None, **tables):
    paths = [table(f"{name}.csv", rows) for name, rows in tables.items()]
    return check(paths, output, **{"no_clean": True} | (options or {}))


def export(report, output="set", to="csv", **options):
    return report.export(output, to, **{"workers": 1, "no_progress": True} | options)


def parts_in(dataset):
    return {name: read_csv(path) for name, path in dataset.parts.items()}


def places(dataset, column="n"):
    """The parts in which each value of a column occurs."""
    found = defaultdict(set)
    for name, rows in parts_in(dataset).items():
        for row in rows:
            found[row[column]].add(name)
    return dict(found)


def shared(dataset, column):
    return sorted(value for value, parts in places(dataset, column).items() if value and len(parts) > 1)


def sizes(dataset):
    return {name: len(rows) for name, rows in parts_in(dataset).items()}


def notes(dataset):
    return " ".join(dataset.summary["notes"])


def left_out(dataset):
    if not (path := dataset.directory / "left-out.tsv").exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
