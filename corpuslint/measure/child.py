"""The decoder child: answers pickled requests on its standard streams until its parent goes away.

It counts its progress in a shared page, so that the parent knows which file crashed or stalled it.
"""

import contextlib
import functools
import mmap
import os
import pickle
import pkgutil
import signal
import threading
import traceback
from typing import Any, BinaryIO

from corpuslint import tuning
from corpuslint.errors import RunError
from corpuslint.schema.facts import AudioFault
from corpuslint.schema.jobs import Worker
from corpuslint.schema.locations import Job
from corpuslint.storage import files, open_location
from corpuslint.storage.blob import Heartbeat
from corpuslint.storage.retrying import patience

POSITION, BEATS, REQUESTS_UNDER_WAY = 0, 1, 2
PROGRESS_BYTES = 24
LENGTH_BYTES = 8  # before each reply
DONE, TROUBLE, BROKEN = "done", "trouble", "broken"


class PlainReader(Worker):
    """Reads every byte and decodes none, which tells a failing disk from a file that a decoder chokes on."""

    def work(self, item: Job) -> None:
        with contextlib.suppress(AudioFault), open_location(item.location, self._beat) as blob:
            blob.read_through()


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def serve(progress_descriptor: int, lifeline: int) -> None:
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    tuning.collect_garbage_seldom()
    tuning.hide_scipy_from_numba()
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a decoder prints must not reach the replies
    progress = memoryview(mmap.mmap(progress_descriptor, PROGRESS_BYTES)).cast("q")

    def beat() -> None:
        progress[BEATS] += 1

    patience.watch = functools.partial(progress.__setitem__, REQUESTS_UNDER_WAY)
    while requests.peek(1):
        data = _reply(requests, progress, beat)
        replies.write(len(data).to_bytes(LENGTH_BYTES) + data)
        replies.flush()


def _reply(requests: BinaryIO, progress: memoryview, beat: Heartbeat) -> bytes:
    """No Python exception may end the child, because its parent blames the file for that."""
    try:
        name, probes, items, patience.timeout, known = pickle.load(requests)
        files.know_only(known)
        worker = pkgutil.resolve_name(name)(beat, *probes)  # it compiles before any file is blamed
        message = _outcome(worker, items, progress)
        return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    except RunError as error:
        return pickle.dumps((BROKEN, str(error)))
    except BaseException as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        why = (
            f"The decoder process failed: {type(error).__name__}: {error}"
            f" ({os.path.basename(place.filename)}, line {place.lineno}). That is a fault of corpuslint or of"
            " a library that it uses, not of the data, so no row was dropped."
        )
        return pickle.dumps((BROKEN, why))


def _outcome(worker: Worker, items: list[Any], progress: memoryview) -> tuple[str, Any]:
    results = []
    try:
        worker.expect(items)
        for position, item in enumerate(items):
            progress[POSITION] = position
            results.append(worker.work(item))
        return DONE, worker.finish(results)
    except (OSError, MemoryError) as error:
        return TROUBLE, getattr(error, "strerror", None) or str(error) or "out of memory"
