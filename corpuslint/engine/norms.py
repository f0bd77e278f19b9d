"""What is usual in a corpus. It is counted batch by batch, before any rule runs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpuslint.schema.arrays import Numbers
from corpuslint.text.scripts import ScriptCounts

ROWS_FOR_PACE = 20
_MIN_SPREAD = 0.15
_MAD_TO_SIGMA = 1.4826
# The pace of a short clip varies more: the spread goes with this power of the length, within these bounds.
_SPREAD_POWER, _SPREAD_BOUNDS = -0.3, (0.8, 1.6)
FASTEST_CHARACTERS_A_SECOND = 32  # faster than anyone speaks, in any script
# A clip of a few words may be cut tight or be mostly silence, so its length says little until it is long.
_FEW_WORDS, _SECONDS_AROUND_FEW_WORDS, _SPREAD_OF_FEW_WORDS = 4, 3.5, 0.3
_LONGEST_USUAL_WORD = 14  # characters. If the input's are longer, its spaces do not part words


@dataclass(frozen=True)
class Pace:
    """The pace is the line log(characters) = intercept + slope * log(seconds).

    A plain rate would flag every short clip, since each has silence at both ends.
    """

    intercept: float
    slope: float
    median_seconds: float
    median_rate: float  # characters a second
    has_words: bool
    spread: float = 1.0

    def usual_characters(self, seconds: Numbers) -> Numbers:
        return np.exp(self.intercept) * seconds**self.slope

    def deviations(self, characters: Numbers, seconds: Numbers, words: Numbers) -> Numbers:
        by_line = self.from_line(characters, seconds)
        longest = _SECONDS_AROUND_FEW_WORDS + characters / self.median_rate
        is_ordinary = (seconds <= longest) & (characters <= FASTEST_CHARACTERS_A_SECOND * seconds)
        # Among single words the line is level, and passes any length.
        by_length = np.log(seconds / np.maximum(longest, self.median_seconds)) / _SPREAD_OF_FEW_WORDS
        of_few = np.where(is_ordinary, 0, np.maximum(by_line, by_length))
        return np.where((words <= _FEW_WORDS) & self.has_words, of_few, by_line)

    def from_line(self, characters: Numbers, seconds: Numbers) -> Numbers:
        widening = np.clip((seconds / self.median_seconds) ** _SPREAD_POWER, *_SPREAD_BOUNDS)
        return abs(np.log(characters / self.usual_characters(seconds))) / (self.spread * widening)


def fit_pace(characters: Numbers, seconds: Numbers, words: Numbers) -> Pace | None:
    """Fits a line through the medians of the shortest and the longest third."""
    if len(characters) < ROWS_FOR_PACE:
        return None
    x, y = np.log(seconds), np.log(characters)
    low, high = np.quantile(x, [1 / 3, 2 / 3])
    short, long = x <= low, x >= high
    run = np.median(x[long]) - np.median(x[short])
    slope = float(np.clip((np.median(y[long]) - np.median(y[short])) / run, 0, 2)) if run > 0.1 else 1.0
    intercept, length, rate, word = (
        float(np.median(each)) for each in (y - slope * x, seconds, characters / seconds, characters / words)
    )
    pace = Pace(intercept, slope, length, rate, has_words=word <= _LONGEST_USUAL_WORD)
    spread = _MAD_TO_SIGMA * float(np.median(pace.from_line(characters, seconds)))
    return replace(pace, spread=max(spread, _MIN_SPREAD))


@dataclass
class Counts:
    """These are the counts of one batch, or of several merged."""

    characters: Counter[str] = field(default_factory=Counter)
    sample_rates: Counter[int] = field(default_factory=Counter)
    channels: Counter[int] = field(default_factory=Counter)
    feature_columns: Counter[int] = field(default_factory=Counter)
    paces: list[NDArray[np.float32]] = field(default_factory=list)  # rows: characters, seconds, words
    scripts: ScriptCounts = field(default_factory=ScriptCounts)
    of_analyses: dict[str, list[Any]] = field(default_factory=dict)  # the tallies of each

    def merge(self, other: "Counts") -> None:
        self.characters.update(other.characters)
        self.sample_rates.update(other.sample_rates)
        self.channels.update(other.channels)
        self.feature_columns.update(other.feature_columns)
        self.paces += other.paces
        self.scripts.merge(other.scripts)
        for name, parts in other.of_analyses.items():
            self.of_analyses.setdefault(name, []).extend(parts)


@dataclass(frozen=True)
class Norms:
    """The norms of characters, rates and channels are those of all inputs. The rest belong to one."""

    characters: Counter[str] = field(default_factory=Counter)
    sample_rate: int | None = None
    channels: int | None = None
    feature_columns: int | None = None
    pace: Pace | None = None
    scripts: ScriptCounts = field(default_factory=ScriptCounts)
    own_rates: Counter[int] = field(default_factory=Counter)
    own_channels: Counter[int] = field(default_factory=Counter)
    of_analyses: dict[str, Any] = field(default_factory=dict)


def norms_of(own: Counts, corpus: Counts, of_analyses: dict[str, Any]) -> Norms:
    pace = fit_pace(*np.concatenate(own.paces, axis=1)) if own.paces else None
    return Norms(
        corpus.characters,
        commonest(corpus.sample_rates),
        commonest(corpus.channels),
        commonest(own.feature_columns),
        pace,
        own.scripts,
        own.sample_rates,
        own.channels,
        of_analyses,
    )


def commonest(counts: Counter[int]) -> int | None:
    return min(counts, key=lambda value: (-counts[value], value), default=None)
