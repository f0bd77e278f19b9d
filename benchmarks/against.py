"""The working tree against another commit, on the same corpora in one run.

    python benchmarks/against.py WORK_DIR COMMIT [CASE...]

WORK_DIR can be that of speed.py. Nothing else should be running.
"""

import functools
import os
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from corpora import LINKED, POOL, SAMPLES, Corpus, long_recording
from processes import Cost, corpuslint, virtual_env

PROJECT = SAMPLES.parent.parent
ENGLISH = ("--alphabet", "en", *LINKED)
ANY_AUDIO = ("--profile", "generic", *ENGLISH)
ALL_WRONG = ("--alphabet", "ru", "--sample-rate", 8000, "--max-duration", 1)


class Case(NamedTuple):
    arguments: Callable[[Path], tuple[object, ...]]
    rounds: int
    cached: bool = False
    before_each: Callable[[Path], None] = lambda work: None


def distinct_wavs(work: Path) -> Corpus:
    return Corpus(work, 36_500, 36_500)


def beside_texts(work: Path) -> Path:
    """A folder of 20,000 clips, each beside its transcript."""
    corpus = Corpus(work, 20_000, POOL)
    for line in corpus.csv.read_text().splitlines()[1:]:
        path, _, text = line.split(",")
        (corpus.folder / path).with_suffix(".txt").write_text(text)
    return corpus.folder / "clips"


CASES = {
    "samples": Case(lambda work: (SAMPLES / "en/train.csv", SAMPLES / "en/dev.csv", "--alphabet", "en"), 11),
    "segments": Case(lambda work: (long_recording(work),), 5),
    "wav": Case(lambda work: (Corpus(work, 100_000, POOL).csv, *ENGLISH), 7),
    "wav-again": Case(lambda work: (Corpus(work, 100_000, POOL).csv, *ENGLISH), 5, cached=True),
    "to-nemo": Case(lambda work: (Corpus(work, 100_000, POOL).csv, *ENGLISH, "--to", "nemo"), 3, cached=True),
    "folder": Case(lambda work: (beside_texts(work), *ENGLISH), 3),
    "kaldi": Case(lambda work: (Corpus(work, 120_000, POOL).kaldi, *ENGLISH), 7),
    "cold": Case(
        lambda work: (distinct_wavs(work).csv, *ENGLISH), 7, False, lambda work: distinct_wavs(work).evict()
    ),
    "flac": Case(lambda work: (Corpus(work, 60_000, 1000, "flac").csv, *ANY_AUDIO), 3),
    "mp3": Case(lambda work: (Corpus(work, 24_000, 400, "mp3", 48000).csv, *ANY_AUDIO), 3),
    "large": Case(lambda work: (Corpus(work, 1_440_000, POOL).csv, *ENGLISH), 3),
    "large-again": Case(lambda work: (Corpus(work, 1_440_000, POOL).csv, *ENGLISH), 3, cached=True),
    "large-kaldi-again": Case(lambda work: (Corpus(work, 1_440_000, POOL).kaldi, *ENGLISH), 3, cached=True),
    "large-faulty-again": Case(lambda work: (Corpus(work, 1_440_000, POOL).csv, *ALL_WRONG), 3, cached=True),
}


def check(python: Path, arguments: tuple[object, ...], cached: bool) -> Cost:
    output = python.parent.parent / "out"
    if not cached:
        shutil.rmtree(output, ignore_errors=True)
    os.sync()
    return corpuslint(*arguments, "-o", output, python=python)


def compare(name: str, work: Path, ours: Path, theirs: Path) -> None:
    case = CASES[name]
    run = functools.partial(check, arguments=case.arguments(work), cached=case.cached)
    costs: dict[Path, list[Cost]] = {ours: [], theirs: []}
    for python in costs if case.cached or case.rounds > 3 else ():
        run(python)  # fills the cache, or compiles
    for turn in range(case.rounds):
        for python in (ours, theirs) if turn % 2 else (theirs, ours):
            case.before_each(work)
            costs[python].append(run(python))
    seconds = [statistics.median(cost.seconds for cost in side) for side in costs.values()]
    memory = [statistics.median(cost.gigabytes for cost in side) for side in costs.values()]
    print(
        f"{name}: {seconds[0]:.2f} s against {seconds[1]:.2f} s, {seconds[0] / seconds[1]:.2f} times as long;"
        f" {memory[0]:.2f} GB against {memory[1]:.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= CASES.keys():
        sys.exit(f"{__doc__}\nCases: {', '.join(CASES)}")
    work, commit = Path(sys.argv[1]).resolve(), sys.argv[2]
    ours = virtual_env(work / "installed", PROJECT, afresh=True)
    theirs = virtual_env(work / "other", f"git+{PROJECT.as_uri()}@{commit}", afresh=True)
    for name in sys.argv[3:] or CASES:
        compare(name, work, ours, theirs)
