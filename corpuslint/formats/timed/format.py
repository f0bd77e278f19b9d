"""The formats of timed text, as one file or a folder. Their clean copy is a CSV of spans."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.fields import TIMED_FILE, timed_form
from corpuslint.formats.folders.reader import is_audio, legible
from corpuslint.formats.folders.sidecar import partners_in
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.paths import routes_in, spread
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.roles import split_folders
from corpuslint.formats.sniffing import head_of
from corpuslint.formats.tables.delimited import CsvDialect, DelimitedWriter
from corpuslint.formats.timed.cues import Cue
from corpuslint.formats.timed.reader import PARSERS, Reader, Row, Text, stem_of
from corpuslint.formats.timed.recordings import (
    Recordings,
    is_recording,
    name_of,
    recordings_near,
    shorter_names,
)
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import Array, as_text, is_blank, lists_of, only
from corpuslint.schema.rows import batch_rows
from corpuslint.settings.options import Reading
from corpuslint.storage import files

# How each form starts, for a file whose name does not tell.
_OPENINGS = {
    "vtt": r"WEBVTT\b",
    "srt": r"\d+\s+\d+:\d+:\d+[.,]\d+ *-->",
    "textgrid": r'File type = "ooTextFile[^"]*"\s+(Object class = )?"TextGrid"',
    "elan": r"(<\?xml[^>]*>\s*)?<ANNOTATION_DOCUMENT\b",
    "stm": r"(;;.*\s+)*+[^\s,|{]+ [AB12] \S+ +\d+\.\d+ +\d+\.\d+ ",
}
_WHERE_STATED = ("speaker", "language", "channel", "split")  # the copy's further columns
_PLAIN = ("txt", "lab")
_FILES_SAMPLED = 8


def _forms_of(routes: list[str]) -> dict[str, str | None]:
    return {route: timed_form(route) for route in filter(TIMED_FILE.search, routes)}


def form_of_folder(folder: str, routes: list[str], wanted: str | None = None) -> str | None:
    """Returns the commonest. Beside clips that have a text each, a TextGrid is an aligner's output."""
    if not (forms := _forms_of(routes)):
        return None
    counts = Counter(forms.values())
    pairs = [(stem, audio) for stem, audio, text in partners_in(routes) if audio and text]
    if wanted in counts or (pairs and wanted in _PLAIN):
        return wanted
    plain = {os.path.basename(stem) for stem, audio in pairs if is_audio(audio)}  # a video is no clip
    # Whisper writes both, and its plain text is that of the whole recording.
    subtitles = [route for route, form in forms.items() if plain and form in ("srt", "vtt")]
    if _have_several_cues([os.path.join(folder, route) for route in subtitles]):
        subtitled = {name_of(name) for route in subtitles for name in shorter_names(stem_of(route))}
        plain = {name for name in plain if name_of(name) not in subtitled}
    names = {stem for stem in map(stem_of, forms) if plain.isdisjoint(shorter_names(stem))}
    return max(PARSERS, key=counts.__getitem__) if len(names) > len(plain) else None


def _have_several_cues(paths: list[str]) -> bool:
    sample = list(filter(files.is_file, spread(paths, _FILES_SAMPLED)))
    return 2 * sum(head_of(path).count("-->") > 1 for path in sample) > len(sample)


def _form_of(input: Input, candidate: Candidate, options: Reading) -> str | None:
    if not files.is_file(input.path):
        has_any = candidate.of_routes(_forms_of)  # each form asks
        return form_of_folder(input.path, candidate.routes, options.text_column) if has_any else None
    by_content = (form for form, opening in _OPENINGS.items() if re.match(opening, candidate.head))
    return next(by_content, timed_form(files.name_of(input.path)))


