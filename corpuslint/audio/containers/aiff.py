"""AIFF and AIFC. libsndfile decodes them, but says nothing when the file is shorter than declared."""

import struct

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.audio.containers.sized import stale_size
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import Blob

_STREAMED_SIZE = 0x7F000000  # sox declares about this much when it writes to a pipe
_SSND_FIELDS = 8


def read_aiff(blob: Blob) -> Header:
    position = 12
    while position + 8 <= blob.size:
        name, size = struct.unpack(">4sI", blob.read(position, 8))
        if not name.isascii() or b"\0" in name:
            raise AudioFault(Fault.UNREADABLE, f"its AIFF header is damaged at byte {position}")
        position += 8
        if name == b"SSND":
            header = Header("aiff")
            present = blob.size - position
            if present < size < _STREAMED_SIZE - 64:
                detail = f"the header declares {size} bytes of audio but the file holds {present}"
                header.damage = Damage(Fault.TRUNCATED, detail)
            elif size > _SSND_FIELDS:  # a writer to a pipe declares no samples, and decoders then read on
                header.damage = stale_size(blob, position + size)
            return header
        position += size + size % 2
    raise AudioFault(Fault.TRUNCATED, f"it ends after {blob.size} bytes, inside the AIFF header")
