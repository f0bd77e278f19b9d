"""Decoding one recording once, and handing each of its views the samples that belong to it."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from corpuslint.audio.containers import OTHER_CONTAINERS, read_header
from corpuslint.audio.containers.header import Damage, Header, PcmLayout, cut_short
from corpuslint.audio.decoders import (
    Block,
    DecodeError,
    FfmpegDecoder,
    PcmDecoder,
    SndfileDecoder,
    Unsupported,
    buffered_pcm,
)
from corpuslint.audio.delivery import deliver
from corpuslint.model.facts import AudioFault, Fault
from corpuslint.model.locations import WHOLE, Decoding, View
from corpuslint.sources.blob import Blob, Heartbeat

_MAX_RATE = 3_000_000


class Sink(Protocol):
    def add(self, block: Block) -> None: ...

    def close(self) -> None: ...


S = TypeVar("S", bound=Sink)
SinkMaker = Callable[[int, Header, int], S]  # the view's position, the source, the channels it will get


@dataclass(slots=True)
class Decoded(Generic[S]):
    header: Header
    samples: int
    sinks: list[S]
    damage: Damage | None


def header_of(blob: Blob, decoding: Decoding) -> Header:
    if codec := decoding.raw_codec:
        width, channels = int(codec[5:]) // 8 if codec.startswith("pcm_") else 1, decoding.raw_channels or 1
        layout = PcmLayout(0, blob.size, width, bool(decoding.raw_big_endian))
        return Header("raw", codec, decoding.raw_rate, channels, blob.size // (width * channels), layout)
    header = read_header(blob)
    if (header.sample_rate or 0) > _MAX_RATE:
        raise AudioFault(Fault.UNREADABLE, f"its header declares a rate of {header.sample_rate} Hz")
    header.needs_ffmpeg |= bool(decoding.by_ffmpeg) and header.container == "ogg"
    return header


def _decoders(
    blob: Blob, header: Header, failures: list[tuple[str, DecodeError]]
) -> Iterator[SndfileDecoder | FfmpegDecoder]:
    """Each decoder that opens the file, in order of preference. The others add to `failures`."""
    for decoder_type in (FfmpegDecoder,) if header.needs_ffmpeg else (SndfileDecoder, FfmpegDecoder):
        try:
            yield decoder_type(blob, replace(header))
        except DecodeError as error:
            failures.append((decoder_type.name, error))


def completed_header(blob: Blob, header: Header) -> Header:
    """The header with rate, channels and length filled in, decoding nothing."""
    if header.samples is not None:
        return header
    failures: list[tuple[str, DecodeError]] = []
    for decoder in _decoders(blob, header, failures):
        # Without a Xing tag the decoder only guesses an mp3's length; its frames have been counted.
        guessed = header.at_least_samples and (decoder.estimate or 0) > header.at_least_samples + 8 * 1152
        return replace(decoder.header, samples=header.at_least_samples if guessed else decoder.estimate)
    raise _cannot_open(blob, header, failures)


def decode(blob: Blob, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S]) -> Decoded[S]:
    if header.pcm and views == WHOLE and (samples := buffered_pcm(blob, header)) is not None:
        sink = make_sink(0, header, header.channels or 1)  # the usual case, without the routing
        sink.add(samples)
        sink.close()
        return Decoded(header, len(samples) // (header.channels or 1), [sink], header.damage)
    if header.pcm:
        decoded, _ = _route(PcmDecoder(blob, header).blocks(), header, views, make_sink, blob.beat)
        return decoded
    attempts: list[Decoded[S]] = []
    failures: list[tuple[str, DecodeError]] = []
    for decoder in _decoders(blob, header, failures):
        decoded, failure = _route(decoder.blocks(), decoder.header, views, make_sink, blob.beat)
        if failure is None and decoded.samples >= (header.samples or 0):
            if header.damage is not None:
                blob.read_through()
            return decoded
        decoded.damage = header.damage or _decoding_damage(decoder, decoded, failure)
        attempts.append(decoded)
    if not attempts:
        raise _cannot_open(blob, header, failures)
    blob.read_through()
    # The first decoder says what is wrong; the one that got furthest says how much is sound.
    best = max(attempts, key=lambda attempt: attempt.samples)
    if best.damage and best.damage.fault != Fault.UNCHECKED:
        best.damage = attempts[0].damage
    return best


def _decoding_damage(
    decoder: SndfileDecoder | FfmpegDecoder, decoded: Decoded[S], failure: DecodeError | None
) -> Damage:
    header = decoded.header
    assert header.sample_rate
    place = f"{decoder.name} failed after {decoded.samples / header.sample_rate:.2f} s"
    if failure and (isinstance(failure, Unsupported) or header.container in OTHER_CONTAINERS.values()):
        return Damage(Fault.UNCHECKED, f"{place} ({failure})")
    if header.samples and not (isinstance(decoder, SndfileDecoder) and decoder.reaches(header.samples - 1)):
        cut = cut_short(header.samples, decoded.samples, header.sample_rate)
        return cut._replace(detail=f"{cut.detail}; {place} ({failure})") if failure else cut
    return Damage(Fault.UNREADABLE, f"it is damaged: {place} ({failure or 'frames are missing'})")


def _cannot_open(blob: Blob, header: Header, failures: list[tuple[str, DecodeError]]) -> AudioFault:
    blob.read_through()
    if header.damage:
        return AudioFault(header.damage.fault, header.damage.detail)
    name, error = failures[-1]
    if isinstance(error, Unsupported) or header.container in OTHER_CONTAINERS.values():
        return AudioFault(Fault.UNCHECKED, f"no decoder here supports this {header.container} file ({error})")
    return AudioFault(Fault.UNREADABLE, f"{name} cannot open this {header.container} file ({error})")


def _route(
    blocks: Iterator[Block], header: Header, views: tuple[View, ...], make_sink: SinkMaker[S], beat: Heartbeat
) -> tuple[Decoded[S], DecodeError | None]:
    assert header.channels
    router = _Whole(header, make_sink) if views == WHOLE else _Spans(header, views, make_sink)
    values, failure = 0, None
    try:
        for block in blocks:
            router.add(block)
            values += len(block)
            beat()
    except DecodeError as error:
        failure = error
    return Decoded(header, values // header.channels, router.close(), header.damage), failure


class _Whole(Generic[S]):
    __slots__ = ("add", "sink")

    def __init__(self, header: Header, make_sink: SinkMaker[S]) -> None:
        self.sink = make_sink(0, header, header.channels or 1)
        self.add = self.sink.add

    def close(self) -> list[S]:
        self.sink.close()
        return [self.sink]


class _Spans(Generic[S]):
    """Sinks open when the decoder reaches their span and close after it, so few are open at once."""

    def __init__(self, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S]) -> None:
        self._header, self._make_sink = header, make_sink
        self._spans = [_source_span(header, view) for view in views]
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


def _source_span(header: Header, view: View) -> tuple[int, float, int | None]:
    """The first and last source sample of a view, and its channel."""
    assert header.sample_rate
    with contextlib.suppress(AudioFault):  # reported when the view is described
        delivery = deliver(header, math.inf, view)
        first, last = (delivery.source_seconds(bound) * header.sample_rate for bound in delivery.bounds(view))
        return round(first), round(last) if math.isfinite(last) else last, delivery.source_channel
    return 0, 0, None
