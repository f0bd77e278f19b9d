"""NIST SPHERE: a text header, then samples."""

import re

from corpuslint.audio.containers.header import Header, PcmLayout, cut_short
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.storage.blob import Blob

_FIELD = re.compile(r"^(\w+) -\w+ (.*)$", re.MULTILINE)
_LONGEST_HEADER = 1 << 16
_COMPANDED = {"ulaw": "mulaw", "mu-law": "mulaw", "alaw": "alaw"}


def read_sphere(blob: Blob) -> Header:
    size_text = blob.read(8, 8).strip()
    start = int(size_text) if size_text.isdigit() else 1024
    if blob.size < start:
        raise AudioFault(Fault.TRUNCATED, f"it ends after {blob.size} bytes, inside the SPHERE header")
    text = blob.read(0, min(start, _LONGEST_HEADER)).decode("latin-1")
    fields = {name: value.strip() for name, value in _FIELD.findall(text)}
    try:
        rate = int(float(fields["sample_rate"]))
        channels = int(fields.get("channel_count", 1))
        width = int(fields.get("sample_n_bytes", 2))
        declared = int(fields["sample_count"]) if "sample_count" in fields else None
    except (KeyError, ValueError, OverflowError):
        rate = channels = width = 0
    if min(rate, channels, width) <= 0 or width > 4:
        raise AudioFault(Fault.UNREADABLE, "its SPHERE header gives no usable rate, width or channel count")

    coding, _, compression = fields.get("sample_coding", "pcm").partition(",")
    header = Header("sphere", _COMPANDED.get(coding, f"pcm_s{8 * width}"), rate, channels, declared)
    header.unusual = True
    if compression or coding not in ("pcm", *_COMPANDED):
        header.unsupported = f"SPHERE coded as {compression or coding} is not verified; it needs sph2pipe"
        header.samples = max(declared or 0, 0) or None
        return header
    width = 1 if coding in _COMPANDED else width
    present = (blob.size - start) // (width * channels)
    header.samples = present if not declared or declared < 0 else min(declared, present)
    big_endian = fields.get("sample_byte_format", "01").startswith(("10", "3210"))
    header.pcm = PcmLayout(start, header.samples * width * channels, width, big_endian)
    if declared and declared > present:
        header.damage = cut_short(declared, present, rate)
    return header
