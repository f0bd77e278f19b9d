"""Faults planted in the audio of sound corpora: how many `--depth listen` names, and its false alarms.

    python benchmarks/audio_faults.py MANIFEST... [--no-text] [--noise FILE...]

Each manifest is checked as it is, and four times more with another quarter of its rows spoiled, the faults
taking turns. A fault is named if its own rule reports the row and no other rule about the audio does. Noise
is white, pink or hum, or comes from one of the files. Rows that a `verdict` column calls invalidated are
counted apart. With --no-text the rows have no transcripts, so no model helps.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
import soxr

import corpuslint

RATE, ROUNDS = 16000, 4
OF_AUDIO = {"noisy-audio", "no-speech", "long-silence", "cut-off-speech"}
OF_TEXT = {"mismatched-transcript", "mismatched-words"}
SOUND, REJECTED, WRONG_TEXT = "sound rows", "rejected by listeners", "noise at 0 dB, and another row's text"
dice = np.random.default_rng(0)


class Clip(NamedTuple):
    samples: np.ndarray
    words: np.ndarray  # the first and the last sample of each
    noise: np.ndarray  # as long and as loud
    voices: np.ndarray  # likewise, of four other clips at once


def with_silence(clip: Clip) -> np.ndarray:
    """Puts in digital silence, or the clip's own quietest tenth of a second over and over."""
    tenths = clip.samples[: len(clip.samples) // 1600 * 1600].reshape(-1, 1600)
    silence = dice.integers(2) * np.resize(tenths[tenths.std(axis=1).argmin()], 10 * RATE)
    place = dice.choice([0, clip.words[len(clip.words) // 2, 0], len(clip.samples)])
    return np.insert(clip.samples, place, silence)


def inside(word: np.ndarray) -> int:
    return int(np.interp(dice.uniform(0.25, 0.75), [0, 1], word))


FAULTS: dict[str, tuple[str, Callable[[Clip], np.ndarray]]] = {
    "noise at 0 dB": ("noisy-audio", lambda clip: clip.samples + clip.noise),
    "noise alone": ("no-speech", lambda clip: clip.noise),
    "10 s of silence": ("long-silence", with_silence),
    "a cut inside the last word": ("cut-off-speech", lambda clip: clip.samples[: inside(clip.words[-1])]),
    "a cut inside the first word": ("cut-off-speech", lambda clip: clip.samples[inside(clip.words[0]) :]),
    "four other voices at 0 dB": ("noisy-audio", lambda clip: clip.samples + clip.voices),
    WRONG_TEXT: ("noisy-audio", lambda clip: clip.samples + clip.noise),
}


def read(path: str | Path) -> np.ndarray:
    samples, rate = soundfile.read(path, always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, RATE)


def made_noises() -> list[np.ndarray]:
    white, turns = dice.normal(size=60 * RATE), 2 * np.pi * np.arange(60 * RATE) / RATE
    pink = np.fft.irfft(np.fft.rfft(white) / np.fft.rfftfreq(len(white), 1 / RATE).clip(20) ** 0.5)
    return [white, pink, sum(np.sin(50 * overtone * turns) / overtone for overtone in range(1, 8))]


def matched(noise: np.ndarray, samples: np.ndarray) -> np.ndarray:
    part = noise.take(dice.integers(len(noise)) + np.arange(len(samples)), mode="wrap")
    return part * samples.std() / max(part.std(), 1e-9)


def listened(rows: pd.DataFrame, folder: Path) -> corpuslint.Report:
    rows.to_csv(folder / "rows.csv", index=False)
    quietly = {"no_html": True, "no_progress": True, "no_clean": True, "no_cache": True}
    return corpuslint.check(
        folder / "rows.csv", folder / "out", depth="listen", select="listening", **quietly
    )


def spoiled(
    rows: pd.DataFrame, kinds: pd.Series, words: pd.DataFrame, noises: list[np.ndarray], folder: Path
) -> pd.DataFrame:
    """Gives the rows again, where those in `kinds` have that fault."""
    texts, rows = rows["text"], rows.copy()
    for row, kind in kinds.items():
        samples, *others = (read(folder / f"{each}.wav") for each in (row, *dice.choice(rows.index, 4)))
        times = words.query("row == @row and end > start")[["start", "end"]].to_numpy(float)
        noise = matched(noises[dice.integers(len(noises))], samples)
        voices = matched(sum(matched(each, samples) for each in others), samples)
        samples = FAULTS[kind][1](Clip(samples, (times * RATE).astype(int), noise, voices))
        rows.loc[row, "path"] = f"spoiled-{row}.wav"
        soundfile.write(folder / rows["path"][row], samples / max(abs(samples).max(), 1), RATE)
        if kind == WRONG_TEXT:
            rows.loc[row, "text"] = texts[
                abs(texts.str.len() - len(texts[row]))[texts != texts[row]].idxmin()
            ]
    return rows


def outcomes(manifest: str, noises: list[np.ndarray], has_text: bool, folder: Path) -> Iterator[pd.Series]:
    """Yields the rules that report each row, by the kind of row."""
    given = corpuslint.check(manifest, folder / "read", depth="manifest", no_html=True).utterances
    rows = pd.DataFrame({"path": [f"{row}.wav" for row in given.index], "text": given["transcript"]})
    for source, name in zip(given["audio"], rows["path"], strict=True):
        soundfile.write(folder / name, read(source), RATE)
    verdicts = pd.read_csv(manifest).get("verdict") if manifest.endswith(".csv") else None
    is_rejected = pd.Series(verdicts, rows.index) == "invalidated"
    report = listened(rows, folder)
    fitting = dice.permutation(rows.index[~is_rejected & (report.utterances["mismatch"] < 3)])
    words, told = report.words(fitting.tolist()), {} if has_text else {"text": ""}
    report = report if has_text else listened(rows.assign(**told), folder)
    yield report.utterances["rules"].set_axis(np.where(is_rejected, REJECTED, SOUND))
    for chosen in np.array_split(fitting, ROUNDS):
        kinds = pd.Series(np.resize(list(FAULTS), len(chosen)), chosen)
        report = listened(spoiled(rows, kinds, words, noises, folder).assign(**told), folder)
        yield report.utterances["rules"][chosen].set_axis(kinds)


def table_row(kind: str, rules: list[set[str]]) -> str:
    named = (
        f"{np.mean([each & OF_AUDIO == {FAULTS[kind][0]} for each in rules]):.0%}" if kind in FAULTS else ""
    )
    shares = (
        np.mean([bool(each & some) for each in rules]) for some in (OF_AUDIO, OF_TEXT, OF_AUDIO | OF_TEXT)
    )
    return " | ".join([kind, str(len(rules)), named, *map("{:.1%}".format, shares)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+")
    parser.add_argument("--noise", nargs="+", default=[])
    parser.add_argument("--no-text", action="store_true")
    given = parser.parse_args()
    noises = [*made_noises(), *map(read, given.noise)]
    print("| Corpus | Rows | Count | Named | By any rule about audio | By a rule about text | By either |")
    print(f"|---|---|{'--:|' * 5}")
    for manifest in given.manifests:
        with tempfile.TemporaryDirectory() as name:
            found = pd.concat(outcomes(manifest, noises, not given.no_text, Path(name)))
        for kind in (each for each in (*FAULTS, SOUND, REJECTED) if each in found.index):
            print(
                f"| {Path(manifest).parent.name} | {table_row(kind, list(map(set, found[[kind]])))} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
