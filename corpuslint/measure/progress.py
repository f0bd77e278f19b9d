"""A progress bar that suits where it is shown: a terminal, a notebook or a log."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, activity: str, unit: str, *, hidden: bool, delay: float = 0) -> Any:
    in_notebook = "ipykernel" in sys.modules
    on_screen = in_notebook or sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=activity,
        unit=f" {unit}",
        disable=hidden,
        file=sys.stdout if in_notebook else sys.stderr,  # Jupyter shows stderr as a red warning
        smoothing=0.1,
        delay=max(delay, in_notebook),
        leave=not on_screen,
        mininterval=0.1 if on_screen else 10,
    )
