"""FFmpeg through PyAV, which is imported only when a file needs it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block, DecodeError, Gap, Unsupported
from corpuslint.storage.blob import Blob, BlobFile

_FORMATS = {"rf64": "wav", "webm": "matroska", "sphere": "nistsphere", "svx": "iff"}
_CONTAINERS = {"mov": "mp4", "matroska": "webm", "nistsphere": "sphere", "eac3": "ac3"}
# These have no header, and FFmpeg sees them in noise too. `containers.mpeg` finds the real mp3s.
_GUESSES = ("mp3", "amrnb", "amrwb", "gsm", "g729", "bit", "sbc", "ingenient")
# Only where the length is stored, and not estimated from the size, does a shortfall mean a cut.
_STORED_LENGTH = ("wv", "tta", "ape", "tak")
# Writers to a pipe leave a short last packet in these, whose sizes have been checked already.
_PARSED = ("wav", "rf64", "w64", "caf", "au", "aiff", "mp3", "flac")
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def _opened(blob: Blob, format: str | None) -> Any:
    import av

    # With no protocol allowed, no file can act as a playlist and make FFmpeg open others, or a URL.
    options: dict[str, Any] = {"container_options": {"protocol_whitelist": "none"}}
    if int(av.__version__.partition(".")[0]) < 19:  # these raise on a tag that is not UTF-8
        options["metadata_errors"] = "replace"
    if format and format not in av.formats_available:
        raise DecodeError("it does not know the container")
    try:
        file = av.open(BlobFile(blob), "r", format, **options)
    except av.FFmpegError as error:
        raise DecodeError(error.strerror) from None
    if not file.streams.audio:
        file.close()
        raise DecodeError("it has no audio stream")
    return file


def ffmpeg_header(blob: Blob) -> Header | None:
    """Asks FFmpeg for the header of a container that we do not parse."""
    try:
        with _opened(blob, None) as file:
            name = file.format.name.partition(",")[0]
    except DecodeError:
        return None
    return None if name in _GUESSES else Header(_CONTAINERS.get(name, name), needs_ffmpeg=True)


class FfmpegDecoder:
    name = "FFmpeg"

    def __init__(self, blob: Blob, header: Header) -> None:
        import av

        self.header = header
        self._file = _opened(blob, _FORMATS.get(header.container, header.container))
        self._stream = self._file.streams.audio[0]
        context = self._stream.codec_context
        if context is None:
            self._file.close()
            raise Unsupported("no decoder here knows its codec")
        if not context.sample_rate or not context.channels:
            self._file.close()
            raise DecodeError("it finds no rate or channel count")
        context.options = {"err_detect": "crccheck+explode"} if header.container == "flac" else {}
        context.thread_count = 1
        header.codec = header.codec or context.codec.canonical_name
        header.sample_rate, header.channels = context.sample_rate, context.channels
        header.unusual = True
        duration = max(self._file.duration or 0, 0)
        self.estimate = round(duration / av.time_base * context.sample_rate) if duration else None
        if header.container in _STORED_LENGTH and self._stream.duration:
            header.samples = round(self._stream.duration * self._stream.time_base * context.sample_rate)

    def seek(self, sample: int) -> int:
        """Stays at the start, since a container's times need not agree with the count of its samples."""
        return 0

    def blocks(self) -> Iterator[Block]:
        import av

        pending: list[Block] = []
        failure: DecodeError | None = None
        with self._file:
            try:
                for samples in self._frames():
                    pending.append(samples)
                    if len(pending) == 64:
                        yield np.concatenate(pending)
                        pending = []
            except av.FFmpegError as error:
                unsupported = isinstance(error, av.error.PatchWelcomeError | av.error.DecoderNotFoundError)
                failure = (Unsupported if unsupported else DecodeError)(error.strerror)
            except DecodeError as error:
                failure = error
        if pending:
            yield np.concatenate(pending)
        if failure:
            raise failure

    def _frames(self) -> Iterator[Block]:
        expected = (self.header.sample_rate, self.header.channels)
        packets = self._file.demux(self._stream)
        for packet in _unbroken_flac(packets) if self.header.container == "flac" else packets:
            if self.header.container == "mp3" and packet.size and memoryview(packet)[0] != 0xFF:
                continue  # a tag between the frames, whose sequence has been checked already
            if packet.is_corrupt and self.header.container not in _PARSED:
                raise DecodeError("a packet is incomplete")
            for frame in packet.decode():
                if (frame.sample_rate, frame.layout.nb_channels) != expected:
                    raise Unsupported("its rate or channel count changes in mid-stream")
                yield _interleaved(frame)


def _unbroken_flac(packets: Iterator[Any]) -> Iterator[Any]:
    """Checks FLAC packets, since FFmpeg silently skips lost frames and calls a new bit depth invalid."""
    first_depth, next_time = 0, None
    for packet in packets:
        start = bytes(memoryview(packet)[:4]) if packet.size > 4 else b""
        if start[:2] in (b"\xff\xf8", b"\xff\xf9"):
            depth = start[3] >> 1 & 7
            first_depth = first_depth or depth
            if depth and depth != first_depth:
                raise Unsupported("its bit depth changes in mid-stream")
            if packet.pts is not None and packet.duration:
                if next_time is not None and packet.pts > next_time:
                    raise Gap("frames are missing")
                next_time = packet.pts + packet.duration
        yield packet


def _interleaved(frame: Any) -> Block:
    from av.audio.plane import AudioPlane

    kind, channels = _SAMPLE_TYPES[frame.format.packed.name], frame.layout.nb_channels
    # With 8 channels or more, `frame.planes` reads past the end of their list.
    planes: list[Any] = [
        AudioPlane(frame, index) for index in range(channels if frame.format.is_planar else 1)
    ]
    if len(planes) > 1:
        samples = np.stack([np.frombuffer(plane, kind, frame.samples) for plane in planes], 1).ravel()
    else:
        samples = np.frombuffer(planes[0], kind, frame.samples * channels)
    if samples.dtype == np.uint8:
        return (samples.astype(np.int16) - 128) << 8
    if samples.dtype.kind == "i" and samples.itemsize > 2:
        return samples.astype(np.float32) / np.float32(2 ** (8 * samples.itemsize - 1))
    return samples if samples.dtype == np.int16 else samples.astype(np.float32, copy=False)
