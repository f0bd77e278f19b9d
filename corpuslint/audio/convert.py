"""Writing views as 16-bit mono WAV files, for `--fix` and for the players of the report."""

import itertools
import os
import tempfile
import uuid
from collections.abc import Iterator

import numpy as np
import soundfile
import soxr

from corpuslint.audio.channels import Mixing
from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.effects import EffectOutput, apply_effects
from corpuslint.audio.recording import Decoded, decode, header_of
from corpuslint.schema.facts import AudioFault, Converted, Fault
from corpuslint.schema.jobs import Worker
from corpuslint.schema.locations import Conversion, Job, Target
from corpuslint.storage import expect_jobs, open_location

_IN_MEMORY_BYTES = 1 << 23
_HEADROOM = 0.99
_FAINTEST_PEAK = 0.005  # finer samples that stay below it are raised to it, or 16 bits would round them away
_HARMLESS_PEAK = 2.0  # scaling such a one down costs one bit
_LEAST, _LARGEST = 1e-30, 1e30  # between these, sums and scaling stay inside 32-bit floats
_AUDIBLE = 0.003  # of full scale


class _Unsynced(soundfile.SoundFile):
    def flush(self) -> None:
        """soundfile otherwise waits for the disk as it closes each file. A later run checks their sizes."""


class _ClipWriter:
    """This collects the converted samples first, since only their peak says how they must be scaled.

    It writes nothing if it has a `problem`, or if it should have averaged `better_channels`.
    """

    def __init__(
        self, target: Target, source_rate: int, channels: int, output: EffectOutput, chosen: list[int] | None
    ) -> None:
        self._target, self._channels, self._output = target, channels, output
        self._takes_first = target.first_channel and output.channels > 1
        self._chosen = chosen or ([0] if self._takes_first else list(range(channels)))
        self._mixing = Mixing(channels) if channels > 1 and not chosen else None
        rates = [source_rate * output.speed, target.wav_rate]
        if output.narrowest_rate < min(rates):
            rates.insert(1, output.narrowest_rate)
        self._resamplers = [
            soxr.ResampleStream(old, new, 1, "float32")
            for old, new in itertools.pairwise(rates)
            if old != new
        ]
        self._samples = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - closed in close()
        self._peak, self._is_finer = 0.0, False
        self.draft = f"{target.wav_path}.{uuid.uuid4().hex}.part"
        self.problem: str | None = None
        self.better_channels: list[int] | None = None

    def add(self, block: Block) -> None:
        self._is_finer = block.itemsize > 2
        if self._is_finer:
            floats = np.nan_to_num(block, posinf=0, neginf=0).clip(-_LARGEST, _LARGEST)
        else:
            floats = block / np.float32(32768)
        if self._mixing:
            self._mixing.add(floats)
        self._keep(floats.reshape(-1, self._channels)[:, self._chosen].mean(axis=1), last=False)

    def _keep(self, mono: Block, last: bool) -> None:
        for resampler in self._resamplers:
            mono = resampler.resample_chunk(mono, last=last)
        self._peak = max(self._peak, float(np.abs(mono).max(initial=0)))
        self._samples.write(mono.tobytes())

    def close(self) -> None:
        self._keep(np.empty(0, np.float32), last=True)
        self._resamplers = []
        with self._samples:
            mixing, self._mixing = self._mixing, None
            keeps_first = mixing and self._takes_first and mixing.first_is_heard()
            if mixing and not keeps_first and (best := mixing.channels_to_average()) != self._chosen:
                self.better_channels = best
            elif self._peak > _HARMLESS_PEAK and not self._survives(_HEADROOM / self._peak):
                self.problem = (
                    f"some of its samples are {self._peak:.3g} times full scale, and scaling them down would"
                    " lose the speech"
                )
            else:
                self._write(32768 * self._gain())

    def _blocks(self) -> Iterator[Block]:
        self._samples.seek(0)
        while data := self._samples.read(_IN_MEMORY_BYTES):
            yield np.frombuffer(data, np.float32)

    def _survives(self, gain: float) -> bool:
        """Tells a clip that is loud as a whole, and survives scaling, from one with a few wild samples."""
        counts = np.zeros(3)
        for sizes in map(np.abs, self._blocks()):
            counts += [
                np.count_nonzero(sizes > least) for least in (_AUDIBLE, 0.5 / 32768 / gain, 0.01 / gain)
            ]
        audible, left, loud = counts
        return bool(left >= audible / 2 and loud >= audible / 100)

    def _gain(self) -> float:
        gain = self._output.scale(self._peak)
        if self._peak * gain > 1:
            return _HEADROOM / self._peak
        is_faint = self._is_finer and gain == 1 and _LEAST < self._peak < _FAINTEST_PEAK / 5
        return _FAINTEST_PEAK / self._peak if is_faint else min(gain, _LARGEST)

    def _write(self, scale: float) -> None:
        os.makedirs(os.path.dirname(self.draft), exist_ok=True)
        try:
            with _Unsynced(self.draft, "w", self._target.wav_rate, 1, "PCM_16", format="WAV") as out:
                for block in self._blocks():
                    out.write(np.rint(block * scale).clip(-32768, 32767).astype(np.int16))
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
            raise OSError(f"cannot write {self._target.wav_path}: is the disk full?") from error


class Converter(Worker):
    decode = staticmethod(decode)

    def expect(self, items: list[Conversion]) -> None:
        expect_jobs(items, self._beat)

    def outcomes(self, job: Job, decoded: Decoded[_ClipWriter]) -> list[Converted]:
        """Damage is no fault here, since what is left of a file can still be played."""
        return [Converted(each.problem and Fault.UNREADABLE.value, each.problem) for each in decoded.sinks]

    def work(self, conversion: Conversion) -> list[Converted]:
        job, targets = conversion
        made: list[_ClipWriter] = []
        chosen: list[list[int] | None] = [None] * len(targets)

        def make_writer(index: int, header: Header, channels: int) -> _ClipWriter:
            output = apply_effects(header, 0, job.views[index])
            made.append(_ClipWriter(targets[index], header.sample_rate or 1, channels, output, chosen[index]))
            return made[-1]

        try:
            with open_location(job.location, self._beat) as blob:
                header = header_of(blob, job.decoding)
                if header.unsupported:
                    return [Converted(Fault.UNCHECKED.value, header.unsupported)] * len(targets)
                decoded = self.decode(blob, header, job.views, make_writer)
                if any(chosen := [writer.better_channels for writer in decoded.sinks]):
                    decoded = self.decode(blob, header, job.views, make_writer)
            outcomes = self.outcomes(job, decoded)
            for writer, target, outcome in zip(decoded.sinks, targets, outcomes, strict=True):
                if not outcome.fault:
                    os.replace(writer.draft, target.wav_path)
            return outcomes
        except AudioFault as problem:
            return [Converted(problem.fault.value, problem.detail)] * len(targets)
        finally:
            for writer in made:
                if os.path.exists(writer.draft):
                    os.unlink(writer.draft)
