"""Starting, asking and ending decoder children, and how many this machine can carry.

It imports little, so that they can start first.
"""

import contextlib
import math
import mmap
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpuslint.errors import RunError
from corpuslint.measure.child import BROKEN, DONE, LENGTH_BYTES, POSITION, PROGRESS_BYTES, REQUESTS_UNDER_WAY
from corpuslint.schema.jobs import JobKind
from corpuslint.storage.files import Known
from corpuslint.storage.retrying import Failure

_CLIENT_BYTES = 1 << 30
_CHILD_BYTES = 256 << 20

_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from corpuslint.measure.child import serve; serve(*map(int,"
    " sys.argv[1:3]))"
)
# One thread each, and UTF-8 file names whatever the locale.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONUTF8"), "1"
)
_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_POLL_SECONDS = 0.1
# How long a job waits for a busy child before another is started. For a brief one that seldom pays.
_WAIT_SECONDS, _BRIEF_JOB_WAIT_SECONDS = 0.02, 0.5
_START_SECONDS = 300  # it may have to compile, on a slow shared disk
_NOT_STARTED = -1


def _limits(controller: str, name: str, root: Path, membership: Path) -> Iterator[list[str]]:
    """The fields of this file in our cgroup and in each one above it; SLURM sets limits on a parent."""
    with contextlib.suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                base = root / controller
                for folder in (Path(group), *Path(group).parents):
                    with contextlib.suppress(OSError):
                        yield (base / str(folder).lstrip("/") / name).read_text().split()


