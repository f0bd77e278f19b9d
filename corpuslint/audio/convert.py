"""Writing views as 16-bit mono WAV files, for `--fix` and for the players of the report."""

import itertools
import os
import tempfile
import uuid

import numpy as np
import soundfile
import soxr

from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.delivery import Delivery, deliver
from corpuslint.audio.recording import decode, header_of
from corpuslint.model.facts import AudioFault, Converted, Fault
from corpuslint.model.locations import Conversion, Target
from corpuslint.model.surveys import Worker
from corpuslint.sources import open_location
from corpuslint.sources.blob import Heartbeat

_IN_MEMORY_BYTES = 1 << 23
_HEADROOM = 0.99


class _ClipWriter:
    """Collects the converted samples first: only their peak says whether they must be scaled down."""

    def __init__(self, target: Target, source_rate: int, channels: int, delivery: Delivery) -> None:
        self._target, self._channels, self._delivery = target, channels, delivery
        rates = [source_rate * delivery.speed, target.wav_rate]
        if delivery.narrowest_rate < min(rates):
            rates.insert(1, delivery.narrowest_rate)
        self._resamplers = [
            soxr.ResampleStream(old, new, 1, "float32")
            for old, new in itertools.pairwise(rates)
            if old != new
        ]
        self._samples = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - closed in close()
        self._peak = 0.0
        self.draft = f"{target.wav_path}.{uuid.uuid4().hex}.part"

    def add(self, block: Block) -> None:
        frames = block.reshape(-1, self._channels)
        mono = frames[:, 0] if self._target.first_channel else frames.mean(axis=1, dtype=np.float32)
        mono = np.nan_to_num(mono.astype(np.float32), posinf=0, neginf=0)
        self._keep(mono / np.float32(32768) if block.itemsize == 2 else mono, last=False)

    def _keep(self, mono: Block, last: bool) -> None:
        for resampler in self._resamplers:
            mono = resampler.resample_chunk(mono, last=last)
        self._peak = max(self._peak, float(np.abs(mono).max(initial=0)))
        self._samples.write(mono.tobytes())

    def close(self) -> None:
        self._keep(np.empty(0, np.float32), last=True)
        self._resamplers = []
        gain = self._delivery.scale(self._peak)
        scale = 32768 * (_HEADROOM / self._peak if self._peak * gain > 1 else gain)
        self._samples.seek(0)
        os.makedirs(os.path.dirname(self.draft), exist_ok=True)
        try:
            with (
                self._samples,
                soundfile.SoundFile(self.draft, "w", self._target.wav_rate, 1, "PCM_16", format="WAV") as out,
            ):
                while data := self._samples.read(_IN_MEMORY_BYTES):
                    scaled = np.rint(np.frombuffer(data, np.float32) * scale)
                    out.write(scaled.clip(-32768, 32767).astype(np.int16))
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
            raise OSError(f"cannot write {self._target.wav_path}: is the disk full?") from error


class Converter(Worker):
    def __init__(self, beat: Heartbeat) -> None:
        self._beat = beat

    def work(self, conversion: Conversion) -> list[Converted]:
        job, targets = conversion
        made: list[_ClipWriter] = []

        def make_writer(index: int, header: Header, channels: int) -> _ClipWriter:
            delivery = deliver(header, 0, job.views[index])
            made.append(_ClipWriter(targets[index], header.sample_rate or 1, channels, delivery))
            return made[-1]

        try:
            with open_location(job.location, self._beat) as blob:
                header = header_of(blob, job.decoding)
                if header.unsupported:
                    return [Converted(Fault.UNCHECKED.value, header.unsupported)] * len(targets)
                writers = decode(blob, header, job.views, make_writer).sinks
            for writer, target in zip(writers, targets, strict=True):
                os.replace(writer.draft, target.wav_path)
            return [Converted()] * len(targets)
        except AudioFault as problem:
            return [Converted(problem.fault.value, problem.detail)] * len(targets)
        finally:
            for writer in made:
                if os.path.exists(writer.draft):
                    os.unlink(writer.draft)
