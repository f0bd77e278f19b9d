"""Handing each view of a recording the samples that belong to it, as the blocks are decoded."""

import math
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

import numpy as np

from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.effects import planned
from corpuslint.schema.facts import AudioFault
from corpuslint.schema.locations import WHOLE, View


class Sink(Protocol):
    def add(self, block: Block) -> None: ...

    def close(self) -> None: ...


S = TypeVar("S", bound=Sink)
SinkMaker = Callable[[int, Header, int], S]  # the view's position, the source, the channels it will get


class Whole(Generic[S]):
    __slots__ = ("add", "sink")

    def __init__(self, header: Header, make_sink: SinkMaker[S]) -> None:
        self.sink = make_sink(0, header, header.channels or 1)
        self.add = self.sink.add

    def close(self) -> list[S]:
        self.sink.close()
        return [self.sink]


class Spans(Generic[S]):
    """Sinks open when the decoder reaches their span and close after it, so few are open at once."""

    def __init__(self, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S]) -> None:
        self._header, self._make_sink = header, make_sink
        self._spans = [source_span(header, view) for view in views]
        self._waiting = sorted(range(len(views)), key=lambda index: -self._spans[index][0])
        self._open: list[int] = []
        self._sinks: dict[int, S] = {}
        self._position = 0

    def add(self, block: Block) -> None:
        frames = block.reshape(-1, self._header.channels or 1)
        start, end = self._position, self._position + len(frames)
        self._position = end
        active, self._open = self._open, []
        while active or (self._waiting and self._spans[self._waiting[-1]][0] < end):
            index = active.pop() if active else self._start_next()
            first, last, channel = self._spans[index]
            part = frames[max(first - start, 0) : int(max(min(last, end) - start, 0))]
            self._sinks[index].add(
                np.ascontiguousarray(part if channel is None else part[:, channel]).ravel()
            )
            if last > end:
                self._open.append(index)
            else:
                self._sinks[index].close()

    def _start_next(self) -> int:
        index = self._waiting.pop()
        channels = (self._header.channels or 1) if self._spans[index][2] is None else 1
        self._sinks[index] = self._make_sink(index, self._header, channels)
        return index

    def close(self) -> list[S]:
        for index in self._open:
            self._sinks[index].close()
        while self._waiting:
            self._sinks[self._start_next()].close()
        return [self._sinks[index] for index in range(len(self._spans))]


def is_whole(header: Header, views: tuple[View, ...]) -> bool:
    """Whether there is one view, and it needs every sample."""
    return views == WHOLE or (len(views) == 1 and source_span(header, views[0]) == (0, math.inf, None))


def source_span(header: Header, view: View) -> tuple[int, float, int | None]:
    """The first and last source sample of a view, and its channel."""
    assert header.sample_rate
    try:
        output = planned(header, view, math.inf)
    except AudioFault:  # reported when the view is described
        return 0, 0, None
    start, end = output.bounds(view)
    first, last = (
        output.source_seconds(start) * header.sample_rate,
        output.source_seconds(end) * header.sample_rate,
    )
    return round(first), round(last) if math.isfinite(last) else last, output.source_channel
