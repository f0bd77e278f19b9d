"""The output plan: which kept rows go to which copy, and names under which no two copies clash."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

from corpuslint.formats.base import Format
from corpuslint.formats.paths import route_in
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.series import numbered
from corpuslint.schema.urls import without_query
from corpuslint.storage import files


class Output(NamedTuple):
    """One copy. It holds the kept rows of some inputs, or only those of one split."""

    name: str  # its path in the folder of all copies
    format: str
    inputs: tuple[int, ...]  # only an export can draw on several
    is_export: bool  # its rows are written anew, and not as the input's own records
    split: str | None = None
    is_merged: bool = False  # it belongs to the one dataset of `export`, where each row has its id already


def plan_outputs(inputs: Mapping[int, Input], to: str | None) -> Iterator[Output]:
    """Yields a copy of each input. Trainers ignore a `split` column, so each split also gets its own."""
    for number, input in inputs.items():
        format = all_formats()[to or input.format]
        whole = Output(input.name, format.name, (number,), _is_converted(input, to))
        yield whole
        if input.roles_by_split and len(input.splits) > 1 and not format.holds_audio:
            for split in input.splits:
                name = f"{splits_folder(input.name)}/{_split_file(input, format, split)}"
                yield whole._replace(name=name, split=split)


def plan_dataset(inputs: Collection[int], format: Format, parts: Collection[str]) -> list[Output]:
    """Returns the outputs of an export: one for each part, unless the format keeps them apart itself."""
    whole = Output("", format.name, tuple(inputs), is_export=True, is_merged=True)
    if format.holds_splits:
        return [whole]
    return [whole._replace(name=f"{part}{format.suffix}", split=part) for part in parts]


def splits_folder(copy: str) -> str:
    """The name of a series of shards is a pattern, which that of their folder must not be."""
    folder, name = os.path.split(copy)
    return os.path.join(folder, re.sub(r"[{}*?\[\]]", "", name) + ".splits")


def _split_file(input: Input, format: Format, split: str) -> str:
    name = os.path.basename(input.name)
    if len(input.files) > 1 and format.shard_suffixes:
        return f"{split}/{name}"  # the shards of a table keep their names, so each split's need a folder
    if format.name != input.format:
        return split + (format.suffix or "")
    suffix = PurePath(name.removesuffix(".gz")).suffix
    return f"{split}{suffix}.gz" if name.endswith(".gz") else split + suffix


def name_copies(inputs: list[Input], to: str | None) -> None:
    """Gives each input its own name, with as many parent folders as it takes to be unique."""
    routes = [[*_folders_above(input.path), _copy_name(input, to)] for input in inputs]
    depths = [len(route_in(input.folder, input.path) or ()) + 1 for input in inputs]
    while True:
        names = ["/".join(route[-depth:]) for route, depth in zip(routes, depths, strict=True)]
        counts = Counter(name.casefold() for name in names)
        folders = {str(folder) for name in names for folder in PurePath(name).parents}
        clashing = {at for at, name in enumerate(names) if counts[name.casefold()] > 1 or name in folders}
        is_by_name = bool(clashing)
        clashing = clashing or _in_shared_folders(inputs, names)
        if not clashing:
            break
        first = {tuple(route): index for index, route in reversed(list(enumerate(routes)))}
        twins = [index for index in clashing if first[tuple(routes[index])] != index]
        if spent := [index for index in clashing if depths[index] >= len(routes[index])]:
            twins = twins or [max(spent)]
        if twins and not is_by_name:  # a folder with no more folders above it
            for index in (at for at, input in enumerate(inputs) if input.folder == inputs[twins[0]].folder):
                routes[index].insert(0, str(twins[0] + 1))
                depths[index] = len(routes[index])
        elif twins:
            for index in twins:
                routes[index][-1] = f"{index + 1}-{routes[index][-1]}"
        else:
            moving = {inputs[index].folder for index in clashing} - {""}  # a folder's copies stay together
            clashing |= {index for index, input in enumerate(inputs) if input.folder in moving}
            depths = [depth + (index in clashing) for index, depth in enumerate(depths)]
    taken: set[object] = set()
    for number, (input, name) in enumerate(zip(inputs, names, strict=True), 1):
        series = _series_written(input, name) if not _is_converted(input, to) else set()
        input.name = name if taken.isdisjoint(series) else f"{input.role or 'input'}-{number}/{name}"
        taken |= series


def _in_shared_folders(inputs: list[Input], names: list[str]) -> set[int]:
    """Returns the inputs of different folders whose copies would be laid out in the same one."""
    by_top = defaultdict(list)
    for index, (input, name) in enumerate(zip(inputs, names, strict=True)):
        if (route := route_in(input.folder, input.path)) is not None:
            by_top[name.casefold().rsplit("/", len(route))[0]].append(index)
    shared = (each for each in by_top.values() if len({inputs[index].folder for index in each}) > 1)
    return {index for each in shared for index in each}


def _series_written(input: Input, name: str) -> set[object]:
    """Returns the series of shards that lie beside the copy and are numbered again."""
    if not all_formats()[input.format].numbers_shards(input):
        return set()
    found = filter(None, (numbered(files.name_of(path)) for path in input.files))
    # One shard by itself keeps its number, unless that is a number of a total.
    return {
        (
            os.path.dirname(name),
            each.before,
            each.after,
            input.files == [input.path] and not each.total and each.digits,
        )
        for each in found
    }


def _folders_above(path: str) -> list[str]:
    return [name for name in PurePath(without_query(path)).parts[1:-1] if name != ".."]


def _is_converted(input: Input, to: str | None) -> bool:
    return to is not None and all_formats()[to].converts(input, to)


def _copy_name(input: Input, to: str | None) -> str:
    name = files.name_of(input.path)
    formats = all_formats()
    suffix = formats[to].suffix if to and _is_converted(input, to) else formats[input.format].copy_suffix
    if suffix is None:
        return name
    if files.is_folder(input.path):
        stem = name
    elif input.files and input.path not in input.files and (parts := numbered(files.name_of(input.files[0]))):
        stem = parts.before.rstrip("-_. ") or "data"
    else:
        stem = PurePath(name.removesuffix(".gz")).stem
    return (stem.strip("*") or "data") + suffix
