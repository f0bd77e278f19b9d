"""Recall on faults planted in real speech, and false alarms on the untouched clips.

    python benchmarks/accuracy.py [--rule NAME]... MANIFEST...

Each manifest is one corpus of sound, wide-band speech (narrow-band ones skip the upsampling fault).
Every fault is planted in every clip, a tenth of the corpus at a time, so that the rest sets the norm.
"""

import argparse
import csv
import functools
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
FEW_WORDS = 4
PACE = "implausible-speech-rate"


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


def by_gentle_scipy(samples: Audio, old: int, new: int) -> Audio:
    return scipy.signal.resample_poly(samples, new, old, window=("kaiser", 10))


def narrowed(resample: Callable[[Audio, int, int], Audio]) -> Callable[[Clip], Clip]:
    return lambda clip: clip._replace(
        samples=resample(resample(clip.samples, clip.rate, 8000), 8000, 16000), rate=16000
    )


def at_peak(peak: float) -> Callable[[Clip], Clip]:
    return lambda clip: clip._replace(samples=clip.samples * (peak / np.abs(clip.samples).max()))


def with_hiss(clip: Clip) -> Clip:
    """Of 1.5 steps of 16 bits, as a few rounds of dither leave."""
    hiss = np.random.default_rng(len(clip.samples)).normal(0, 1.5 / 32768, len(clip.samples))
    return clip._replace(samples=clip.samples + hiss.astype(np.float32))


def quieter(clip: Clip) -> Clip:
    return clip._replace(samples=clip.samples / 10**1.5)


def hidden_by(change: Callable[[Clip], Clip]) -> Callable[[Clip], Clip]:
    return lambda clip: change(narrowed(soxr.resample)(clip))


def at_16_khz(clip: Clip) -> Clip:
    return clip._replace(samples=soxr.resample(clip.samples, clip.rate, 16000), rate=16000)


# For these faults the sound clips get the same treatment, but for the fault itself.
CONTROLS = {"the same with soxr, then faint hiss": with_hiss, "the same with soxr, 30 dB quieter": quieter}
PLANTS: dict[tuple[str, str], Callable[[Clip], Clip]] = {
    ("upsampled-audio", "through 8 kHz, soxr"): narrowed(soxr.resample),
    ("upsampled-audio", "through 8 kHz, FFmpeg"): narrowed(by_ffmpeg),
    ("upsampled-audio", "through 8 kHz, SciPy"): narrowed(by_scipy),
    ("upsampled-audio", "the same with a Kaiser window of 10"): narrowed(by_gentle_scipy),
    **{("upsampled-audio", fault): hidden_by(change) for fault, change in CONTROLS.items()},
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
    ("implausible-speech-rate", "one word for 20 s"): lambda clip: clip._replace(
        samples=np.resize(clip.samples, 20 * clip.rate), text=clip.text.split()[0]
    ),
}


def flagged(folder: Path, rows: list[tuple[str, str]], rule: str) -> NDArray[np.bool_]:
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "text"), *rows])
    depth = "header" if rule == PACE else "decode"
    report = corpuslint.check(
        folder / "rows.csv", folder / "out", select=rule, depth=depth, no_html=True, no_progress=True
    )
    return report.utterances["rules"].map(lambda rules: rule in rules).to_numpy(bool)


def save(path: Path, clip: Clip) -> tuple[str, str]:
    finite = np.isfinite(clip.samples).all()
    soundfile.write(path, np.clip(clip.samples, -1, 1), clip.rate, "PCM_16" if finite else "FLOAT")
    return str(path), clip.text


def score(manifest: str, rules: list[str], folder: Path) -> dict[tuple[str, str], tuple[int, int, int]]:
    """For each fault: the clips, those found, and the sound ones flagged."""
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
    alarms_of = functools.cache(functools.partial(flagged, folder, untouched))
    scores = {}
    for number, ((rule, fault), plant) in enumerate(PLANTS.items()):
        if rule not in rules or (rule == "upsampled-audio" and rows["sample_rate"].min() < 16000):
            continue
        planted = [save(folder / f"{number}-{index}.wav", plant(clip)) for index, clip in enumerate(clips)]
        if rule == PACE:
            found = 0
            for fold in range(FOLDS):
                mixed = [planted[i] if i % FOLDS == fold else saved[i] for i in range(len(clips))]
                found += flagged(folder, mixed, rule)[fold::FOLDS].sum()
        else:
            found = flagged(folder, saved + planted, rule)[len(saved) :].sum()
        if control := CONTROLS.get(fault):
            sound = [
                save(folder / f"{number}-sound-{at}.wav", control(at_16_khz(clip)))
                for at, clip in enumerate(clips)
            ]
        alarms = flagged(folder, sound, rule) if control else alarms_of(rule)
        scores[rule, fault] = (len(clips), int(found), int(alarms.sum()))
    if PACE in rules:
        is_short = rows["transcript"].str.split().str.len().to_numpy() <= FEW_WORDS
        scores[PACE, "none"] = (int(is_short.sum()), 0, int(alarms_of(PACE)[is_short].sum()))
    return scores


def main(manifests: list[str], rules: list[str]) -> None:
    totals: defaultdict[tuple[str, str], NDArray[np.int64]] = defaultdict(lambda: np.zeros(3, np.int64))
    for manifest in manifests:
        with tempfile.TemporaryDirectory() as folder:
            for key, counts in score(manifest, rules, Path(folder)).items():
                totals[key] += counts
    print("| Rule | Planted fault | Clips | Found | Sound clips flagged |\n|---|---|--:|--:|--:|")
    for rule, fault in filter(totals.__contains__, PLANTS):
        clips, found, alarms = totals[rule, fault]
        print(f"| `{rule}` | {fault} | {clips} | {found / clips:.1%} | {alarms / clips:.1%} |")
    if PACE in rules:
        clips, _, alarms = totals[PACE, "none"]
        print(f"\n`{PACE}` flags {alarms} of the {clips} sound clips of up to {FEW_WORDS} words.")


if __name__ == "__main__":
    known = list(dict.fromkeys(rule for rule, _ in PLANTS))
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("manifests", nargs="+")
    parser.add_argument("--rule", action="append", choices=known)
    arguments = parser.parse_args()
    main(arguments.manifests, arguments.rule or known)
