"""Decoding one recording once, with the first decoder that reads all of it, for all its views."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from corpuslint.audio.containers import FOREIGN_CONTAINERS, read_header
from corpuslint.audio.containers.flac import has_stray_end, samples_in_sequence
from corpuslint.audio.containers.header import (
    Damage,
    Header,
    PcmLayout,
    cut_short,
    most_samples,
    require_plausible,
    too_much_audio,
)
from corpuslint.audio.containers.tags import before_trailing_tags
from corpuslint.audio.decoders import (
    Block,
    DecodeError,
    Gap,
    PcmDecoder,
    SndfileDecoder,
    Unsupported,
    buffered_pcm,
    sndfile_header,
    soundfile_seconds,
)
from corpuslint.audio.effects import planned
from corpuslint.audio.endings import Ending, excuse, slight_loss
from corpuslint.audio.ffmpeg import FfmpegDecoder, ffmpeg_header
from corpuslint.schema.facts import AudioFault, Fault, Quirk
from corpuslint.schema.locations import WHOLE, Decoding, View
from corpuslint.storage.blob import Blob

_DECODERS_DIFFER_SECONDS = 0.08  # in how much of a lossy codec's padding they keep
Decoder = SndfileDecoder | FfmpegDecoder
_Failure = tuple[str, DecodeError]  # with the decoder's name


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

    def __init__(
        self, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S], position: int
    ) -> None:
        self._header, self._make_sink = header, make_sink
        self._spans = [source_span(header, view) for view in views]
        self._waiting = sorted(range(len(views)), key=lambda index: -self._spans[index][0])
        self._open: list[int] = []
        self._sinks: dict[int, S] = {}
        self._position = position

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
    """Tells whether there is one view, and it needs every sample."""
    return views == WHOLE or (len(views) == 1 and source_span(header, views[0]) == (0, math.inf, None))


def source_span(header: Header, view: View) -> tuple[int, float, int | None]:
    """Returns the first and last source sample of a view, and its channel."""
    assert header.sample_rate
    try:
        output = planned(header, view, math.inf)
    except AudioFault:  # reported when the view is described
        return 0, 0, None
    first, last = (output.source_seconds(each) * header.sample_rate for each in output.bounds(view))
    return round(first), round(last) if math.isfinite(last) else last, output.source_channel


@dataclass(slots=True)
class Decoded(Generic[S]):
    header: Header
    samples: int
    sinks: list[S]
    damage: Damage | None


class _Attempt(NamedTuple, Generic[S]):
    decoder: Decoder
    decoded: Decoded[S]
    failure: DecodeError | None


def header_of(blob: Blob, decoding: Decoding) -> Header:
    if codec := decoding.raw_codec:
        width, channels = int(codec[5:]) // 8 if codec.startswith("pcm_") else 1, decoding.raw_channels or 1
        layout = PcmLayout(0, blob.size, width, bool(decoding.raw_big_endian))
        header = Header("raw", codec, decoding.raw_rate, channels, blob.size // (width * channels), layout)
    else:
        header = read_header(blob, _header_by_decoders)
    _require_within_limits(blob, header)
    if decoding.ignore_length and header.pcm and header.channels:
        header.pcm = header.pcm._replace(size=blob.size - header.start - header.pcm.start)
        header.samples = header.pcm.size // (header.pcm.width * header.channels)
        header.damage, header.later_pcm = None, ()
        header.quirks &= ~(Quirk.ZERO_DATA_SIZE.value | Quirk.STALE_DATA_SIZE.value)
    header.needs_ffmpeg |= bool(decoding.by_ffmpeg) and header.container == "ogg"
    return header


def _header_by_decoders(blob: Blob) -> Header | None:
    if not (header := sndfile_header(blob) or ffmpeg_header(blob)):
        blob.read_through()
    return header


def _require_within_limits(blob: Blob, header: Header) -> None:
    if (rate := header.sample_rate) is not None and (channels := header.channels):
        require_plausible(rate, channels)
        if (header.samples or 0) > most_samples(rate, channels, blob.size):
            raise too_much_audio(rate, channels, blob.size)


def opened_decoders(blob: Blob, header: Header, failures: list[_Failure]) -> Iterator[Decoder]:
    """Yields each decoder that opens the file, in order of preference. The others add to `failures`."""
    for decoder_type in (FfmpegDecoder,) if header.needs_ffmpeg else (SndfileDecoder, FfmpegDecoder):
        size = header.size
        if decoder_type is FfmpegDecoder and header.container == "flac" and not header.start:
            size = before_trailing_tags(blob) or None  # FFmpeg 7 takes them for damage
        try:
            decoder = decoder_type(blob.part(header.start, size), replace(header))
        except DecodeError as error:
            failures.append((decoder_type.name, error))
        else:
            _require_within_limits(blob, decoder.header)
            yield decoder


def completed_header(blob: Blob, header: Header) -> Header:
    """Returns the header with rate, channels and length filled in, decoding nothing."""
    if header.samples is not None or header.unsupported:
        return header
    failures: list[_Failure] = []
    for decoder in opened_decoders(blob, header, failures):
        # Without a Xing tag the decoder only guesses an mp3's length; its frames have been counted.
        counted, estimate = header.at_least_samples, decoder.estimate or 0
        is_guess = counted and not counted <= estimate <= counted + 8 * 1152
        header = replace(decoder.header, samples=counted if is_guess else decoder.estimate)
        _require_within_limits(blob, header)
        return header
    raise _cannot_open(blob, header, failures)


def ask_soundfile(blob: Blob, header: Header, samples: int | None, reads: bool) -> None:
    """Notes in the header of an unusual file how much of it a trainer gets that has only soundfile."""
    assert header.sample_rate
    seconds, whole = soundfile_seconds(blob, header, reads), (samples or 0) / header.sample_rate
    if not seconds or seconds < whole - _DECODERS_DIFFER_SECONDS:
        header.soundfile_share = seconds and seconds / whole


def decode(blob: Blob, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S]) -> Decoded[S]:
    decoded = _decode(blob, header, views, make_sink)
    if (damage := decoded.damage) and (lost := slight_loss(decoded.header, decoded.samples, damage)):
        if _decode(blob, header, WHOLE, Ending).sinks[0].is_cut_speech(lost):
            decoded.damage = damage._replace(detail=f"{damage.detail}, and it ends in speech")
        else:
            decoded.header, decoded.damage = replace(decoded.header), None
            excuse(decoded.header, damage)
    return decoded


def _decode(blob: Blob, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S]) -> Decoded[S]:
    if header.pcm:
        blob = blob.part(header.start)
        if is_whole(header, views) and (samples := buffered_pcm(blob, header)) is not None:
            sink = make_sink(0, header, header.channels or 1)  # without the routing, a fifth faster
            sink.add(samples)
            sink.close()
            return Decoded(header, len(samples) // (header.channels or 1), [sink], header.damage)
        return route(blob, PcmDecoder(blob, header), views, make_sink)[0]
    attempts: list[_Attempt[S]] = []
    failures: list[_Failure] = []
    for decoder in opened_decoders(blob, header, failures):
        decoded, failure = route(blob, decoder, views, make_sink)
        is_unverified = isinstance(decoder, SndfileDecoder) and decoder.met_silence
        if is_unverified and (in_sequence := samples_in_sequence(blob)) is not None:
            # FFmpeg will tell whether that is a loss, or only an unusual stream.
            decoded.samples = min(decoded.samples, in_sequence)
        if failure is None and decoded.samples >= (decoder.header.samples or 0):
            if header.damage is not None:
                blob.read_through()
            decoded.header.joined |= decoded.samples > (header.samples or decoded.samples)
            if header.container == "flac" and not blob.is_open_ended():
                is_stray = decoded.header.joined or has_stray_end(blob)
                decoded.header.quirks |= Quirk.STRAY_BYTES.value * is_stray
            return decoded
        attempts.append(_Attempt(decoder, decoded, failure))
    if not attempts:
        raise _cannot_open(blob, header, failures)
    blob.read_through()
    best = max(attempts, key=lambda attempt: (attempt.decoded.samples, isinstance(attempt.failure, Gap)))
    damage = header.damage or _decoding_damage(best, attempts[0].decoder)
    best.decoded.damage = damage._replace(is_in_frame=bool(attempts[-1].failure))
    return best.decoded


def _decoding_damage(furthest: _Attempt[S], first: Decoder) -> Damage:
    decoder, decoded, failure = furthest
    rate, declared = decoded.header.sample_rate or 1, decoded.header.samples
    place = f"{decoder.name} failed after {decoded.samples / rate:.2f} s"
    if isinstance(failure, Unsupported):
        return Damage(Fault.UNCHECKED, f"{place} ({failure})")
    if (
        declared
        and declared > decoded.samples
        and not isinstance(failure, Gap)
        and not (isinstance(first, SndfileDecoder) and first.reaches(declared - 1))
    ):
        return cut_short(declared, decoded.samples, rate)
    return Damage(Fault.UNREADABLE, f"it is damaged: {place} ({failure or 'frames are missing'})")


def _cannot_open(blob: Blob, header: Header, failures: list[_Failure]) -> AudioFault:
    blob.read_through()
    if header.damage:
        return AudioFault(header.damage.fault, header.damage.detail)
    name, error = failures[-1]
    if isinstance(error, Unsupported) or header.container in FOREIGN_CONTAINERS.values():
        return AudioFault(Fault.UNCHECKED, f"no decoder here supports this {header.container} file ({error})")
    return AudioFault(Fault.UNREADABLE, f"{name} cannot open this {header.container} file ({error})")


def route(
    blob: Blob,
    decoder: Decoder | PcmDecoder,
    views: tuple[View, ...],
    make_sink: SinkMaker[S],
    start: int = 0,
    stop: float = math.inf,
) -> tuple[Decoded[S], DecodeError | None]:
    """Hands each block to its views' sinks, from the sample `start` until the block with `stop`."""
    header = decoder.header
    assert header.sample_rate and header.channels
    router = Whole(header, make_sink) if is_whole(header, views) else Spans(header, views, make_sink, start)
    most = most_samples(header.sample_rate, header.channels, blob.size)
    samples, failure = start, None
    try:
        for block in decoder.blocks():
            if (samples := samples + len(block) // header.channels) > most:
                raise too_much_audio(header.sample_rate, header.channels, blob.size)
            router.add(block)
            blob.beat()
            if samples >= stop:
                break
    except DecodeError as error:
        failure = error
    return Decoded(header, samples, router.close(), header.damage), failure