def default_workers(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    def read(controller: str, name: str) -> list[list[str]]:
        return list(_limits(controller, name, root, membership))

    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    old_quotas = zip(read("cpu", "cpu.cfs_quota_us"), read("cpu", "cpu.cfs_period_us"), strict=False)
    for quota, period in [*read("", "cpu.max"), *(quota + period for quota, period in old_quotas)]:
        if quota.isdigit():
            counts.append(math.ceil(int(quota) / int(period)))
    memory = [
        int(limit)
        for (limit,) in read("", "memory.max") + read("memory", "memory.limit_in_bytes")
        if limit.isdigit()
    ]
    memory.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return max(min(*counts, (min(memory) - _CLIENT_BYTES) // _CHILD_BYTES), 1)


class ChildFailure(Failure):
    def __init__(self, position: int, detail: str) -> None:
        super().__init__(detail)
        self.position, self.detail = position, detail


class Crash(ChildFailure):
    pass


class Stall(ChildFailure):
    is_stall = True


class Trouble(ChildFailure):
    """An I/O error that is not the file's own."""


def _search_path() -> list[str]:
    """Ours, so that a child runs the same code. The working directory may be a stranger's corpus."""
    here = os.getcwd()
    paths = [path or here for path in sys.path]
    return [*(path for path in paths if path != here or path == _PACKAGE_PARENT), _PACKAGE_PARENT]


class Child:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the child
        lifeline, self._lifeline = os.pipe()
        with tempfile.TemporaryFile() as page:
            page.write(bytes(PROGRESS_BYTES))
            page.flush()
            self._progress = memoryview(mmap.mmap(page.fileno(), PROGRESS_BYTES)).cast("q")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(page.fileno()), str(lifeline), *_search_path()],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, bufsize=0,
                pass_fds=(page.fileno(), lifeline), start_new_session=True, env=os.environ | _ENVIRONMENT,
            )  # fmt: skip
        os.close(lifeline)
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        os.set_blocking(self._requests.fileno(), False)
        self._received = bytearray()
        self._unanswered = 0

    def prepare(self, kind: JobKind) -> None:
        """Have it import what this kind of work needs, without waiting for that."""
        self._requests.write(pickle.dumps((kind.worker, (), [], _START_SECONDS, Known())))
        self._unanswered += 1

    def ask(self, kind: JobKind, items: list[Any], timeout: float, known: Known) -> list[Any]:
        self._progress[POSITION] = _NOT_STARTED
        self._errors.truncate(0)  # libmpg123 is talkative
        self._errors.seek(0)
        message = (kind.worker, kind.probes, items, timeout, known)
        request = memoryview(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        self._unanswered += 1
        while self._unanswered:
            request = self._exchange(request, timeout)
            size = LENGTH_BYTES + int.from_bytes(self._received[:LENGTH_BYTES])
            outcome, answer = pickle.loads(self._received[LENGTH_BYTES:size])
            del self._received[:size]
            self._unanswered -= 1
        if outcome == BROKEN:
            raise RunError(answer)
        if outcome != DONE:
            raise Trouble(self._progress[POSITION], answer)
        return answer

    def _exchange(self, request: memoryview, timeout: float) -> memoryview:
        """Send and receive until one reply is whole. Returns what is still to be sent."""
        poll = select.poll()
        poll.register(self._replies, select.POLLIN)
        if request:
            poll.register(self._requests, select.POLLOUT)
        seen, idle = self._progress.tolist(), 0.0
        while len(self._received) < LENGTH_BYTES + int.from_bytes(self._received[:LENGTH_BYTES]):
            ready = dict(poll.poll(_POLL_SECONDS * 1000))
            if self._replies.fileno() in ready:
                if not (data := self._replies.read(1 << 20)):
                    raise Crash(self._progress[POSITION], self._cause_of_death())
                self._received += data
            elif ready:
                try:
                    request = request[self._requests.write(request) or 0 :]
                except BrokenPipeError:
                    request = request[:0]
                if not request:
                    poll.unregister(self._requests)
            elif self._progress.tolist() != seen:
                seen, idle = self._progress.tolist(), 0.0
            elif not seen[REQUESTS_UNDER_WAY] or self._is_stopped():  # a request has a time-out of its own
                idle += _POLL_SECONDS  # polls, not the clock, so that Ctrl-Z blames nothing
                if idle > (
                    max(timeout, _START_SECONDS)
                    if seen[POSITION] == _NOT_STARTED and not self._is_stopped()
                    else timeout
                ):
                    raise Stall(seen[POSITION], f"no progress for {timeout:g} s")
        return request

    def _is_stopped(self) -> bool:
        with contextlib.suppress(OSError, AttributeError):
            return os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
        return False

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if (status := self._process.wait(5)) < 0:
                return signal.strsignal(-status) or f"signal {-status}"
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:200] if lines else f"exit status {self._process.returncode}"

    def kill(self) -> None:
        """Its whole process group, with any command that it started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a dead mount can hold it beyond any signal
            self._process.wait(2)
        for file in (self._requests, self._replies, self._errors):
            file.close()
        os.close(self._lifeline)


class Children:
    """Long-lived children, each lent to one thread at a time."""

    def __init__(self) -> None:
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._lock = threading.Condition()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Work that goes to a cluster uses the children of the worker that it reaches."""
        return _worker_children, ()

    def start_one(self, kind: JobKind) -> None:
        """Ahead of need. The others start when there is work for them."""
        self._idle.append(Child())
        self._idle[-1].prepare(kind)

    @contextlib.contextmanager
    def borrow(self, is_brief: bool) -> Iterator[Child]:
        """A child that failed in any way is ended instead of returned."""
        with self._lock:
            seconds = _BRIEF_JOB_WAIT_SECONDS if is_brief else _WAIT_SECONDS
            self._lock.wait_for(lambda: self._idle or not self._busy, seconds)
            if self._closed:
                raise RunError("The run was stopped.")
            self._idle.sort(key=lambda child: child.started)  # the oldest has loaded the most
            child = self._idle.pop(0) if self._idle else Child()
            self._busy.add(child)
        reusable = False
        try:
            yield child
            reusable = True
        finally:
            with self._lock:
                self._busy.discard(child)
                reusable &= not self._closed
                if reusable:
                    self._idle.append(child)
                self._lock.notify()
            if not reusable:
                child.close()

    def release_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for child in idle:
            child.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.kill()
        self.release_idle()


_of_this_worker = Children()


def _worker_children() -> Children:
    """On a cluster, each worker process keeps its children from task to task."""
    return _of_this_worker


def release_worker_children() -> None:
    _of_this_worker.release_idle()
