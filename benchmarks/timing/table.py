"""What a case yields, and how its sides are run."""

import json
import os
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from processes import Cost, corpuslint, run

from corpuslint.measure.children import default_workers

WORKERS = default_workers()
ENGLISH = ("--profile", "generic", "--alphabet", "en")
HEADER = "| Case | What | corpuslint | Against | That takes | Ratio |\n|---|---|--:|---|--:|--:|"


class Row(NamedTuple):
    what: str
    ours: float
    against: str = ""
    theirs: float = 0
    unit: str = "s"

    def line(self, case: str) -> str:
        def shown(value: float) -> str:
            return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {self.unit}"

        theirs, ratio = (shown(self.theirs), f"{self.ours / self.theirs:.3g}") if self.theirs else ("", "")
        return f"| `{case}` | {self.what} | {shown(self.ours)} | {self.against} | {theirs} | {ratio} |"


Case = Callable[[Path], Iterator[Row]]
CASES: defaultdict[str, dict[str, Case]] = defaultdict(dict)  # by module


def case(function: Case) -> Case:
    CASES[function.__module__][function.__name__.replace("_", "-")] = function
    return function


def check(work: Path, *arguments: object, fresh: bool = True, output: str = "out") -> Cost:
    if fresh:
        shutil.rmtree(work / output, ignore_errors=True)
    os.sync()
    return corpuslint("check", *arguments, "-o", work / output)


def baseline(name: str, argument: Path, python: Path | str = sys.executable) -> Cost:
    return run(python, Path(__file__).with_name("baselines.py"), name, argument, WORKERS)


def summary(work: Path, output: str = "out") -> dict[str, Any]:
    return json.loads((work / output / "summary.json").read_text())


def medians(*sides: Callable[[], Cost], rounds: int = 3, of: str = "seconds") -> list[float]:
    """The sides take turns, so that a change in the machine's load falls on all alike."""
    values = [[getattr(side(), of) for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*values, strict=True)]
