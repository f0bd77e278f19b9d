"""Running the decoder tasks with Dask: in threads over local children, or on a cluster."""

import collections
import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from corpuslint.errors import CorpuslintError, RunError, UsageError
from corpuslint.execute.children import Children
from corpuslint.execute.tasks import Task, answer, release_worker_children, run_task
from corpuslint.model.arrays import mask, present
from corpuslint.model.surveys import CONVERTING
from corpuslint.store.spool import read_table
from corpuslint.version import __version__

_CROSS_CHECKS = 3


class LocalRunner:
    def __init__(self, children: Children, workers: int) -> None:
        self.children, self.workers = children, workers

    def run(self, tasks: list[Task], done: Callable[[int], None]) -> None:
        """Calls `done` with each task's position as it finishes."""
        import dask.threaded

        queue = collections.deque(enumerate(tasks))

        def run_next() -> int:
            # Dask starts independent tasks in an order of its own, and long ones must go first.
            position, task = queue.popleft()
            run_task(task, self.children)
            return position

        graph = {("task", index): (run_next,) for index in range(len(tasks))}
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                dask.threaded.get(
                    graph,
                    list(graph),
                    pool=pool,
                    callbacks=[(None, None, None, lambda _, position, *__: done(position), None)],
                )
            except BaseException:
                self.children.close()  # or the pool would wait for every task under way
                raise


class ClusterRunner(LocalRunner):
    def __init__(self, children: Children, client: Any, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._wait_for_workers()
        super().__init__(children, sum(client.nthreads().values()))

        def installed_version() -> str:  # sent by value, since a worker may lack the package
            try:
                return str(__import__("corpuslint").__version__)
            except ImportError:
                return "none"

        for address, version in client.run(installed_version, on_error="ignore").items():
            if version != __version__:
                raise RunError(
                    f"The worker {address} has corpuslint {version}, but this is {__version__}. Install the"
                    " same."
                )

    def _wait_for_workers(self) -> None:
        deadline = time.monotonic() + self._timeout
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise RunError(
                    f"The cluster has had no workers for {self._timeout:g} s. Start some, or raise --timeout."
                )
            time.sleep(0.2)

    def run(self, tasks: list[Task], done: Callable[[int], None]) -> None:
        import distributed

        futures = {
            self._client.submit(run_task, task, pure=False, priority=-position): position
            for position, task in enumerate(tasks)
        }
        finished = distributed.as_completed(futures, loop=self._client.loop)
        try:
            while not finished.is_empty():
                for future in finished.next_batch(block=False) or self._idle():
                    self._collect(future, tasks[futures[future]])
                    done(futures.pop(future))
        except (OSError, distributed.client.ClosedClientError) as error:
            raise RunError(f"The cluster failed: {error}. Run the same command again to resume.") from None
        finally:
            with contextlib.suppress(Exception):  # the scheduler may be gone
                self._client.cancel(list(futures))
                self._client.run(release_worker_children, on_error="ignore")

    def _idle(self) -> tuple[()]:
        time.sleep(0.05)
        self._wait_for_workers()
        return ()

    def _collect(self, future: Any, task: Task) -> None:
        try:
            future.result()
        except CorpuslintError:
            raise
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                raise
            raise RunError(
                f"A task failed on the cluster: {error!r}. Run the same command again to resume."
            ) from None
        if task.survey != CONVERTING and not task.survey.lists_members:
            self._cross_check(task)

    def _cross_check(self, task: Task) -> None:
        """Try here what a worker could not open, so that a missing mount is never blamed on the data."""
        answers, requests = read_table(task.answers), read_table(task.requests)
        suspect = present(answers["fault"]) & present(requests["path"])
        if "cacheable" in answers.column_names:
            suspect &= ~mask(answers["cacheable"])
        rows = np.flatnonzero(suspect)
        if not len(rows):
            return
        sample = requests.take(rows[:: -(-len(rows) // _CROSS_CHECKS)])
        here = answer(task.survey, sample, task.timeout, self.children)
        if (fine := ~present(here["fault"])).any():
            path = sample["path"][int(np.argmax(fine))]
            raise RunError(
                f"A worker cannot see {path}, which is readable here. Workers must share the corpus, at the"
                " same path."
            )


@contextlib.contextmanager
def runner_for(
    children: Children, workers: int, scheduler: str | None, client: Any, timeout: float
) -> Iterator[LocalRunner]:
    if client is not None:
        if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
            raise UsageError(f"'client' must be a dask.distributed Client, not {client!r}.")
        yield ClusterRunner(children, client, timeout)
    elif scheduler:
        with _connected(scheduler, timeout) as own_client:
            yield ClusterRunner(children, own_client, timeout)
    else:
        yield LocalRunner(children, workers)


def _connected(address: str, timeout: float) -> Any:
    try:
        import distributed
    except ImportError:
        raise UsageError(
            "--scheduler needs dask.distributed. Run `pip install 'dask[distributed]'`."
        ) from None
    try:
        return distributed.Client(address, timeout=min(timeout, 15), set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
