"""Level, clipping, hash and bandwidth of one view, gathered block by block."""

import math
from collections import defaultdict

import numpy as np
import xxhash

from corpuslint.audio import kernels
from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.probes.bandwidth import bandwidths, frame_size

# Full scale, in 16-bit terms, of the codecs that cannot reach 32767.
_CEILINGS = {"pcm_u8": 32512, "pcm_s8": 32512, "pcm_s12": 32752, "mulaw": 32124, "alaw": 32256}
_FRESH_TOTALS = np.array([32767, -32768] + [0] * (kernels.ENERGIES - 2 + kernels.LOUD_FRAMES), np.int64)
_SPECTRA_AT_ONCE = 64  # one FFT call for many clips costs far less than one each
SILENCE_DB = -120.0


class Spectra:
    """Holds closed meters until there are enough for one FFT call, then sets their bandwidth."""

    def __init__(self) -> None:
        self._waiting: defaultdict[int, list[Meter]] = defaultdict(list)

    def add(self, meter: "Meter") -> None:
        waiting = self._waiting[meter.rate]
        waiting.append(meter)
        if len(waiting) == _SPECTRA_AT_ONCE:
            self._finish(meter.rate)

    def flush(self) -> None:
        for rate in list(self._waiting):
            self._finish(rate)

    def _finish(self, rate: int) -> None:
        meters = self._waiting.pop(rate)
        frames = np.array([meter.take_loud_frames() for meter in meters])
        for meter, hertz in zip(meters, bandwidths(frames, rate).tolist(), strict=True):
            meter.bandwidth_hz = hertz


class Meter:
    """Works on 16-bit values, so that a WAV and any lossless copy of it measure and hash the same."""

    def __init__(self, spectra: Spectra, _view: int, header: Header, channels: int) -> None:
        self._spectra = spectra
        self.rate = header.sample_rate or 1
        self._channels = channels
        self._ceiling = _CEILINGS.get(header.codec or "", 32767)
        self._totals = _FRESH_TOTALS.copy()
        self._loud = np.zeros((kernels.LOUD_FRAMES, frame_size(self.rate) * channels), np.int16)
        self._hash = xxhash.xxh3_64()
        self._rest: Block | None = None
        self._count = self._non_finite = 0
        self._low, self._high = math.inf, -math.inf  # of float samples, before rounding
        self._first: set[int] = set()  # extremes of the first of several channels
        self.bandwidth_hz: float | None = None
        # peak, rms_db, clipped_fraction, non_finite, constant, first_channel_constant and audio_hash
        self.figures: tuple[float | int | None, ...] = (None,) * 7

    def add(self, block: Block) -> None:
        if block.itemsize != 2:
            block = self._quantized(block)
        self._hash.update(block.data)
        self._count += len(block)
        if self._channels > 1 and len(self._first) < 2 and len(first := block[:: self._channels]):
            self._first |= {int(first.min()), int(first.max())}
        if self._rest is not None:
            block = np.concatenate((self._rest, block))
        # Frames are counted from the view's start, however the blocks fall.
        whole = len(block) - len(block) % self._loud.shape[1]
        self._rest = block[whole:].copy()
        kernels.scan(block[:whole], self._channels, self._ceiling, self._totals, self._loud)

    def _quantized(self, block: Block) -> Block:
        rounded = np.empty(len(block), np.int16)
        if non_finite := kernels.quantize(block, rounded):
            self._non_finite += non_finite
            block = block[np.isfinite(block)]
        if len(block):
            self._low, self._high = min(self._low, float(block.min())), max(self._high, float(block.max()))
        return rounded

    def close(self) -> None:
        if self._count:
            kernels.scan(self._rest, self._channels, self._ceiling, self._totals, self._loud)
            low, high, squares, clipped, *energies = self._totals.tolist()
            lowest, highest = (
                (self._low, self._high) if self._low <= self._high else (low / 32768, high / 32768)
            )
            self.figures = (
                max(highest, -lowest),
                max(10 * math.log10(squares / self._count / 32768**2), SILENCE_DB) if squares else SILENCE_DB,
                clipped / self._count,
                self._non_finite,
                lowest == highest,
                len(self._first) == 1,
                self._hash.intdigest() if low != high else None,
            )
            if min(energies) > 0:
                self._spectra.add(self)
                return
        self.take_loud_frames()

    def take_loud_frames(self) -> Block:
        """The loud frames in mono. The meter lets go of its buffers: a recording may have thousands."""
        frames = self._loud
        del self._loud, self._rest, self._hash
        if self._channels > 1:
            return frames.reshape(kernels.LOUD_FRAMES, -1, self._channels).mean(axis=2, dtype=np.float32)
        return frames
