"""Small spectrograms for the page.

They are drawn during every `check`, where librosa would add seconds, and half a minute the first time.
"""

import io
import wave

import numpy as np
from numpy.typing import NDArray

_WINDOW, _WIDTH = 256, 480
_RANGE_DB = 75
_COLOURS = np.array([(16, 18, 38), (62, 32, 110), (163, 48, 116), (243, 118, 83), (252, 240, 178)])


def samples_of(wav: bytes) -> NDArray[np.floating]:
    with wave.open(io.BytesIO(wav)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768


def spectrogram_png(wav: bytes) -> bytes:
    from PIL import Image

    samples = samples_of(wav)
    samples = np.pad(samples, (0, max(_WINDOW - len(samples), 0)))
    starts = np.linspace(0, len(samples) - _WINDOW, _WIDTH).astype(int)
    power = np.abs(np.fft.rfft(samples[starts[:, None] + np.arange(_WINDOW)] * np.hanning(_WINDOW))) ** 2
    decibels = 10 * np.log10(power + 1e-12)
    levels = np.clip(1 + (decibels - max(decibels.max(), -40)) / _RANGE_DB, 0, 1)
    image = Image.fromarray((levels.T[::-1] * 63).astype(np.uint8))
    stops = np.linspace(0, 63, len(_COLOURS))
    image.putpalette(
        np.stack([np.interp(np.arange(64), stops, channel) for channel in _COLOURS.T], 1)
        .astype(np.uint8)
        .tobytes()
    )
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
