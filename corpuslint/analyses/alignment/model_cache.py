"""The models of earlier runs, which serve again while their samples are nearly the same."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from corpuslint.analyses.alignment import TrainedModel
from corpuslint.outputs.cache import Cache
from corpuslint.schema.arrays import Keys, Positions, from_tuples, schema_of
from corpuslint.schema.columns import columns_of

_SAME_SAMPLE = 0.9  # a new model would mean scoring every row again
_SCHEMA = schema_of(columns_of(TrainedModel)).append(pa.field("sample", pa.large_binary()))
_MOST_KEPT = 16  # beside those of this run


class ModelCache:
    def __init__(self, folder: Path | None, version: str) -> None:
        self._cache = Cache(folder, "models", version, _SCHEMA) if folder else None
        self._known = self._cache.load() if self._cache else _SCHEMA.empty_table()
        self._used: set[int] = set()

    def like(self, sample: Keys, inputs: Positions) -> TrainedModel | None:
        """Finds the newest model that saw most of a sample and some of each input. A failure needs all."""
        for place in reversed(range(len(self._known))):
            theirs = np.frombuffer(self._known["sample"][place].as_py(), np.uint64)
            needed = _SAME_SAMPLE if self._known["model"][place].is_valid else 1
            is_known = np.isin(sample, theirs)
            knows_each = np.isin(inputs, inputs[is_known]).all()
            if knows_each and is_known.sum() >= needed * max(len(sample), len(theirs)):
                self._used.add(place)
                return TrainedModel(*(self._known[name][place].as_py() for name in TrainedModel._fields))
        return None

    def forget_old(self) -> None:
        if self._cache:
            self._cache.remove(
                place for place in range(len(self._known) - _MOST_KEPT) if place not in self._used
            )

    def add(self, sample: Keys, learnt: TrainedModel) -> None:
        if self._cache:
            self._cache.add(from_tuples(_SCHEMA, [(*learnt, sample.tobytes())]))
