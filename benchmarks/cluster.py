"""Scaling on real scheduler and worker processes, and the share of the work that stays on the client.

    python benchmarks/cluster.py WORK_DIR [FLAC_ROWS]

WORK_DIR can be that of speed.py. FLAC_ROWS is 1,440,000 by default, as for WAV.
Nothing else should be running.
"""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import distributed
import psutil
from corpora import LINKED, POOL, Corpus, repeated
from speed import ENGLISH, WORKERS, check, summary


class Shares(NamedTuple):
    """The wall time, and then the seconds of CPU."""

    seconds: float
    client: float
    scheduler: float
    workers: float

    @property
    def total(self) -> float:
        return self.client + self.scheduler + self.workers

    def speedup(self, cores: int) -> float:
        """Amdahl's law, as if no worker ran while the client or the scheduler does."""
        return self.total / (self.client + self.scheduler + self.workers / cores)


@contextlib.contextmanager
def cluster(workers: int) -> Iterator[tuple[str, list[psutil.Process]]]:
    """Its address, and its processes, of which the first is the scheduler."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:

        def start(role: str, *arguments: str) -> psutil.Process:
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
            options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "address"]
            process = psutil.Popen([*command, *options, *arguments], cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        processes = [start("scheduler", "--port", "0")]
        processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(workers)]
        with distributed.Client(scheduler_file=f"{folder}/address") as client:
            client.wait_for_workers(workers)
        yield json.loads(Path(folder, "address").read_text())["address"], processes


def cpu_seconds(processes: list[psutil.Process]) -> list[float]:
    """Of the client, the scheduler and the workers, each with the children that it has ended."""
    scheduler, *workers = (sum(process.cpu_times()[:4]) for process in processes)
    return [sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), scheduler, sum(workers)]


def shares(work: Path, manifest: Path, workers: int) -> Shares:
    with cluster(workers) as (address, processes):
        before = cpu_seconds(processes)
        cost = check(work, manifest, *ENGLISH, *LINKED, "--scheduler", address)
        while any(process.children() for process in processes):
            time.sleep(0.1)
        assert not summary(work)["errors"]
        return Shares(
            cost.seconds, *(new - old for old, new in zip(before, cpu_seconds(processes), strict=True))
        )


def main(work: Path, flac_rows: int) -> None:
    wavs, flacs = Corpus(work, 120_000, POOL), Corpus(work, 60_000, 1000, "flac")
    one, every = (shares(work, flacs.csv, workers).seconds for workers in (1, WORKERS))
    print(
        f"60,000 FLAC paths: {one:.1f} s on one worker, {every:.1f} s on {WORKERS}:"
        f" {one / every:.2f} times as fast"
    )
    for name, corpus, rows in (("WAV", wavs, 1_440_000), ("FLAC", flacs, flac_rows)):
        found = shares(work, repeated(corpus, rows), WORKERS)
        print(
            f"{rows:,} {name} rows: {found.seconds:.0f} s, and {found.total:.0f} s of CPU, of which"
            f" the client has"
            f" {found.client:.1f} s ({found.client / found.total:.2%}) and the scheduler"
            f" {found.scheduler:.1f} s"
            f" ({found.scheduler / found.total:.2%}). Estimated against one core:"
            f" {found.speedup(16):.1f} times as"
            f" fast on 16, {found.speedup(256):.0f} times on 256",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1_440_000)
