"""What the trick of corpuslint/tuning.py buys on the 29 sample rows.

python benchmarks/tuning.py WORK_DIR
"""

import shutil
import sys
from pathlib import Path

from corpora import SAMPLES
from processes import Cost, run
from speed import medians

WITH = "from corpuslint.cli import main; main()"
WITHOUT = f"from corpuslint import tuning; tuning.hide_pandas_from_arrow = lambda: None; {WITH}"


def check(code: str, output: Path) -> Cost:
    shutil.rmtree(output, ignore_errors=True)
    inputs = SAMPLES / "en/train.csv", SAMPLES / "en/dev.csv"
    return run(sys.executable, "-P", "-c", code, "check", *inputs, "--alphabet", "en", "-o", output)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    out = Path(sys.argv[1], "out")
    hidden, shown = medians(lambda: check(WITH, out), lambda: check(WITHOUT, out), rounds=11)
    print(f"With pandas hidden from Arrow: {hidden:.2f} s, {hidden / shown:.2f} of the time without")
