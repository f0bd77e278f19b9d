"""Counting rows and hours as the verdicts go by."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.paths import sample_of
from corpuslint.model.arrays import Mask, Numbers, integers, mask, numbers, present, value_counts
from corpuslint.model.schema import ERROR
from corpuslint.stages.judge import Judged
from corpuslint.text.census import Census

_EXAMPLE_FIELDS = ["file", "line", "id", "message"]
_MAX_EXAMPLE_CHARACTERS = 400
_MISSING_SAMPLES = 400


@dataclass
class Amount:
    utterances: int = 0
    microseconds: int = 0  # whole numbers, so that no sum depends on how the rows were batched

    def add(self, seconds: Numbers) -> None:
        self.utterances += len(seconds)
        self.microseconds += int(np.rint(np.nan_to_num(seconds) * 1e6).sum())

    def as_json(self) -> dict[str, Any]:
        return {"utterances": self.utterances, "hours": self.microseconds / 3.6e9}


@dataclass
class Split:
    total: Amount = field(default_factory=Amount)
    kept: Amount = field(default_factory=Amount)
    dropped: Amount = field(default_factory=Amount)

    def add(self, seconds: Numbers, dropped: Mask) -> None:
        self.total.add(seconds)
        self.kept.add(seconds[~dropped])
        self.dropped.add(seconds[dropped])

    def as_json(self) -> dict[str, Any]:
        return {name: amount.as_json() for name, amount in vars(self).items()}


@dataclass
class RuleTally:
    rows: Split = field(default_factory=Split)  # `dropped` counts the rows that this rule drops
    findings: Counter[str] = field(default_factory=Counter)  # error, warning, fixed
    examples: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass
class InputTally:
    rows: Split = field(default_factory=Split)
    edited: int = 0
    dropped_by: Counter[str] = field(default_factory=Counter)
    missing_paths: list[str] = field(default_factory=list)
    missing_relative: int = 0
    sample_rates: Counter[int] = field(default_factory=Counter)


class Tally:
    def __init__(self, inputs: int) -> None:
        self.rows = Split()
        self.inputs = [InputTally() for _ in range(inputs)]
        self.rules: defaultdict[str, RuleTally] = defaultdict(RuleTally)
        self.savable: defaultdict[str, Amount] = defaultdict(Amount)
        self.kept_unchecked = Amount()  # its hours are declared ones
        self.missing_characters: dict[str, dict[str, Any]] = {}

    def add(self, judged: Judged) -> None:
        batch, own = judged.batch, self.inputs[judged.piece.source]
        seconds, dropped = numbers(judged.utterances["duration"]), ~mask(judged.utterances["kept"])
        self.rows.add(seconds, dropped)
        own.rows.add(seconds, dropped)
        own.edited += int(((batch.has("original_transcript") | batch.has("original_audio")) & ~dropped).sum())
        own.dropped_by += self.add_findings(judged.findings, judged.piece.first_row, seconds)
        for level, rows in judged.savable.items():
            self.savable[level].add(seconds[rows])
        unchecked = (
            ~dropped & ~batch.equals("audio_checked", "decoded") & (batch.has("audio") | batch.has("command"))
        )
        self.kept_unchecked.add(batch.number("length_seconds")[unchecked])
        own.sample_rates.update(value_counts(batch["sample_rate"]))
        if (missing := batch.equals("fault", "missing")).any():
            own.missing_relative += int((missing & mask(batch["relative"])).sum())
            if len(own.missing_paths) < _MISSING_SAMPLES:
                own.missing_paths += sample_of(batch["audio"].filter(missing))
        self._add_missing_characters(judged)

    def add_findings(self, findings: pa.Table, first_row: int, seconds: Numbers) -> Counter[str]:
        """Returns how many rows each rule drops."""
        dropped_by: Counter[str] = Counter()
        fixed, about_row = mask(findings["fixed"]), present(findings["row"])
        is_error = mask(pc.equal(findings["severity"], ERROR)) & ~fixed
        positions = integers(findings["row"]) - first_row
        for name in pc.unique(findings["rule"]).to_pylist():
            tally, own = self.rules[name], mask(pc.equal(findings["rule"], name))
            for kind, which in (
                ("error", own & is_error),
                ("warning", own & ~is_error & ~fixed),
                ("fixed", own & fixed),
            ):
                tally.findings[kind] += int(which.sum())
                if which.any() and kind not in tally.examples:
                    example = findings.select(_EXAMPLE_FIELDS).slice(int(np.argmax(which)), 1).to_pylist()[0]
                    tally.examples[kind] = example | {"message": example["message"][:_MAX_EXAMPLE_CHARACTERS]}
            touched, drops = np.zeros((2, len(seconds)), bool)
            touched[positions[own & about_row]] = True
            drops[positions[own & about_row & is_error]] = True
            tally.rows.add(seconds[touched], drops[touched])
            dropped_by[name] = int(drops.sum())
        return dropped_by

    def _add_missing_characters(self, judged: Judged) -> None:
        findings, batch = judged.findings, judged.batch
        rules = pa.array(["out-of-alphabet", "invisible-character", "stray-whitespace"])
        relevant = (
            mask(pc.is_in(findings["rule"], rules))
            & mask(pc.equal(findings["severity"], ERROR))
            & ~mask(findings["fixed"])
        )
        rows = np.unique(integers(findings["row"].filter(relevant))) - judged.piece.first_row
        if not len(rows) or not batch.context.labels.restricts:
            return
        census = Census(batch["transcript"].take(rows))
        for character, count in census.counts.items():
            if batch.context.lacks(character):
                if character not in self.missing_characters:
                    first = int(
                        rows[census.rows_of(np.argmax(census.codes == ord(character), keepdims=True))[0]]
                    )
                    self.missing_characters[character] = {
                        "count": 0,
                        "row": judged.piece.first_row + first,
                        "manifest": batch.context.source.given,
                        "line": batch["line"][first].as_py(),
                    }
                self.missing_characters[character]["count"] += count
