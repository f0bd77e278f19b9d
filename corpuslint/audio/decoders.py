"""Three ways from bytes to blocks of samples: a plain view, libsndfile and FFmpeg."""

import functools
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from corpuslint.audio.containers.header import Header
from corpuslint.sources.blob import BUFFER_BYTES, Blob, BlobFile

Block = NDArray[Any]  # interleaved samples, int16 or float32

_BLOCK_SAMPLES = 1 << 19
_SUBTYPES = {"PCM_16": "pcm_s16", "PCM_24": "pcm_s24", "PCM_32": "pcm_s32", "ULAW": "mulaw"}
_SUBTYPES |= {"FLOAT": "pcm_f32", "DOUBLE": "pcm_f64", "MPEG_LAYER_III": "mp3"}
_SHORT_CODECS = ("pcm_s8", "pcm_u8", "pcm_s16", "mulaw", "alaw")
_FFMPEG_FORMATS = {"rf64": "wav", "webm": "matroska"}
_short_block = np.empty(_BLOCK_SAMPLES, np.int16)
_float_block = np.empty(_BLOCK_SAMPLES, np.float32)


class DecodeError(Exception):
    """A decoder gave up. Another one may do better."""


class Unsupported(DecodeError):
    """A decoder met something valid that it cannot give us."""


def buffered_pcm(blob: Blob, header: Header) -> Block | None:
    """All the samples, if they are plain 16-bit ones and have been read already."""
    assert header.pcm and header.channels
    start, size, _, big_endian = header.pcm
    if header.codec != "pcm_s16" or big_endian or start + size > len(blob.head):
        return None
    return np.frombuffer(blob.head, np.int16, size // (2 * header.channels) * header.channels, start)


class PcmDecoder:
    name = "the PCM reader"

    def __init__(self, blob: Blob, header: Header) -> None:
        self._blob = blob
        self.header = header

    def blocks(self) -> Iterator[Block]:
        header = self.header
        assert header.pcm and header.channels
        start, size, width, big_endian = header.pcm
        frame = width * header.channels
        end = start + size - size % frame
        step = BUFFER_BYTES - BUFFER_BYTES % frame
        for position in range(start, end, step):
            data = self._blob.view(position, min(step, end - position))
            if header.codec == "pcm_s16" and not big_endian:
                yield np.frombuffer(data, np.int16)
            else:
                yield _unpack(data, str(header.codec), width, big_endian)


@functools.cache
def _companding_table(codec: str) -> Block:
    subtype = "ULAW" if codec == "mulaw" else "ALAW"
    every_byte = io.BytesIO(bytes(range(256)))
    layout = {"format": "RAW", "subtype": subtype, "samplerate": 8000, "channels": 1}
    return soundfile.read(every_byte, dtype="int16", **layout)[0]


def _unpack(data: bytes | memoryview, codec: str, width: int, big_endian: bool) -> Block:
    if codec.startswith("pcm_f"):
        with np.errstate(all="ignore"):
            return np.frombuffer(data, f"{'>' if big_endian else '<'}f{width}").astype(np.float32)
    octets = np.frombuffer(data, np.uint8).reshape(-1, width)
    if codec in ("mulaw", "alaw"):
        return _companding_table(codec)[octets[:, 0]]
    # Whatever the width, the most significant bytes go to the top of a 16- or 32-bit integer.
    size = 2 if width <= 2 else 4
    kept = (octets[:, ::-1] if big_endian else octets)[:, -size:]
    widened = np.zeros((len(octets), size), np.uint8)
    widened[:, size - kept.shape[1] :] = kept
    if codec == "pcm_u8":
        widened[:, -1] ^= 0x80
    samples = widened.view(f"<i{size}").ravel()
    return samples if size == 2 else samples.astype(np.float32) / np.float32(2**31)


class _ForwardOnly(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile otherwise seeks after every read, which restarts the mp3 decoder.
        return False


class SndfileDecoder:
    name = "libsndfile"

    def __init__(self, blob: Blob, header: Header) -> None:
        self._blob = blob
        self.header = header
        self._file = self._open()
        if self._file.frames < header.at_least_samples:
            self._file.close()
            raise Unsupported("it underestimates the length")
        subtype = self._file.subtype
        header.codec = header.codec or _SUBTYPES.get(subtype, subtype.lower())
        header.sample_rate, header.channels = self._file.samplerate, self._file.channels
        self.estimate = self._file.frames if self._file.frames < 1 << 48 else None

    def _open(self) -> soundfile.SoundFile:
        try:
            return _ForwardOnly(self._blob.for_decoder())
        except soundfile.LibsndfileError as error:
            raise DecodeError(error.error_string) from None

    def blocks(self) -> Iterator[Block]:
        short = self.header.codec in _SHORT_CODECS
        channels = self._file.channels
        buffer = (_short_block if short else _float_block)[: _BLOCK_SAMPLES - _BLOCK_SAMPLES % channels]
        with self._file as file:
            try:
                while count := file.buffer_read_into(buffer, "int16" if short else "float32"):
                    yield buffer[: count * channels]
            except soundfile.LibsndfileError as error:
                raise DecodeError(error.error_string.removeprefix("Error : ")) from None

    def reaches(self, sample: int) -> bool:
        """Whether this sample decodes: after a failure, that tells a hole from a cut."""
        try:
            with self._open() as file:
                soundfile.SoundFile.seek(file, sample)
                return len(file.read(1)) == 1
        except (DecodeError, soundfile.LibsndfileError):
            return False


def _major(version: str) -> int:
    return int(version.partition(".")[0])


class FfmpegDecoder:
    name = "FFmpeg"

    def __init__(self, blob: Blob, header: Header) -> None:
        import av

        self.header = header
        # The format is forced, so that no file can act as a playlist and open others.
        container_format = _FFMPEG_FORMATS.get(header.container, header.container)
        # Before PyAV 19 a tag that is not UTF-8 raises, unless this is passed. From 19 on, passing it does.
        lenient: dict[str, Any] = {"metadata_errors": "replace"} if _major(av.__version__) < 19 else {}
        try:
            self._file = av.open(BlobFile(blob), "r", container_format, **lenient)
        except av.FFmpegError as error:
            raise DecodeError(error.strerror) from None
        if not self._file.streams.audio:
            self._file.close()
            raise DecodeError("it has no audio stream")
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
        duration = self._file.duration
        self.estimate = round(duration / av.time_base * context.sample_rate) if duration else None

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
            except Unsupported as error:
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
                continue  # a tag between the frames, whose chain has been checked already
            for frame in packet.decode():
                if (frame.sample_rate, frame.layout.nb_channels) != expected:
                    raise Unsupported("its rate or channel count changes in mid-stream")
                yield _interleaved(frame.to_ndarray())


def _unbroken_flac(packets: Iterator[Any]) -> Iterator[Any]:
    """FFmpeg skips lost frames without a word, and calls a change of bit depth invalid."""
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
                    raise DecodeError("frames are missing")
                next_time = packet.pts + packet.duration
        yield packet


def _interleaved(planes: NDArray[Any]) -> Block:
    samples = planes.T.ravel()
    if samples.dtype == np.uint8:
        return (samples.astype(np.int16) - 128) << 8
    if samples.dtype.kind == "i" and samples.itemsize > 2:
        return samples.astype(np.float32) / np.float32(2 ** (8 * samples.itemsize - 1))
    return samples if samples.dtype == np.int16 else samples.astype(np.float32, copy=False)
