"""`check` on loose files, where decoding is the work."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from corpora import LINKED, POOL, Corpus, long_recording, repeated
from processes import Cost, run, virtual_env

from timing.table import ENGLISH, Row, baseline, case, check, medians, summary

LHOTSE = "Lhotse, loading and validating"


def _lhotse(work: Path, corpus: Corpus) -> Callable[[], Cost]:
    python = virtual_env(work / "lhotse", "torch==2.13.0", "urllib3", "lhotse")
    return partial(baseline, "lhotse", corpus.kaldi, python)


def _from_a_cold_disk(work: Path, corpus: Corpus, name: str) -> Iterator[Row]:
    def cold(side: Callable[[], Cost]) -> Cost:
        corpus.evict()
        return side()

    sides = partial(check, work, corpus.kaldi, *ENGLISH), partial(baseline, "decode", corpus.paths)
    ours, bare = medians(*(partial(cold, side) for side in sides))
    assert summary(work)["decoded"] == summary(work)["kept"]["utterances"] == corpus.rows
    what = f"{corpus.rows:,} distinct {name} files ({corpus.hours:.0f} h), cold"
    yield Row(what, ours, LHOTSE, cold(_lhotse(work, corpus)).seconds)
    yield Row("the same", ours, "a bare soundfile decode", bare)


@case
def wav(work: Path) -> Iterator[Row]:
    return _from_a_cold_disk(work, Corpus(work, 40_000, 40_000), "WAV")


@case
def flac(work: Path) -> Iterator[Row]:
    return _from_a_cold_disk(work, Corpus(work, 30_000, 30_000, "flac"), "FLAC")


@case
def mp3(work: Path) -> Iterator[Row]:
    return _from_a_cold_disk(work, Corpus(work, 16_000, 16_000, "mp3", 48000), "48 kHz mp3")


@case
def wav_paths(work: Path) -> Iterator[Row]:
    corpus = Corpus(work, 120_000, POOL)
    read = partial(baseline, "read", corpus.paths)
    read()
    ours, theirs, reading = medians(
        partial(check, work, corpus.kaldi, "--alphabet", "en", *LINKED), _lhotse(work, corpus), read
    )
    yield Row("120,000 linked WAV paths", ours, LHOTSE, theirs)
    yield Row("the same", ours, "reading the bytes", reading)


@case
def scale(work: Path) -> Iterator[Row]:
    corpus, flags = Corpus(work, 120_000, POOL), ("--alphabet", "en", *LINKED)
    manifest = repeated(corpus, 12 * corpus.rows)
    baseline("read", corpus.paths)
    twelfth, first = check(work, corpus.csv, *flags), check(work, manifest, *flags)
    again = check(work, manifest, *flags, fresh=False)
    assert (summary(work)["decoded"], summary(work)["kept"]["utterances"]) == (0, 12 * corpus.rows)
    what = "1.44 million linked WAV paths (2,000 h)"
    yield Row(what, first.seconds, "twelve checks of 120,000", 12 * twelfth.seconds)
    yield Row("its memory", first.gigabytes, "that of 120,000", twelfth.gigabytes, "GB")
    yield Row("again, from the cache", again.seconds, "the first run", first.seconds)


@case
def segments(work: Path) -> Iterator[Row]:
    folder = long_recording(work)
    (listing := folder.with_name("long.txt")).write_text(f"{folder}/long.flac")
    ours, bare = medians(partial(check, work, folder), partial(baseline, "decode", listing))
    yield Row("5,000 segments of one FLAC file (3 h)", ours, "a bare soundfile decode", bare)


@case
def fix(work: Path) -> Iterator[Row]:
    corpus = Corpus(work, 2000, 2000, "mp3", 48000)

    def by_sox() -> Cost:
        shutil.rmtree(work / "sox", ignore_errors=True)
        (work / "sox").mkdir()
        os.sync()
        return baseline("sox", corpus.paths)

    ours, sox = medians(partial(check, work, corpus.csv, "--alphabet", "en", "--fix"), by_sox)
    assert len(list(work.glob("out/audio/*/*.wav"))) == len(list(work.glob("sox/*.wav"))) == corpus.rows
    yield Row("`--fix` turning 2,000 mp3 files into 16 kHz WAV", ours, "sox", sox)


@case
def mount(work: Path) -> Iterator[Row]:
    corpus, library = Corpus(work, 20_000, POOL), work / "slow_mount.so"
    run("gcc", "-O2", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("slow_mount.c"), "-ldl")
    slow = {"LD_PRELOAD": str(library), "SLOW_PREFIX": f"{corpus.folder}/clips", "SLOW_MICROSECONDS": "2000"}
    baseline("read", corpus.paths)

    def side(environment: dict[str, str]) -> Cost:
        with mock.patch.dict(os.environ, environment):
            return check(work, corpus.csv, "--alphabet", "en", *LINKED)

    far, local = medians(partial(side, slow), partial(side, {}))
    yield Row("20,000 linked WAV paths behind 2 ms round trips", far, "a local disk", local)
