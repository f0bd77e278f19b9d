"""Audio inside Parquet files: speed beside loose files and `datasets`, and memory.

    python benchmarks/parquet.py WORK_DIR [SCALE [PYTHON_WITH_DATASETS]]

At the default scale of 1 that is 100 hours and a file of 2 GB, and WORK_DIR needs 35 GB. SCALE must be at
least 0.1, and nothing else should be running.
"""

import csv
import itertools
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from corpora import Corpus
from processes import baseline, virtual_env
from speed import ENGLISH, WORKERS, beside_loose, check, summary

CLIPS, CLIPS_IN_LARGE_FILE = 72_000, 12_500  # of 5 s on average
CLIPS_IN_SHARD, CLIPS_IN_GROUP = 3000, 100  # 500 MB, cut as `datasets` cuts it


def table_of(corpus: Corpus, rows: list[dict[str, str]]) -> pa.Table:
    names = [row["wav_filename"] for row in rows]
    audio = [{"bytes": (corpus.folder / name).read_bytes(), "path": name} for name in names]
    return pa.table({"audio": audio, "text": [row["transcript"] for row in rows]})


def rows_of(corpus: Corpus) -> list[dict[str, str]]:
    with corpus.csv.open() as file:
        return list(csv.DictReader(file))


def write(path: Path, table: pa.Table, **options: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path.with_name("draft"), **options)
    path.with_name("draft").rename(path)


def sharded(corpus: Corpus) -> Path:
    rows, folder = rows_of(corpus), corpus.folder.with_name(f"parquet-{corpus.rows}")
    starts = range(0, len(rows), CLIPS_IN_SHARD)
    for number, start in enumerate(starts):
        if not (path := folder / f"data/train-{number:05}-of-{len(starts):05}.parquet").exists():
            write(path, table_of(corpus, rows[start : start + CLIPS_IN_SHARD]), row_group_size=CLIPS_IN_GROUP)
    return folder


def large_file(corpus: Corpus, clips: int) -> Path:
    """Two row groups, in the pages of 1,024 clips that Arrow makes. Each loses a row, so all is rewritten."""
    if not (path := corpus.folder.with_name(f"large-{clips}.parquet")).exists():
        rows = list(itertools.islice(rows_of(corpus), clips))
        rows[0]["transcript"] = rows[-1]["transcript"] = ""
        halves = [table_of(corpus, half) for half in (rows[: clips // 2], rows[clips // 2 :])]
        write(path, pa.concat_tables(halves), row_group_size=len(halves[1]))
    return path


def small_shards(corpus: Corpus, shards: int) -> Path:
    """Each has two row groups and loses a row, so all is rewritten."""
    rows, folder = rows_of(corpus), corpus.folder.with_name(f"shards-{shards}")
    for number in range(shards):
        if not (path := folder / f"data/train-{number:05}-of-{shards:05}.parquet").exists():
            own = rows[2 * CLIPS_IN_GROUP * number :][: 2 * CLIPS_IN_GROUP]
            own[0]["transcript"] = ""
            write(path, table_of(corpus, own), row_group_size=CLIPS_IN_GROUP)
    return folder


def main(work: Path, scale: float, python: Path | None) -> None:
    corpus = Corpus(work, int(CLIPS * scale), int(CLIPS * scale))
    folder, python = sharded(corpus), python or virtual_env(work / "datasets", "datasets", "soundfile")
    beside_loose(
        work, corpus, folder, lambda: baseline("datasets", folder, WORKERS, python), ("Parquet", "datasets")
    )
    for shards in (3, 30):
        cost = check(work, small_shards(corpus, shards), *ENGLISH)
        print(f"{shards} shards, with their clean copy: {cost.gigabytes:.2f} GB for all processes")
    path = large_file(corpus, clips := int(CLIPS_IN_LARGE_FILE * scale))
    cost = check(work, path, *ENGLISH)
    assert summary(work)["kept"]["utterances"] == clips - 2
    print(
        f"A Parquet file of {path.stat().st_size / 1e9:.1f} GB in two row groups, with its clean copy:"
        f" {cost.gigabytes:.2f} GB for all processes, {cost.seconds:.1f} s"
    )


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    work, scale, python = (*sys.argv[1:], None, None)[:3]
    main(Path(str(work)).resolve(), float(scale or 1), Path(python) if python else None)
