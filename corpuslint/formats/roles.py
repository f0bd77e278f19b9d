"""Whether data is for training or held out, by what its file, its folder or its split is called."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import PurePath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import SPLIT_NAMES, plain_name
from corpuslint.formats.patterns import common_start
from corpuslint.formats.reading import HELD_OUT, TRAIN, Input
from corpuslint.schema.arrays import Array, Mask, map_distinct, mask, present

DEV, TEST = "dev", "test"
_WORDS = {
    TRAIN: ("train", "training", "trainset"),
    DEV: ("dev", "devel", "development", "devset", "val", "valid", "validation", "valset"),
    TEST: (
        "test", "testing", "testset", "tst", "devtest", "eval", "evaluation", "evalset", "heldout", "holdout",
    ),
}  # fmt: skip
_PURPOSES = {word: purpose for purpose, words in _WORDS.items() for word in words}
_NEGATED = re.compile(r"(?<![a-z])(no|not|wo|without|minus|excl|except)[^a-z]+[a-z]+")  # train_without_dev
_CAMEL_CASE = re.compile("(?<=[a-z]{3})(?=[A-Z])")
_IN_TWO_WORDS = re.compile(r"(?<![a-z])(h[eo]ld)[^a-z]out")
_ANONYMOUS_NAMES = ("metadata", "manifest", "data")
_UNASSIGNED, _OTHER = "unassigned", "other"
_MOST_PARTS, _FOLDERS_DEEP = 50, 8


@functools.lru_cache(maxsize=1024)
def split_name(name: str) -> str | None:
    """Returns the word that gives the role: train_dev is held out, and cv-valid-train is not."""
    plain = _CAMEL_CASE.sub("_", unicodedata.normalize("NFKC", name)).lower()
    plain = _NEGATED.sub("", _IN_TWO_WORDS.sub(r"\1out", plain))
    words = [word for word in re.findall("[a-z]+", plain) if word in _PURPOSES]
    return (TRAIN if _PURPOSES[words[-1]] == TRAIN else words[-1]) if words else None


def purpose_of(name: str) -> str | None:
    """Tells whether a name is for training, tuning or testing."""
    return _PURPOSES.get(split_name(name) or "")


def role_of(name: str) -> str | None:
    purpose = purpose_of(name)
    return purpose and (TRAIN if purpose == TRAIN else HELD_OUT)


def partitions_in(path: str) -> dict[str, str]:
    """Reads folders such as `split=train`, which is how Spark, Dask and pyarrow store a column."""
    pairs = (name.split("=", 1) for name in path.split("/") if re.fullmatch(r"\w+=.+", name))
    return {name: unquote(value) for name, value in pairs}


def partition_in(path: str) -> str | None:
    """Returns the split that such a folder names."""
    found = {key.lower(): value for key, value in partitions_in(path).items()}
    return found.get("split") or next(filter(split_name, (found.get(key, "") for key in SPLIT_NAMES)), None)


def stated_splits(column: str | None, values: Array) -> Array:
    """A column with a vaguer name than `split` may hold anything, so only its known words count."""
    if column is None or plain_name(column) == "split":
        return values
    return map_distinct(values, lambda value: value if split_name(value) else None)


@functools.lru_cache(maxsize=1024)
def split_of_folders(route: str) -> str | None:
    return partition_in(route) or next(filter(plain_split, route.split("/")), None)


def plain_split(folder: str) -> str | None:
    """Takes only a bare name, since a folder that nobody named may be called dev_tools for any reason."""
    name = re.sub(r"[\W\d_]|clean|other", "", folder.lower())
    return split_name(name)


def name_splits(inputs: Collection[Input]) -> None:
    """Settles what each input's path says, before it is read. Its `role` is that of a flag, if any."""
    shared = common_start([PurePath(input.path).parts[:-1] for input in inputs])
    for input in inputs:
        path = PurePath(input.path)
        input.split = partition_in(input.path) or input.split
        names = [input.split, path.name]
        if not input.split:
            names += path.parts[shared:-1][:-3:-1]  # the folders that tell it from the other inputs
            if path.name.split(".")[0].lower() in _ANONYMOUS_NAMES:
                names.append(plain_split(path.parent.name))
        input.named = next(filter(None, map(split_name, filter(None, names))), None)
        input.roles_by_split = input.role is None  # until its rows are read
        input.role = input.role or role_of(input.named or "")
    # Beside train/metadata.csv in a dataset's folder, any other such folder is a split too.
    parents = {
        input.path: PurePath(input.path).parent for input in inputs if input.folder and not input.files
    }
    with_training = {parent.parent for parent in parents.values() if plain_split(parent.name) == TRAIN}
    for input in inputs:
        parent = parents.get(input.path)
        if parent and parent.parent in with_training and not (input.role or input.split):
            input.split = parent.name


