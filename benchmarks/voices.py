"""Hours of synthetic speech with true transcripts: espeak-ng in many voices, paces, rooms and noises.

    python benchmarks/voices.py MANIFEST FOLDER [LANGUAGE]

Reads the texts of the manifest, whose audio need not exist, and writes FOLDER/train.csv with 16 kHz clips.
"""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from corpora import RATE

import corpuslint

_VARIANTS = (
    "m1",
    "m2",
    "m3",
    "m4",
    "m5",
    "m6",
    "m7",
    "f1",
    "f2",
    "f3",
    "f4",
    "f5",
    "klatt",
    "klatt2",
    "klatt3",
)
_LONGEST_CHARACTERS = 160


def spoken(text: str, language: str, seed: int) -> np.ndarray:
    dice = np.random.default_rng(seed)
    voice = [
        "-v",
        f"{language}+{dice.choice(_VARIANTS)}",
        "-s",
        dice.integers(135, 200),
        "-p",
        dice.integers(25, 75),
    ]
    wav = subprocess.run(
        ["espeak-ng", "--stdout", *map(str, voice)], input=text.encode(), capture_output=True, check=True
    )
    samples, rate = soundfile.read(io.BytesIO(wav.stdout))
    samples = np.pad(soxr.resample(samples, rate, RATE), dice.integers(0, RATE // 2, 2))
    for delay in dice.integers(2, RATE // 20, 4):
        samples[delay:] += dice.uniform(-0.3, 0.3) * samples[:-delay]
    samples += dice.normal(0, samples.std() * 10 ** (-dice.uniform(15, 40) / 20), len(samples))
    return samples * dice.uniform(0.2, 0.9) / abs(samples).max()


def main(manifest: str, folder: str, language: str = "en-us") -> None:
    texts = corpuslint.check(manifest, Path(folder, "read"), depth="manifest", no_html=True).utterances[
        "transcript"
    ]
    rows = [
        (f"{number}.wav", text) for number, text in texts.dropna().items() if len(text) <= _LONGEST_CHARACTERS
    ]
    for seed, (name, text) in enumerate(rows):
        soundfile.write(Path(folder, name), spoken(text, language, seed), RATE)
    with Path(folder, "train.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "text"), *rows])


if __name__ == "__main__":
    main(*sys.argv[1:]) if 3 <= len(sys.argv) <= 4 else sys.exit(__doc__)
