"""Scaling on real scheduler and worker processes, and the share of the work that stays on the client."""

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
from corpora import LINKED, Corpus

from timing.table import ENGLISH, WORKERS, Row, case, check, summary


class Shares(NamedTuple):
    """The wall time, and then the seconds of CPU."""

    seconds: float
    client: float
    scheduler: float
    workers: float

    @property
    def total(self) -> float:
        return self.client + self.scheduler + self.workers


@contextlib.contextmanager
def running(workers: int) -> Iterator[tuple[str, list[psutil.Process]]]:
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
    with running(workers) as (address, processes):
        before = cpu_seconds(processes)
        cost = check(work, manifest, *ENGLISH, *LINKED, "--scheduler", address)
        while any(process.children() for process in processes):
            time.sleep(0.1)
        assert not summary(work)["errors"]
        return Shares(
            cost.seconds, *(new - old for old, new in zip(before, cpu_seconds(processes), strict=True))
        )


@case
def cluster(work: Path) -> Iterator[Row]:
    corpus = Corpus(work, 30_000, 30_000, "flac")
    one, every = (shares(work, corpus.csv, workers) for workers in (1, WORKERS))
    yield Row(f"30,000 FLAC files on {WORKERS} Dask workers", every.seconds, "one worker", one.seconds)
    yield Row("the client's CPU time", every.client, "that of all processes", every.total)
