"""Audio inside tar shards and buckets: speed beside loose files and `webdataset`, memory, and requests.

    python benchmarks/shards.py WORK_DIR [SCALE]

At the default scale of 1 that is 100 hours and a tar of 10 GB, and WORK_DIR needs 45 GB. It needs the `test`
extra. Nothing else should be running.
"""

import io
import os
import shutil
import sys
import tarfile
from pathlib import Path

from corpora import SAMPLES, Corpus
from parquet import CLIPS, CLIPS_IN_SHARD, rows_of, sharded
from processes import baseline
from speed import ENGLISH, WORKERS, beside_loose, check, summary

CLIPS_IN_LARGE_TAR, CLIPS_IN_BUCKET = 62_000, 2000


def write(path: Path, corpus: Corpus, rows: list[dict[str, str]]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path.with_name("draft"), "w") as tar:
            for row in rows:
                clip = corpus.folder / row["wav_filename"]
                for ending, data in (("wav", clip.read_bytes()), ("txt", row["transcript"].encode())):
                    member = tarfile.TarInfo(f"{clip.stem}.{ending}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
        path.with_name("draft").rename(path)
    return path


def tarred(corpus: Corpus, clips_in_shard: int) -> Path:
    rows, folder = rows_of(corpus), corpus.folder.with_name(f"tars-{corpus.rows}")
    for number, start in enumerate(range(0, len(rows), clips_in_shard)):
        write(folder / f"train-{number:06}.tar", corpus, rows[start : start + clips_in_shard])
    return folder


def speed(work: Path, corpus: Corpus) -> None:
    folder = tarred(corpus, CLIPS_IN_SHARD)
    beside_loose(
        work, corpus, folder, lambda: baseline("webdataset", folder, WORKERS), ("tar shards", "webdataset")
    )


def memory(work: Path, corpus: Corpus, clips: int) -> None:
    rows = rows_of(corpus)[:clips]
    rows[0]["transcript"] = ""  # so that all of it is written again
    path = write(corpus.folder.with_name(f"large-{clips}.tar"), corpus, rows)
    cost = check(work, path, *ENGLISH)
    assert summary(work)["kept"]["utterances"] == clips - 1
    shutil.rmtree(work / "out")
    print(
        f"A tar of {path.stat().st_size / 1e9:.1f} GB, with its clean copy: {cost.gigabytes:.2f} GB for all"
        f" processes, {cost.seconds:.1f} s",
        flush=True,
    )


def requests(work: Path, corpus: Corpus) -> None:
    sys.path.append(str(SAMPLES.parent.parent / "tests/support"))
    from s3_server import serving

    forms = {
        "tar shards": (tarred(corpus, corpus.rows // 4), "", "*.tar"),
        "Parquet": (sharded(corpus), "", "*.parquet"),
        "loose files": (corpus.folder, "/train.csv", "*.[wc][as]v"),
    }
    with serving() as bucket:
        os.environ |= bucket.environment
        for name, (folder, inside, pattern) in forms.items():
            stored = sum(path.stat().st_size for path in folder.rglob(pattern))
            check(work, bucket.upload(folder) + inside, *ENGLISH, "--no-clean")
            assert summary(work)["kept"]["utterances"] == corpus.rows
            print(
                f"{corpus.rows:,} clips ({stored / 1e6:.0f} MB) in a bucket, as {name}:"
                f" {bucket.sent('') / stored:.3f} of the bytes fetched, in {len(bucket.requests):,} requests",
                flush=True,
            )


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    work, scale = Path(sys.argv[1]).resolve(), float([*sys.argv, 1][2])
    whole = Corpus(work, int(CLIPS * scale), int(CLIPS * scale))
    speed(work, whole)
    memory(work, whole, int(CLIPS_IN_LARGE_TAR * scale))
    requests(work, Corpus(work, int(CLIPS_IN_BUCKET * scale), int(CLIPS * scale)))
