"""The time and memory of `export`, beside a pandas script that only splits by speaker.

    python benchmarks/export.py WORK_DIR [ROWS]

WORK_DIR can be that of speed.py. ROWS is 1,440,000 by default. Nothing else should be running.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import LINKED, POOL, Corpus
from processes import baseline, corpuslint, run

SPLIT = ("--split", "train=90,dev=5,test=5")
_SPEAKERS = 3000


def table(corpus: Corpus, name: str, is_tied: bool) -> Path:
    """The paths are hard links to fewer clips. If `is_tied`, those tie all speakers together."""
    if not (path := corpus.folder / f"{name}.csv").exists():
        frame = pd.read_csv(corpus.csv, usecols=[0, 2], keep_default_na=False).set_axis(
            ["path", "text"], axis=1
        )
        rows = np.arange(len(frame))
        speakers = rows * _SPEAKERS // len(rows) if is_tied else rows % POOL % _SPEAKERS
        loss = np.random.default_rng(0).gamma(2, size=len(rows)).round(3)
        frame.assign(speaker=speakers, loss=loss).to_csv(path, index=False)
    return path


def checked(work: Path, manifest: Path, *flags: str) -> Path:
    if not (report := work / f"report-{manifest.parent.name}-{manifest.stem}").exists():
        corpuslint(manifest, *flags, *LINKED, "--no-clean", "--cache-dir", work / "cache", "-o", report)
    return report


def main(work: Path, rows: int) -> None:
    corpus, dataset = Corpus(work, rows, POOL), work / "dataset"
    usual, tied = table(corpus, "speakers", False), table(corpus, "tied", True)
    reports = {manifest: checked(work, manifest) for manifest in (usual, tied)}
    # Without their samples, the links count as different clips.
    reports[corpus.csv] = checked(work, corpus.csv, "--depth", "header")
    script = baseline("split", usual, 1)
    print(f"pandas script: {script.seconds:.1f} s, {script.gigabytes:.2f} GB", flush=True)
    for name, manifest, flags, is_new in (
        ("split by speaker", usual, SPLIT, True),
        ("again to that folder, with a query", usual, (*SPLIT, "--where", "loss < 6"), False),
        ("a sample of 2 hours", usual, ("--hours", 2), True),
        ("no speakers, so each row is a group", corpus.csv, SPLIT, True),
        ("every speaker shares clips with others", tied, SPLIT, True),
    ):
        if is_new:
            shutil.rmtree(dataset, ignore_errors=True)
        command = "export", reports[manifest], "-o", dataset, "--to", "csv", "--format", "json", *flags
        cost = run(sys.executable, "-P", "-m", "corpuslint", *command)
        parts = {part: each["utterances"] for part, each in json.loads(cost.stdout)["parts"].items()}
        ratio = cost.seconds / script.seconds
        print(
            f"{name}: {cost.seconds:.1f} s, {ratio:.2f} of the script, {cost.gigabytes:.2f} GB, {parts}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1_440_000)
