"""Counting what was kept and lost, and saying so in summary.json."""

import os
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.reading import Input
from corpuslint.measure.requests import are_urls
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import SEGMENTS_FILE
from corpuslint.schema.arrays import are_whitespace, mask, numbers, present, value_counts
from corpuslint.schema.findings import ERROR
from corpuslint.segmenting import CueTiming, Reason
from corpuslint.segmenting.command.rows import SKIPPED, TRANSLATED
from corpuslint.segmenting.command.sources import Row
from corpuslint.settings.config import resolve_options
from corpuslint.settings.options import Options
from corpuslint.text.census import Census
from corpuslint.text.scripts import count_words
from corpuslint.version import __version__

_KEPT = ""  # among the reasons
_NO_FAULTS = (Reason.TOO_SHORT.value, TRANSLATED, SKIPPED)
_MOST_NAMED = 1000  # for each reason
_LOSSES_OF_A_FILE = ("missing-shard", "damaged-shard")
_REMARKS_ON_A_FILE = ("empty-manifest", "invalid-encoding", "unlisted-audio", "unread-column")
_ON_TIME_SECONDS = 0.25


def place_of(row: Row) -> str:
    return row["source"] + (f":{row['line']}" if row["line"] else "")


@dataclass
class Tally:
    seconds: float = 0  # of all the audio, with its pauses
    recordings: int = 0  # that gave segments
    passed: int = 0
    has_urls: bool = False
    # By reason: the rows, their seconds and their words.
    amounts: defaultdict[str, Any] = field(default_factory=lambda: defaultdict(partial(np.zeros, 3)))
    losses: Counter[str] = field(default_factory=Counter)
    named: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    timings: list[dict[str, Any]] = field(default_factory=list)

    def add_rows(self, rows: pa.Table, input: Input) -> None:
        """Counts the rows that were not cut."""
        self.seconds += float(np.nansum(numbers(rows["seconds"])))
        self.passed += int((~present(rows["reason"])).sum())
        for reason, count in value_counts(rows["reason"]).items():
            if reason not in _NO_FAULTS:
                self.losses[reason] += count
                for row in rows.filter(pc.equal(rows["reason"], reason))[:_MOST_NAMED].to_pylist():
                    path, message = row["path"], row["message"] or ""
                    self._name(
                        reason, place_of(row), message.replace(path, input.shown(path)) if path else message
                    )

    def add_loss(self, reason: str, name: str, message: str) -> None:
        self.losses[reason] += 1
        self._name(reason, name, message[:1].upper() + message[1:])

    def _name(self, reason: str, name: str, message: str) -> None:
        if len(self.named[reason]) < _MOST_NAMED:
            self.named[reason].setdefault(name, message.rstrip(".") + ".")

    def add_timing(self, text: str, recording: str, timing: CueTiming, seconds: float) -> None:
        at_the_end = timing.offset + timing.drift * seconds
        figures = {"offset": round(timing.offset, 3), "drift": round(timing.drift, 7)}
        figures["offset_at_end"] = round(at_the_end, 3)
        message = _timing_in_words(timing, at_the_end)
        self.timings.append({"file": text, "recording": recording, **figures, "message": message})

    def add_pieces(self, pieces: pa.Table) -> None:
        if not len(pieces):
            return
        texts, reasons = pc.fill_null(pieces["text"], ""), pc.fill_null(pieces["reason"], _KEPT)
        words = np.rint(count_words(Census(texts))) * ~are_whitespace(texts)
        seconds = np.nan_to_num(numbers(pieces["seconds"]))
        for reason in pc.unique(reasons).to_pylist():
            own = mask(pc.equal(reasons, reason))
            self.amounts[reason] += own.sum(), seconds[own].sum(), words[own].sum()
        self.has_urls |= bool(are_urls(pieces["path"])[~present(pieces["reason"])].any())

    def merge(self, other: "Tally") -> None:
        self.seconds += other.seconds
        self.recordings += other.recordings
        self.passed += other.passed
        self.has_urls |= other.has_urls
        self.losses += other.losses
        self.timings += other.timings
        for reason, amount in other.amounts.items():
            self.amounts[reason] += amount
        for reason, named in other.named.items():
            for name, message in named.items():
                self._name(reason, name, message)


