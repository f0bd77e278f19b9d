"""Tar shards, written and read back by the standard library."""

import base64
import gzip
import io
import re
import tarfile

import soundfile
from builders import encoded, noise, put


def packed(members, ended=True, format=tarfile.PAX_FORMAT):
    """`members` are pairs of a name, or a TarInfo, and content."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format) as tar:
        for name, content in members:
            data = content.encode() if isinstance(content, str) else content
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
        end = file.tell()
    return file.getvalue() if ended else file.getvalue()[:end]


def shard(path, members, **options):
    data = packed(members, **options)
    return put(path, gzip.compress(data) if str(path).endswith("gz") else data)


def sound(seed, count=16000, rate=16000, format="WAV"):
    return encoded(noise(count, seed), rate, format)


def samples(numbers, text="yes"):
    """The members of sound samples, called u0, u1 and so on."""
    return [each for n in numbers for each in ((f"u{n}.wav", sound(n)), (f"u{n}.txt", text))]


def unpacked(*paths):
    """The files of these shards, as pairs of name and content."""
    found = []
    for path in paths:
        with tarfile.open(path) as tar:
            found += [(member.name, tar.extractfile(member).read()) for member in tar if member.isfile()]
    return found


def as_bytes(members):
    return [(name, content.encode() if isinstance(content, str) else content) for name, content in members]


def played(report, id):
    """The samples in the player that `show` gives."""
    (data,) = re.findall(r"data:audio/[^,]*,([^\"']*)", report.show(id)._repr_html_())
    return soundfile.read(io.BytesIO(base64.b64decode(data)), dtype="int16")[0]
