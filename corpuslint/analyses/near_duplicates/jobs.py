"""In the child: reducing views to the sound on which suspected duplicates are compared."""

from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from corpuslint.analyses.near_duplicates import LOW_RATE, MOST_COMPARED, Reduced
from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.recording import decode, header_of
from corpuslint.schema.facts import AudioFault
from corpuslint.schema.jobs import Worker
from corpuslint.schema.locations import Job, job_of
from corpuslint.storage import expect_jobs, open_location


class _Sink:
    def __init__(self, position: int, header: Header, channels: int) -> None:
        self._channels, self._room = channels, MOST_COMPARED
        self._resampler = soxr.ResampleStream(header.sample_rate, LOW_RATE, 1, quality="MQ")
        self._parts: list[NDArray[np.float32]] = []
        self.sound = b""

    def add(self, block: Block) -> None:
        if self._room:
            if block.itemsize != 2:  # as the fingerprint got them
                block = np.clip(np.nan_to_num(block, posinf=0, neginf=0), -1, 1)
            self._keep(block.reshape(-1, self._channels).sum(axis=1, dtype=np.float32), last=False)

    def _keep(self, mono: NDArray[np.float32], last: bool) -> None:
        self._parts.append(self._resampler.resample_chunk(mono, last)[: self._room])
        self._room -= len(self._parts[-1])

    def close(self) -> None:
        self._keep(np.empty(0, np.float32), last=True)
        low, self._parts, self._resampler = np.concatenate(self._parts), [], None
        peak = float(np.abs(low).max(initial=1e-9))
        self.sound = np.rint(low * (32767 / peak)).astype("<i2").tobytes()


class Reducer(Worker):
    def expect(self, items: list[Any]) -> None:
        expect_jobs(items, self._beat)

    def work(self, item: str | Job) -> list[Reduced]:
        job = job_of(item)
        try:
            with open_location(job.location, self._beat) as blob:
                decoded = decode(blob, header_of(blob, job.decoding), job.views, _Sink)
        except AudioFault as problem:
            return [Reduced(fault=problem.fault.value, detail=problem.detail)] * len(job.views)
        return [Reduced(sink.sound) for sink in decoded.sinks]
