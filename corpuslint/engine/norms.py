"""What is usual in a corpus. It is counted batch by batch, before any rule runs."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from corpuslint.engine.pace import Pace, fit_pace
from corpuslint.engine.trust import Opinions, Trust, trust_from
from corpuslint.text.scripts import ScriptCounts


@dataclass
class Counts:
    """Of one batch, or of several merged."""

    characters: Counter[str] = field(default_factory=Counter)
    sample_rates: Counter[int] = field(default_factory=Counter)
    channels: Counter[int] = field(default_factory=Counter)
    feature_columns: Counter[int] = field(default_factory=Counter)
    paces: list[NDArray[np.float32]] = field(default_factory=list)  # rows: characters, seconds, words
    scripts: ScriptCounts = field(default_factory=ScriptCounts)
    opinions: dict[str, list[Opinions]] = field(default_factory=dict)  # by the column `hearing`

    def merge(self, other: "Counts") -> None:
        self.characters.update(other.characters)
        self.sample_rates.update(other.sample_rates)
        self.channels.update(other.channels)
        self.feature_columns.update(other.feature_columns)
        self.paces += other.paces
        self.scripts.merge(other.scripts)
        for name, parts in other.opinions.items():
            self.opinions.setdefault(name, []).extend(parts)


@dataclass(frozen=True)
class Norms:
    """Characters, rates and channels are those of all inputs. The rest belongs to one."""

    characters: Counter[str] = field(default_factory=Counter)
    sample_rate: int | None = None
    channels: int | None = None
    feature_columns: int | None = None
    pace: Pace | None = None
    scripts: ScriptCounts = field(default_factory=ScriptCounts)
    own_rates: Counter[int] = field(default_factory=Counter)
    trust: dict[str, Trust] = field(default_factory=dict)


def norms_of(own: Counts, corpus: Counts) -> Norms:
    pace = fit_pace(*np.concatenate(own.paces, axis=1)) if own.paces else None
    return Norms(
        corpus.characters,
        commonest(corpus.sample_rates),
        commonest(corpus.channels),
        commonest(own.feature_columns),
        pace,
        own.scripts,
        own.sample_rates,
        {name: trust_from(parts) for name, parts in sorted(own.opinions.items())},
    )


def commonest(counts: Counter[int]) -> int | None:
    return min(counts, key=lambda value: (-counts[value], value), default=None)
