"""From the paths that a user names to inputs, each with a role and a name for its clean copy."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from corpuslint.errors import UsageError
from corpuslint.formats.reading import HELD_OUT, TRAIN, Input
from corpuslint.formats.registry import all_formats
from corpuslint.settings.options import Reading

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


def find_inputs(paths: Sequence[str], options: Reading) -> list[Input]:
    named = [(given, None) for given in paths]
    stated = [(given, TRAIN) for given in options.train] + [(given, HELD_OUT) for given in options.held_out]
    inputs: dict[str, Input] = {}
    for folder_or_file, role in [*named, *stated]:
        for given in _expanded(folder_or_file):
            path = _located(given)
            input = inputs.setdefault(path, Input(given, path))
            if role and input.role not in (None, role):
                raise UsageError(f"{given} is given as both --train and --held-out.")
            input.role = role or input.role
    if not inputs:
        raise UsageError("Name at least one manifest or corpus folder.")
    for input in inputs.values():
        input.role = input.role or _role_by_name(PurePath(input.path))
    return list(inputs.values())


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
    if not os.path.isdir(given):
        return [given]
    formats = all_formats().values()
    if found := next(filter(None, (each.inputs_in(given) for each in formats)), None):
        return found
    hints = " or ".join(each.folder_hint for each in formats if each.folder_hint)
    raise UsageError(f"{given} is not {hints}. Name the manifests in it.")


def _role_by_name(path: PurePath) -> str | None:
    """train_dev is held out, and Common Voice 1's cv-valid-train is not."""
    name = path.parent.name if path.name.split(".")[0].lower() in _ANONYMOUS_NAMES else path.name
    words = [word for word in re.findall("[a-z]+", _NEGATED.sub("", name.lower())) if word in _ROLE_WORDS]
    return _ROLE_WORDS[words[-1]] if words else None


def name_copies(inputs: list[Input], to: str | None) -> None:
    """The input's own name, with as many parent folders as it takes to be unique."""
    routes = [[*PurePath(input.path).parts[1:-1], _copy_name(input, to)] for input in inputs]
    depths = [1] * len(inputs)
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
    for input, name in zip(inputs, names, strict=True):
        input.name = name


def _copy_name(input: Input, to: str | None) -> str:
    name = PurePath(input.path).name
    if to is None or to == input.format:
        return name
    stem = name if os.path.isdir(input.path) else PurePath(name.removesuffix(".gz")).stem
    return stem + (all_formats()[to].suffix or "")
