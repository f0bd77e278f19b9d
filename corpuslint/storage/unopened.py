"""Audio that must not, or cannot, be opened here. The address says why."""

from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    raise AudioFault(Fault.UNCHECKED, str(location.address), cacheable=False)
