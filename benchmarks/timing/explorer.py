"""How quickly `corpuslint explore` answers on a large report, beside pandas doing the same."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil
from corpora import Corpus
from playwright.sync_api import sync_playwright
from processes import corpuslint

from corpuslint import load_report
from timing.table import Row, case

_POOL, _ROWS_OF_A_SPEAKER, _CHARACTERS = 2000, 100, 70
_LETTERS = (
    "абвгдеёжзийклмнопрстуфхцчшщыэюя",
    "aáàảãạăắbcdđeéêếghiíklmnoóôơpqrstuúưvxy",
    "αάβγδεέζηήθιίκλμνξοόπρστυύφχψω",
    "abcçdefgğhıijklmnoöprsştuüvyz",
)
_ROWS, _DECIDED = 1_440_000, 50_000
_PAUSE_SECONDS = 1.5  # as a person takes between two clicks
_UNTIL_DRAWN = """async () => {
  do await new Promise(requestAnimationFrame); while (document.body.ariaBusy !== "false");
}"""
_UNTIL_DECIDED = """() => new Promise((done) => {
  new MutationObserver(() => requestAnimationFrame(done)).observe(row, { attributeFilter: ["data-row"] });
  (editor.hidden ? keep : editor.querySelector("button")).click();
})"""
VIEWS: dict[str, tuple[dict[str, object], Callable[[pd.DataFrame], object]]] = {
    "filter by rule": (
        {"rule": "duplicate-audio"},
        lambda frame: frame[frame.rules.map(lambda rules: "duplicate-audio" in rules)],
    ),
    "sort by transcript": ({"sort": "transcript"}, lambda frame: frame.sort_values("transcript")),
    "search for a word": ({"q": "ЁЖ"}, lambda frame: frame[frame.transcript.str.contains("ЁЖ", case=False)]),
}


def words_of(letters: str) -> list[str]:
    random = np.random.default_rng(0)
    return ["".join(random.choice(list(letters), random.integers(2, 10))) for _ in range(20_000)]


def large_report(work: Path, rows: int) -> Path:
    """No transcript is ASCII, and nearly every row has a finding, since the rows share 2,000 clips."""
    report, data = work / f"explore-{rows}", work / f"explore-data-{rows}"
    if (report / "summary.json").exists():
        return report
    clips, random = Corpus(work, _POOL, _POOL).paths.read_text().split(), np.random.default_rng(0)
    texts = [" ".join(random.choice(words_of(letters), 600_000)) for letters in _LETTERS]
    data.mkdir(parents=True, exist_ok=True)
    with (
        (data / "text").open("w", encoding="utf-8") as text,
        (data / "wav.scp").open("w") as audio,
        (data / "utt2spk").open("w") as speakers,
    ):
        for row, start in enumerate(random.integers(0, 3_000_000, rows).tolist()):
            speaker = f"speaker{row // _ROWS_OF_A_SPEAKER:05}"
            name, words = f"{speaker}-{row:08}", texts[row % len(texts)][start : start + _CHARACTERS]
            print(name, words.strip().capitalize(), file=text)
            print(name, clips[row % _POOL], file=audio)
            print(name, speaker, file=speakers)
    corpuslint("check", data, "--ignore", "conflicting-transcripts", "-o", report)
    return report


def _seconds(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def _peak_gigabytes(process: psutil.Process) -> float:
    """Of the server and its decoders, each at its own peak."""
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in (process, *process.children(True)))
    return sum(int(text.partition("VmHWM:")[2].split()[0]) for text in statuses) * 1024 / 1e9


def explorer_seconds(report: Path) -> dict[str, float]:
    """The browser is open already. Each view is new to the server, and is timed until its rows are drawn."""
    decisions = report.with_name("explore-decisions.csv")
    for path in decisions.parent.glob(f"{decisions.name}*"):  # with its history
        path.unlink()
    decided = np.random.default_rng(0).choice(_ROWS, _DECIDED, replace=False).tolist()
    for part, action in enumerate(("keep", "drop")):
        load_report(report).decide(decided[part::2], action, decisions=decisions)
    command = [
        sys.executable,
        "-P",
        "-m",
        "corpuslint",
        "explore",
        report,
        "--no-browser",
        "--decisions",
        decisions,
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def show(query: dict[str, object]) -> None:
            target = f"{url}&{urlencode(query, doseq=True)}"
            page.evaluate(
                "url => { history.pushState(null, '', url); dispatchEvent(new Event('popstate')) }", target
            )
            page.evaluate(_UNTIL_DRAWN)

        def deciding(text: str = "") -> float:
            """The median for a keep, or for an edit to this text."""
            times = []
            for _ in range(9):
                page.evaluate(_UNTIL_DRAWN)
                if text:
                    page.keyboard.press("e")
                    page.fill("#new-text", text)
                times.append(_seconds(page.evaluate, _UNTIL_DECIDED))
            return statistics.median(times)

        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            assert server.stdout
            page.goto(url := server.stdout.readline().strip())
            page.evaluate(_UNTIL_DRAWN)
            seconds = {"first screen": time.perf_counter() - start}
            show({"q": "anything"})
            for name, (query, _) in VIEWS.items():
                time.sleep(_PAUSE_SECONDS)
                seconds[name] = _seconds(show, query)
                assert page.locator("tbody tr").count(), name
            show({"decision": "unsettled"})
            time.sleep(_PAUSE_SECONDS)
            seconds[f"decide and show the next row, with {_DECIDED:,} decided"] = deciding()
            seconds["edit a text and judge it"] = deciding("Another text")
            seconds["gigabytes"] = _peak_gigabytes(psutil.Process(server.pid))
            server.terminate()
    return seconds


def pandas_seconds(report: Path) -> dict[str, float]:
    """The same views of a frame in memory, without drawing them, and with a search that folds only case."""
    start = time.perf_counter()
    frame = pd.read_parquet(report / "utterances.parquet")
    seconds = {"first screen": time.perf_counter() - start}
    return seconds | {name: _seconds(view, frame) for name, (_, view) in VIEWS.items()}


@case
def explorer(work: Path) -> Iterator[Row]:
    folder = large_report(work, _ROWS)
    ours, theirs = explorer_seconds(folder), pandas_seconds(folder)
    gigabytes = ours.pop("gigabytes")
    for step, seconds in ours.items():
        yield Row(f"1.44 million rows: {step}", seconds, "pandas" * (step in theirs), theirs.get(step, 0))
    yield Row("its memory", gigabytes, unit="GB")
