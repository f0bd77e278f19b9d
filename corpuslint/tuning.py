"""What the command line and the decoder children change in their whole processes.

A trick stays only if it buys a tenth of a run, which the benchmark `tuning` measures.
"""

import atexit
import gc
import os
import sys
from typing import Any

is_command_line = False  # otherwise the process belongs to the caller of the Python API


def choose_library_settings() -> None:
    """Sets a documented variable, unless the user has. It must be set before NumPy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the decoder processes have the cores


def collect_garbage_seldom() -> None:
    """Saves over a tenth of a check of 29 rows, in which Python would search its modules for cycles."""
    gc.set_threshold(30_000)
    atexit.register(gc.freeze)


class _NoPandas:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def hide_pandas_from_arrow() -> None:
    """Saves about a tenth of a check of 29 rows.

    Arrow imports pandas when it makes its first array. If that fails, it tries again only at need.
    """
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


def hide_scipy_from_numba() -> None:
    """Saves about a fifth of a check of 29 rows from Python, which mostly waits for its child to start.

    numba would load scipy for a BLAS that no kernel uses. The price is that no probe can import it.
    """
    sys.modules["scipy"] = None  # type: ignore[assignment]
