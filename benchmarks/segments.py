"""How often `corpuslint segment` is right, how many words it keeps, and what it costs.

    python benchmarks/segments.py WORK_DIR CORPORA [CASE...] [--tuned] [--wrong] [--tolerance S] [--workers N]

CORPORA has the folders librispeech-crowd and long-french, and those that data/seed/make.py reads. WORK_DIR
needs 5 GB, and keeps the audio and the reference times for the next run. --tuned leaves out the speakers
and languages that the aligner was not tuned on, and --wrong lists the wrong segments. The inputs and outputs
of each case stay in WORK_DIR/CASE. The times mean something only if nothing else is running.
"""

import argparse
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import xxhash
from corpora import SAMPLES
from joined import Recording, write
from processes import Cost, run
from segment_cases import CASES, Run, Sources, is_tuned
from segment_judge import COLUMNS, TOLERANCE, Cut, cells, list_wrong, placed, shared, tables, verdicts

PROJECT = SAMPLES.parent.parent
SEED = "corpuslint/segmenting/seed.npz"
FRENCH = "long-french"


def package_without(language: str, sources: Sources) -> Path:
    """Copies the package, and gives it a seed that has never heard the language."""
    copy, version = sources.work / "package", xxhash.xxh64_hexdigest((PROJECT / SEED).read_bytes())
    if not (seed := sources.work / f"seeds/{version}-{language}.npz").exists():
        seed.parent.mkdir(exist_ok=True)
        run(sys.executable, PROJECT / "data/seed/make.py", sources.corpora, "--without", language, "-o", seed)
    for name in ("corpuslint", "rules"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT / name, copy / name, ignore=ignore, dirs_exist_ok=True)
    shutil.copy(seed, copy / SEED)
    return copy


def segment(recordings: Path, output: Path, workers: int, package: Path = PROJECT) -> Cost:
    shutil.rmtree(output, ignore_errors=True)
    command = ("env", f"PYTHONPATH={package}", sys.executable, "-P", "-m", "corpuslint", "segment")
    return run(*command, recordings, "-o", output, "--workers", workers)


def cuts(each: Run, folder: Path, sources: Sources, workers: int) -> tuple[list[Cut], Cost]:
    shutil.rmtree(folder, ignore_errors=True)
    for recording in each.recordings:
        write(recording, folder / "recordings", sources.work / "audio")
    package = package_without(each.language, sources) if each.language else PROJECT
    cost = segment(folder / "recordings", folder / "out", workers, package)
    (folder / "summary.txt").write_text(cost.stdout, "utf-8")
    found = tables(folder / "out")
    return [placed(recording.name, recording.text, *found) for recording in each.recordings], cost


def groups(case: str, each: Run, recording: Recording) -> Iterator[tuple[str, bool]]:
    """Yields the rows of the table in which a recording counts, and whether they forgive typing errors."""
    whose = "tuned on" if is_tuned(recording) else "others"
    if case == "crowd":
        yield f"{each.name}, {whose}", False
        yield f"{each.name}, {whose}, typing errors forgiven", True
    elif "hour" in case or case == "wrong-text":
        yield "all", False
    else:
        yield from [(each.language, False)] * bool(each.language)
        yield whose, False


def measure(case: str, sources: Sources, given: argparse.Namespace) -> str:
    """Prints the rows of a case, and returns what it cost."""
    rows, costs, seconds = defaultdict(list), [], 0.0
    for each in CASES[case](sources):
        found, cost = cuts(each, sources.work / case / each.name, sources, given.workers)
        costs.append(cost)
        for recording, cut in zip(each.recordings, found, strict=True):
            seconds += recording.seconds
            for group, forgives in groups(case, each, recording):
                words = shared(recording.words) if forgives else recording.words
                rows[group].append((recording, verdicts(cut, words, given.tolerance)))
    listed = set()
    for group in sorted(rows, key=lambda name: (name.count(" ") > 0 or name == "others", name)):
        recordings, judged = [each for each, _ in rows[group]], pd.concat(each for _, each in rows[group])
        print(f"| {case} | {group} | {cells(judged, recordings)} |", flush=True)
        if given.wrong:
            list_wrong(judged[~judged["path"].isin(listed)])
            listed |= set(judged["path"])
    wall, cpu = sum(cost.seconds for cost in costs), sum(cost.cpu_seconds for cost in costs)
    return (
        f"| {case} | {len(costs)} | {seconds / 3600:.1f} h | {wall:.1f} s | {cpu:.1f} s"
        f" | {seconds / wall:,.0f} | {max(cost.gigabytes for cost in costs):.2f} GB |"
    )


def french(sources: Sources, workers: int) -> None:
    """These are real recordings, with no reference times."""
    folder, output = sources.corpora / FRENCH, sources.work / FRENCH
    segment(folder, output, workers)
    texts, (segments, left_out) = sorted(folder.glob("*.txt")), tables(output)
    for path in texts:
        placed(path.stem, path.read_text("utf-8"), segments, left_out)
    kept, lost = (each["text"].str.count(r"\S*\w\S*").sum() for each in (segments, left_out))
    speech = (left_out["end"] - left_out["start"]).sum() / len(texts)
    print(
        f"| {FRENCH} | {speech:.0f} s of each recording left out | {len(segments)}"
        f" | {(segments['end'] - segments['start']).mean():.1f} s | unknown"
        f" | {kept / (kept + lost):.1%} ({kept:,} of {kept + lost:,}) |"
    )


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=lambda path: Path(path).resolve())
    parser.add_argument("corpora", type=lambda path: Path(path).resolve())
    parser.add_argument("--wrong", action="store_true")
    parser.add_argument("--tolerance", type=float, default=TOLERANCE)
    return parser


def main() -> None:
    parser, known = arguments(__doc__), [*CASES, FRENCH]
    parser.add_argument("cases", nargs="*", default=known, help=" ".join(known))
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    given = parser.parse_args()
    if unknown := set(given.cases) - set(known):
        parser.error(f"There is no case {min(unknown)}.")
    sources = Sources(given.work, given.corpora, given.tuned)
    segment(SAMPLES / "book", given.work / "sample", given.workers)  # compiles
    print(f"| Case | Of | {COLUMNS} |\n|---|---|{'--:|' * 4}")
    costs = [measure(case, sources, given) for case in given.cases if case != FRENCH]
    if FRENCH in given.cases:
        french(sources, given.workers)
    print(
        f"\n| Case | Runs | Audio | Time | CPU | Times real time | Memory |\n|---|{'--:|' * 6}",
        *costs,
        sep="\n",
    )


if __name__ == "__main__":
    main()
