"""A made-up language in which every letter has a sound of its own, so each word's time is known."""

import functools

import numpy as np
from builders import encoded, manifest, put

RATE = 16000
LETTERS = "aeiou" + "klmnpstr"
CYRILLIC = str.maketrans(LETTERS, "уаеио" + "тскрлнмп")  # other sounds, so that no model fits both
LETTER_SECONDS, LEAD_SECONDS = 0.07, 0.2
_RESONANCES = {
    "a": (750, 1300), "e": (500, 1900), "i": (280, 2400), "o": (480, 850), "u": (300, 700), "l": (380, 1500),
    "r": (450, 1150), "m": (240, 1000), "n": (250, 1750), "k": (1900, 3000), "p": (900, 3500),
    "s": (5000, 6800), "t": (3300, 4500),
}  # fmt: skip


@functools.cache
def sentence(number, words=6):
    dice = np.random.default_rng([number, 1])
    syllables = [consonant + vowel for consonant in LETTERS[5:] for vowel in LETTERS[:5]]
    return " ".join("".join(dice.choice(syllables, dice.integers(1, 4))) for _ in range(words))


def seconds_until_end_of(text):
    """Of this start of a sentence. A space takes as long as a letter."""
    return LEAD_SECONDS + LETTER_SECONDS * len(text)


@functools.cache
def speech(text, seed=0):
    dice, size = np.random.default_rng([seed, len(text), *map(ord, text[:20])]), round(LETTER_SECONDS * RATE)
    hertz, stretch = np.fft.rfftfreq(size, 1 / RATE), dice.uniform(0.93, 1.07)
    parts = []
    for letter in text:
        shape = sum(
            1 / (1 + ((hertz - stretch * peak) / (60 + peak / 12)) ** 2)
            for peak in _RESONANCES.get(letter, ())
        )
        level = 1 if letter in LETTERS[:5] else 0.4
        parts.append(level * np.fft.irfft(np.fft.rfft(dice.normal(0, 12000, size)) * shape, size))
    samples = np.pad(np.concatenate(parts), round(LEAD_SECONDS * RATE))
    return (samples + dice.normal(0, 30, len(samples))).astype(np.int16)


def with_noise(samples, snr):
    """Adds white noise that lies so many decibels below them."""
    added = np.random.default_rng(len(samples)).normal(0, samples.std() / 10 ** (snr / 20), len(samples))
    return (samples + added).astype(samples.dtype)


def corpus(path, count=40, first=0, texts=None, audio=None):
    """Row n says sentence `first + n`. `texts` and `audio` have what some rows get instead."""
    rows = []
    for row in range(count):
        name, said = f"clips/{path.replace('/', '-')}-{row}.wav", sentence(first + row)
        put(name, encoded((audio or {}).get(row, speech(said))))
        rows.append((name, (texts or {}).get(row, said)))
    return manifest(path, rows)