class TimedText(Format):
    """A row's `cells` hold the path of its text. `Input.columns` are those of the copy."""

    order = 98
    copy_suffix = ".csv"
    copies_keep_folder = searches_deep = pairs_files = read_by_pandas = True

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if input.files or _form_of(input, candidate, options) != self.name:
            return None
        if candidate.routes:
            input.root = input.path
            paths = [os.path.join(input.path, route) for route in candidate.routes]
            forms = {path: form for path in paths if (form := timed_form(path))}
            if any(map(all, partners_in(candidate.routes))):
                input.notes.append(
                    f"{input.given}: read the timed texts. --text-column txt reads the plain ones."
                )
            if not (options.audio_root or any(map(is_recording, paths))):
                paths = recordings_near(input.root)
        else:
            forms = {input.path: self.name}
            paths = [] if options.audio_root else recordings_near(input.root, stem_of(input.path))
        if options.audio_root:
            input.root = files.resolved_folder(options.audio_root)
            paths = [os.path.join(input.root, route) for route in routes_in(input.root)]
        input.has_spans, input.columns = True, ["path", "start", "end", "text"]
        reader = Reader(input, options, Recordings(paths, set(map(os.path.dirname, forms))))
        return self._batches(input, reader, forms)

    def _batches(self, input: Input, reader: Reader, forms: dict[str, str]) -> Iterator[Parsed]:
        routes = {path: path[len(input.path) + 1 :] for path in forms}
        depth, names = split_folders(list(routes.values()))
        splits = {
            path: names.get("".join(route.split("/")[:-1][depth : depth + 1]))
            for path, route in routes.items()
        }
        rows, root = map(_with_legible_names, reader.rows(forms)), os.path.join(input.root, "")
        while batch := list(itertools.islice(rows, batch_rows())):
            cues, texts, _ = zip(*batch, strict=True)
            shown = {text.path: input.shown(text.path) for text in set(texts)}
            languages = {text: text.language for text in set(texts)}
            for position, (cue, text, _) in enumerate(batch):
                if cue.problem:
                    place = {"position": position, "file": shown[text.path], "line": cue.line}
                    reader.problems.add(cue.problem.rule, cue.problem.message, **place)
            is_valid = np.array([cue.problem is None for cue in cues])
            columns = {
                name: list(map(attrgetter(name), cues))
                for name in ("line", "start", "end", "speaker", "channel")
            }
            columns |= {
                "id": [(row.audio or row.text.path).removeprefix(root) for row in batch],
                # A cue that has lost its times does not stand for the whole recording.
                "audio": [
                    None if cue.line and None in (cue.start, cue.end) else audio for cue, _, audio in batch
                ],
                "transcript": [cue.text for cue in cues],
                "language": list(map(languages.get, texts)),
                "split": [splits.get(text.path) for text in texts],
                "file": [shown[text.path] for text in texts],
                "cells": only(is_valid, lists_of([pa.array([text.path for text in texts])])),
            }
            table = self.rows(len(batch), {"relative": True, **columns})
            input.columns[4:] = [
                name for name in _WHERE_STATED if name in input.columns or not is_blank(table[name])
            ]
            yield Parsed(table, reader.problems.take())

    def further_files(self, input: Input, rows: pa.Table) -> list[Array]:
        return [pc.list_element(rows["cells"], 0)]

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        return {"language": rows["language"]} if "language" in input.columns else {}

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination, destination.input.columns, CsvDialect())


def _with_legible_names(row: Row) -> Row:
    if (names := f"{row.text.path}{row.audio}").isascii() or legible(names) == names:
        return row
    problem = Malformed("Its name is not valid UTF-8. Rename the file.", "invalid-encoding")
    return Row(Cue(row.cue.line, problem=problem), Text(legible(row.text.path), ""), None)


class _Writer(DelimitedWriter):
    cannot_express = ()

    def cells(self, rows: pa.Table) -> list[Array]:
        edits = Edits.of(rows)
        cells = {"path": self.audio_paths(rows), "text": rows["transcript"]}
        for name in ("start", "end", "channel"):
            cells[name] = as_text(pc.coalesce(getattr(edits, name).cast(rows[name].type), rows[name]))
        return [cells[name] if name in cells else rows[name] for name in self.input.columns]


class Srt(TimedText):
    name = "srt"
    folder_hint = "a folder of timed text (SRT, WebVTT, TextGrid, ELAN or STM)"

    def inputs_in(self, folder: str) -> Sequence[str]:
        """It answers for all the forms."""
        return [folder] if form_of_folder(folder, routes_in(folder)) else []


class WebVtt(TimedText):
    name = "vtt"


class TextGrid(TimedText):
    name = "textgrid"


class Elan(TimedText):
    name = "elan"


class Stm(TimedText):
    name = "stm"
