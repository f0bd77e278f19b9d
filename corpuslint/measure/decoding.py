"""In the child: decoding each recording once, and handing every view's samples to the probes."""

import contextlib
import dataclasses
import functools
import itertools
import mmap
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.effects import planned
from corpuslint.audio.facts import described, facts_by_header, failure
from corpuslint.audio.kernels import compile_ahead, rounded
from corpuslint.audio.recording import ask_soundfile, decode, header_of, is_whole
from corpuslint.errors import RunError
from corpuslint.probes import MOST_CLIPS, Clip, Probe, all_probes, name_of, transposed
from corpuslint.schema.facts import AudioFacts, AudioFault
from corpuslint.schema.jobs import ColumnAnswers, Worker
from corpuslint.schema.locations import COMMAND, NO_REFERENCE, WHOLE, Job, Location, View, job_of
from corpuslint.storage import expect_jobs, open_location
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat
from corpuslint.storage.file import read_start

_MOST_RUNS = 16  # so that a corpus in which no two headers are alike pays little for trying
_MOST_OPEN_GROUPS = 8
_HELD_BYTES = 1 << 19  # they stay in the CPU's cache
_WHOLE_FILE = Location()[1:]
_SAMPLES, _RECORDING, _END, _FAULT = map(
    AudioFacts._fields.index, ("samples", "recording_samples", "source_end", "fault")
)


def _broken(probe: type[Probe], error: Exception) -> Exception:
    """Makes an error that names the probe, which may be somebody's own."""
    if isinstance(error, MemoryError):
        return error
    return RunError(
        f"The probe '{name_of(probe)}' is broken: {type(error).__name__}: {error}. That says nothing about"
        " the data."
    )


class _Group:
    """A group holds clips of one rate, channel count and codec, and the probes that measure them together."""

    def __init__(self, kinds: list[type[Probe]], first: Clip) -> None:
        self.clips, self.unfinished = [first], 0
        self.values: list[list[Any]] = []
        self._probes = []
        for kind in kinds:
            with _blaming(kind):
                self._probes.append(kind(self.clips))

    def add(self, block: Block, bounds: list[tuple[int, int, int]]) -> None:
        if not block.flags.aligned:  # the samples of a WAV file can start at an odd byte
            block = block.copy()
        samples, unrounded = (block, None) if block.itemsize == 2 else (rounded(block), block)
        as_array = np.array(bounds, np.int64)
        for probe in self._probes:
            try:  # `_blaming` would cost more than some probes do
                probe.add(samples, unrounded, as_array)
            except Exception as error:
                raise _broken(type(probe), error) from error

    def finish(self) -> None:
        """Lets go of the probes, since one recording may have thousands of views."""
        probes, self._probes = self._probes, []
        for probe in probes:
            with _blaming(type(probe)):
                self.values += probe.values()

    @functools.cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        self.finish()
        return list(zip(*self.values, strict=True)) or [()] * len(self.clips)


