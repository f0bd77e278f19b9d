"""Whether data is for training or held out, by what its file or its split is called."""

import functools
import re
from pathlib import PurePath

import numpy as np
import pyarrow.compute as pc

from corpuslint.formats.reading import HELD_OUT, TRAIN, Input
from corpuslint.model.arrays import Array, Mask, map_distinct, mask, present

_HELD_OUT_WORDS = (
    "dev", "devel", "development", "val", "valid", "validation", "test", "testing", "eval",
    "evaluation", "heldout",
)  # fmt: skip
_ROLE_WORDS = {"train": TRAIN, "training": TRAIN} | dict.fromkeys(_HELD_OUT_WORDS, HELD_OUT)
_NEGATED = re.compile(r"(?<![a-z])(no|not|wo|without|minus|excl|except)[^a-z]+[a-z]+")  # train_without_dev
_ANONYMOUS_NAMES = ("metadata", "manifest", "data")


@functools.lru_cache(maxsize=1024)
def split_name(name: str) -> str | None:
    """The word that gives the role: train_dev is held out, and Common Voice 1's cv-valid-train is not."""
    words = [word for word in re.findall("[a-z]+", _NEGATED.sub("", name.lower())) if word in _ROLE_WORDS]
    return (TRAIN if _ROLE_WORDS[words[-1]] == TRAIN else words[-1]) if words else None


def role_of(name: str) -> str | None:
    return _ROLE_WORDS.get(split_name(name) or "")


def role_of_path(path: PurePath) -> str | None:
    return role_of(path.parent.name if path.name.split(".")[0].lower() in _ANONYMOUS_NAMES else path.name)


def with_role(input: Input, splits: Array, role: str | None) -> Mask:
    """Which of an input's rows have this role, given their `split` column."""
    if not input.roles_by_split:
        return np.full(len(splits), input.role == role)
    roles = map_distinct(splits, role_of)
    return mask(pc.equal(roles, role)) if role else ~present(roles)
