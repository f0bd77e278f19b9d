"""Files that end a little before their header says."""

import numpy as np
from builders import encoded
from voices import as_pcm, voice

_HISS = np.random.default_rng(0).normal(0, 1e-4, 8000)
# Its last FLAC frame has 500 samples.
WITH_A_PAUSE = as_pcm(np.concatenate([voice(1), _HISS]))[-(4096 * 12 + 500) :]
_LOUDEST = int(np.argmax(WITH_A_PAUSE[16000:])) + 16000
LOST_BYTES = 2 * 368  # 23 ms


def harmlessly_short():
    flac = encoded(WITH_A_PAUSE, format="FLAC")
    files = {
        f"short.{kind.lower()}": encoded(WITH_A_PAUSE, format=kind)[:-LOST_BYTES]
        for kind in ("WAV", "NIST", "AIFF")
    }
    return files | {
        "short.mp3": encoded(WITH_A_PAUSE, format="MP3")[:-10],
        "in a sample.wav": encoded(WITH_A_PAUSE)[: -LOST_BYTES - 1],
        "in a sample.aiff": encoded(WITH_A_PAUSE, format="AIFF")[: -LOST_BYTES - 1],
        "in a frame.flac": flac[:-10],
        "between frames.flac": flac[: flac.rindex(b"\xff\xf8\x75")],
    }


def cut():
    return {
        "in speech.wav": encoded(WITH_A_PAUSE[: _LOUDEST + 368])[:-LOST_BYTES],
        "long enough for a word.wav": encoded(WITH_A_PAUSE)[: -2 * 3200],
    }
