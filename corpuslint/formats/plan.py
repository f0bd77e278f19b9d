"""Where each input's clean copy goes, so that no two get in each other's way."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.paths import route_in
from corpuslint.formats.reading import TRAIN, Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import parts_of
from corpuslint.formats.series import numbered
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.schema.urls import without_query
from corpuslint.storage import files


def splits_folder(copy: str) -> str:
    """The name of a series of shards is a pattern, which that of their folder must not be."""
    folder, name = os.path.split(copy)
    return os.path.join(folder, re.sub(r"[{}*?\[\]]", "", name) + ".splits")


class SplitWriter(Writer):
    def __init__(self, format: Format, destination: Destination) -> None:
        super().__init__(destination)
        self._whole, self._parts = format.writer(destination), {}
        self.cannot_express = self._whole.cannot_express
        self._folder = splits_folder(self.input.name)
        folder, name = os.path.basename(self._folder), destination.staged.name
        own_suffix = PurePath(name.removesuffix(".gz")).suffix + ".gz" * name.endswith(".gz")
        for split in self.input.splits:
            file = split + (own_suffix if format.name == self.input.format else format.suffix or "")
            # The shards of a table keep their names, so each split's need a folder.
            file = f"{split}/{name}" if len(self.input.files) > 1 and format.shard_suffixes else file
            part = replace(self.input, name=f"{self._folder}/{file}", folder="")
            staged = destination.staged.with_name(folder) / file
            final = os.path.dirname(os.path.join(destination.final_folder, folder, file))
            self._parts[split] = format.writer(
                destination._replace(input=part, staged=staged, final_folder=final)
            )

    def render(self, rows: pa.Table) -> tuple[Any, dict[str, Any]]:
        splits = parts_of(self.input, rows["split"])
        parts = {split: rows.filter(pc.equal(splits, split)) for split in self._parts}
        rendered = {split: self._parts[split].render(part) for split, part in parts.items() if len(part)}
        return self._whole.render(rows), rendered

    def append(self, rendered: tuple[Any, dict[str, Any]]) -> None:
        self._whole.append(rendered[0])
        for split, part in rendered[1].items():
            self._parts[split].append(part)

    def members(self) -> list[Writer]:
        return [self._whole, *self._parts.values()]

    def as_one(self, copies: list[Written]) -> Written:
        whole = copies[0]
        parts = {split: copy for split, copy in zip(self._parts, copies[1:], strict=True) if copy.usable}
        note = f"each split also has a copy of its own, in clean/{self._folder}."
        whole = whole._replace(notes=(*whole.notes, *[note] * bool(parts)))
        if TRAIN not in parts:
            return whole
        return whole._replace(for_training=parts[TRAIN].name, has_splits_apart=True, loads=parts[TRAIN].loads)


def name_copies(inputs: list[Input], to: str | None) -> None:
    """The input's own name, with as many parent folders as it takes to be unique."""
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
    """The inputs of different folders whose copies would be laid out in the same one."""
    by_top = defaultdict(list)
    for index, (input, name) in enumerate(zip(inputs, names, strict=True)):
        if (route := route_in(input.folder, input.path)) is not None:
            by_top[name.casefold().rsplit("/", len(route))[0]].append(index)
    shared = (each for each in by_top.values() if len({inputs[index].folder for index in each}) > 1)
    return {index for each in shared for index in each}


def _series_written(input: Input, name: str) -> set[object]:
    """Those that lie beside the copy, and are numbered again."""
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
    if to is None or not _is_converted(input, to):
        return name
    if files.is_folder(input.path):
        stem = name
    elif input.files and input.path not in input.files and (parts := numbered(files.name_of(input.files[0]))):
        stem = parts.before.rstrip("-_. ") or "data"
    else:
        stem = PurePath(name.removesuffix(".gz")).stem
    return (stem.strip("*") or "data") + (all_formats()[to].suffix or "")
