"""In the child: the features of a recording, the model of a language, and the pieces of a recording."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from corpuslint.analyses.alignment import LOWEST_RATE
from corpuslint.audio.containers.header import Header
from corpuslint.audio.convert import Converter
from corpuslint.audio.decoders import Block
from corpuslint.audio.facts import described, facts_by_header, failure
from corpuslint.audio.kernels import compile_ahead, rounded
from corpuslint.audio.recording import Decoded, decode, header_of
from corpuslint.errors import RunError
from corpuslint.schema.facts import AudioFacts, AudioFault, Converted, Fault
from corpuslint.schema.jobs import Worker
from corpuslint.schema.locations import Conversion, Job
from corpuslint.segmenting import LONGEST_HOURS, Recording
from corpuslint.segmenting.command import Packed, RecordingToCut
from corpuslint.segmenting.command.cache import fetched, read_record, write_whole
from corpuslint.segmenting.model import learn
from corpuslint.segmenting.pieces import segment
from corpuslint.segmenting.speech import SpeechExtractor
from corpuslint.storage import expect_jobs, open_location
from corpuslint.storage.blob import Heartbeat


def _facts(job: Job, decoded: Decoded[Any]) -> list[AudioFacts]:
    header, samples, damage = decoded.header, decoded.samples, decoded.damage
    return [described(header, samples, damage, view, "decoded", job) for view in job.views]


class Unpacker(Converter):
    """Nothing has decoded these yet, and a sound copy of a damaged file would hide what it lacks."""

    def outcomes(self, job: Job, decoded: Decoded[Any]) -> list[Converted]:
        pairs = zip(_facts(job, decoded), super().outcomes(job, decoded), strict=True)
        return [Converted(facts.fault, facts.detail) if facts.fault else own for facts, own in pairs]


class _Compiled(Worker):
    def __init__(self, beat: Heartbeat) -> None:
        super().__init__(beat)
        compile_ahead("corpuslint.segmenting", "corpuslint.analyses.alignment")


class _Sink:
    def __init__(self, beat: Heartbeat, position: int, header: Header, channels: int) -> None:
        if (rate := header.sample_rate or 0) < LOWEST_RATE:
            raise AudioFault(Fault.UNCHECKED, f"aligning needs a rate of {LOWEST_RATE} Hz, not {rate}")
        self._extractor, self._beat = SpeechExtractor(rate, channels), beat

    def add(self, block: Block) -> None:
        block = block if block.flags.aligned else block.copy()
        self._extractor.add(block if block.itemsize == 2 else rounded(block))

    def close(self) -> None:
        self.speech = self._extractor.finished(self._beat)
        del self._extractor  # its bands are larger, and one file may have thousands of views


class Extractor(_Compiled):
    """It takes conversions, whose targets are the files that get the features."""

    def expect(self, items: list[Conversion]) -> None:
        expect_jobs(items, self._beat)

    def work(self, item: Conversion) -> list[AudioFacts]:
        (job, targets), header = item, None
        if not os.path.isdir(folder := os.path.dirname(targets[0].wav_path)):
            raise RunError(f"A worker cannot see {folder}. Workers must share the cache dir.")
        try:
            with open_location(job.location, self._beat) as blob:
                header = header_of(blob, job.decoding)
                if header.unsupported:
                    return facts_by_header(blob, header, job)
                decoded = decode(blob, header, job.views, partial(_Sink, self._beat))
            answers = list(map(_within_the_limit, _facts(job, decoded)))
        except AudioFault as problem:
            return [failure(header, problem, job)] * len(job.views)
        for sink, target, facts in zip(decoded.sinks, targets, answers, strict=True):
            if not facts.fault:
                self._beat()
                write_whole(Path(target.wav_path), sink.speech.packed())
        return answers


def _within_the_limit(facts: AudioFacts) -> AudioFacts:
    if facts.fault or (facts.samples or 0) <= 3600 * LONGEST_HOURS * (facts.sample_rate or 0):
        return facts
    return facts._replace(fault=Fault.UNCHECKED.value, detail=f"aligning stops at {LONGEST_HOURS} hours")


class Learner(_Compiled):
    """Each item is a file that lists those of the recordings to learn from."""

    def work(self, item: str) -> list[Packed]:
        return [
            Packed(learn([read_record(each, Recording) for each in read_record(item, list[str])], self._beat))
        ]


class Aligner(_Compiled):
    def work(self, item: str) -> list[Packed]:
        task = read_record(item, RecordingToCut)
        model, recording = fetched(Path(task.model)), read_record(task.recording, Recording)
        outcome = segment(model, recording, task.durations, self._beat, task.is_own)
        return [Packed(msgspec.msgpack.encode(outcome, enc_hook=lambda number: number.item()))]
