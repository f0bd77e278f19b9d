"""Running the same work on a `dask.distributed` cluster. What is large goes through the shared output dir."""

import contextlib
import functools
import hashlib
import importlib.util
import pickle
import queue
import socket
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.errors import CorpuslintError, RunError, UsageError
from corpuslint.measure.children import Children, release_worker_children
from corpuslint.measure.runner import LocalRunner, Result
from corpuslint.measure.tasks import Done, Task, answer, require_shared, run_task
from corpuslint.measure.versions import package_version
from corpuslint.schema.arrays import present
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.urls import has_secrets, hidden
from corpuslint.storage.retrying import patience
from corpuslint.version import __version__

_RECOUNT_SECONDS = 3  # between asking how many workers there are
_AHEAD = 3  # tasks under way for each worker thread
_unpacking = threading.Lock()


def _run(task_and_children: bytes) -> Done:
    return run_task(*pickle.loads(task_and_children))


def _work_on(path: str, digest: bytes, version: str, timeout: float, item: bytes) -> Any:
    """Runs the work stored in a file, which outlives any worker and spares the scheduler many copies."""
    if version != package_version():
        raise RunError(
            f"The worker on {socket.gethostname()} has corpuslint {package_version()}, but this is {version}."
            " Install the same."
        )
    patience.timeout = timeout
    with _unpacking:
        work = _unpacked(path, digest)
    return work(pickle.loads(item))


@functools.lru_cache(maxsize=1)
def _unpacked(path: str, digest: bytes) -> Callable[[Any], Any]:
    """Loads the work once for all the batches and threads of a worker."""
    require_shared(path)
    if hashlib.sha256(work := Path(path).read_bytes()).digest() != digest:
        raise RunError(f"{path} changed on its way to {socket.gethostname()}. Run the same command again.")
    return pickle.loads(work)


def _lacks_any(libraries: list[str]) -> bool:
    return not all(map(importlib.util.find_spec, libraries))


def _release() -> None:
    _unpacked.cache_clear()
    release_worker_children()


class ClusterRunner(LocalRunner):
    scale = 8  # each task costs the client some milliseconds

    def __init__(self, children: Children, threads: int, client: Any, timeout: float) -> None:
        super().__init__(children, threads)
        self._client, self._timeout = client, timeout
        self._wait_for_workers()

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
        """Waits for workers and counts them, since a cluster may grow during a run."""
        deadline = time.monotonic() + self._timeout
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise RunError(
                    f"The cluster has had no workers for {self._timeout:g} s. Start some, or raise --timeout."
                )
            time.sleep(0.2)
        self.workers, self._counted = sum(threads.values()), time.monotonic()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        """Blames the cluster for a failure. It wraps only calls to it, so local failures keep their words."""
        try:
            yield
        except (CorpuslintError, KeyboardInterrupt):
            raise
        except BaseException as error:
            raise RunError(f"The cluster failed: {error!r}. Run the same command again to resume.") from None

    def _cancel(self, futures: Any) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            if futures:
                self._client.cancel(list(futures))

    def run(self, tasks: Iterator[Task], count: int, done: Callable[[int, Done], None]) -> None:
        self._call_each(((_run, pickle.dumps((task, self.children))) for task in tasks), done, in_order=False)

    def _call_each(
        self, calls: Iterable[tuple[Any, ...]], use: Callable[[int, Any], object], in_order: bool
    ) -> None:
        """Keeps a few calls under way for each worker. `use` gets a call's position and its result."""
        futures: dict[Any, int] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def use_next() -> None:
            with self._asking():
                future = next(iter(futures)) if in_order else self._next_of(finished)
                result = self._result(future)
            use(futures.pop(future), result)

        try:
            for position, call in enumerate(calls):
                futures[future := self._submit(position, *call)] = position
                if not in_order:
                    future.add_done_callback(finished.put)
                while len(futures) > _AHEAD * self.workers:
                    use_next()
            while futures:
                use_next()
        finally:
            self._cancel(futures)

    def _submit(self, position: int, *call: Any) -> Any:
        """Submits one call. Its arguments come pickled, or Dask would search them for futures."""
        with self._asking():
            if time.monotonic() > self._counted + _RECOUNT_SECONDS:
                self._wait_for_workers()
            return self._client.submit(*call, key=f"corpuslint-{uuid.uuid4().hex}", priority=-position)

    def _next_of(self, finished: queue.SimpleQueue[Any]) -> Any:
        while True:
            try:
                return finished.get(timeout=_RECOUNT_SECONDS)
            except queue.Empty:
                self._wait_for_workers()

    def _result(self, future: Any) -> Any:
        patience = _RECOUNT_SECONDS
        while True:
            try:
                return future.result(patience)
            except TimeoutError:
                if future.status == "error":
                    raise
                patience *= 2 if future.status == "finished" else 1  # the result is slow to arrive
                self._wait_for_workers()

    def having(self, libraries: Collection[str]) -> LocalRunner:
        with self._asking():
            lacking = self._client.run(_lacks_any, list(libraries), on_error="ignore") if libraries else {}
        return self.here() if any(lacking.values()) else self

    def map_and_merge(
        self,
        work: Callable[[Any], Result],
        items: Sequence[Any],
        merge: Callable[[Result], object],
        folder: Path,
        prepare: Callable[[Any], Any] = lambda item: item,
    ) -> None:
        if has_secrets():  # only this process knows the passwords in URLs
            super().map_and_merge(work, items, merge, folder, prepare)
            return
        packed, path = pickle.dumps(work), folder / f"work-{uuid.uuid4().hex}.pickle"
        path.write_bytes(packed)
        where = str(path), hashlib.sha256(packed).digest(), package_version(), self._timeout
        calls = ((_work_on, *where, pickle.dumps(prepare(item))) for item in items)
        self._call_each(calls, lambda _, result: merge(result), in_order=True)

    def cross_check(self, kind: JobKind, suspects: pa.Table | None, timeout: float) -> None:
        """Raises if this machine can read what a worker cannot, so no missing mount is blamed on the data."""
        if suspects is None:
            return
        readable = ~present(answer(kind, suspects, timeout, self.children)["fault"])
        if readable.any():
            path = hidden(str(suspects["path"][int(np.argmax(readable))]))
            raise RunError(
                f"A worker cannot see {path}, which is readable here. Workers must share the corpus, at the"
                " same path."
            )

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            self._client.run(_release, on_error="ignore")


@contextlib.contextmanager
def runner_for(
    children: Children, workers: int, scheduler: str | None, client: Any, timeout: float
) -> Iterator[LocalRunner]:
    if client is None and not scheduler:
        yield LocalRunner(children, workers)
        return
    if client is not None and not (hasattr(client, "submit") and hasattr(client, "nthreads")):
        raise UsageError(f"'client' must be a dask.distributed Client, not {client!r}.")
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(_connected(str(scheduler), timeout)) if client is None else client
        yield stack.enter_context(contextlib.closing(ClusterRunner(children, workers, client, timeout)))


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
