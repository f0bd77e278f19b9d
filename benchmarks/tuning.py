"""What each trick of corpuslint/tuning.py buys on the 29 sample rows.

python benchmarks/tuning.py WORK_DIR
"""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

from corpora import SAMPLES
from processes import Cost, corpuslint, run
from speed import medians

INPUTS = [str(SAMPLES / "en/train.csv"), str(SAMPLES / "en/dev.csv")]
# As in a notebook, where everything is imported already.
SECOND_CHECK = """
import sys, time, corpuslint
for _ in range(2):
    start = time.perf_counter()
    corpuslint.check(sys.argv[2:], sys.argv[1], alphabet="en", no_cache=True)
print(time.perf_counter() - start)
"""


def by_command(output: Path) -> Cost:
    return corpuslint(*INPUTS, "--alphabet", "en", "-o", output)


def from_python(output: Path) -> Cost:
    cost = run(sys.executable, "-P", "-c", SECOND_CHECK, output, *INPUTS)
    return cost._replace(seconds=float(cost.stdout))


def timed(check: Callable[[Path], Cost], work: Path, change: str) -> Cost:
    """`change` is a statement that every process runs first."""
    shutil.rmtree(work / "out", ignore_errors=True)
    (site := work / "site").mkdir(parents=True, exist_ok=True)
    (site / "sitecustomize.py").write_text(f"from corpuslint import tuning; {change}")
    with mock.patch.dict(os.environ, PYTHONPATH=str(site)):
        return check(work / "out")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for trick, check in (("hide_pandas_from_arrow", by_command), ("hide_scipy_from_numba", from_python)):
        changes = ("pass", f"tuning.{trick} = lambda: None")
        ours, plain = medians(*(partial(timed, check, Path(sys.argv[1]), each) for each in changes), rounds=7)
        print(f"{trick}: {ours:.2f} s, and {plain / ours:.2f} times as long without it", flush=True)
