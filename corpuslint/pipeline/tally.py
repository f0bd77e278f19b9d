"""Counting rows and hours. Each batch gets a tally of its own, and tallies merge."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.findings import open_errors
from corpuslint.formats.paths import sample_of
from corpuslint.formats.reading import HELD_OUT, TRAIN
from corpuslint.pipeline.decide import Decided
from corpuslint.rules.alphabet_advice import to_blame
from corpuslint.schema.arrays import Mask, Numbers, integers, mask, mask_at, numbers, present, value_counts
from corpuslint.schema.decisions import DROP
from corpuslint.schema.keys import groups
from corpuslint.text.census import Census

_EXAMPLE_FIELDS = ["file", "line", "id", "message", "found"]
_MAX_EXAMPLE_CHARACTERS = 400
_EXAMPLES, _FILE_MESSAGES_KEPT = 3, 100
_MISSING_SAMPLES = 400
_RULES_OF_LABELS = ["out-of-alphabet", "invisible-character", "stray-whitespace"]
Example = dict[str, Any]


@dataclass(frozen=True)
class Amount:
    utterances: int = 0
    microseconds: int = 0  # whole numbers, so that no sum depends on how the rows were batched

    @classmethod
    def of(cls, seconds: Numbers) -> Self:
        return cls(len(seconds), int(np.rint(np.nan_to_num(seconds) * 1e6).sum()))

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.utterances + other.utterances, self.microseconds + other.microseconds)

    def as_json(self) -> dict[str, Any]:
        return {"utterances": self.utterances, "hours": self.microseconds / 3.6e9}


@dataclass(frozen=True)
class Shares:
    kept: Amount = Amount()
    dropped: Amount = Amount()

    @classmethod
    def of(cls, seconds: Numbers, dropped: Mask) -> Self:
        return cls(Amount.of(seconds[~dropped]), Amount.of(seconds[dropped]))

    @property
    def total(self) -> Amount:
        return self.kept + self.dropped

    def __add__(self, other: "Shares") -> "Shares":
        return Shares(self.kept + other.kept, self.dropped + other.dropped)

    def as_json(self) -> dict[str, Any]:
        return {"total": self.total.as_json(), "kept": self.kept.as_json(), "dropped": self.dropped.as_json()}


@dataclass
class RuleTally:
    rows: Shares = Shares()  # `dropped` counts the rows that this rule drops
    findings: Counter[str] = field(default_factory=Counter)  # error, warning, fixed
    # The first of each of those about a row; and by message, those about files, with their number.
    examples: dict[str, Example] = field(default_factory=dict)
    about_files: dict[tuple[str, str], Example] = field(default_factory=dict)
    times_said: Counter[tuple[str, str]] = field(default_factory=Counter)

    def merge(self, later: "RuleTally") -> None:
        self.rows += later.rows
        self.findings.update(later.findings)
        self.examples = later.examples | self.examples
        for key, example in later.about_files.items():
            if key in self.about_files or len(self.about_files) < _FILE_MESSAGES_KEPT:
                self.about_files.setdefault(key, example)
                self.times_said[key] += later.times_said[key]

    def examples_of(self, kind: str) -> list[Example]:
        """Picks examples: what costs a row, then what is particular to one file, then what all have."""
        keys = sorted((key for key in self.about_files if key[0] == kind), key=self.times_said.__getitem__)
        about_rows = [self.examples[kind]] if kind in self.examples else []
        return [*about_rows, *(self.about_files[key] for key in keys)][:_EXAMPLES]


@dataclass
class InputTally:
    rows: Shares = Shares()
    edited: int = 0
    dropped_by_review: Amount = Amount()
    dropped_by: Counter[str] = field(default_factory=Counter)
    sample_rates: Counter[int] = field(default_factory=Counter)
    missing_paths: list[str] = field(default_factory=list)  # a sample
    missing_relative: int = 0
    held_out: Counter[str] = field(default_factory=Counter)  # its rows of that role: dropped, edited
    kept_by_role: Counter[str | None] = field(default_factory=Counter)

    def merge(self, later: "InputTally") -> None:
        self.rows += later.rows
        self.edited += later.edited
        self.dropped_by_review += later.dropped_by_review
        self.dropped_by.update(later.dropped_by)
        self.sample_rates.update(later.sample_rates)
        self.missing_paths += later.missing_paths if len(self.missing_paths) < _MISSING_SAMPLES else []
        self.missing_relative += later.missing_relative
        self.held_out.update(later.held_out)
        self.kept_by_role.update(later.kept_by_role)


@dataclass
class Tally:
    rules: defaultdict[str, RuleTally] = field(default_factory=partial(defaultdict, RuleTally))
    inputs: defaultdict[int, InputTally] = field(default_factory=partial(defaultdict, InputTally))
    savable: defaultdict[str, Amount] = field(default_factory=partial(defaultdict, Amount))
    kept_unchecked: Amount = Amount()  # its hours are declared ones
    missing_characters: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The rows of each action, keeps `refused`, `settled_warnings`, and `settled_errors` of dropped rows.
    decisions: Counter[str] = field(default_factory=Counter)

    @property
    def rows(self) -> Shares:
        return sum((each.rows for each in self.inputs.values()), Shares())

    @classmethod
    def of_files(cls, findings: pa.Table) -> Self:
        """Counts findings that are about no row."""
        return cls(_by_rule(findings, 0, np.empty(0)))

    @classmethod
    def of(cls, decided: Decided) -> Self:
        batch, kept, seconds = decided.batch, decided.kept, numbers(decided.utterances["duration"])
        tally = cls(_by_rule(decided.findings, decided.extent.first_row, seconds))
        missing = batch.equals("fault", "missing")
        edited = (batch.has("original_transcript") | batch.has("original_audio")) & kept
        held_out, is_reviewed = batch.with_role(HELD_OUT), batch.equals("decision", DROP)
        outcomes = {"dropped": ~kept, "edited": edited}
        tally.inputs[decided.extent.input] = InputTally(
            Shares.of(seconds, ~kept),
            int(edited.sum()),
            Amount.of(seconds[is_reviewed]),
            Counter({name: each.rows.dropped.utterances for name, each in tally.rules.items()}),
            Counter(value_counts(batch["sample_rate"])),
            sample_of(batch["audio"].filter(missing)),
            int((missing & mask(batch["relative"])).sum()),
            Counter({name: int((rows & held_out).sum()) for name, rows in outcomes.items()}),
            Counter({role: int((kept & batch.with_role(role)).sum()) for role in (TRAIN, HELD_OUT, None)}),
        )
        tally.savable.update({level: Amount.of(seconds[rows]) for level, rows in decided.savable.items()})
        unchecked = (
            kept & ~batch.equals("audio_checked", "decoded") & (batch.has("audio") | batch.has("command"))
        )
        tally.kept_unchecked = Amount.of(batch.number("length_seconds")[unchecked])
        tally.missing_characters = _missing_characters(decided)
        with_errors = integers(decided.findings["row"].filter(open_errors(decided.findings)).drop_null())
        tally.decisions = Counter(value_counts(decided.utterances["decision"])) + Counter(
            settled_warnings=len(decided.accepted),
            refused=decided.refused_keeps,
            settled_errors=int(is_reviewed[with_errors - decided.extent.first_row].sum()),
        )
        return tally

    def merge(self, later: "Tally") -> None:
        for name, of_rule in later.rules.items():
            self.rules[name].merge(of_rule)
        for number, of_input in later.inputs.items():
            self.inputs[number].merge(of_input)
        for level, amount in later.savable.items():
            self.savable[level] += amount
        self.kept_unchecked += later.kept_unchecked
        self.decisions.update(later.decisions)
        for character, entry in later.missing_characters.items():
            self.missing_characters.setdefault(character, entry | {"count": 0})["count"] += entry["count"]


def _by_rule(findings: pa.Table, first_row: int, seconds: Numbers) -> defaultdict[str, RuleTally]:
    tallies: defaultdict[str, RuleTally] = defaultdict(RuleTally)
    fixed, about_row, is_error = mask(findings["fixed"]), present(findings["row"]), open_errors(findings)
    positions = integers(findings["row"]) - first_row
    for name in pc.unique(findings["rule"]).to_pylist():
        tally, own = tallies[name], mask(pc.equal(findings["rule"], name))
        for kind, which in (("error", is_error), ("warning", ~is_error & ~fixed), ("fixed", fixed)):
            tally.findings[kind] = int((own & which).sum())
            if (of_rows := own & which & about_row).any():
                tally.examples[kind] = _example(findings, int(np.argmax(of_rows)))
            for position in np.flatnonzero(own & which & ~about_row)[:_FILE_MESSAGES_KEPT].tolist():
                example = _example(findings, position)
                tally.about_files.setdefault((kind, example["message"]), example)
                tally.times_said[kind, example["message"]] += 1
        touched = mask_at(len(seconds), positions[own & about_row])
        drops = mask_at(len(seconds), positions[own & about_row & is_error])
        tally.rows = Shares.of(seconds[touched], drops[touched])
    return tallies


def _example(findings: pa.Table, position: int) -> Example:
    (example,) = findings.select(_EXAMPLE_FIELDS).slice(position, 1).to_pylist()
    return example | {
        name: example[name] and example[name][:_MAX_EXAMPLE_CHARACTERS] for name in ("message", "found")
    }


def _missing_characters(decided: Decided) -> dict[str, dict[str, Any]]:
    findings, batch, first_row = decided.findings, decided.batch, decided.extent.first_row
    relevant = mask(pc.is_in(findings["rule"], pa.array(_RULES_OF_LABELS))) & open_errors(findings)
    rows = np.unique(integers(findings["row"].filter(relevant))) - first_row
    if not len(rows) or not batch.labels.restricts:
        return {}
    census, entries = Census(batch["transcript"].take(rows)), {}
    blamed = to_blame(census, batch.context, census.positions(batch.context.lacks))
    first, group = groups(census.codes[blamed])
    codes, owners = census.codes[blamed[first]], rows[census.rows_of(blamed[first])]
    for code, count, row in zip(codes, np.bincount(group), owners.tolist(), strict=True):
        place = {"row": first_row + row, "manifest": batch.input.given, "line": batch["line"][row].as_py()}
        entries[chr(code)] = {"count": int(count)} | place
    return entries
