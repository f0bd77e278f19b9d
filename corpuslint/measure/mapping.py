"""Mapping a function over batches with Dask's threads, and merging the results in order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from corpuslint.schema.vault import run_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 4  # each holds a batch, and beyond this they queue for the GIL


def map_and_merge(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result], object],
    workers: int,
    abort: Callable[[], None],
) -> None:
    """`work` must be pure: it runs on several items at once. `merge` gets one result at a time.

    After a failure, `abort` must end any work that would keep its thread for long.
    """
    import dask.threaded

    def worked(item: Item, *_waited_for: None) -> Result:
        return work(item)

    def merged(result: Result, *_waited_for: None) -> None:
        merge(result)

    threads = min(workers, _MAX_THREADS)
    ahead = threads + 1
    graph: dict[Any, Any] = {}
    for index, item in enumerate(items):
        # Work waits for an earlier merge, so that only a few results are ever in memory.
        graph["work", index] = (partial(worked, item), *[("merge", index - ahead)] * (index >= ahead))
        graph["merge", index] = (merged, ("work", index), *[("merge", index - 1)] * (index > 0))
    if items:
        with run_threads(threads) as pool:
            try:
                dask.threaded.get(graph, ("merge", len(items) - 1), pool=pool)
            except BaseException:
                abort()
                raise
