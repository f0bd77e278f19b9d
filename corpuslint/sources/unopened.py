"""Audio that must not, or cannot, be opened here. The address says why."""

from corpuslint.model.facts import AudioFault, Fault
from corpuslint.model.locations import Location
from corpuslint.sources.blob import Blob, Heartbeat


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    raise AudioFault(Fault.UNCHECKED, str(location.address), cacheable=False)
