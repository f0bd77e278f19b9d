"""The waveform and spectrogram of a clip of any length, for the page, the explorer and notebooks.

They are drawn during every `check`, where librosa would add seconds, and half a minute the first time.
"""

import io
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.int16]

_WINDOW_SECONDS = 0.025
_RANGE_DB, _FAINTEST_TOP_DB = 80, -40
_SHADES = 64
_COLOURS = np.array([(16, 18, 38), (62, 32, 110), (163, 48, 116), (243, 118, 83), (252, 240, 178)])


def samples_in(wav: bytes | Path) -> tuple[Samples, int]:
    """Gives the samples and rate of a WAV file that the player wrote. A long file is only mapped."""
    with wave.open(io.BytesIO(wav) if isinstance(wav, bytes) else str(wav)) as file:
        count, rate = file.getnframes(), file.getframerate()
    data = np.frombuffer(wav, np.uint8) if isinstance(wav, bytes) else np.memmap(wav, np.uint8, "r")
    return data[len(data) - 2 * count :].view(np.int16), rate


def peaks(samples: Samples, columns: int) -> list[list[float]]:
    """Gives the highest and the lowest sample of each column, where full scale is 1."""
    starts = np.linspace(0, len(samples), min(columns, len(samples)), endpoint=False).astype(int)
    highs, lows = (each.reduceat(samples, starts) / 32768 for each in (np.maximum, np.minimum))
    return [highs.clip(0).round(5).tolist(), lows.clip(max=0).round(5).tolist()]


def spectrogram(samples: Samples, rate: int, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Gives levels from 0 to 1, in so many bands from 0 Hz to half the rate, and so many columns."""
    (bands, columns), width = shape, round(_WINDOW_SECONDS * rate)
    middles = (np.arange(columns) + 0.5) * len(samples) / columns
    places = (middles - width / 2).astype(int)[:, None] + np.arange(width)
    is_inside = (places >= 0) & (places < len(samples))
    frames = np.zeros(places.shape, np.float32)
    frames[is_inside] = samples[places[is_inside]]
    frames *= (np.hanning(width) / 32768).astype(np.float32)
    size = 2 * bands * -(-width // (2 * bands))
    # With a norm, NumPy stays in single precision.
    power = np.abs(np.fft.rfft(frames, size, norm="ortho")[:, 1:]) ** 2
    decibels = 10 * np.log10(np.einsum("cbs->bc", power.reshape(columns, bands, -1)) * 2 * bands + 1e-20)
    return np.clip(1 + (decibels - max(decibels.max(), _FAINTEST_TOP_DB)) / _RANGE_DB, 0, 1)


def spectrogram_png(samples: Samples, rate: int, shape: tuple[int, int]) -> bytes:
    from PIL import Image

    image = Image.fromarray((spectrogram(samples, rate, shape)[::-1] * (_SHADES - 1)).astype(np.uint8))
    stops = np.linspace(0, _SHADES - 1, len(_COLOURS))
    palette = [np.interp(np.arange(_SHADES), stops, channel) for channel in _COLOURS.T]
    image.putpalette(np.column_stack(palette).astype(np.uint8).tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
