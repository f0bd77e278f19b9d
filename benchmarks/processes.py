"""Timing a whole process, and the memory of all that it starts."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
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
        start, used, peak = time.perf_counter(), _cpu_seconds(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        family = [psutil.Process(process.pid)]
        for sample in range(sys.maxsize):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLE_SECONDS)
                break
            with contextlib.suppress(psutil.Error):
                family[1:] = family[0].children(recursive=True) if sample % 10 == 2 else family[1:]
                peak = max(peak, sum(each.memory_info().rss for each in family if each.is_running()))
        seconds = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if "Traceback" in (errors := stderr.read()) or process.returncode not in (0, 1):
            sys.exit(f"{command} failed with {process.returncode}:\n{errors}")
        return Cost(seconds, peak / 1e9, stdout.read(), _cpu_seconds() - used)


def virtual_env(folder: Path, *packages: object, afresh: bool = False) -> Path:
    """Returns its Python."""
    if afresh:
        shutil.rmtree(folder, ignore_errors=True)
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *map(str, packages)], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def corpuslint(*arguments: object, python: Path | str = sys.executable) -> Cost:
    return run(python, "-P", "-m", "corpuslint", "check", *arguments)


def baseline(name: str, argument: Path, workers: int, python: Path | str = sys.executable) -> Cost:
    return run(python, Path(__file__).with_name("baselines.py"), name, argument, workers)
