"""Speed and memory of the default `check`, each beside a baseline from the same run.

    python benchmarks/speed.py WORK_DIR [SCENARIO...]

WORK_DIR needs 40 GB and 2 million inodes. Nothing else should be running.
"""

import json
import os
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

from corpora import LINKED, POOL, SAMPLES, Corpus, evict, long_recording, repeated
from processes import Cost, baseline, corpuslint, run, virtual_env

from corpuslint.measure.children import default_workers

WORKERS = default_workers()
_HOURS_IN_MEMORY = 25
ENGLISH = ("--profile", "generic", "--alphabet", "en")


def check(work: Path, *arguments: object, fresh: bool = True) -> Cost:
    if fresh:
        shutil.rmtree(work / "out", ignore_errors=True)
    os.sync()
    return corpuslint(*arguments, "-o", work / "out")


def summary(work: Path) -> dict[str, dict[str, int]]:
    return json.loads((work / "out/summary.json").read_text())


def medians(*sides: Callable[[], Cost], rounds: int = 3) -> list[float]:
    """The sides take turns, so that a change in the machine's load falls on all alike."""
    times = [[side().seconds for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def beside_loose(
    work: Path, corpus: Corpus, store: Path, loop: Callable[[], Cost], names: tuple[str, str]
) -> None:
    """`names` are those of the stored form, and of the library that `loop` reads it with.

    A large corpus does not stay in the page cache, so then every side reads from the disk.
    """
    is_cold = corpus.hours > _HOURS_IN_MEMORY

    def prepared(folder: Path, side: Callable[[], Cost]) -> Cost:
        paths = list(filter(Path.is_file, folder.rglob("*")))
        if is_cold:
            evict(paths)
        for path in () if is_cold else paths:
            path.read_bytes()
        return side()

    check(work, SAMPLES / "shards")  # compiles
    ours, theirs, loose = medians(
        lambda: prepared(store, lambda: check(work, store, *ENGLISH, "--no-clean")),
        lambda: prepared(store, loop),
        lambda: prepared(corpus.folder, lambda: check(work, corpus.csv, *ENGLISH, "--no-clean")),
    )
    print(
        f"{corpus.hours:.0f} h of WAV in {names[0]}, {'cold' if is_cold else 'warm'}: {ours:.1f} s,"
        f" {ours / loose:.2f} times as long as loose files"
        f" ({loose:.1f} s) and {ours / theirs:.2f} times as long as {names[1]} ({theirs:.1f} s)",
        flush=True,
    )


def lhotse(work: Path) -> None:
    corpus = Corpus(work, 120_000, POOL)
    python = virtual_env(work / "lhotse", "torch==2.13.0", "urllib3", "lhotse")
    baseline("read", corpus.paths, WORKERS)
    ours, theirs, reading = medians(
        lambda: check(work, corpus.kaldi, "--alphabet", "en", *LINKED),
        lambda: baseline("lhotse", corpus.kaldi, WORKERS, python),
        lambda: baseline("read", corpus.paths, WORKERS),
    )
    print(
        f"120,000 hard-linked WAV paths: {ours:.1f} s; Lhotse {theirs:.1f} s, {theirs / ours:.1f} times as"
        f" long; reading the bytes {reading:.1f} s"
    )


def reading(work: Path) -> None:
    corpus = Corpus(work, 100_000, POOL)
    baseline("read", corpus.paths, WORKERS)
    ours, bare = medians(
        lambda: check(work, corpus.csv, "--alphabet", "en", *LINKED),
        lambda: baseline("read", corpus.paths, WORKERS),
    )
    print(
        f"100,000 hard-linked WAV paths: {ours:.1f} s, {ours / bare:.1f} times reading the bytes"
        f" ({bare:.1f} s)"
    )


def compressed(work: Path) -> None:
    def compare(corpus: Corpus, name: str) -> None:
        ours, bare = medians(
            lambda: check(work, corpus.csv, "--profile", "generic", "--alphabet", "en", *LINKED),
            lambda: baseline("decode", corpus.paths, WORKERS),
        )
        print(f"{corpus.rows:,} {name}: {ours:.1f} s, {ours / bare:.2f} times a bare decode ({bare:.1f} s)")

    compare(Corpus(work, 60_000, 1000, "flac"), "FLAC paths")
    compare(Corpus(work, 24_000, 400, "mp3", 48000), "48 kHz mp3 paths")


def converting(work: Path) -> None:
    corpus = Corpus(work, 2000, 400, "mp3", 48000)

    def by_sox() -> Cost:
        shutil.rmtree(work / "sox", ignore_errors=True)
        (work / "sox").mkdir()
        os.sync()
        return baseline("sox", corpus.paths, WORKERS)

    ours, sox = medians(lambda: check(work, corpus.csv, "--alphabet", "en", *LINKED, "--fix"), by_sox)
    assert len(list(work.glob("out/audio/*/*.wav"))) == len(list(work.glob("sox/*.wav"))) == corpus.rows
    print(
        f"2,000 48 kHz mp3 files to 16 kHz WAV: {ours:.1f} s, {ours / sox:.2f} times as long as sox"
        f" ({sox:.1f} s)"
    )


def mount(work: Path) -> None:
    """Needs gcc."""
    corpus, library = Corpus(work, 20_000, POOL), work / "slow_mount.so"
    run("gcc", "-O2", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("slow_mount.c"), "-ldl")
    slow = {
        "LD_PRELOAD": str(library),
        "SLOW_PREFIX": str(corpus.folder / "clips"),
        "SLOW_MICROSECONDS": "2000",
    }
    baseline("read", corpus.paths, WORKERS)

    def side(environment: dict[str, str], fresh: bool) -> Cost:
        with mock.patch.dict(os.environ, environment):
            return check(work, corpus.csv, "--alphabet", "en", *LINKED, fresh=fresh)

    for name, fresh in (("a first run", True), ("a rerun", False)):
        local, far = medians(partial(side, {}, fresh), partial(side, slow, fresh))
        print(
            f"20,000 WAV paths behind 2 ms, {name}: {far:.1f} s, {far / local:.2f} times a local"
            f" disk ({local:.1f} s)"
        )


def cold(work: Path) -> None:
    corpus = Corpus(work, 36_500, 36_500)

    def evicted(side: Callable[[], Cost]) -> Cost:
        corpus.evict()
        return side()

    ours, bare = medians(
        lambda: evicted(lambda: check(work, corpus.csv, "--alphabet", "en")),
        lambda: evicted(lambda: baseline("read", corpus.paths, WORKERS)),
    )
    print(
        f"{corpus.hours:.0f} h of distinct WAVs, cold: {ours:.1f} s, {ours / bare:.2f} times reading them"
        f" ({bare:.1f} s)"
    )


def scale(work: Path) -> None:
    small, large = Corpus(work, 144_000, POOL), Corpus(work, 1_440_000, POOL)
    baseline("read", small.paths, WORKERS)
    for kind in ("csv", "kaldi"):
        tenth = check(work, getattr(small, kind), "--alphabet", "en", *LINKED)
        first = check(work, getattr(large, kind), "--alphabet", "en", *LINKED)
        assert summary(work)["kept"]["utterances"] == large.rows
        print(
            f"1.44 million rows ({large.hours:,.0f} h) as {kind}: {first.seconds:.1f} s,"
            f" {first.gigabytes:.2f} GB; for each row, {first.seconds / tenth.seconds / 10:.2f} times that at"
            " 144,000"
        )
        wider = work / "alphabet.txt"
        wider.write_text("".join(f"{label}\n" for label in " abcdefghijklmnopqrstuvwxyz'-"))
        for change, flags in (
            ("nothing changed", ("--alphabet", "en")),
            ("another alphabet and threshold", ("--alphabet", wider, "--threshold", "quiet-audio=0.02")),
        ):
            again = check(work, getattr(large, kind), *flags, *LINKED, fresh=False)
            assert summary(work)["decoded"] == 0
            print(
                f"  again, {change}: {again.seconds:.1f} s, {again.seconds / first.seconds:.2f} of the first"
                f" run, {again.gigabytes:.2f} GB"
            )


def huge(work: Path) -> None:
    """The first time, it fills a cache of 3 GB. The outputs take 15 GB while they are written."""
    corpus, sizes = Corpus(work, 120_000, POOL), (1_440_000, 14_400_000)

    def timed(rows: int, depth: str) -> Cost:
        flags = ("--alphabet", "en", *LINKED, "--depth", depth, "--cache-dir", work / f"cache-{rows}")
        cost = check(work, repeated(corpus, rows), *flags)
        if summary(work)["decoded"]:
            print(f"{rows:,} rows, filling the cache: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB")
            cost = check(work, repeated(corpus, rows), *flags)
        assert (summary(work)["decoded"], summary(work)["kept"]["utterances"]) == (0, rows)
        return cost

    for name, depth in (("at --depth manifest", "manifest"), ("from a warm cache", "decode")):
        rounds = [[timed(rows, depth) for rows in sizes] for _ in range(3)]
        small, large = (sorted(costs)[1] for costs in zip(*rounds, strict=True))
        each_round = ", ".join(f"{more.seconds / fewer.seconds / 10:.2f}" for fewer, more in rounds)
        print(
            f"14.4 million rows, {name}: {large.seconds:.0f} s, {large.gigabytes:.2f} GB; for each row,"
            f" {large.seconds / small.seconds / 10:.2f} times that at 1.44 million"
            f" ({small.seconds:.1f} s, {small.gigabytes:.2f} GB). By round: {each_round}",
            flush=True,
        )


def faulty(work: Path) -> None:
    large = Corpus(work, 1_440_000, POOL)
    for kind in ("csv", "kaldi"):
        cost = check(
            work, getattr(large, kind), "--alphabet", "ru", "--sample-rate", 8000, "--max-duration", 1
        )
        lines = len(cost.stdout.splitlines())
        page = (work / "out/report.html").stat().st_size / 1e6
        print(
            f"1.44 million faulty rows as {kind}, {summary(work)['errors']:,} errors: {cost.seconds:.1f} s,"
            f" {cost.gigabytes:.2f} GB, {lines} lines of summary, a page of {page:.1f} MB"
        )


def segments(work: Path) -> None:
    cost, floor = check(work, long_recording(work)), check(work, SAMPLES / "kaldi/data/train")
    print(
        f"A 3-hour recording with 5,000 segments: {cost.seconds:.1f} s, {1000 * cost.gigabytes:.0f} MB; six"
        f" segments take {1000 * floor.gigabytes:.0f} MB"
    )


def samples(work: Path) -> None:
    python = virtual_env(work / "installed", SAMPLES.parent.parent, afresh=True)
    inputs = (
        SAMPLES / "en/train.csv",
        SAMPLES / "en/dev.csv",
        "--alphabet",
        "en",
        "--no-cache",
        "-o",
        work / "out",
    )
    first = corpuslint(*inputs, python=python)
    whole, no_page = medians(
        lambda: corpuslint(*inputs, python=python), lambda: corpuslint(*inputs, "--no-html", python=python)
    )
    print(
        f"data/samples: {whole:.1f} s, of which the page {whole - no_page:.1f} s; the first run after"
        f" installing {first.seconds:.1f} s"
    )


SCENARIOS = {
    each.__name__: each
    for each in (lhotse, reading, compressed, converting, mount, cold, scale, huge, faulty, segments, samples)
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= SCENARIOS.keys():
        sys.exit(f"{__doc__}\nScenarios: {', '.join(SCENARIOS)}")
    for scenario in sys.argv[2:] or SCENARIOS:
        SCENARIOS[scenario](Path(sys.argv[1]).resolve())
        sys.stdout.flush()