@contextlib.contextmanager
def _blaming(probe: type[Probe]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _broken(probe, error) from error


class _Sink:
    """A sink takes the blocks of one view, which is the last clip of its group when it starts."""

    __slots__ = ("_group", "_has_samples", "_number")

    def __init__(self, group: _Group) -> None:
        self._group, self._number, self._has_samples = group, len(group.clips) - 1, False
        group.unfinished += 1

    def add(self, block: Block) -> None:
        if len(block):
            self._has_samples = True
            self._group.add(block, [(self._number, 0, len(block))])

    def close(self) -> None:
        self._group.unfinished -= 1
        if not self._group.unfinished and len(self._group.clips) == MOST_CLIPS:
            self._group.finish()

    def values(self) -> tuple[Any, ...] | None:
        return self._group.rows[self._number] if self._has_samples else None


class WavRun:
    """A run holds WAV files whose header is that of the first, byte for byte, but for two true sizes.

    Most corpora are such a run. Only the first header is parsed, and the others' files are read side by side
    into one buffer, since the Python around a clip costs more than the probes do.
    """

    def __init__(self, first: Blob, header: Header, job: Job, clip: Clip, probes: list[type[Probe]]) -> None:
        assert header.pcm and header.sample_rate
        self._start, self._rate = header.pcm.start, header.sample_rate
        self._layout = struct.Struct(f"<4sI{self._start - 12}sI")
        self._middle = first.read(8, self._start - 12)
        self._header, self._job, self._clip, self._probes = dataclasses.replace(header), job, clip, probes
        self._groups: list[_Group] = []
        self._lengths: list[int] = []
        self._took_the_last = False  # so the next file is worth a try, though a refused one is read twice
        self._buffer = memoryview(mmap.mmap(-1, _HELD_BYTES + BUFFER_BYTES, mmap.MAP_PRIVATE))
        self._used = 0
        self._bounds: list[tuple[int, int, int]] = []

    @staticmethod
    def can_start_with(blob: Blob, header: Header) -> bool:
        if (header.container, header.codec, header.channels) != ("wav", "pcm_s16", 1) or not header.pcm:
            return False
        if header.quirks or header.unusual or header.damage or header.start or header.later_pcm:
            return False
        return not header.pcm.size % 2 and header.pcm.start + header.pcm.size == blob.size <= len(blob.head)

    def takes(self, blob: Blob) -> bool:
        self._took_the_last = len(blob.head) == blob.size and self._fits(blob.head, blob.size)
        if self._took_the_last:
            self._measure(self._buffer)
            self._note(0, blob.size)
            self._measure(blob.head[: blob.size])
        return self._took_the_last

    def takes_file(self, path: str) -> bool:
        """Tries to read a file into the run. A refused one is opened as any other, and may be taken then."""
        if not self._took_the_last:
            return False
        size = read_start(path, data := self._buffer[self._used : self._used + BUFFER_BYTES])
        if size == BUFFER_BYTES or not self._fits(data, size):
            return False
        self._note(self._used, size)
        self._used += size + -size % mmap.PAGESIZE
        if self._used > _HELD_BYTES or not len(self._lengths) % MOST_CLIPS:
            self._measure(self._buffer)
        return True

    def _fits(self, data: memoryview, size: int) -> bool:
        return (
            size > self._start
            and not size % 2
            and self._layout.unpack_from(data) == (b"RIFF", size - 8, self._middle, size - self._start)
        )

    def _note(self, position: int, size: int) -> None:
        if number := len(self._lengths) % MOST_CLIPS:
            self._groups[-1].clips.append(self._clip)
        else:
            self._groups.append(_Group(self._probes, self._clip))
        self._bounds.append((number, (position + self._start) // 2, (position + size) // 2))
        self._lengths.append((size - self._start) // 2)

    def _measure(self, data: memoryview) -> None:
        if self._bounds:
            self._groups[-1].add(np.frombuffer(data, np.int16), self._bounds)
            self._used, self._bounds = 0, []
            if not len(self._lengths) % MOST_CLIPS:
                self._groups[-1].finish()

    def answers(self) -> ColumnAnswers:
        """Gives the columns of AudioFacts for the files that it took, and then those of each probe."""
        self._measure(self._buffer)
        self._groups[-1].finish()
        by_column = zip(*(group.values for group in self._groups), strict=True)
        facts, probed = self._facts(), [list(itertools.chain(*parts)) for parts in by_column]
        if any(faults := facts[_FAULT] or ()):
            probed = [
                [None if fault else value for fault, value in zip(faults, each, strict=True)]
                for each in probed
            ]
        return ColumnAnswers(len(self._lengths), facts + probed)

    def _facts(self) -> list[Any]:
        job, lengths = self._job, self._lengths

        def of_length(length: int) -> AudioFacts:
            return described(self._header, length, None, job.views[0], "decoded", job)

        if job.views != WHOLE:
            return transposed(list(map(of_length, lengths)))
        columns: list[Any] = list(of_length(1))
        columns[_SAMPLES] = columns[_RECORDING] = lengths
        columns[_END] = [length / self._rate for length in lengths]
        return columns


_Pending = WavRun | list[tuple[AudioFacts, _Sink | None]]


class Decoder(Worker):
    """An answer is a view's AudioFacts, then each probe's Result, as one flat tuple."""

    joins_runs = True  # otherwise every item gets an answer of its own

    def __init__(self, beat: Heartbeat, *probes: str | type[Probe]) -> None:
        self._beat = beat
        self._probes = [all_probes()[each] if isinstance(each, str) else each for each in probes]
        compile_ahead()
        for probe in self._probes:
            with _blaming(probe):
                probe.prepare()
        self._nulls = (None,) * sum(len(probe.columns()) for probe in self._probes)
        self._job = Job(Location())
        self._groups: dict[tuple[Any, ...], _Group] = {}  # the latest for each rate, channel count and codec
        self._runs: dict[tuple[View, ...], WavRun] = {}  # the latest for these views
        self._runs_left = _MOST_RUNS if self.joins_runs else 0

    def expect(self, items: list[Any]) -> None:
        expect_jobs(items, self._beat)

    def work(self, item: str | Job, held: Blob | None = None) -> _Pending:
        if isinstance(item, str):
            run, path = self._runs.get(WHOLE), item
        else:
            run = self._runs.get(item.views) if _may_join_a_run(item) else None
            path = "" if held or item.location[1:] != _WHOLE_FILE else item.location.path or ""
        if run and path and run.takes_file(path):
            return run
        header, job = None, job_of(item)
        self._job = job
        try:
            with held or open_location(job.location, self._beat) as blob:
                if run and run.takes(blob):
                    return run
                header = header_of(blob, job.decoding)
                if (run := self._new_run(blob, header)) and run.takes(blob):
                    return run
                if header.unsupported:
                    return [(facts, None) for facts in facts_by_header(blob, header, job)]
                decoded = decode(blob, header, job.views, self._sink)
                if decoded.header.unusual:
                    ask_soundfile(blob, decoded.header, decoded.samples, reads=not header.pcm)
        except AudioFault as problem:
            return [(failure(header, problem, job), None)] * len(job.views)
        return [
            (described(decoded.header, decoded.samples, decoded.damage, view, "decoded", job), sink)
            for view, sink in zip(job.views, decoded.sinks, strict=True)
        ]

    def _new_run(self, blob: Blob, header: Header) -> WavRun | None:
        job = self._job
        if not (self._runs_left and WavRun.can_start_with(blob, header)):
            return None
        if not (_may_join_a_run(job) and is_whole(header, job.views)):
            return None
        self._runs_left -= 1
        run = self._runs[job.views] = WavRun(blob, header, job, self._clip(0, header, 1), self._probes)
        return run

    def _clip(self, position: int, header: Header, channels: int) -> Clip:
        view = self._job.views[position]
        try:
            output = planned(header, view) if view.effects else None
        except AudioFault:  # reported when the view is described
            output = None
        reference = self._job.references[position] if self._job.references else NO_REFERENCE
        return Clip(header.sample_rate or 1, channels, header.codec, output, reference)

    def _sink(self, position: int, header: Header, channels: int) -> _Sink:
        clip = self._clip(position, header, channels)
        group = self._groups.get(clip[:3])
        if group and len(group.clips) < MOST_CLIPS:
            group.clips.append(clip)
            return _Sink(group)
        if len(self._groups) >= _MOST_OPEN_GROUPS:  # each holds its clips' state in memory
            for key in [key for key, each in self._groups.items() if not each.unfinished]:
                self._groups.pop(key).finish()
        group = self._groups[clip[:3]] = _Group(self._probes, clip)
        return _Sink(group)

    def finish(self, results: list[_Pending]) -> list[Any]:
        def answer(facts: AudioFacts, sink: _Sink | None) -> tuple[Any, ...]:
            return facts + ((sink and not facts.fault and sink.values()) or self._nulls)

        answers_of = functools.cache(WavRun.answers)
        return [
            answers_of(each) if isinstance(each, WavRun) else list(itertools.starmap(answer, each))
            for each in results
        ]


def _may_join_a_run(job: Job) -> bool:
    return len(job.views) == 1 and not (
        job.references or any(job.decoding) or job.location.storage == COMMAND
    )
