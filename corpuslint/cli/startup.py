"""Savings that only a process of our own may make: half a second and 50 MB on every check."""

import contextlib
import gc
import importlib.metadata
import sys
from collections.abc import Iterator
from typing import Any


class _NoPandas:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("A plain check does without pandas.", name=name)


@contextlib.contextmanager
def lean_process(on_cluster: bool) -> Iterator[None]:
    """pyarrow imports pandas if it can, though only plug-in rules need it. And a check makes
    hardly any reference cycles, so the collector need seldom look for them."""
    gc.set_threshold(200_000)
    finder = _NoPandas()
    if not on_cluster and not importlib.metadata.entry_points(group="corpuslint.rules"):
        sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(finder)
        gc.freeze()  # nor at exit
