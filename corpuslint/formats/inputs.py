"""From the paths that a user names to sources, each with a role and a name for its clean copy."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from corpuslint.errors import UsageError
from corpuslint.formats import FORMATS
from corpuslint.formats.base import Source
from corpuslint.formats.common_voice import release_splits
from corpuslint.formats.kaldi import is_data_dir
from corpuslint.settings.options import Reading

TRAIN, HELD_OUT = "train", "held-out"
_ROLE_WORDS = {"train": TRAIN, "training": TRAIN} | dict.fromkeys(
    (
        "dev",
        "devel",
        "development",
        "val",
        "valid",
        "validation",
        "test",
        "testing",
        "eval",
        "evaluation",
        "heldout",
    ),
    HELD_OUT,
)
_NEGATED = re.compile(r"(?<![a-z])(no|not|wo|without|minus|excl|except)[^a-z]+[a-z]+")  # train_without_dev
_ANONYMOUS_NAMES = ("metadata", "manifest", "data")
_FOLDER_MANIFESTS = ("metadata.csv", "metadata.jsonl")


def find_sources(inputs: Sequence[str], options: Reading) -> list[Source]:
    named = [(given, None) for given in inputs]
    stated = [(given, TRAIN) for given in options.train] + [(given, HELD_OUT) for given in options.held_out]
    sources: dict[str, Source] = {}
    for folder_or_file, role in [*named, *stated]:
        for given in _expanded(folder_or_file):
            path = _located(given)
            source = sources.setdefault(path, Source(given, path))
            if role and source.role not in (None, role):
                raise UsageError(f"{given} is given as both --train and --held-out.")
            source.role = role or source.role
    if not sources:
        raise UsageError("Name at least one manifest or Kaldi data dir.")
    for source in sources.values():
        source.role = source.role or _role_by_name(PurePath(source.path))
    return list(sources.values())


def _located(given: str) -> str:
    """A linked manifest's relative paths start beside the link, so only its folder is resolved."""
    folder, name = os.path.split(given.rstrip("/") or "/")
    path = os.path.realpath(given) if name in (".", "..") else os.path.join(os.path.realpath(folder), name)
    try:
        path.encode()
    except UnicodeError:
        raise UsageError(f"The path {path!r} is not valid UTF-8. Rename it.") from None
    return path


def _expanded(given: str) -> list[str]:
    if not os.path.exists(given):
        raise UsageError(f"There is no file or folder called {given}.")
    if not os.path.isdir(given) or is_data_dir(given):
        return [given]
    found = release_splits(given) or [
        path for name in _FOLDER_MANIFESTS if os.path.isfile(path := os.path.join(given, name))
    ]
    if not found:
        raise UsageError(
            f"{given} is not a Kaldi data dir (no wav.scp, text or utt2spk) or a Common Voice release"
            " (no train.tsv). Name the manifests in it."
        )
    return found


def _role_by_name(path: PurePath) -> str | None:
    """Kaldi's train_dev is held out, and Common Voice 1's cv-valid-train is not."""
    name = path.parent.name if path.name.split(".")[0].lower() in _ANONYMOUS_NAMES else path.name
    words = [word for word in re.findall("[a-z]+", _NEGATED.sub("", name.lower())) if word in _ROLE_WORDS]
    return _ROLE_WORDS[words[-1]] if words else None


def name_copies(sources: list[Source], to: str | None) -> None:
    """The input's own name, with as many parent folders as it takes to be unique."""
    routes = [[*PurePath(source.path).parts[1:-1], _copy_name(source, to)] for source in sources]
    depths = [1] * len(sources)
    while True:
        names = ["/".join(route[-depth:]) for route, depth in zip(routes, depths, strict=True)]
        counts = Counter(name.casefold() for name in names)
        clashing = [
            index
            for index, name in enumerate(names)
            if counts[name.casefold()] > 1 or any(other.startswith(name + "/") for other in names)
        ]
        if not clashing:
            break
        if twins := [
            index
            for index in clashing
            if routes.count(routes[index]) > 1 or depths[index] >= len(routes[index])
        ]:
            routes[twins[-1]][-1] = f"{twins[-1] + 1}-{routes[twins[-1]][-1]}"
        else:
            depths = [depth + (index in clashing) for index, depth in enumerate(depths)]
    for source, name in zip(sources, names, strict=True):
        source.name = name


def _copy_name(source: Source, to: str | None) -> str:
    name = PurePath(source.path).name
    if to is None or to == source.format:
        return name
    stem = name if source.format == "kaldi" else PurePath(name.removesuffix(".gz")).stem
    return stem + FORMATS[to].suffix
