"""Recall on faults planted in real speech, and false alarms on the untouched clips.

    python benchmarks/accuracy.py MANIFEST...

Each manifest is one corpus of sound, wide-band speech (narrow-band ones skip the upsampling fault).
Every fault is planted in every clip, a tenth of the corpus at a time, so that the rest sets the norm.
"""

import csv
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import scipy.signal
import soundfile
import soxr
from numpy.typing import NDArray

import corpuslint

Audio = NDArray[np.float32]
FOLDS = 10


class Clip(NamedTuple):
    samples: Audio
    rate: int
    text: str
    next_text: str


def by_ffmpeg(samples: Audio, old: int, new: int) -> Audio:
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate = old
    resampler = av.AudioResampler("flt", "mono", new)
    return np.concatenate(
        [each.to_ndarray()[0] for each in resampler.resample(frame) + resampler.resample(None)]
    )


def by_scipy(samples: Audio, old: int, new: int) -> Audio:
    return scipy.signal.resample_poly(samples, new, old)


def narrowed(resample: Callable[[Audio, int, int], Audio]) -> Callable[[Clip], Clip]:
    return lambda clip: clip._replace(
        samples=resample(resample(clip.samples, clip.rate, 8000), 8000, 16000), rate=16000
    )


def at_peak(peak: float) -> Callable[[Clip], Clip]:
    return lambda clip: clip._replace(samples=clip.samples * (peak / np.abs(clip.samples).max()))


PLANTS: dict[tuple[str, str], Callable[[Clip], Clip]] = {
    ("upsampled-audio", "through 8 kHz, soxr"): narrowed(soxr.resample),
    ("upsampled-audio", "through 8 kHz, FFmpeg"): narrowed(by_ffmpeg),
    ("upsampled-audio", "through 8 kHz, SciPy"): narrowed(by_scipy),
    ("clipped-audio", "peak 4 times full scale"): at_peak(4),
    ("quiet-audio", "peak at -46 dB"): at_peak(0.005),
    ("silent-audio", "all zeros"): at_peak(0),
    ("non-finite-audio", "one NaN"): lambda clip: clip._replace(
        samples=np.append(clip.samples, np.float32("nan"))
    ),
    ("duplicate-audio", "a second copy"): lambda clip: clip,
    ("implausible-speech-rate", "text doubled"): lambda clip: clip._replace(text=f"{clip.text} {clip.text}"),
    ("implausible-speech-rate", "text cut to a third"): lambda clip: clip._replace(
        text=clip.text[: len(clip.text) // 3 or 1]
    ),
    ("implausible-speech-rate", "text of the next row"): lambda clip: clip._replace(text=clip.next_text),
}


def flagged(folder: Path, rows: list[tuple[str, str]], rule: str) -> NDArray[np.bool_]:
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "text"), *rows])
    report = corpuslint.check(
        folder / "rows.csv", folder / "out", select=rule, no_html=True, no_progress=True
    )
    return report.utterances["rules"].map(lambda rules: rule in rules).to_numpy(bool)


def save(path: Path, clip: Clip) -> tuple[str, str]:
    finite = np.isfinite(clip.samples).all()
    soundfile.write(path, np.clip(clip.samples, -1, 1), clip.rate, "PCM_16" if finite else "FLOAT")
    return str(path), clip.text


def score(manifest: str, folder: Path) -> dict[tuple[str, str], tuple[int, int, int]]:
    """For each fault: the clips, those found, and the untouched ones flagged."""
    rows = corpuslint.check(
        manifest, folder / "out", profile="generic", no_html=True, no_progress=True
    ).utterances
    untouched = list(zip(rows["audio"], rows["transcript"], strict=True))
    texts = np.roll(rows["transcript"].to_numpy(), -1)
    clips = [
        Clip(*soundfile.read(path, dtype="float32"), text, other)
        for (path, text), other in zip(untouched, texts, strict=True)
    ]
    saved = [save(folder / f"{index}.wav", clip) for index, clip in enumerate(clips)]
    scores = {}
    for number, ((rule, fault), plant) in enumerate(PLANTS.items()):
        if rule == "upsampled-audio" and rows["sample_rate"].min() < 16000:
            continue
        planted = [save(folder / f"{number}-{index}.wav", plant(clip)) for index, clip in enumerate(clips)]
        if rule == "implausible-speech-rate":
            found = 0
            for fold in range(FOLDS):
                mixed = [planted[i] if i % FOLDS == fold else saved[i] for i in range(len(clips))]
                found += flagged(folder, mixed, rule)[fold::FOLDS].sum()
        else:
            found = flagged(folder, saved + planted, rule)[len(saved) :].sum()
        scores[rule, fault] = (len(clips), int(found), int(flagged(folder, untouched, rule).sum()))
    return scores


def main(manifests: list[str]) -> None:
    totals: defaultdict[tuple[str, str], NDArray[np.int64]] = defaultdict(lambda: np.zeros(3, np.int64))
    for manifest in manifests:
        with tempfile.TemporaryDirectory() as folder:
            for key, counts in score(manifest, Path(folder)).items():
                totals[key] += counts
    print("| Rule | Planted fault | Clips | Found | Untouched clips flagged |\n|---|---|--:|--:|--:|")
    for rule, fault in filter(totals.__contains__, PLANTS):
        clips, found, alarms = totals[rule, fault]
        print(f"| `{rule}` | {fault} | {clips} | {found / clips:.1%} | {alarms / clips:.1%} |")


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
