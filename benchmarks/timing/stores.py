"""Forms that hold their audio: reading them, copying them, and fetching them from a bucket."""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from corpora import LINKED, POOL, SAMPLES, Corpus, warm
from processes import Cost, run, virtual_env

from timing import storing
from timing.table import ENGLISH, Row, baseline, case, check, medians, summary

_SHARDS = {"tar shards": storing.tars, "Parquet": storing.parquet_of_audio}


@case
def shards(work: Path) -> Iterator[Row]:
    corpus = Corpus(work, 40_000, POOL)
    python = virtual_env(work / "datasets", "datasets", "soundfile", "webdataset")
    for (name, form), library in zip(_SHARDS.items(), ("webdataset", "datasets"), strict=True):
        side = partial(check, work, form(corpus), *ENGLISH, *LINKED, "--no-clean")
        warm(form(corpus).rglob("*"))
        ours, theirs = medians(side, partial(baseline, library, form(corpus), python))
        yield Row(f"40,000 WAV clips in {name}", ours, f"a decoding loop over `{library}`", theirs)


@case
def copy(work: Path) -> Iterator[Row]:
    """Times a copy as what it adds to a run from the cache."""
    corpus, flags = Corpus(work, 20_000, POOL), (*ENGLISH, *LINKED, "--cache-dir", work / "cache")

    def by_cp(folder: Path) -> Cost:
        shutil.rmtree(work / "out", ignore_errors=True)
        os.sync()
        return run("cp", "-r", folder, work / "out")

    for name, form in {"clips beside their texts": storing.beside_texts, **_SHARDS}.items():
        side = partial(check, work, folder := form(corpus, is_faulty=True), *flags)
        warm(folder.rglob("*"))
        cost = side()
        assert summary(work)["kept"]["utterances"] == corpus.rows * 0.99
        whole, without, plain = medians(side, partial(side, "--no-clean"), partial(by_cp, folder))
        yield Row(f"a clean copy of 20,000 clips, less 1%: {name}", whole - without, "`cp -r`", plain)
        yield Row("the memory of that check", cost.gigabytes, unit="GB")


@case
def bucket(work: Path) -> Iterator[Row]:
    sys.path.append(str(SAMPLES.parent.parent / "tests/support"))
    from s3_server import serving

    corpus = Corpus(work, 600, POOL)
    with serving() as server, mock.patch.dict(os.environ, server.environment):
        for name, form in _SHARDS.items():
            folder = form(corpus, is_faulty=True)
            stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            check(work, server.upload(folder), *ENGLISH, "--depth", "listen")
            assert summary(work)["decoded"] == corpus.rows
            what = f"fetched to check, listen to and copy {name} on S3"
            yield Row(what, server.sent("") / 1e6, "their size", stored / 1e6, "MB")
