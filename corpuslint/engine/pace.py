"""How much text an input usually has for a length of audio, by statistics that faulty rows cannot tilt."""

from dataclasses import dataclass, replace

import numpy as np

from corpuslint.model.arrays import Numbers

ROWS_FOR_PACE = 20
_MIN_SPREAD = 0.15
_MAD_TO_SIGMA = 1.4826
# The pace of a short clip varies more: the spread goes with this power of the length, within these bounds.
_SPREAD_POWER, _SPREAD_BOUNDS = -0.3, (0.8, 1.6)


@dataclass(frozen=True)
class Pace:
    """log(characters) = intercept + slope * log(seconds). A plain rate would flag every short clip,
    since each has silence at both ends."""

    intercept: float
    slope: float
    median_seconds: float
    spread: float = 1.0

    def usual_characters(self, seconds: Numbers) -> Numbers:
        return np.exp(self.intercept) * seconds**self.slope

    def deviations(self, characters: Numbers, seconds: Numbers) -> Numbers:
        widening = np.clip((seconds / self.median_seconds) ** _SPREAD_POWER, *_SPREAD_BOUNDS)
        return abs(np.log(characters / self.usual_characters(seconds))) / (self.spread * widening)


def fit_pace(characters: Numbers, seconds: Numbers) -> Pace | None:
    """A line through the medians of the shortest and the longest third."""
    if len(characters) < ROWS_FOR_PACE:
        return None
    x, y = np.log(seconds), np.log(characters)
    low, high = np.quantile(x, [1 / 3, 2 / 3])
    short, long = x <= low, x >= high
    run = np.median(x[long]) - np.median(x[short])
    slope = float(np.clip((np.median(y[long]) - np.median(y[short])) / run, 0, 2)) if run > 0.1 else 1.0
    pace = Pace(float(np.median(y - slope * x)), slope, float(np.median(seconds)))
    spread = _MAD_TO_SIGMA * float(np.median(pace.deviations(characters, seconds)))
    return replace(pace, spread=max(spread, _MIN_SPREAD))
