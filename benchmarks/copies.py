"""Altered copies: recall by kind and false pairs on real speech, and what the work costs.

    python benchmarks/copies.py FOLDER... [--every 10] [--clips 1440000]

Every audio file in the folders is held out. Copies of some are the training input, so each should leak.
"""

import argparse
import json
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr

import corpuslint
from corpuslint.analyses.near_duplicates import FINGERPRINT, LANDMARKS, LOW_RATE
from corpuslint.analyses.near_duplicates import probe as fingerprint
from corpuslint.analyses.near_duplicates.compare import compare
from corpuslint.analyses.near_duplicates.search import candidates
from corpuslint.audio.kernels import compile_ahead
from corpuslint.probes import Clip

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from voices import ALTERATIONS, RATE, as_pcm, mp3, voice, wav

EXTENSIONS = (".wav", ".flac", ".mp3", ".opus", ".ogg")
JINGLE_SECONDS, JINGLE_GAIN = 8, 4


def read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, RATE)


def pairs(folder: Path, rule: str, **inputs: list[Path]) -> list[tuple[Path, Path]]:
    """Each input is named for its role."""
    places = {}
    for role, paths in inputs.items():
        records = ({"audio": str(path), "text": "a"} for path in paths)
        (folder / f"{role}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
        places |= {f"{folder}/{role}.jsonl:{line}": path for line, path in enumerate(paths, 1)}
    report = corpuslint.check(
        [folder / f"{role}.jsonl" for role in inputs], folder / "out", depth="listen", profile="generic",
        no_html=True, no_progress=True, no_clean=True, ignore=["listening"],
    )  # fmt: skip
    found = report.findings[report.findings.rule == rule]
    return [(places[f"{row.manifest}:{row.line}"], places[row.found]) for row in found.itertuples()]


def written(folder: Path, name: str, content: bytes) -> Path:
    (folder / name).write_bytes(content)
    return folder / name


def recall(folder: Path, paths: list[Path], sounds: dict[Path, np.ndarray]) -> None:
    originals = {
        written(folder, f"{number}-{kind}", alter(sound)): path
        for number, (path, sound) in enumerate(sounds.items())
        for kind, alter in ALTERATIONS.items()
    }
    leaks = dict(pairs(folder, "leaked-audio", train=list(originals), test=paths))
    is_short = np.array([len(sound) < RATE for sound in sounds.values()])
    found = np.array([leaks.get(copy) == path for copy, path in originals.items()]).reshape(len(sounds), -1)
    print(f"| Copy | {(~is_short).sum()} clips of 1 s or more | {is_short.sum()} shorter |\n|---|--:|--:|")
    for kind, column in (*zip(ALTERATIONS, found.T, strict=True), ("all", found)):
        shares = (f"{each.mean():.1%}" if each.size else "" for each in (column[~is_short], column[is_short]))
        print(f"| {kind} | {' | '.join(shares)} |")
    print(f"Paired with another clip than their original: {len(leaks) - found.sum()}")


def jingles(folder: Path, sounds: dict[Path, np.ndarray]) -> None:
    jingle = voice(0, JINGLE_SECONDS)
    jingle /= np.abs(jingle).max()
    clips, copies = [written(folder, "jingle.wav", wav(jingle))], {}
    for number, sound in enumerate(each for each in sounds.values() if len(each) >= RATE):
        joined = np.concatenate(
            [jingle, sound / np.abs(sound).max() / JINGLE_GAIN][:: 1 if number % 2 else -1]
        )
        clips.append(written(folder, f"jingle-{number}.wav", wav(joined)))
        copies[written(folder, f"jingle-{number}.mp3", mp3(joined[RATE // 10 :] / 2))] = clips[-1]
    found = pairs(folder, "near-duplicate-audio", train=[*clips, *copies])
    right = sum(copies.get(copy) == original for copy, original in found)
    print(f"With one jingle: {right} of {len(copies)} copies found, {len(found) - right} false pairs")


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def costs(sounds: list[np.ndarray]) -> None:
    compile_ahead(fingerprint.__name__)
    clips = list(map(as_pcm, sounds))
    lows = [as_pcm(soxr.resample(sound, RATE, LOW_RATE)) for sound in sounds]

    def fingerprint_all() -> None:
        for samples in clips:
            probe = fingerprint.Landmarks(Clip(RATE, 1, None, None))
            probe.add(samples, None)
            probe.result()

    seconds = sum(map(len, sounds)) / RATE
    for name, work in (
        ("Fingerprinting", fingerprint_all),
        ("Comparing", lambda: [compare(a, a, 0) for a in lows]),
    ):
        print(
            f"{name}: {seconds / min(cpu_seconds(work) for _ in range(5)):,.0f} times real time on one core"
        )


def search(count: int) -> None:
    random = np.random.default_rng(0)
    prints = np.zeros(count, FINGERPRINT)
    prints["milliseconds"] = 500 * np.arange(LANDMARKS)
    for place in range(LANDMARKS):  # three bits in eight are set, so that keys collide as often as real ones
        one, two, three = random.integers(0, 2**64, (3, count, 4), np.uint64)
        prints["bits"][:, place] = one & (two | three)
    print("| Clips | Pairs to compare | CPU seconds | GB, with the fingerprints |\n|---|--:|--:|--:|")

    def row(name: str, prints: np.ndarray) -> None:
        tracemalloc.start()
        start, found = time.process_time(), candidates(prints)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1] + prints.nbytes
        tracemalloc.stop()
        print(f"| {len(prints):,}, {name} | {len(found.first):,} | {seconds:.1f} | {peak / 1e9:.2f} |")

    row("all different", prints[: count // 10])
    row("all different", prints)
    prints[count - count // 10 :] = prints[: count // 10]
    row("a tenth of them copies", prints)
    prints["bits"][:, :3] = prints["bits"][0, :3]
    row("those, with a jingle in all", prints)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--every", type=int, default=10, help="copy one clip in so many")
    parser.add_argument("--clips", type=int, default=1_440_000, help="the size of the search")
    arguments = parser.parse_args()
    paths = sorted(
        path.absolute() for each in arguments.folders for path in each.rglob("*") if path.suffix in EXTENSIONS
    )
    if paths:
        sounds = {path: read(path) for path in paths[:: arguments.every]}
        with tempfile.TemporaryDirectory() as name:
            found = pairs(Path(name), "near-duplicate-audio", test=paths)
            print(f"Pairs among the {len(paths):,} untouched clips: {len(found)}", *found, sep="\n")
            recall(Path(name), paths, sounds)
            jingles(Path(name), sounds)
        costs(list(sounds.values()))
    if arguments.clips:
        search(arguments.clips)


if __name__ == "__main__":
    main()
