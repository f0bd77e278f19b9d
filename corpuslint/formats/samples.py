"""Times that an input gives in samples. They are seconds only once the audio's rate is known."""

from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.schema.arrays import Numbers, numbers
from corpuslint.schema.columns import columns_of

USUAL_RATE = 16_000  # stands in where no audio is opened


class _InSamples(NamedTuple):
    start_sample: Annotated[int, "Where a span starts, if the input counts in samples."]
    stop_sample: Annotated[int, "Where it ends."]
    stated_samples: Annotated[int, "The row's length, likewise."]


SAMPLE_COLUMNS = columns_of(_InSamples)
SPAN_IN_SECONDS = {"start_sample": "start", "stop_sample": "end"}
LENGTH_IN_SECONDS = {"stated_samples": "declared_duration"}


def in_seconds(rows: pa.Table, rates: Numbers, names: dict[str, str]) -> dict[str, Numbers]:
    """A row without a rate, or without such a time, keeps the seconds that it has."""
    measured = {
        name: numbers(rows[counted]) / np.where(rates > 0, rates, np.nan) for counted, name in names.items()
    }
    return {name: np.where(np.isnan(new), numbers(rows[name]), new) for name, new in measured.items()}
