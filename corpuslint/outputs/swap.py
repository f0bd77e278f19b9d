"""Swapping staged outputs for the old ones in a few renames, which anyone can finish after a kill.

One run at a time holds an output dir. Its lock is a lease that the holder keeps renewing, because some
network mounts do not share `flock` between machines.
"""

import contextlib
import json
import os
import signal
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec

from corpuslint.errors import UsageError
from corpuslint.outputs.names import STAGING, SUMMARY, our_places

LEASE_SECONDS = 10.0

_JOURNAL, _ARRIVING, _LEAVING = (f"{STAGING}/{name}" for name in ("swap.json", "arriving", "leaving"))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    lease = filelock.SoftFileLease(folder / ".corpuslint-lock", lease_duration=LEASE_SECONDS)
    owner = lease.owner
    # A process on this machine is seen to be alive or dead at once. Any other must be watched.
    is_here = owner is not None and owner.hostname == socket.gethostname()
    try:
        lease.acquire(timeout=0.5 if is_here else 1.2 * LEASE_SECONDS)
    except filelock.Timeout:
        who = f" (process {owner.pid} on {owner.hostname})" if owner else ""
        raise UsageError(
            f"Another run{who} is writing to {folder}. Wait for it, or choose another --output."
        ) from None
    try:
        yield
    finally:
        lease.release()


class _Journal(msgspec.Struct):
    leaving: list[str]
    arriving: list[str]
    anywhere: bool = False


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Defers Ctrl-C and SIGTERM until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def swap(top: Path, staged: Path, leaving: list[str], arriving: list[str], anywhere: bool = False) -> None:
    """Swaps the named files and whole folders. What leaves is kept in the staging folder."""
    journal = {
        "leaving": sorted(leaving, key=SUMMARY.__ne__),
        "arriving": sorted(arriving, key=SUMMARY.__eq__),
        "anywhere": anywhere,
    }
    temporary = top / f"{_JOURNAL}.part"
    temporary.write_text(json.dumps(journal), "utf-8")
    (top / _LEAVING).mkdir()
    staged.rename(top / _ARRIVING)
    with _uninterrupted():
        temporary.rename(top / _JOURNAL)
        finish_swap(top, anywhere)


def is_swapping(top: Path) -> bool:
    return os.path.isfile(top / _JOURNAL)


def finish_swap(top: Path, anywhere: bool = False) -> None:
    """Does the renames that are still to do. The caller holds the lock."""
    try:
        journal = msgspec.convert(json.loads((top / _JOURNAL).read_bytes()), _Journal)
    except (FileNotFoundError, NotADirectoryError, ValueError, msgspec.ValidationError, RecursionError):
        return
    if journal.anywhere and not anywhere:
        raise UsageError(f"An export to {top} was cut short. Run it again.")
    # Like the ledger, a journal may come from a stranger.
    if all(os.path.realpath(top / name) == str(top / name) for name in (_ARRIVING, _LEAVING)):
        for number, name in enumerate(journal.leaving):
            if our_places(top, [name], anywhere) and not os.path.lexists(
                gone := top / _LEAVING / str(number)
            ):
                with contextlib.suppress(FileNotFoundError):
                    os.rename(top / name, gone)
        for name in our_places(top / _ARRIVING, journal.arriving, anywhere):
            if our_places(top, [name], anywhere) and os.path.lexists(top / _ARRIVING / name):
                os.rename(top / _ARRIVING / name, top / name)
    (top / _JOURNAL).unlink()
