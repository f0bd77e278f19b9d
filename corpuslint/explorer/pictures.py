"""The waveform and spectrogram of a WAV file of any length, without holding it in memory."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

_COLUMNS = 1000
_WINDOW_SECONDS, _TRANSFORM = 0.025, 2048
_HEIGHT = 256
_RANGE_DB, _FAINTEST_TOP_DB = 80, -40


def waveform(path: Path) -> dict[str, Any]:
    """The highest and lowest sample of each column, where full scale is 1."""
    with soundfile.SoundFile(path) as file:
        ends = np.linspace(0, file.frames, min(_COLUMNS, file.frames) + 1).astype(int)
        blocks = (file.read(size, "float32") for size in np.diff(ends).tolist())
        highs, lows = np.array([(block.max(), block.min()) for block in blocks], float).round(5).T
        peaks = [highs.clip(0).tolist(), lows.clip(max=0).tolist()]
        return {"seconds": file.frames / file.samplerate, "rate": file.samplerate, "peaks": peaks}


def spectrogram(path: Path) -> bytes:
    """A PNG image, from 0 Hz at the bottom to half the rate at the top."""
    from matplotlib import colormaps
    from PIL import Image

    with soundfile.SoundFile(path) as file:
        window = np.hanning(round(_WINDOW_SECONDS * file.samplerate))
        frames = np.zeros((_COLUMNS, len(window)))
        middles = (np.arange(_COLUMNS) + 0.5) * file.frames / _COLUMNS
        for frame, start in zip(frames, (middles - len(window) / 2).astype(int).tolist(), strict=True):
            file.seek(max(start, 0))
            file.read(out=frame[max(-start, 0) :])
    power = np.abs(np.fft.rfft(frames * window, _TRANSFORM)[:, 1:]) ** 2
    decibels = 10 * np.log10(power.reshape(_COLUMNS, _HEIGHT, -1).mean(axis=2) + 1e-20)
    levels = np.clip(1 + (decibels - max(decibels.max(), _FAINTEST_TOP_DB)) / _RANGE_DB, 0, 1)
    image = Image.fromarray((levels.T[::-1] * 255).astype(np.uint8))
    image.putpalette(colormaps["magma"](np.arange(256), bytes=True)[:, :3].tobytes())
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=1)
    return png.getvalue()
