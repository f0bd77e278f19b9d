"""The bytes at a location. Each kind of storage is a module here with an `open_blob` function."""

import functools
import importlib
from collections.abc import Callable, Sequence

from corpuslint.schema.locations import MIX, Conversion, Job, Location, job_of
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat


@functools.cache
def _opener(storage: str | None) -> Callable[[Location, Heartbeat, int], Blob]:
    # A mix is made by the decoders, which lie above this package.
    module = "corpuslint.audio.mixes" if storage == MIX else f"{__name__}.{storage or 'file'}"
    return importlib.import_module(module).open_blob


def expect_jobs(
    items: Sequence[str | Job | Conversion], beat: Heartbeat, prefetch: int = BUFFER_BYTES
) -> None:
    """Their locations will be opened, in this order, so those that are far away can be sent for."""
    from corpuslint.storage import file, remote

    file.expect((job_of(item).location for item in items), beat, prefetch)
    remote.expect((job_of(item).location for item in items if not isinstance(item, str)), prefetch)


def open_location(location: Location, beat: Heartbeat, prefetch: int = BUFFER_BYTES) -> Blob:
    """Raises AudioFault if the bytes are absent or barred, and OSError if the machine is at fault."""
    return _opener(location.storage)(location, beat, prefetch)
