"""What the formats of folders share: which files belong to each clip, and how a clip becomes a row.

A route is a path from the corpus folder.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.reading import Dialect, Input, Parsed, Problems
from corpuslint.schema.arrays import Array
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import is_url
from corpuslint.storage import files

is_audio = re.compile(AUDIO_FILE).search
_CHARACTERS_IN_A_BATCH = 1 << 22
_COLUMNS = ("id", "line", "transcript", "explicit_id", "speaker", "split")  # of an entry, and of a row


def stem_of(route: str) -> str:
    """Does as `os.path.splitext`, which takes several times as long."""
    stem, _, ending = route.rpartition(".")
    return stem if "/" not in ending and stem.rstrip(".")[-1:] not in "/" else route


def folders_above(route: str) -> list[str]:
    """Returns them from the top, which is the empty route."""
    names = route.split("/") if route else []
    return ["/".join(names[:count]) for count in range(len(names))]


def legible(route: str) -> str:
    """Escapes any bytes of a route that are not UTF-8."""
    return route if route.isascii() else os.fsencode(route).decode(errors="backslashreplace")


class Tree:
    """A file such as a.TextGrid is a companion of the clip a.wav. `stems` are those of all rows."""

    def __init__(self, folder: str, routes: Iterable[str], stems: set[str]) -> None:
        self._folder, self._stems = files.resolved_folder(folder), stems
        self._companions: dict[str | None, list[str]] = {}
        for route in routes:
            if not is_audio(route) and legible(route) == route:
                self._companions.setdefault(self._owner(route), []).append(route)

    def _owner(self, route: str) -> str | None:
        while (stem := stem_of(route)) != route:
            if (route := stem) in self._stems:
                return stem
        return None

    def companions(self, stem: str) -> list[str]:
        return list(filter(self._is_plain, self._companions.get(stem, ())))

    def others(self) -> list[str]:
        """Returns files such as a licence, beside the clips or above them."""
        folders = {stem.rpartition("/")[0] for stem in self._stems}
        near = folders.union(*map(folders_above, folders))
        routes = (route for route in self._companions.get(None, ()) if os.path.dirname(route) in near)
        return list(filter(self._is_plain, routes))

    def _is_plain(self, route: str) -> bool:
        """Nothing has looked at these files, and a link could bring any file of the machine into a copy."""
        path = os.path.join(self._folder, route)
        is_inside = os.path.realpath(path).startswith(f"{self._folder}/")
        return is_url(path) or (is_inside and os.path.isfile(path))


class Entry(NamedTuple):
    """`audio` and `file` are routes. A finding points at `file`, which holds the text if there is any."""

    id: str
    audio: str | None
    file: str
    line: int | None = None
    transcript: str | None = None
    written: str = ""  # what the copy's text file gets, unless a fix changes the transcript
    explicit_id: str | None = None
    speaker: str | None = None
    split: str | None = None
    companions: Sequence[str] = ()
    problem: Malformed | None = None


class FolderCells(NamedTuple):
    """A row's `cells`. The evidence stores them as one flat list."""

    audio: str
    file: str
    written: str
    companions: Sequence[str]

    @classmethod
    def of(cls, stored: list[str]) -> Self:
        return cls(stored[0], stored[1], stored[2], stored[3:])


class OtherFiles(Dialect, omit_defaults=True):
    """The routes of files such as a licence, which belong to no clip and go into the copy."""

    others: list[str]
    above: list[str] = msgspec.field(default_factory=list)  # in the folder that was named, above this split


def _checked(entry: Entry) -> Entry:
    names = (entry.audio or "") + entry.file
    if legible(names) == names:
        return entry
    problem = Malformed("Its name is not valid UTF-8. Rename the file.", "invalid-encoding")
    return Entry(legible(entry.id), None, legible(entry.file), problem=problem)


def _next_batch(entries: Iterator[Entry]) -> list[Entry]:
    """Takes fewer than usual if their texts are whole books."""
    batch, room, most = [], _CHARACTERS_IN_A_BATCH, batch_rows()
    for entry in entries:
        batch.append(entry)
        if (room := room - len(entry.written)) < 0 or len(batch) == most:
            break
    return batch


class FolderFormat(Format):
    copies_keep_folder = holds_audio = searches_deep = unique_ids = True

    def further_files(self, input: Input, rows: pa.Table) -> list[Array]:
        texts = pc.list_element(rows["cells"], FolderCells._fields.index("file"))
        return [pc.binary_join_element_wise(os.path.join(input.path, ""), texts, "")]

    def batches(self, input: Input, entries: Iterable[Entry]) -> Iterator[Parsed]:
        input.root, entries = input.path, map(_checked, entries)
        shown = os.path.join(input.given, "")
        while batch := _next_batch(entries):
            problems = Problems(input.given)
            endings = {os.path.splitext(route)[1] for each in batch for route in each.companions}
            input.note_uncarried(*(f"the {ending} files" for ending in sorted(endings)))
            for position, entry in enumerate(batch):
                if problem := entry.problem:
                    place = {"position": position, "file": shown + entry.file, "line": entry.line}
                    problems.add(problem.rule, problem.message, **place)
            fields = dict(zip(Entry._fields, zip(*batch, strict=True), strict=True))
            columns = {name: list(fields[name]) for name in _COLUMNS}
            audio, texts = (pa.array(fields[name], pa.string()) for name in ("audio", "file"))
            columns |= {
                "audio": pc.binary_join_element_wise(os.path.join(input.path, ""), audio, ""),
                "file": pc.binary_join_element_wise(shown, texts, ""),
                "cells": [
                    None if each.problem else [each.audio, each.file, each.written, *each.companions]
                    for each in batch
                ],
            }
            yield Parsed(self.rows(len(batch), {"relative": True, **columns}), problems.take())
