"""The decoder child: answers pickled requests on its standard streams until its parent goes away.

It counts its progress in a shared page, so that the parent knows which file crashed or stalled it.
"""

import contextlib
import gc
import mmap
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from corpuslint.model.facts import AudioFault, Job
from corpuslint.sources.blob import Heartbeat
from corpuslint.sources.status import Neighbours, status_of

POSITION, BEATS = 0, 1
PROGRESS_BYTES = 16
LENGTH_BYTES = 8  # before each reply
DONE, TROUBLE = "done", "trouble"


def _as_job(item: Any) -> Any:
    """A whole plain file travels as its bare path, which pickles several times faster."""
    return Job(item) if isinstance(item, str) else item


def _read_plainly(job: Job, beat: Heartbeat) -> None:
    from corpuslint.audio.recording import open_recording

    with contextlib.suppress(AudioFault), open_recording(job, beat) as blob:
        blob.read_through()


def _worker(kind: str, beat: Heartbeat) -> tuple[Callable[[Any], Any], Callable[[list[Any]], list[Any]]]:
    """What to do with each item of a request, and then with all the results."""
    worker: Any
    if kind == "status":
        neighbours = Neighbours()
        return lambda path: status_of(path, neighbours), list
    if kind == "read":
        return lambda job: _read_plainly(_as_job(job), beat), list
    if kind == "features":
        from corpuslint.formats.kaldi.matrices import FeatureMeasurer

        worker = FeatureMeasurer(beat)
    elif kind == "convert":
        from corpuslint.audio.convert import Converter

        worker = Converter(beat)
    else:
        from corpuslint.audio.facts import AudioMeasurer

        worker = AudioMeasurer(beat, depth=kind)
    return lambda item: worker.work(_as_job(item)), worker.finish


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
        kind, items = pickle.load(requests)
        gc.disable()
        work, finish = _worker(kind, beat)  # imports and compiles before any file is blamed
        if kind not in loaded:
            loaded.add(kind)
            gc.freeze()  # so that no collection walks through all of numba
        gc.enable()
        results = []
        try:
            for position, item in enumerate(items):
                progress[POSITION] = position
                results.append(work(item))
        except (OSError, MemoryError) as error:
            reply((TROUBLE, getattr(error, "strerror", None) or str(error) or "out of memory"))
        else:
            reply((DONE, finish(results)))
