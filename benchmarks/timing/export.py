"""The time and memory of `export`, beside a pandas script that only splits by speaker."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import LINKED, POOL, Corpus, repeated
from processes import corpuslint

from timing.table import Row, baseline, case, check

SPLIT = ("--split", "train=90,dev=5,test=5")
_SPEAKERS = 3000


def with_speakers(manifest: Path) -> Path:
    """The paths are hard links to fewer clips, each of which has one speaker."""
    if not (path := manifest.with_name("speakers.csv")).exists():
        frame = pd.read_csv(manifest, usecols=[0, 2], keep_default_na=False)
        speakers = np.arange(len(frame)) % POOL % _SPEAKERS
        frame.set_axis(["path", "text"], axis=1).assign(speaker=speakers).to_csv(path, index=False)
    return path


@case
def export(work: Path) -> Iterator[Row]:
    manifest = with_speakers(repeated(Corpus(work, 120_000, POOL), 1_440_000))
    check(work, manifest, *LINKED, "--no-clean", "--cache-dir", work / "cache")
    shutil.rmtree(work / "dataset", ignore_errors=True)
    ours = corpuslint("export", work / "out", "-o", work / "dataset", "--to", "csv", *SPLIT)
    script, against = baseline("split", manifest), "a pandas script that only splits"
    yield Row("1.44 million rows into three parts", ours.seconds, against, script.seconds)
    yield Row("its memory", ours.gigabytes, against, script.gigabytes, "GB")
