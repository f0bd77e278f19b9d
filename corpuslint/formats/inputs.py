"""From the paths that a user names to inputs, each with a role and a name for its clean copy."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from corpuslint.errors import UsageError
from corpuslint.formats.reading import HELD_OUT, TRAIN, Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import role_of_path
from corpuslint.settings.options import Reading


def find_inputs(paths: Sequence[str], options: Reading) -> list[Input]:
    named = [(given, None) for given in paths]
    stated = [(given, TRAIN) for given in options.train] + [(given, HELD_OUT) for given in options.held_out]
    inputs: dict[str, Input] = {}
    for folder_or_file, role in [*named, *stated]:
        files, keeps_folder = _expanded(folder_or_file)
        for given in files:
            path = _located(given)
            folder = os.path.realpath(folder_or_file) if keeps_folder else ""
            input = inputs.setdefault(path, Input(given, path, folder=folder))
            if role and input.role not in (None, role):
                raise UsageError(f"{given} is given as both --train and --held-out.")
            input.role = role or input.role
    if not inputs:
        raise UsageError("Name at least one manifest or corpus folder.")
    for input in inputs.values():
        input.roles_by_split = input.role is None  # until its rows are read
        input.role = input.role or role_of_path(PurePath(input.path))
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


def _expanded(given: str) -> tuple[list[str], bool]:
    """The inputs that a path stands for, and whether their copies are laid out as in that folder."""
    if not os.path.exists(given):
        raise UsageError(f"There is no file or folder called {given}.")
    if not os.path.isdir(given):
        return [given], False
    formats = all_formats().values()
    for each in sorted(formats, key=lambda each: each.copies_keep_folder):
        if found := each.inputs_in(given):
            return found, each.copies_keep_folder
    hints = " or ".join(each.folder_hint for each in formats if each.folder_hint)
    raise UsageError(f"{given} is not {hints}. Name the manifests in it.")


def name_copies(inputs: list[Input], to: str | None) -> None:
    """The input's own name, with as many parent folders as it takes to be unique."""
    routes = [[*PurePath(input.path).parts[1:-1], _copy_name(input, to)] for input in inputs]
    depths = [
        len(PurePath(input.path).relative_to(input.folder).parts) + 1
        if input.folder and PurePath(input.path).is_relative_to(input.folder)
        else 1
        for input in inputs
    ]
    while True:
        names = ["/".join(route[-depth:]) for route, depth in zip(routes, depths, strict=True)]
        counts = Counter(name.casefold() for name in names)
        folders = {str(folder) for name in names for folder in PurePath(name).parents}
        clashing = {at for at, name in enumerate(names) if counts[name.casefold()] > 1 or name in folders}
        if not clashing:
            break
        first = {tuple(route): index for index, route in reversed(list(enumerate(routes)))}
        twins = [index for index in clashing if first[tuple(routes[index])] != index]
        if spent := [index for index in clashing if depths[index] >= len(routes[index])]:
            twins = twins or [max(spent)]
        if twins:
            for index in twins:
                routes[index][-1] = f"{index + 1}-{routes[index][-1]}"
        else:
            moving = {inputs[index].folder for index in clashing} - {""}  # a folder's copies stay together
            clashing |= {index for index, input in enumerate(inputs) if input.folder in moving}
            depths = [depth + (index in clashing) for index, depth in enumerate(depths)]
    for input, name in zip(inputs, names, strict=True):
        input.name = name


def _copy_name(input: Input, to: str | None) -> str:
    name = PurePath(input.path).name
    if to is None or to == input.format:
        return name
    stem = name if os.path.isdir(input.path) else PurePath(name.removesuffix(".gz")).stem
    return stem + (all_formats()[to].suffix or "")
