"""In the child: decoding each recording once, and handing every view's samples to the probes."""

import functools
import itertools
from typing import Any, NoReturn

from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.delivery import planned
from corpuslint.audio.facts import described, facts_by_header, failure
from corpuslint.audio.kernels import compile_kernels, rounded
from corpuslint.audio.recording import ask_soundfile, decode, header_of
from corpuslint.audio.routing import is_whole
from corpuslint.errors import RunError
from corpuslint.measure.series import Series
from corpuslint.probes import Clip, Probe, all_probes, name_of
from corpuslint.schema.facts import AudioFacts, AudioFault
from corpuslint.schema.listening import NO_CLAIM
from corpuslint.schema.locations import COMMAND, WHOLE, Job, Location, View, job_of
from corpuslint.schema.surveys import Worker
from corpuslint.storage import expect_jobs, open_location
from corpuslint.storage.blob import Blob, Heartbeat

_FINISHED_AT_ONCE, _MOST_SERIES = 128, 16
_WHOLE_FILE = Location()[1:]


def _raise_as_broken(probe: type[Probe], error: Exception) -> NoReturn:
    """Names the probe, which may be somebody's own."""
    if isinstance(error, MemoryError):
        raise error
    raise RunError(
        f"The probe '{name_of(probe)}' is broken: {type(error).__name__}: {error}. That says nothing about"
        " the data."
    ) from error


class _Meter:
    """The probes of one view, and later their values."""

    __slots__ = ("_closed", "_heard", "probes", "values")

    def __init__(self, probes: list[Probe], closed: Any) -> None:
        self.probes, self._closed, self._heard = probes, closed, False
        self.values: tuple[Any, ...] | None = None

    def add(self, block: Block) -> None:
        if len(block):
            self._heard = True
            samples, unrounded = (block, None) if block.itemsize == 2 else (rounded(block), block)
            for probe in self.probes:
                try:
                    probe.add(samples, unrounded)
                except Exception as error:
                    _raise_as_broken(type(probe), error)

    def close(self) -> None:
        if self._heard:
            self._closed(self)
        else:
            self.probes = []


_Pending = Series | list[tuple[AudioFacts, _Meter | None]]


class Decoder(Worker):
    """An answer is a view's AudioFacts, then each probe's Result, as one flat tuple."""

    def __init__(self, beat: Heartbeat, *probes: str | type[Probe]) -> None:
        self._beat = beat
        self._probes = [all_probes()[each] if isinstance(each, str) else each for each in probes]
        for probe in self._probes:
            probe.load()
        compile_kernels(listening=any(probe.listens for probe in self._probes))
        self._nulls = [(None,) * len(probe.columns()) for probe in self._probes]
        self._job = Job(Location())
        self._closed: list[_Meter] = []
        self._series: dict[tuple[View, ...], Series] = {}  # the latest for these views
        self._series_left = _MOST_SERIES

    def expect(self, items: list[Any]) -> None:
        expect_jobs(items, self._beat)

    def work(self, item: str | Job, held: Blob | None = None) -> _Pending:
        if isinstance(item, str):
            series, path = self._series.get(WHOLE), item
        else:
            series = self._series.get(item.views) if _may_join_a_series(item) else None
            path = "" if held or item.location[1:] != _WHOLE_FILE else item.location.path or ""
        if series and path and series.takes_file(path):
            return series
        header, job = None, job_of(item)
        self._job = job
        try:
            with held or open_location(job.location, self._beat) as blob:
                if series and series.takes(blob):
                    return series
                header = header_of(blob, job.decoding)
                if (series := self._new_series(blob, header)) and series.takes(blob):
                    return series
                if header.unsupported:
                    return [(facts, None) for facts in facts_by_header(blob, header, job)]
                decoded = decode(blob, header, job.views, self._meter)
                if decoded.header.unusual:
                    ask_soundfile(blob, decoded.header, decoded.samples, reads=not header.pcm)
        except AudioFault as problem:
            return [(failure(header, problem, job), None)] * len(job.views)
        return [
            (
                described(decoded.header, decoded.samples, decoded.damage, view, "decoded", job),
                decoded.sinks[place],
            )
            for place, view in enumerate(job.views)
        ]

    def _new_series(self, blob: Blob, header: Header) -> Series | None:
        """Few are started, so that a corpus in which no two files are alike pays little for trying."""
        job = self._job
        if (
            not self._series_left
            or not header.pcm
            or not _may_join_a_series(job)
            or not is_whole(header, job.views)
        ):
            return None
        self._series_left -= 1
        if series := Series.like(blob, header, job, self._clip(0, header, 1), self._probes):
            self._series[job.views] = series
        return series

    def _clip(self, position: int, header: Header, channels: int) -> Clip:
        view = self._job.views[position]
        try:
            delivery = planned(header, view) if view.effects else None
        except AudioFault:  # reported when the view is described
            delivery = None
        claim = self._job.claims[position] if self._job.claims else NO_CLAIM
        return Clip(header.sample_rate or 1, channels, header.codec, delivery, claim)

    def _meter(self, position: int, header: Header, channels: int) -> _Meter:
        clip = self._clip(position, header, channels)
        started = []
        for probe in self._probes:
            try:
                started.append(probe(clip))
            except Exception as error:
                _raise_as_broken(probe, error)
        return _Meter(started, self._note_closed)

    def _note_closed(self, meter: _Meter) -> None:
        self._closed.append(meter)
        if len(self._closed) == _FINISHED_AT_ONCE:
            self._finish_closed()

    def _finish_closed(self) -> None:
        """The meters let go of their probes here: one recording may have thousands of views."""
        meters, self._closed = self._closed, []
        for meter in meters:
            meter.values = ()
        for place, (probe, nulls) in enumerate(zip(self._probes, self._nulls, strict=True)):
            try:
                results = probe.results([meter.probes[place] for meter in meters]) if meters else []
                for meter, result in zip(meters, results, strict=True):
                    meter.values += result or nulls  # type: ignore[operator]
            except Exception as error:
                _raise_as_broken(probe, error)
        for meter in meters:
            meter.probes = []

    def finish(self, results: list[_Pending]) -> list[Any]:
        self._finish_closed()
        nulls = tuple(itertools.chain.from_iterable(self._nulls))
        answers_of = functools.cache(Series.answers)
        return [
            answers_of(each)
            if isinstance(each, Series)
            else [facts + ((meter and not facts.fault and meter.values) or nulls) for facts, meter in each]
            for each in results
        ]


def _may_join_a_series(job: Any) -> bool:
    return len(job.views) == 1 and not (job.claims or any(job.decoding) or job.location.storage == COMMAND)
