"""One run at a time in an output dir.

The kernel drops a dead run's `flock`, over NFS too. Some mounts keep locks to one node or have
none, so a run also beats in the lock file, and a lock from another node is watched for a beat.
"""

import contextlib
import fcntl
import itertools
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from corpuslint.errors import UsageError

_BEAT_SECONDS = 0.5
_WATCH_SECONDS = 3.0


def _holder(path: Path) -> list[str]:
    """Host, process id and beat. Opening the file anew makes NFS fetch it."""
    try:
        return path.read_text("utf-8", "replace").split()
    except OSError:
        return []


def _refusal(path: Path) -> UsageError:
    holder = _holder(path)
    who = f" (process {holder[1]} on {holder[0]})" if len(holder) > 1 else ""
    return UsageError(
        f"Another run{who} is writing to {path.parent}. Wait for it, or choose another --output."
    )


def _acquire(path: Path) -> int:
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_DSYNC, 0o666)
        kernel_knows = _holder(path)[:1] in ([], [socket.gethostname()])
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise _refusal(path) from None
        except OSError:
            kernel_knows = not _holder(path)
        if not kernel_knows and _is_beating(path):
            os.close(descriptor)
            raise _refusal(path)
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)  # its holder finished and removed it meanwhile


def _is_beating(path: Path) -> bool:
    first = _holder(path)
    for _ in range(int(_WATCH_SECONDS / _BEAT_SECONDS)):
        time.sleep(_BEAT_SECONDS)
        if (now := _holder(path)) != first:
            return bool(now)
    return False


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    path = folder / ".lock"
    descriptor = _acquire(path)
    done = threading.Event()

    def beat() -> None:
        for count in itertools.count():
            with contextlib.suppress(OSError):  # a full disk is reported by the run itself
                os.pwrite(descriptor, f"{socket.gethostname()} {os.getpid()} {count}".ljust(300).encode(), 0)
            if done.wait(_BEAT_SECONDS):
                return

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
        with contextlib.suppress(OSError):
            path.unlink()
        os.close(descriptor)
