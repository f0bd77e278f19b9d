"""Mapping a function over batches with Dask, and merging the results in order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 4  # each holds a batch, and beyond this they queue for the GIL


def map_and_merge(
    work: Callable[[Item], Result], items: Sequence[Item], merge: Callable[[Result], object], workers: int
) -> None:
    """`work` must be pure: it runs on several items at once. `merge` gets one result at a time."""
    import dask.threaded

    def worked(item: Item, *_waited_for: None) -> Result:
        return work(item)

    def merged(result: Result, *_waited_for: None) -> None:
        merge(result)

    ahead = min(workers, _MAX_THREADS) + 1
    graph: dict[Any, Any] = {}
    for index, item in enumerate(items):
        # Work waits for an earlier merge, so that only a few results are ever in memory.
        graph["work", index] = (partial(worked, item), *[("merge", index - ahead)] * (index >= ahead))
        graph["merge", index] = (merged, ("work", index), *[("merge", index - 1)] * (index > 0))
    if items:
        with ThreadPoolExecutor(ahead) as pool:
            dask.threaded.get(graph, ("merge", len(items) - 1), pool=pool)
