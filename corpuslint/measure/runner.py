"""Running the decoder tasks, and the work on batches, with Dask's threads on this machine."""

import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from tqdm import tqdm

from corpuslint.measure.children import Children
from corpuslint.measure.tasks import Done, Task, run_task
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.urls import run_threads

Result = TypeVar("Result")
_MOST_BATCH_THREADS = 4  # each holds a batch, and beyond this they queue for the GIL


class LocalRunner:
    scale = 1  # how many times larger than usual a task may be

    def __init__(self, children: Children, workers: int) -> None:
        self.children, self.workers, self.threads = children, workers, workers  # threads are this machine's

    def run(self, tasks: Iterator[Task], count: int, done: Callable[[int, Done], None]) -> None:
        """Takes each task when it is due, and calls `done` with its position as it finishes."""
        numbered, lock = enumerate(tasks), threading.Lock()

        def run_next() -> None:
            # Dask starts independent tasks in an order of its own, and long ones must go first.
            with lock:
                due = next(numbered, None)  # there is none if making an earlier one has failed
            if due:
                result = run_task(due[1], self.children)
                with lock:
                    done(due[0], result)

        graph = {("decode", index): (run_next,) for index in range(count)}
        self._compute(graph, list(graph), self.workers)

    def map_and_merge(
        self,
        work: Callable[[Any], Result],
        items: Sequence[Any],
        merge: Callable[[Result], object],
        folder: Path,
        prepare: Callable[[Any], Any] = lambda item: item,
    ) -> None:
        """Gives `work` what `prepare` makes of each item, and gives `merge` its results in order.

        `work` runs on several items at once, and may run twice. `folder` is for scratch files.
        """

        def work_on(index: int, _earlier: list[None]) -> Result:
            return work(prepare(items[index]))

        def merge_one(result: Result, _earlier: list[None]) -> None:
            merge(result)

        def merge_of(index: int) -> list[tuple[str, int]]:
            return [("merge", index)] if index >= 0 else []

        threads = min(self.threads, _MOST_BATCH_THREADS)
        graph: dict[Any, Any] = {}
        for index in range(len(items)):
            # Work waits for an earlier merge, so that only a few results are ever in memory.
            graph["work", index] = (work_on, index, merge_of(index - threads - 1))
            graph["merge", index] = (merge_one, ("work", index), merge_of(index - 1))
        self._compute(graph, merge_of(len(items) - 1), threads)

    def _compute(self, graph: dict[Any, Any], keys: list[Any], threads: int) -> None:
        import dask.threaded

        with run_threads(threads) as pool:
            try:
                dask.threaded.get(graph, keys, pool=pool)
            except BaseException:
                self.children.close()  # or the pool would wait for every task under way
                raise

    def here(self) -> "LocalRunner":
        """Returns a runner for work that must stay in this process."""
        return LocalRunner(self.children, self.threads)

    def having(self, libraries: Collection[str]) -> "LocalRunner":
        """Returns a runner for work that needs these optional libraries."""
        return self

    def cross_check(self, kind: JobKind, suspects: pa.Table | None, timeout: float) -> None:
        """Raises if a worker could not open one of these, but this machine can."""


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
