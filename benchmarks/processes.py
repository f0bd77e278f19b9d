"""Timing a whole process, and the memory of all that it starts."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

_SAMPLE_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the summed resident sizes
    stdout: str
    cpu_seconds: float


def _cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def run(*command: object) -> Cost:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start, used = time.perf_counter(), _cpu_seconds()
        process = psutil.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        with ThreadPoolExecutor(1) as pool:
            peak = pool.submit(_peak_bytes, process, has_ended := threading.Event())
            try:
                status = os.waitstatus_to_exitcode(os.waitpid(process.pid, 0)[1])
                seconds = time.perf_counter() - start
            finally:
                has_ended.set()
        stdout.seek(0)
        stderr.seek(0)
        if "Traceback" in (errors := stderr.read()) or status not in (0, 1):
            sys.exit(f"{command} failed with {status}:\n{errors}")
        return Cost(seconds, peak.result() / 1e9, stdout.read(), _cpu_seconds() - used)


def _peak_bytes(process: psutil.Process, has_ended: threading.Event) -> int:
    family, peak, samples = [process], 0, itertools.count()
    while not has_ended.wait(_SAMPLE_SECONDS):
        with contextlib.suppress(psutil.Error):
            if next(samples) % 10 == 2:
                family[1:] = process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family if each.is_running()))
    return peak


def virtual_env(folder: Path, *packages: object, afresh: bool = False) -> Path:
    """Returns its Python."""
    if afresh:
        shutil.rmtree(folder, ignore_errors=True)
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-qq", *map(str, packages)], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def corpuslint(*arguments: object, python: Path | str = sys.executable) -> Cost:
    return run(python, "-P", "-m", "corpuslint", *arguments)
