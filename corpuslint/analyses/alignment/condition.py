"""What a clip's mel bands say of its noise, its silences and its ends, with no model and no text."""

from typing import Annotated, NamedTuple

import numpy as np

from corpuslint.analyses.alignment.mfcc import Powers
from corpuslint.schema.columns import Public


class Condition(NamedTuple):
    snr_db: Annotated[
        float | None, Public("The level of the speech over that of the rest, at `--depth listen`.")
    ] = None


def condition_of(powers: Powers, speed: float) -> Condition:
    levels = np.sort(powers.sum(axis=1))
    noise = levels[: len(levels) // 10 + 1].mean()
    return Condition(round(10 * float(np.log10(max(levels.mean() / noise - 1, 0.01))), 1))
