"""Small corpora, where starting is the work."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from corpora import SAMPLES
from processes import Cost, corpuslint, run, virtual_env

from timing.table import Row, case, medians

INPUTS = (SAMPLES / "en/train.csv", SAMPLES / "en/dev.csv")
SMALL = (*INPUTS, "--alphabet", "en")
# As in a notebook, where everything is imported already.
SECOND_CHECK = """
import sys, time, corpuslint
for _ in range(2):
    start = time.perf_counter()
    corpuslint.check(sys.argv[2:], sys.argv[1], alphabet="en", no_cache=True)
print(time.perf_counter() - start)
"""


def _by_command(
    work: Path, arguments: tuple[object, ...] = SMALL, python: Path | str = sys.executable
) -> Cost:
    shutil.rmtree(work / "out", ignore_errors=True)
    return corpuslint("check", *arguments, "-o", work / "out", python=python)


def _from_python(work: Path, python: Path | str = sys.executable) -> Cost:
    cost = run(python, "-P", "-c", SECOND_CHECK, work / "out", *INPUTS)
    return cost._replace(seconds=float(cost.stdout))


_TRICKS = {
    "hide_pandas_from_arrow": _by_command,
    "collect_garbage_seldom": _by_command,
    "hide_scipy_from_numba": _from_python,
}


@case
def start(work: Path) -> Iterator[Row]:
    python = virtual_env(work / "installed", SAMPLES.parent.parent, afresh=True)
    small = partial(_by_command, work, SMALL, python)
    listening = partial(_by_command, work, (SAMPLES / "listen/train.csv", "--depth", "listen"), python)
    importing = partial(run, python, "-c", "import numpy, pyarrow, soundfile")
    first, first_heard = small().seconds, listening().seconds
    ours, again, floor = medians(small, partial(_from_python, work, python), importing, rounds=11)
    yield Row("29 rows", ours, "importing NumPy, pyarrow and soundfile", floor)
    yield Row("the same in a Python that has run a check before", again, "those imports", floor)
    yield Row("the first run after installing", first, "later ones", ours)
    yield Row("the first `--depth listen`", first_heard, "later ones", *medians(listening))


@case
def tuning(work: Path) -> Iterator[Row]:
    """Shows what each trick of corpuslint/tuning.py buys."""

    def timed(side: Callable[[Path], Cost], statement: str) -> Cost:
        (site := work / "site").mkdir(exist_ok=True)
        (site / "sitecustomize.py").write_text(f"from corpuslint import tuning; {statement}")
        with mock.patch.dict(os.environ, PYTHONPATH=str(site)):
            return side(work)

    for trick, side in _TRICKS.items():
        statements = ("pass", f"tuning.{trick} = lambda: None")
        ours, plain = medians(*(partial(timed, side, each) for each in statements), rounds=7)
        yield Row(f"29 rows with `{trick}`", ours, "without it", plain)
