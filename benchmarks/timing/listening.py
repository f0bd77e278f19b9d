"""`--depth listen` beside the default depth, and a rerun with 1% of the rows changed. It needs espeak-ng."""

import csv
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import soundfile
from corpora import LINKED, POOL, Corpus
from processes import run

from timing.table import Row, case, check, summary

_HOURS = 100
_FILES_IN_FOLDER = 1000


def linked(voices: Path, folder: Path, hours: float) -> list[tuple[str, str]]:
    with (voices / "train.csv").open(encoding="utf-8", newline="") as file:
        pool = list(csv.reader(file))[1:]
    count = round(len(pool) * hours * 3600 / sum(soundfile.info(voices / name).duration for name, _ in pool))
    rows = []
    for row in range(count):
        (source, text), path = pool[row % len(pool)], folder / f"{row // _FILES_IN_FOLDER}/{row}.wav"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(voices / source, path)
        rows.append((str(path.relative_to(folder)), text))
    return rows


def written(path: Path, rows: list[tuple[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "text"), *rows])
    return path


@case
def listen(work: Path) -> Iterator[Row]:
    folder, voices, flags = work / "listen", work / "voices", ("--depth", "listen", *LINKED)
    if not (voices / "train.csv").exists():
        run(
            sys.executable, Path(__file__).parent.with_name("voices.py"), Corpus(work, 4000, POOL).csv, voices
        )
    rows = linked(voices, folder, _HOURS)
    check(work, written(folder / "few.csv", rows[:100]), *flags)  # compiles
    earlier = [
        (path, text if row % 200 else f"{text} so") for row, (path, text) in enumerate(rows) if row % 200 != 1
    ]
    plain = check(work, written(folder / "train.csv", earlier), *LINKED)
    first = check(work, folder / "train.csv", *flags)
    assert not any(each["rule"] == "mismatched-transcript" for each in summary(work)["unchecked"])
    again = check(work, written(folder / "train.csv", rows), *flags, fresh=False)
    what = f"`--depth listen` on {_HOURS} h of linked synthetic speech"
    yield Row(what, first.seconds, "the default depth", plain.seconds)
    yield Row("its memory", first.gigabytes, "the same", plain.gigabytes, "GB")
    yield Row("again, with 1% of the rows new or edited", again.seconds, "the first run", first.seconds)
