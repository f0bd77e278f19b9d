"""Listening's Gaussians, once for each fold of the text, and the scale of their scores."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from corpuslint.analyses.alignment.calibration import Scale
from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.model import packed_fold, unpacked_fold
from corpuslint.analyses.alignment.states import TRAIT_VALUES
from corpuslint.segmenting.transcript import FOLDS

SEED = Path(__file__).with_name("seed.npz")
SCALE_OF_THE_SEED = Scale(-0.5, 0.4)  # as it fits languages that it has not heard


class Model(NamedTuple):
    gaussians: Gaussians
    scale: Scale

    def packed(self) -> bytes:
        return msgspec.msgpack.encode((packed_fold(self.gaussians), self.scale))

    @classmethod
    @functools.lru_cache(maxsize=1)  # a child cuts many recordings with one model
    def unpacked(cls, data: bytes) -> "Model":
        gaussians, scale = msgspec.msgpack.decode(data)
        return cls(_gaussians(gaussians), Scale(*scale))


def _gaussians(data: bytes) -> Gaussians:
    model = unpacked_fold(data)
    assert isinstance(model, Gaussians)
    return model


@functools.cache
def seed() -> Gaussians:
    """Loads the model that has heard a few minutes of several languages. data/seed/make.py builds it."""
    model = _gaussians(SEED.read_bytes())
    return replace(model, effects=model.effects[model.rows][:TRAIT_VALUES], rows=None)


def joined(folds: Sequence[Gaussians]) -> Gaussians:
    """Puts the folds' rows one after the other, as `Transcript` numbers them, under one whitening."""
    assert len(folds) == FOLDS

    def effects_of(fold: Gaussians) -> Floats:
        return np.column_stack([fold.plain_effects @ folds[0].whitening, fold.effects[:, -1]])

    return replace(folds[0], effects=np.vstack(list(map(effects_of, folds))))
