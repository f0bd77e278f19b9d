"""Speed and memory of `--depth listen`, beside the default depth, and of a rerun with 1% of the rows changed.

    python benchmarks/listening.py WORK_DIR VOICES [HOURS]

VOICES is a folder of WAV files whose train.csv has a path and a text, such as voices.py makes. Its clips are
hard-linked until they last HOURS, 100 by default. Nothing else should be running.
"""

import csv
import os
import sys
from pathlib import Path

import soundfile
from corpora import LINKED
from speed import check, summary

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


def main(work: Path, voices: Path, hours: float) -> None:
    folder = work / "listen"
    rows, listen = linked(voices, folder, hours), ("--depth", "listen", *LINKED)
    check(work, written(folder / "few.csv", rows[:100]), *listen)  # compiles
    earlier = [
        (path, text if row % 200 else f"{text} so") for row, (path, text) in enumerate(rows) if row % 200 != 1
    ]
    plain = check(work, written(folder / "train.csv", earlier), *LINKED)
    first = check(work, folder / "train.csv", *listen)
    heard = summary(work)["total"]["hours"]
    assert not any(each["rule"] == "mismatched-transcript" for each in summary(work)["unchecked"])
    again = check(work, written(folder / "train.csv", rows), *listen, fresh=False)
    print(
        f"{len(earlier):,} rows, {heard:.0f} h: {first.seconds:.1f} s and {first.gigabytes:.2f} GB,"
        f" {3600 * heard / first.seconds:,.0f} times real time, {first.seconds / plain.seconds:.1f} times as"
        f" long as the default depth ({plain.seconds:.1f} s)\nWith 0.5% of the rows new and 0.5% edited:"
        f" {again.seconds:.1f} s, {again.seconds / first.seconds:.3f} of the first run"
    )


if __name__ == "__main__":
    if not 3 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), float([*sys.argv, 100][3]))
