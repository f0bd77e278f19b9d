"""From bytes to blocks of samples, by a plain view or by libsndfile. `ffmpeg` takes what these cannot."""

import functools
import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from corpuslint.audio.containers.header import Header, PcmLayout
from corpuslint.storage.blob import BUFFER_BYTES, Blob

Block = NDArray[Any]  # interleaved samples, int16 or float32

_BLOCK_SAMPLES = 1 << 19
_SUBTYPES = {"PCM_16": "pcm_s16", "PCM_24": "pcm_s24", "PCM_32": "pcm_s32", "ULAW": "mulaw"}
_SUBTYPES |= {"FLOAT": "pcm_f32", "DOUBLE": "pcm_f64", "MPEG_LAYER_III": "mp3"}
_SHORT_CODECS = ("pcm_s8", "pcm_u8", "pcm_s16", "mulaw", "alaw")
_CONTAINERS = {"NIST": "sphere", "WAVEX": "wav"}
_GUESSES = ("MP3", "MPC2K")  # two bytes are all that it knows these by
_UNKNOWN_LENGTH = 1 << 48
_short_block = np.empty(_BLOCK_SAMPLES, np.int16)
_float_block = np.empty(_BLOCK_SAMPLES, np.float32)


class DecodeError(Exception):
    """A decoder gave up. Another one may do better."""


class Unsupported(DecodeError):
    """A decoder met something valid that it cannot give us."""


class Gap(DecodeError):
    """Whole frames are missing, and later ones follow."""


def buffered_pcm(blob: Blob, header: Header) -> Block | None:
    """Returns all the samples, if they are plain 16-bit ones and have been read already."""
    assert header.pcm and header.channels
    start, size, _, big_endian = header.pcm
    if header.codec != "pcm_s16" or big_endian or header.later_pcm or start + size > len(blob.head):
        return None
    return np.frombuffer(blob.head, np.int16, size // (2 * header.channels) * header.channels, start)


class PcmDecoder:
    name = "the PCM reader"
    estimate = None  # its header has the length

    def __init__(self, blob: Blob, header: Header) -> None:
        self._blob = blob
        self.header = header
        assert header.pcm
        self._first = header.pcm

    def seek(self, sample: int) -> int:
        """Returns the sample that the blocks will start at, which may be an earlier one."""
        first, frame = self._first, self._first.width * (self.header.channels or 1)
        sample = min(sample, first.size // frame)
        self._first = first._replace(start=first.start + sample * frame, size=first.size - sample * frame)
        return sample

    def blocks(self) -> Iterator[Block]:
        for layout in (self._first, *self.header.later_pcm):
            yield from self._blocks_of(layout)

    def _blocks_of(self, layout: PcmLayout) -> Iterator[Block]:
        header = self.header
        assert header.channels
        start, size, width, big_endian = layout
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


class ForwardOnly(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile otherwise seeks after every read, which restarts the mp3 decoder.
        return False


def _has_silence(block: Block) -> bool:
    """Finds any run of 96 zeros, by a look at a few samples."""
    is_zero = block[::32] == 0
    return bool((is_zero[:-2] & is_zero[1:-1] & is_zero[2:]).any())


class SndfileDecoder:
    name = "libsndfile"
    met_silence = False  # which is what it gives for a lost FLAC frame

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
        self.estimate = self._file.frames if self._file.frames < _UNKNOWN_LENGTH else None

    def _open(self) -> soundfile.SoundFile:
        try:
            return ForwardOnly(self._blob.for_decoder())
        except soundfile.LibsndfileError as error:
            raise DecodeError(error.error_string) from None

    def seek(self, sample: int) -> int:
        try:
            return soundfile.SoundFile.seek(self._file, sample)
        except soundfile.LibsndfileError as error:
            self._file.close()
            raise DecodeError(error.error_string) from None

    def blocks(self) -> Iterator[Block]:
        short = self.header.codec in _SHORT_CODECS
        channels = self._file.channels
        buffer = (_short_block if short else _float_block)[: _BLOCK_SAMPLES - _BLOCK_SAMPLES % channels]
        with self._file as file:
            try:
                while count := file.buffer_read_into(buffer, "int16" if short else "float32"):
                    if self.header.container == "flac" and not self.met_silence:
                        self.met_silence = _has_silence(buffer[: count * channels])
                    yield buffer[: count * channels]
            except soundfile.LibsndfileError as error:
                raise DecodeError(error.error_string.removeprefix("Error : ")) from None

    def reaches(self, sample: int) -> bool:
        """Tells whether this sample decodes: after a failure, that tells a hole from a cut."""
        try:
            with self._open() as file:
                soundfile.SoundFile.seek(file, sample)
                return len(file.read(1)) == 1
        except (DecodeError, soundfile.LibsndfileError):
            return False


def sndfile_header(blob: Blob) -> Header | None:
    """Asks libsndfile for the header of a container that we do not parse."""
    try:
        with soundfile.SoundFile(blob.for_decoder()) as file:
            name = file.format
    except soundfile.LibsndfileError:
        return None
    return None if name in _GUESSES else Header(_CONTAINERS.get(name, name.lower()))


def soundfile_seconds(blob: Blob, header: Header, reads: bool) -> float:
    """Returns the seconds that a trainer gets if it reads with soundfile, to the length that this reports."""
    # Only from its name does libsndfile know an mp3 that starts with something else.
    path = blob.own_path() if header.container == "mp3" else None
    by_name = path and path.lower().endswith(".mp3")
    try:
        with ForwardOnly(os.fsencode(path) if path and by_name else blob.for_decoder()) as file:
            if file.frames >= _UNKNOWN_LENGTH:
                return 0.0
            left, step = file.frames if reads else 0, _BLOCK_SAMPLES // file.channels
            while left and (
                count := file.buffer_read_into(_float_block[: min(left, step) * file.channels], "float32")
            ):
                left -= count
                blob.beat()
            return (file.frames - left) / file.samplerate
    except soundfile.LibsndfileError:
        blob.read_through()
        return 0.0
