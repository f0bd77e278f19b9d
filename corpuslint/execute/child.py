"""The decoder child: answers pickled requests on its standard streams until its parent goes away.

It counts its progress in a shared page, so that the parent knows which file crashed or stalled it.
"""

import contextlib
import gc
import mmap
import os
import pickle
import pkgutil
import signal
import sys
import threading
from typing import Any

from corpuslint.errors import RunError
from corpuslint.model.facts import AudioFault
from corpuslint.model.locations import Job
from corpuslint.model.surveys import Worker
from corpuslint.sources import open_location
from corpuslint.sources.blob import Heartbeat

POSITION, BEATS = 0, 1
PROGRESS_BYTES = 16
LENGTH_BYTES = 8  # before each reply
DONE, TROUBLE, BROKEN = "done", "trouble", "broken"


class PlainReader(Worker):
    """Reads every byte and decodes none, which tells a failing disk from a file that a decoder chokes on."""

    def __init__(self, beat: Heartbeat) -> None:
        self._beat = beat

    def work(self, item: Job) -> None:
        with contextlib.suppress(AudioFault), open_location(item.location, self._beat) as blob:
            blob.read_through()


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def serve(progress_descriptor: int, lifeline: int) -> None:
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # numba would load it for a BLAS that we never use
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a decoder prints must not reach the replies
    progress = memoryview(mmap.mmap(progress_descriptor, PROGRESS_BYTES)).cast("q")

    def beat() -> None:
        progress[BEATS] += 1

    def reply(message: tuple[Any, ...]) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        replies.write(len(data).to_bytes(LENGTH_BYTES) + data)
        replies.flush()

    loaded: set[str] = set()
    while requests.peek(1):
        name, probes, items = pickle.load(requests)
        gc.disable()
        worker = pkgutil.resolve_name(name)(beat, *probes)  # imports and compiles before any file is blamed
        if name not in loaded:
            loaded.add(name)
            gc.freeze()  # so that no collection walks through all of numba
        gc.enable()
        results = []
        try:
            for position, item in enumerate(items):
                progress[POSITION] = position
                results.append(worker.work(item))
            answers = worker.finish(results)
        except RunError as error:
            reply((BROKEN, str(error)))
        except (OSError, MemoryError) as error:
            reply((TROUBLE, getattr(error, "strerror", None) or str(error) or "out of memory"))
        else:
            reply((DONE, answers))