def _timing_in_words(timing: CueTiming, at_the_end: float) -> str:
    def off(seconds: float) -> str:
        if abs(seconds) < _ON_TIME_SECONDS:
            return "on time"
        return f"{abs(seconds):.1f} s {'late' if seconds > 0 else 'early'}"

    if abs(at_the_end - timing.offset) < _ON_TIME_SECONDS or off(at_the_end) == off(timing.offset):
        return f"Its cues are {off((timing.offset + at_the_end) / 2)}."
    return (
        f"Its cues are {off(timing.offset)} at the start and {off(at_the_end)} at the end, so they drift by"
        f" {abs(timing.drift) * 60:.2g} s a minute."
    )


def _amount(amount: Any) -> dict[str, Any]:
    return {"utterances": int(amount[0]), "hours": round(float(amount[1]) / 3600, 6), "words": int(amount[2])}


def _notes(evidence: Evidence, tally: Tally) -> list[str]:
    """Also counts as lost the files of which no row could be read."""
    notes = [note for input in evidence.inputs for note in input.notes]
    for problems in filter(None, (evidence.problems.get(each.number) for each in evidence.extents)):
        for each in problems.filter(~present(problems["position"])).to_pylist():
            if each["rule"] in _LOSSES_OF_A_FILE and each["severity"] == ERROR:
                tally.add_loss(each["rule"], each["file"], each["message"])
            elif each["rule"] in _REMARKS_ON_A_FILE:
                notes.append(f"{each['file']}: {each['message']}")
    if "missing-audio" in tally.losses:
        notes.append("If the audio lies elsewhere, pass --audio-root or --map-path.")
    return list(dict.fromkeys(notes))


def _next_command(options: Options, has_urls: bool) -> str:
    """A config file applies to that check too, so flags undo what it says about other inputs."""
    folder, in_file = options.running.output, resolve_options({})
    folder = f"./{folder}" if folder.startswith("-") else folder
    shortest, longest = options.trainer.min_duration or 0, options.trainer.max_duration or 0
    reading, limits = in_file.reading, in_file.trainer
    is_taken = os.path.realpath(in_file.running.output) == os.path.realpath(folder)
    flags = {
        "--output": is_taken and os.path.join(folder, "checked"),
        "--max-duration": (limits.max_duration or np.inf) < longest and f"{longest:g}",
        "--min-duration": (limits.min_duration or 0) > shortest and f"{shortest:g}",
        "--audio-root": reading.audio_root and folder,
        "--audio-column": reading.audio_column and "path",
        "--text-column": reading.text_column and "text",
    }
    path = os.path.join(folder, SEGMENTS_FILE)
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    return shlex.join(["corpuslint", "check", path, *words, *["--allow-remote"] * has_urls])


def summarize(evidence: Evidence, options: Options, tally: Tally, work: dict[str, int]) -> dict[str, Any]:
    notes = _notes(evidence, tally)
    amounts = sorted(tally.amounts.items(), key=lambda each: (-each[1][1], -each[1][2], each[0]))
    kept = _amount(tally.amounts[_KEPT])
    return {
        "command": "segment",
        "corpuslint_version": __version__,
        "settings": {name: getattr(options.trainer, name) for name in ("min_duration", "max_duration")},
        "inputs": list(dict.fromkeys(input.given for input in evidence.inputs)),
        "recordings": tally.recordings,
        "passed_through": tally.passed,
        "total": {"hours": round(tally.seconds / 3600, 6), "words": int(sum(each[2] for _, each in amounts))},
        "kept": kept,
        "left_out": {reason: _amount(amount) for reason, amount in amounts if reason != _KEPT},
        "lost": {
            reason: {"count": count, "named": tally.named[reason]}
            for reason, count in sorted(tally.losses.items())
        },
        "cue_timing": tally.timings,
        "notes": notes,
        "work": work,
        "next": _next_command(options, tally.has_urls) if kept["utterances"] else None,
        "exit_status": int(bool(tally.losses) or not kept["utterances"]),
    }
