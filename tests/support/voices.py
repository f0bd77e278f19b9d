"""Speech-like sound that never repeats, and the ways in which a copy of it is altered."""

import io

import av
import numpy as np
import soxr
from builders import encoded

RATE = 16000


def voice(seed, seconds=3.0):
    """Syllables, each a gliding tone with its harmonics, with short pauses over a faint hiss."""
    random = np.random.default_rng(seed)
    parts, count = [], round(seconds * RATE)
    while sum(map(len, parts)) < count:
        length = random.integers(RATE // 8, RATE // 3)
        pitch = random.uniform(90, 200) * np.geomspace(1, random.uniform(0.8, 1.25), length)
        pitch *= random.normal(1, 0.05, length // 100 + 1).repeat(100)[:length]  # jitter
        phase = np.cumsum(pitch) * (2 * np.pi / RATE)
        harmonics = np.arange(1, 17)
        tone = random.uniform(0.2, 1, 16) / harmonics @ np.sin(np.outer(harmonics, phase))
        parts += [tone * np.hanning(length) * random.uniform(0.02, 0.05), np.zeros(random.integers(1200))]
    return np.concatenate(parts)[:count] + random.normal(0, 1e-4, count)


def as_pcm(samples):
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def wav(samples, rate=RATE, subtype=None):
    return encoded(
        as_pcm(samples if rate == RATE else soxr.resample(samples, RATE, rate)), rate, "WAV", subtype
    )


def recoded(samples, container, codec, bit_rate):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=RATE, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(as_pcm(samples)[None], format="s16", layout="mono")
        frame.sample_rate = RATE
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def trimmed(samples):
    return samples[len(samples) // 9 : -len(samples) // 7]


def padded(samples):
    return np.pad(samples, (8003, 4000))


def mp3(samples):
    return recoded(samples, "mp3", "libmp3lame", 32000)


def opus(samples):
    return recoded(samples, "ogg", "libopus", 24000)


# Each gives a file, and is named with that file's extension.
ALTERATIONS = {
    "32k.mp3": mp3,
    "24k.opus": opus,
    "vorbis.ogg": lambda samples: encoded(as_pcm(samples), RATE, "OGG"),
    "32k.aac": lambda samples: recoded(samples, "adts", "aac", 32000),
    "mu-law-8000.wav": lambda samples: wav(samples, 8000, "ULAW"),
    "8000.wav": lambda samples: wav(samples, 8000),
    "44100-stereo.wav": lambda samples: wav(np.stack([samples, samples / 2], axis=1), 44100),
    "quieter.wav": lambda samples: wav(samples / 4),
    "inverted.wav": lambda samples: wav(-samples),
    "trimmed.wav": lambda samples: wav(trimmed(samples)),
    "padded.wav": lambda samples: wav(padded(samples)),
    "trimmed-quieter.mp3": lambda samples: mp3(trimmed(samples) / 2),
    "padded-22050.wav": lambda samples: wav(padded(samples), 22050),
    "trimmed-padded-quieter.opus": lambda samples: opus(padded(trimmed(samples)) / 2),
}
