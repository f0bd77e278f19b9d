"""report.html: one file, no network, and of a size that does not grow with the corpus."""

import itertools
import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from corpuslint.measure.children import Children
from corpuslint.outputs.names import PAGE_FILE
from corpuslint.outputs.reports import read_summary
from corpuslint.report.files import ReportFiles
from corpuslint.report.views.alignment import labels, placed_words, transcript_runs
from corpuslint.report.views.markup import data_url, render
from corpuslint.report.views.pictures import samples_in, spectrogram_png
from corpuslint.report.views.player import Player
from corpuslint.report.views.words import Summary, missing_characters
from corpuslint.settings.options import Options

_SPECTROGRAM_SHAPE = 128, 480
_EXAMPLES, _PLAYERS, _PLAYERS_FOR_A_RULE = 25, 20, 3
_PLAYED_SECONDS, _PLAYED_RATE = 8, 16000
_LATEST_START = 600  # FFmpeg reaches a later segment only by decoding all that comes before it
_MAX_MESSAGE = 600
_BINS = 36

Example = dict[str, Any]


def write_page(folder: Path, options: Options, children: Children) -> None:
    summary, files = read_summary(folder), ReportFiles(folder)
    examples = _examples(folder, summary, files)
    _add_players(examples, Player(folder, children, options.running.timeout))
    missing = missing_characters(summary)
    for example in itertools.chain(*examples.values()):
        _add_words(example, missing)
    page = render(
        "page.html",
        summary=summary,
        examples=examples,
        has_timelines=any(each["timeline"] for own in examples.values() for each in own),
        histogram=_histogram(files),
        played_seconds=_PLAYED_SECONDS,
        directory=shlex.quote(os.path.abspath(options.running.output)),  # `folder` is only staged
    )
    (folder / PAGE_FILE).write_text(page, "utf-8", "backslashreplace")


def _examples(folder: Path, summary: Summary, files: ReportFiles) -> dict[str, list[Example]]:
    worst = files.worst_findings(list(summary["by_rule"]), _EXAMPLES)
    positions = np.concatenate([np.empty(0, np.intp), *worst.values()])
    findings = files.whole_findings_at(positions)
    rows = np.array(sorted({each["row"] for each in findings} - {None}), np.intp)
    utterances = {each["row"]: each for each in files.utterances_at(rows).to_pylist()}
    words = placed_words(folder, summary, list(utterances.values()))
    examples: dict[str, list[Example]] = {rule: [] for rule in worst}
    for finding in findings:
        utterance = utterances.get(finding["row"])
        shown = {"message": finding["message"][:_MAX_MESSAGE], "id": (finding["id"] or "")[-200:]}
        own = {
            "utterance": utterance,
            "words": words.get(finding["row"], []),
            "player": None,
            "timeline": None,
        }
        examples[finding["rule"]].append(finding | shown | own)
    return examples


def _is_playable(example: Example) -> bool:
    utterance = example["utterance"]
    return bool(
        utterance
        and utterance["audio_checked"] == "decoded"
        and utterance["samples"]
        and (utterance["start"] or 0) <= _LATEST_START
    )


def _add_players(examples: dict[str, list[Example]], player: Player) -> None:
    """Gives every rule's worst example a player, and the second and third too while there are few."""
    queues = [[each for each in own if _is_playable(each)] for own in examples.values()]
    further = [queue[turn] for turn in range(1, _PLAYERS_FOR_A_RULE) for queue in queues if turn < len(queue)]
    first = [queue[0] for queue in queues if queue]
    made: dict[tuple[int, float], dict[str, Any] | None] = {}
    for example in first + further[: max(_PLAYERS - len(first), 0)]:
        key = example["row"], _skipped(example)
        if key not in made:
            made[key] = _player(player, example["utterance"], key[1])
        example["player"] = made[key]


def _skipped(example: Example) -> float:
    """Returns the seconds to skip, so that the time which the finding names is played in the middle."""
    latest = (example["utterance"]["duration"] or 0) - _PLAYED_SECONDS
    return float(max(min((example["seconds"] or 0) - _PLAYED_SECONDS / 2, latest), 0))


def _player(player: Player, utterance: dict[str, Any], skipped: float) -> dict[str, Any] | None:
    wav = player.wav(utterance, _PLAYED_RATE, _PLAYED_SECONDS, skipped)
    if not isinstance(wav, bytes):
        return None
    samples, rate = samples_in(wav)
    image = data_url("image/png", spectrogram_png(samples, rate, _SPECTROGRAM_SHAPE))
    return {
        "audio": data_url("audio/wav", wav),
        "image": image,
        "skipped": skipped,
        "seconds": len(samples) / rate,
    }


def _add_words(example: Example, missing: set[str]) -> None:
    """Marks its transcript. Only doubtful words and those that may be played cost any markup."""
    text, player = example["utterance"] and example["utterance"]["transcript"], example["player"]
    start, seconds = (player["skipped"], player["seconds"]) if player else (np.inf, 0)
    played = [each for each in example["words"] if each.end >= start and each.start <= start + seconds + 1]
    words = [each for each in example["words"] if each.is_doubtful or each in played]
    example["runs"] = transcript_runs(text, example["marks"], missing, words)
    if seconds and played:
        example["timeline"] = {"offset": start, "seconds": seconds, "labels": labels(text, played)}


def _histogram(files: ReportFiles) -> dict[str, Any] | None:
    seconds, kept = files.numbers("duration"), files.numbers("kept") == 1
    known = ~np.isnan(seconds)
    if not known.any():
        return None
    top = float(np.ceil(max(np.quantile(seconds[known], 0.995), 0.5) / 2) * 2)
    clipped = np.minimum(seconds, top)  # the last bar holds all that is longer
    counts = [np.histogram(clipped[known & rows], _BINS, (0, top))[0].tolist() for rows in (kept, ~kept)]
    bars = [
        {"start": top * index / _BINS, "kept": ours, "dropped": lost}
        for index, (ours, lost) in enumerate(zip(*counts, strict=True))
    ]
    return {"bars": bars, "top": top, "tallest": max(bar["kept"] + bar["dropped"] for bar in bars)}
