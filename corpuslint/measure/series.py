"""In the child: the short way for a run of WAV files that differ only in their samples.

Most corpora are such a run. The probes' loops cost less than the Python around them, which is spared here.
"""

import dataclasses
import mmap
import struct
from typing import Any

import numpy as np

from corpuslint.audio.containers.header import Header
from corpuslint.audio.facts import described
from corpuslint.probes import MOST_CLIPS, Clip, Many, Probe
from corpuslint.schema.facts import AudioFacts
from corpuslint.schema.locations import WHOLE, Job
from corpuslint.schema.surveys import Joint
from corpuslint.storage.blob import BUFFER_BYTES, Blob
from corpuslint.storage.file import read_start

_HELD_BYTES = 1 << 19  # they stay in the CPU's cache
_SAMPLES, _RECORDING, _END, _FAULT = map(
    AudioFacts._fields.index, ("samples", "recording_samples", "source_end", "fault")
)


def _ends_with_its_samples(blob: Blob, header: Header) -> bool:
    if (header.container, header.codec, header.channels) != ("wav", "pcm_s16", 1) or not header.pcm:
        return False
    if header.quirks or header.unusual or header.damage or header.start or header.later_pcm:
        return False
    is_even = not blob.size % 2 and not header.pcm.size % 2
    return is_even and header.pcm.start + header.pcm.size == blob.size <= len(blob.head)


class Series:
    """Takes a file if its header is that of the first, byte for byte, but for two true sizes."""

    def __init__(self, first: Blob, header: Header, job: Job, meters: list[Many]) -> None:
        assert header.pcm and header.sample_rate
        self._start, self._rate = header.pcm.start, header.sample_rate
        self._layout = struct.Struct(f"<4sI{self._start - 12}sI")
        self._middle = first.read(8, self._start - 12)
        self._header, self._job, self._meters = dataclasses.replace(header), job, meters
        self._lengths: list[int] = []
        self._took_the_last = False  # so the next file is worth a try, though a refused one is read twice
        # Files wait here, each from the start of a page, to be measured in one call.
        self._room = memoryview(mmap.mmap(-1, _HELD_BYTES + BUFFER_BYTES, mmap.MAP_PRIVATE))
        self._used = 0
        self._spans: list[tuple[int, int]] = []

    @classmethod
    def like(
        cls, blob: Blob, header: Header, job: Job, clip: Clip, probes: list[type[Probe]]
    ) -> "Series | None":
        if not _ends_with_its_samples(blob, header):
            return None
        meters = [meter for probe in probes if (meter := probe.for_many(clip))]
        return cls(blob, header, job, meters) if len(meters) == len(probes) else None

    def takes(self, blob: Blob) -> bool:
        self._took_the_last = len(blob.head) == blob.size and self._fits(blob.head, blob.size)
        if self._took_the_last:
            self._measure_held()
            self._measure(blob.head, [(self._start // 2, blob.size // 2)])
        return self._took_the_last

    def takes_file(self, path: str) -> bool:
        """If not, the file must be opened as any other, and may still be taken then."""
        if not self._took_the_last:
            return False
        at = self._used
        size = read_start(path, data := self._room[at : at + BUFFER_BYTES])
        if size == BUFFER_BYTES or not self._fits(data, size):
            return False
        self._spans.append(((at + self._start) // 2, (at + size) // 2))
        self._used = at + size + -size % mmap.PAGESIZE
        if self._used > _HELD_BYTES or len(self._spans) == MOST_CLIPS:
            self._measure_held()
        return True

    def _fits(self, data: memoryview, size: int) -> bool:
        return (
            size > self._start
            and not size % 2
            and self._layout.unpack_from(data) == (b"RIFF", size - 8, self._middle, size - self._start)
        )

    def _measure_held(self) -> None:
        if self._spans:
            self._measure(self._room, self._spans)
            self._used, self._spans = 0, []

    def _measure(self, data: memoryview, spans: list[tuple[int, int]]) -> None:
        samples, bounds = np.frombuffer(data, np.int16), np.array(spans, np.int64)
        for meter in self._meters:
            meter.add(samples, bounds)
        self._lengths += [stop - start for start, stop in spans]

    def answers(self) -> Joint:
        """For the files that it took: the columns of AudioFacts, then those of each probe's Result."""
        self._measure_held()
        facts, probed = self._facts(), [column for meter in self._meters for column in meter.results()]
        if any(faults := facts[_FAULT] or ()):
            probed = [
                [None if fault else value for fault, value in zip(faults, each, strict=True)]
                for each in probed
            ]
        return Joint(len(self._lengths), facts + probed)

    def _facts(self) -> list[Any]:
        job, lengths = self._job, self._lengths

        def of_length(length: int) -> AudioFacts:
            return described(self._header, length, None, job.views[0], "decoded", job)

        if job.views != WHOLE:
            return list(map(list, zip(*map(of_length, lengths), strict=True)))
        columns: list[Any] = list(of_length(1))
        columns[_SAMPLES] = columns[_RECORDING] = lengths
        columns[_END] = [length / self._rate for length in lengths]
        return columns
