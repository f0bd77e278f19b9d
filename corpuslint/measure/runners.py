"""Running the decoder tasks, and the work on batches, with Dask's threads on this machine."""

import itertools
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpuslint.measure.children import Children
from corpuslint.measure.mapping import Result, map_and_merge
from corpuslint.measure.tasks import Done, Task, run_task
from corpuslint.schema.surveys import Survey
from corpuslint.schema.vault import run_threads


class LocalRunner:
    scale = 1  # how many times larger than usual a task may be

    def __init__(self, children: Children, workers: int) -> None:
        self.children, self.workers, self._threads = children, workers, workers

    def run(self, tasks: Iterator[Task], count: int, done: Callable[[int, Done], None]) -> None:
        """Takes each task when it is nearly due, and calls `done` with its position as it finishes."""
        import dask.threaded

        numbered, taking = enumerate(tasks), threading.Lock()

        def run_next() -> list[tuple[int, Done]]:
            # Dask starts independent tasks in an order of its own, and long ones must go first.
            with taking:
                due = list(itertools.islice(numbered, 1))  # none, if making an earlier one has failed
            return [(position, run_task(task, self.children)) for position, task in due]

        def finished(_key: object, results: list[tuple[int, Done]], *_: object) -> None:
            if results:
                done(*results.pop())  # or Dask would keep it to the end

        graph = {("task", index): (run_next,) for index in range(count)}
        with run_threads(self.workers) as pool:
            try:
                dask.threaded.get(
                    graph, list(graph), pool=pool, callbacks=[(None, None, None, finished, None)]
                )
            except BaseException:
                self.children.close()  # or the pool would wait for every task under way
                raise

    def map_and_merge(
        self,
        work: Callable[[Any], Result],
        items: Sequence[Any],
        merge: Callable[[Result], object],
        folder: Path,
        prepare: Callable[[Any], Any] = lambda item: item,
    ) -> None:
        """`work` gets what `prepare` makes of each item, and may run twice. `folder` is for scratch files."""
        map_and_merge(lambda item: work(prepare(item)), items, merge, self._threads, self.children.close)

    def here(self) -> "LocalRunner":
        """For work that must stay in this process."""
        return LocalRunner(self.children, self._threads)

    def having(self, libraries: Collection[str]) -> "LocalRunner":
        """For work that needs these optional libraries."""
        return self

    def cross_check(self, survey: Survey, suspects: pa.Table | None, timeout: float) -> None:
        """Raises if a worker could not open one of these, but this machine can."""
