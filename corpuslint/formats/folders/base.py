"""What the formats of folders share: how a clip with its text becomes a row."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.folders.tree import legible
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.schema.arrays import Array
from corpuslint.schema.rows import batch_rows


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


def _checked(entry: Entry) -> Entry:
    names = (entry.audio or "") + entry.file
    if legible(names) == names:
        return entry
    problem = Malformed("Its name is not valid UTF-8. Rename the file.", "invalid-encoding")
    return Entry(legible(entry.id), None, legible(entry.file), problem=problem)


class FolderFormat(Format):
    copies_keep_folder = holds_audio = searches_deep = unique_ids = True

    def further_files(self, input: Input, rows: pa.Table) -> list[Array]:
        texts = pc.list_element(rows["cells"], 1)
        return [pc.binary_join_element_wise(os.path.join(input.path, ""), texts, "")]

    def batches(self, input: Input, entries: Iterable[Entry]) -> Iterator[Parsed]:
        """The `cells` of a row are the routes of its audio and its text, that text, and its companions."""
        input.root, entries = input.path, map(_checked, entries)
        shown = os.path.join(input.given, "")
        while batch := list(itertools.islice(entries, batch_rows())):
            problems = Problems(input.given)
            endings = {os.path.splitext(route)[1] for each in batch for route in each.companions}
            input.note_uncarried(*(f"the {ending} files" for ending in sorted(endings)))
            for position, entry in enumerate(batch):
                if problem := entry.problem:
                    place = {"position": position, "file": shown + entry.file, "line": entry.line}
                    problems.add(problem.rule, problem.message, **place)
            columns = {
                name: [getattr(entry, name) for entry in batch]
                for name in ("id", "line", "transcript", "explicit_id", "speaker", "split")
            }
            audio = pa.array([entry.audio for entry in batch], pa.string())
            columns |= {
                "audio": pc.binary_join_element_wise(os.path.join(input.path, ""), audio, ""),
                "file": [shown + entry.file for entry in batch],
                "cells": [
                    None if each.problem else [each.audio, each.file, each.written, *each.companions]
                    for each in batch
                ],
            }
            yield Parsed(self.rows(len(batch), {"relative": True, **columns}), problems.take())
