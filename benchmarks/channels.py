"""How often `distinct-channels` reports stereo that is made from mono speech.

    python benchmarks/channels.py MANIFEST... --noise FILE... [--clips 150]

The first channel is a clip as it is. The clips are spread evenly over each manifest.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.signal
import soundfile
from audio_faults import RATE, dice, matched, read

import corpuslint

Stereo = tuple[np.ndarray, np.ndarray]


class Sounds(NamedTuple):
    clip: np.ndarray
    other: np.ndarray  # another clip, as long and as loud
    noise: np.ndarray  # likewise


def delayed(clip: np.ndarray, seconds: float) -> Stereo:
    count = round(seconds * RATE)
    return np.pad(clip, (0, count)), np.pad(clip, (count, 0))


def in_a_room(clip: np.ndarray, seconds: float) -> Stereo:
    """The echo falls by 60 dB in so many seconds."""
    response = dice.normal(size=round(seconds * RATE)) * np.logspace(0, -3, round(seconds * RATE))
    return clip, scipy.signal.fftconvolve(clip, response / np.linalg.norm(response))[: len(clip)]


def in_turn(sounds: Sounds, crosstalk_db: float = -np.inf) -> Stereo:
    first, second = np.pad(sounds.clip, (0, len(sounds.other))), np.pad(sounds.other, (len(sounds.clip), 0))
    leak = 10 ** (crosstalk_db / 20)
    return first + leak * second, second + leak * first


KINDS: dict[str, Callable[[Sounds], Stereo]] = {
    "the same speech, 200 ms later": lambda each: delayed(each.clip, 0.2),
    "the same with 1 s of reverberation": lambda each: in_a_room(each.clip, 1),
    "the same with noise at 0 dB": lambda each: (each.clip, each.clip + each.noise),
    "only noise": lambda each: (each.clip, each.noise),
    "another clip at once": lambda each: (each.clip, each.other),
    "the same, 20 dB fainter": lambda each: (each.clip, each.other / 10),
    "another clip in turn": in_turn,
    "the same with crosstalk at -20 dB": lambda each: in_turn(each, -20),
    "the same with crosstalk at -12 dB": lambda each: in_turn(each, -12),
}


def clips_of(manifest: str, count: int, folder: Path) -> list[np.ndarray]:
    paths = corpuslint.check(manifest, folder / "read", depth="manifest", no_html=True).utterances["audio"]
    return [read(paths[row]) for row in np.unique(np.linspace(0, len(paths) - 1, count).astype(int))]


def reported(stereos: list[Stereo], folder: Path) -> int:
    rows = pd.DataFrame({"path": [f"{row}.wav" for row in range(len(stereos))], "text": "a"})
    for name, channels in zip(rows["path"], stereos, strict=True):
        samples = np.column_stack(channels)
        soundfile.write(folder / name, samples / max(abs(samples).max(), 1), RATE)
    rows.to_csv(folder / "rows.csv", index=False)
    quietly = {"no_html": True, "no_progress": True, "no_clean": True, "no_cache": True}
    report = corpuslint.check(folder / "rows.csv", folder / "out", select="distinct-channels", **quietly)
    return int((report.findings["rule"] == "distinct-channels").sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+")
    parser.add_argument("--noise", nargs="+", required=True)
    parser.add_argument("--clips", type=int, default=150)
    given = parser.parse_args()
    noises, share = list(map(read, given.noise)), given.clips // len(given.manifests)
    with tempfile.TemporaryDirectory() as name:
        clips = [clip for manifest in given.manifests for clip in clips_of(manifest, share, Path(name))]
        sounds = [
            Sounds(clip, matched(clips[row - 1], clip), matched(noises[row % len(noises)], clip))
            for row, clip in enumerate(clips)
        ]
        print(f"| The second channel holds | Reported, of {len(clips)} |\n|---|--:|")
        for kind, make in KINDS.items():
            print(f"| {kind} | {reported(list(map(make, sounds)), Path(name))} |", flush=True)


if __name__ == "__main__":
    main()
