"""Speed and memory, each beside a baseline from the same run, as one Markdown table.

    python benchmarks/speed.py WORK_DIR [CASE...]

It needs the `test` extra, gcc, sox, espeak-ng and Chromium. WORK_DIR needs 50 GB, and keeps the corpora for
the next run. Nothing else should be running.
"""

import os
import sys
from pathlib import Path

from timing import audio, cluster, explorer, export, forms, listening, reports, starting, stores
from timing.table import CASES, HEADER

MODULES = audio, starting, forms, stores, reports, explorer, export, listening, cluster

if __name__ == "__main__":
    cases = {name: case for module in MODULES for name, case in CASES[module.__name__].items()}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= cases.keys():
        sys.exit(f"{__doc__}\nCases: {', '.join(cases)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    (work := Path(sys.argv[1]).resolve()).mkdir(parents=True, exist_ok=True)
    print(HEADER, flush=True)
    for name in sys.argv[2:] or cases:
        for row in cases[name](work):
            print(row.line(name), flush=True)
