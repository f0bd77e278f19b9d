"""Short cuts for undamaged FLAC and mp3. Each gives the samples that libsndfile would, or it gives up."""

import importlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from types import ModuleType

import numpy as np
import soundfile

from corpuslint.audio.containers.flac import even_frames
from corpuslint.audio.containers.header import Header
from corpuslint.audio.containers.tags import before_trailing_tags
from corpuslint.audio.decoders import Block, DecodeError, SndfileDecoder
from corpuslint.audio.kernels import compile_kernels
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat

_BYTES_WORTH_LOADING = 8 << 20
_BEAT_SECONDS = 0.1
_padded_bytes = np.empty(BUFFER_BYTES + 8, np.uint8)
_block = np.empty(1 << 19, np.int16)


class _CompiledCode:
    """A process that meets little of its format never waits for it."""

    def __init__(self, name: str) -> None:
        self._name, self._bytes_met = name, 0
        self._module: ModuleType | None = None

    def pays_after(self, blob: Blob) -> bool:
        self._bytes_met += blob.size
        return self._bytes_met > _BYTES_WORTH_LOADING

    def loaded(self, beat: Heartbeat) -> ModuleType:
        """The first time after installing takes seconds, which must not look like a stall."""
        if self._module is None:
            with ThreadPoolExecutor(1) as pool:
                loading = pool.submit(self._compiled)
                while not wait([loading], _BEAT_SECONDS).done:
                    beat()
            self._module = loading.result()
        return self._module

    def _compiled(self) -> ModuleType:
        module = importlib.import_module(f"{__package__}.{self._name}")
        compile_kernels()
        return module


_flac_frames = _CompiledCode("flac_frames")


class FlawlessFlac(SndfileDecoder):
    """libsndfile opens the file, and so judges its metadata."""

    @staticmethod
    def suits(blob: Blob, header: Header) -> bool:
        if (header.container, header.codec) != ("flac", "pcm_s16") or header.needs_ffmpeg or header.tagged:
            return False
        return _flac_frames.pays_after(blob) and before_trailing_tags(blob) == blob.size

    def blocks(self) -> Iterator[Block]:
        self._file.close()
        blob, header = self._blob, self.header
        if not (layout := even_frames(blob)) or not header.samples or not header.channels:
            raise DecodeError
        frames = _flac_frames.loaded(blob.beat)
        (position, length), done = layout, 0
        signals = np.zeros((header.channels, frames.HISTORY + length), np.int32)
        taps = np.empty(frames.HISTORY, np.int64)
        while position < blob.size:
            data = blob.view(position, min(BUFFER_BYTES, blob.size - position))
            _padded_bytes[: len(data)] = np.frombuffer(data, np.uint8)
            padded = _padded_bytes[: len(data) + frames.PADDING]
            used, count = frames.decode_frames(
                padded, done, header.samples, header.sample_rate, signals, taps, _block
            )
            if not count:
                raise DecodeError
            position, done = position + used, done + count
            yield _block[: count * header.channels]
