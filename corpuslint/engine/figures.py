"""Messages that compare two figures, with as many decimals as it takes to tell them apart."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpuslint.engine.hits import Hits, hits
from corpuslint.schema.arrays import Mask, as_text

_FIGURE = re.compile(r"\{(found|expected):(\d)\}")
_MOST_DECIMALS = 7
_LARGEST = 1e9  # that has room for them all


def comparing(where: Mask, template: str, severity: str | None = None, **values: Any) -> Hits:
    """Like `hits`. The decimals that the template gives {found} and {expected} are only the fewest."""
    decimals = {name: int(count) for name, count in _FIGURE.findall(template)}
    if len(decimals) < 2 or not where.any():
        return hits(where, template, severity, **values)
    figures = {name: np.where(where, values[name], np.nan) for name in decimals}
    texts = {name: as_text(figures[name], count) for name, count in decimals.items()}
    gap = figures["found"] - figures["expected"]
    pending = (abs(gap) > 10.0**-_MOST_DECIMALS) & (abs(figures["found"]) < _LARGEST)
    for count in range(min(decimals.values()) + 1, _MOST_DECIMALS + 1):
        shown = {name: figures[name].round(decimals[name]) for name in decimals}
        pending &= np.sign(shown["found"] - shown["expected"]) != np.sign(gap)
        decimals = {name: max(fewest, count) for name, fewest in decimals.items()}
        for name in decimals if pending.any() else ():
            finer = as_text(np.where(pending, figures[name], np.nan), decimals[name])
            texts[name] = pc.coalesce(finer, texts[name])
    return hits(where, _FIGURE.sub(r"{\1}", template), severity, **values | texts)
