"""One run at a time in an output dir.

The lock is a lease that its holder keeps renewing, because some network mounts do not share `flock`
between machines.
"""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

import filelock

from corpuslint.errors import UsageError

LEASE_SECONDS = 10.0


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
