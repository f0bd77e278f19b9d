"""Wrong transcripts planted in sound corpora: how many `--depth listen` finds, and its false alarms.

    python benchmarks/transcripts.py [--spoiled SHARE] [--rounds N] [--asr MODEL] MANIFEST...

Each manifest is one corpus, and learns from itself alone. In each round another part of its rows is spoiled,
the faults taking turns, and a new model is learnt. A row that goes unchecked counts as missed.
With --asr, that model judges the same rows alone. The speed is that of the first round, with its start-up.
"""

import argparse
import csv
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import corpuslint

RULE, SOUND, SPEED = "mismatched-transcript", "sound rows", "times real time"
Fault = Callable[[str, list[str], random.Random], str]


def pieces(text: str) -> tuple[list[str], str]:
    """Its words and what joins them. A text with few spaces is taken apart by its characters."""
    return (text.split(), " ") if len(text.split()) > 3 else (list(text), "")


def another(text: str, texts: list[str], dice: random.Random) -> str:
    others = [each for each in dice.sample(texts, min(len(texts), 300)) if each != text]
    return min(others, key=lambda each: abs(len(each) - len(text)))


def halved(text: str, texts: list[str], dice: random.Random) -> str:
    parts, joint = pieces(text)
    return joint.join(parts[: max(len(parts) // 2, 1)])


def appended(text: str, texts: list[str], dice: random.Random) -> str:
    return f"{text} {dice.choice(texts)}"


def misworded(text: str, texts: list[str], dice: random.Random) -> str:
    parts, joint = pieces(text)
    place, width = dice.randrange(len(parts)), 1 if joint else 3
    donor = another(text, texts, dice)
    parts[place : place + width] = [dice.choice(donor.split())] if joint else donor[place : place + width]
    return joint.join(parts)


FAULTS: dict[str, Fault] = {
    "another row's text": another,
    "half the text": halved,
    "a text appended": appended,
    "one wrong word": misworded,
}


def as_wav(manifest: str, folder: Path) -> list[tuple[str, str]]:
    """So that no round decodes an mp3 again."""
    rows = corpuslint.check(manifest, folder / "read", depth="manifest", no_html=True).utterances
    for number, path in enumerate(rows["audio"]):
        soundfile.write(folder / f"{number}.wav", *soundfile.read(path), "PCM_16")
    return [(f"{number}.wav", text) for number, text in enumerate(rows["transcript"])]


def spoiled_manifests(
    rows: list[tuple[str, str]], folder: Path, share: float, rounds: int
) -> Iterator[pd.Series]:
    """Writes rows.csv for each round, and yields each row's fault."""
    dice, texts = random.Random(0), [text for _, text in rows]
    order, count = dice.sample(range(len(rows)), len(rows)), round(share * len(rows))
    for start in range(0, rounds * count, count):
        kinds, given = pd.Series(SOUND, range(len(rows))), list(rows)
        for turn in range(start, start + count):
            row, kind = order[turn % len(rows)], list(FAULTS)[(turn + turn // len(rows)) % len(FAULTS)]
            if (text := FAULTS[kind](texts[row], texts, dice)) != texts[row]:
                kinds[row], given[row] = kind, (rows[row][0], text)
        with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("path", "text"), *given])
        yield kinds


def judged(folder: Path, asr: str | None) -> pd.DataFrame:
    how = {"depth": "decode", "asr": asr, "asr_rows": "all"} if asr else {"depth": "listen", "no_cache": True}
    quietly = {"select": RULE, "no_html": True, "no_progress": True}
    return corpuslint.check(folder / "rows.csv", folder / "out", **how, **quietly).utterances


def figures(manifest: str, share: float, rounds: int, asr: str | None) -> pd.Series:
    outcomes, speeds = [], []
    with tempfile.TemporaryDirectory() as name:
        for kinds in spoiled_manifests(as_wav(manifest, Path(name)), Path(name), share, rounds):
            start = time.perf_counter()
            rows = judged(Path(name), asr)
            speeds.append(rows["duration"].sum() / (time.perf_counter() - start))
            outcomes.append(rows["rules"].map(lambda rules: RULE in rules).set_axis(kinds))
    shares = pd.concat(outcomes).groupby(level=0).mean().reindex([*FAULTS, SOUND])
    return pd.concat([shares, pd.Series({SPEED: speeds[0]})])


def table_row(name: str, found: pd.Series) -> str:
    shares = " | ".join(f"{found[fault]:.0%}" for fault in FAULTS)
    return f"| {name} | {shares} | {found[SOUND]:.1%} | {found[SPEED]:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+")
    parser.add_argument("--spoiled", type=float, default=0.1)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--asr")
    given = parser.parse_args()
    print(f"| Corpus | {' | '.join([*FAULTS, SOUND, SPEED])} |\n|---|{'--:|' * (len(FAULTS) + 2)}")
    found = []
    for manifest in given.manifests:
        found.append(figures(manifest, given.spoiled, given.rounds, given.asr))
        print(table_row(Path(manifest).parent.name, found[-1]), flush=True)
    print(table_row("mean", pd.Series(np.nanmean(found, axis=0), found[0].index)))


if __name__ == "__main__":
    main()
