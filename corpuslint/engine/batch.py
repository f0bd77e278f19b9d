"""What a rule may look at: one batch of rows, the settings of its input, and figures of the corpus."""

import functools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.pace import Pace
from corpuslint.engine.policy import Policy
from corpuslint.formats.base import Source
from corpuslint.formats.inputs import HELD_OUT
from corpuslint.model.arrays import Array, Mask, Numbers, is_blank, mask, numbers, present
from corpuslint.settings.options import Options
from corpuslint.settings.profile import Profile
from corpuslint.text.census import Census
from corpuslint.text.labels.base import Labels


@dataclass
class Norms:
    """What is usual, gathered before any rule runs."""

    characters: Counter[str] = field(default_factory=Counter)
    sample_rates: Counter[int] = field(default_factory=Counter)
    channels: Counter[int] = field(default_factory=Counter)
    feature_columns: Counter[int] = field(default_factory=Counter)
    pace: Pace | None = None


def commonest(counts: Counter[int]) -> int | None:
    return min(counts, key=lambda value: (-counts[value], value), default=None)


@dataclass
class Context:
    source: Source
    options: Options
    profile: Profile
    labels: Labels
    policy: Policy
    words: pa.Array | None = None
    norms: Norms = field(default_factory=Norms)

    @property
    def held_out(self) -> bool:
        return self.source.role == HELD_OUT

    @property
    def output_format(self) -> str:
        return self.options.reading.to or self.source.format

    @property
    def for_kaldi(self) -> bool:
        """Whether Kaldi's rules for text apply, and spaces and tabs only separate words."""
        return "kaldi" in (self.output_format, self.profile.manifest)

    @property
    def speed(self) -> float:
        return 1.0 if self.held_out else self.options.trainer.speed

    def threshold(self, rule: str) -> float:
        return self.options.selection.threshold.get(rule, self.policy.rules[rule].threshold or 0.0)

    def lacks(self, character: str) -> bool:
        return not (self.for_kaldi and character in " \t") and self.labels.lacks(character)


class Batch:
    def __init__(self, table: pa.Table, context: Context) -> None:
        self.table, self.context = table, context
        self.profile, self.options = context.profile, context.options
        self.errors: dict[str, Mask] = {}  # of the rules that have run

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Array:
        return self.table[name]

    def number(self, name: str) -> Numbers:
        column = self.table[name]
        return np.full(len(self), np.nan) if is_blank(column) else numbers(column)

    def has(self, name: str) -> Mask:
        return present(self.table[name])

    def equals(self, name: str, *values: str) -> Mask:
        column = self.table[name]
        return self.none() if is_blank(column) else mask(pc.is_in(column, pa.array(values, pa.string())))

    def none(self) -> Mask:
        return np.zeros(len(self), bool)

    def failed(self, *rules: str) -> Mask:
        """Rows with an error from any of these rules. One cause gives one error, so later rules skip them."""
        return functools.reduce(
            np.logical_or, (self.errors[name] for name in rules if name in self.errors), self.none()
        )

    @functools.cached_property
    def census(self) -> Census:
        return Census(self.table["transcript"])

    @functools.cached_property
    def sound(self) -> Mask:
        """Rows with nothing known against their audio file."""
        return ~self.has("fault") | self.equals("fault", "unchecked")

    def legible(self) -> Mask:
        """Rows whose transcript is worth a closer look."""
        return self.has("transcript") & ~self.failed("invalid-encoding", "mojibake", "empty-transcript")