def split_folders(routes: Collection[str]) -> tuple[int, dict[str, str]]:
    """Returns how deep the folders of splits lie in a tree of clips, and the split of each."""
    folders = {route.rpartition("/")[0] for route in routes}
    for depth in range(_FOLDERS_DEEP):
        names = {"".join(folder.split("/")[depth : depth + 1]) for folder in folders}
        roles = set(map(role_of, names))
        is_partitioned = any(map(partition_in, names))
        # One speaker may well be called Val or Dev, but not all of them, and none is called Test.
        are_telling = any(plain_split(name) for name in names if name not in ("Val", "val", "Dev"))
        if is_partitioned or roles >= {TRAIN, HELD_OUT} or (depth == 0 and None not in roles) or are_telling:
            splits = (name for name in names if name and (is_partitioned or TRAIN in roles or role_of(name)))
            return depth, {name: partition_in(name) or name for name in splits}
    return 0, {}


def part_name(split: str) -> str:
    """Makes a name fit for a file, and for `datasets`, which keeps the name `all` for itself."""
    name = split_name(split) or re.sub(r"\W+", "_", split.lower())[:40].strip("_")
    return name if name not in ("", "all") and role_of(name) == role_of(split) else f"{_OTHER}_split"


def settle_splits(input: Input, stated: Iterable[str | None]) -> None:
    """Settles the splits of an input that has been read. `stated` are the values of its rows' `split`."""
    values = set(stated)
    parts = sorted(set(map(part_name, filter(None, values))), key=lambda part: (not role_of(part), part))
    parts = parts if len(parts) <= _MOST_PARTS else [*parts[:_MOST_PARTS], _OTHER]
    roles, has_blanks = set(map(role_of, parts)), None in values and bool(parts)
    if input.role == HELD_OUT:  # a test.csv that was cut from a training split still says train
        input.roles_by_split &= roles >= {TRAIN, HELD_OUT}
    elif input.role == TRAIN:
        has_others = TRAIN in roles or has_blanks or (HELD_OUT in roles and len(parts) > 1)
        input.roles_by_split &= has_others and roles != {TRAIN}
    else:
        input.roles_by_split &= bool(roles - {None}) or len(parts) + has_blanks > 1
    if input.roles_by_split:
        input.role = None
    blank_split = input.blank_split or (_UNASSIGNED if TRAIN in roles else TRAIN)  # its reader may know
    input.blank_split = blank_split if input.roles_by_split and has_blanks else None
    input.splits = sorted({*parts, *filter(None, [input.blank_split])})


def settle_roles(inputs: Collection[Input]) -> None:
    """Beside held-out rows, an input that says nothing of itself is for training."""
    if any(HELD_OUT in roles_in(input) for input in inputs):
        for input in inputs:
            input.role = input.role or (None if input.splits else TRAIN)


def roles_in(input: Input) -> set[str | None]:
    return set(map(role_of, input.splits)) if input.roles_by_split else {input.role}


def parts_of(input: Input, splits: Array) -> Array:
    """Returns for each row the name under which a copy keeps its split apart."""
    if not input.roles_by_split:
        return pa.repeat(_own_part(input), len(splits))

    def part_of(split: str) -> str:
        return part if (part := part_name(split)) in input.splits else _OTHER

    return pc.fill_null(map_distinct(splits, part_of).cast(pa.string()), input.blank_split or _UNASSIGNED)


def names_of_parts(input: Input) -> list[str]:
    """Returns all that `parts_of` can give for the rows that a copy can hold."""
    return input.splits if input.roles_by_split else [_own_part(input)]


def _own_part(input: Input) -> str:
    if input.role is None:
        return input.splits[0] if input.splits else TRAIN
    names = (name for name in (input.named, *input.splits) if name and role_of(name) == input.role)
    return next(names, TEST if input.role == HELD_OUT else TRAIN)


def with_role(input: Input, splits: Array, role: str | None) -> Mask:
    """Returns which of an input's rows have this role, given their `split` column."""
    if not input.roles_by_split:
        return np.full(len(splits), input.role == role)
    roles = map_distinct(parts_of(input, splits), role_of)
    return mask(pc.equal(roles, role)) if role else ~present(roles)
