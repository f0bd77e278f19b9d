"""fairseq's wav2vec manifests: a tsv of paths and samples, with label files that go with it line for line."""

import functools
import itertools
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.paths import files_in, mapped, with_absolute_paths
from corpuslint.formats.reading import SAMPLE_COLUMNS, USUAL_RATE, Input, Parsed, Problems
from corpuslint.formats.tables.delimited import Delimited, DelimitedWriter
from corpuslint.formats.tables.table import Header, TextTable
from corpuslint.formats.textfile import Oddities, TextFile
from corpuslint.formats.writers.base import Destination, Writer, Written, as_lines
from corpuslint.formats.writers.carrying import Values, in_cells
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import (
    Array,
    Mask,
    are_whitespace,
    as_text,
    by_name,
    flat,
    numbers,
    only,
    parse_numbers,
    present,
)
from corpuslint.schema.findings import WARNING
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import is_url
from corpuslint.schema.wording import count
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.text.respelling import spelled

_WORDS, _LETTERS = "wrd", "ltr"
_LABELS = (_WORDS, _LETTERS, "phn", "km")  # the last two are only kept in step
_ROW = re.compile(r"([^\t]+)\t *([0-9]{1,15})\s*")
# A clip that is stored in a zip file is named by its bytes there.
_IN_A_ZIP = r"(?i)^(?P<audio>.*\.zip):(?P<byte_offset>\d{1,15}):(?P<byte_count>\d{1,15})$"
_NAMES_AUDIO = re.compile(f"{AUDIO_FILE}|{_IN_A_ZIP.removeprefix('(?i)')}").search
_SAMPLED_LINES = 50


class _Line(NamedTuple):
    number: int
    text: str
    invalid: str | None


def _lines(file: TextFile) -> Iterator[_Line]:
    for block in file.blocks():
        for number, text in enumerate(block.texts.to_pylist(), block.first):
            yield _Line(number, text, block.invalid.get(number))


def _label_file(path: str, kind: str) -> str:
    return f"{path.removesuffix('.tsv')}.{kind}"


def _kinds_beside(path: str) -> list[str]:
    """Returns the kinds of label file beside a manifest, unless none of them is a transcript."""
    kinds = [kind for kind in _LABELS if path.endswith(".tsv") and files.is_file(_label_file(path, kind))]
    return kinds if {_WORDS, _LETTERS} & set(kinds) else []


def _unspelled(letters: str) -> str:
    return "".join(letters.split()).replace("|", " ").strip()


def _in_zips(written: Array) -> dict[str, Any]:
    paths, *span = pc.extract_regex(flat(written), _IN_A_ZIP).flatten()
    return {"audio": pc.coalesce(paths, written), "byte_offset": span[0], "byte_count": span[1]}


def _with_bytes(paths: Array, rows: pa.Table) -> Array:
    span = (as_text(rows[name]) for name in ("byte_offset", "byte_count"))
    return pc.coalesce(pc.binary_join_element_wise(paths, *span, ":"), paths)


class Fairseq(Format):
    """The `cells` of a row are its lines in the label files, whose kinds are `Input.columns`."""

    name = "fairseq"
    order = 105
    folder_hint = "a folder of fairseq manifests"
    columns = SAMPLE_COLUMNS
    copies_keep_folder = True

    def inputs_in(self, folder: str) -> list[str]:
        names = (name for name in files.listing(folder) if name.endswith(".tsv"))
        return [path for path in files_in(folder, names) if _kinds_beside(path)]

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        if not input.path.endswith(".tsv") or options.text_column:
            return None
        root, *head = (line.strip() for line in candidate.text.head(_SAMPLED_LINES))
        rows = [_ROW.fullmatch(line) for line in head if line]
        if "\t" in root or 2 * sum(bool(row and _NAMES_AUDIO(row[1])) for row in rows) < len(rows):
            return None
        if not (kinds := _kinds_beside(input.path)):
            if not rows or "/" not in root:
                return None
            raise UsageError(f"{input.given} is a fairseq manifest, and has no .wrd or .ltr file beside it.")
        for kind in kinds:
            input.digests[_label_file(input.path, kind)] = files.file_digest(_label_file(input.path, kind))
        root = mapped(pa.array([root and root.rstrip("/") + "/"]), options)[0].as_py()
        roots = [root] if is_url(root) else [root, os.path.join(os.getcwd(), root), os.path.join("..", root)]
        if options.audio_root and is_url(root):  # choosing between them would send requests
            roots = []
        labels = {
            kind: TextFile(_label_file(input.path, kind), _label_file(input.given, kind), options.encoding)
            for kind in kinds
        }
        return with_absolute_paths(self._batches(input, candidate.text, labels), input, options, roots)

    def _batches(self, input: Input, manifest: TextFile, labels: dict[str, TextFile]) -> Iterator[Parsed]:
        problems = Problems(input.given)
        in_step = _in_step(labels, int(_filled(manifest)[1:].sum()), problems)
        # Words and letters can be made from each other. The first column gives the transcript.
        input.columns = [*in_step, *(kind for kind in labels.keys() - in_step if kind in (_WORDS, _LETTERS))]
        if not in_step.keys() & {_WORDS, _LETTERS}:
            in_step, input.columns = {}, list(labels)

        @functools.cache
        def all_words() -> set[int]:
            return {hash(tuple(line.text.split())) for line in _lines(labels[_WORDS])}

        listed = (line for line in itertools.islice(_lines(manifest), 1, None) if line.text.strip())
        records = zip(listed, *map(_lines, in_step.values()), strict=False)
        while batch := list(itertools.islice(records, batch_rows())):
            yield Parsed(self._rows(input, batch, all_words, problems), problems.take())
        yield Parsed(problems=problems.take())
        for file in (manifest, *labels.values()):
            problems, oddities = Problems(file.shown), Oddities()
            if file.bom:
                oddities.add("a byte order mark", 1)
            oddities.report(file, problems, "fairseq")
            yield Parsed(problems=problems.take())

    def _rows(
        self,
        input: Input,
        records: list[tuple[_Line, ...]],
        all_words: Callable[[], set[int]],
        problems: Problems,
    ) -> pa.Table:
        paths, samples, texts, cells = [], [], [], []
        for position, (line, *labels) in enumerate(records):
            row, found = _ROW.fullmatch(line.text), dict(zip(input.columns, labels, strict=False))
            words, letters = found.get(_WORDS), found.get(_LETTERS)
            spelt = _unspelled(letters.text) if letters else ""
            text = words.text if words else letters and spelt
            faults = list(_faults(line, found))
            if words and letters and not faults and spelt.split() != words.text.split():
                message = "Its .ltr line, which fairseq trains on, {}. Make it again."
                if hash(tuple(spelt.split())) in all_words():
                    faults.append(("malformed-row", message.format("spells the .wrd line of another row")))
                else:
                    place = {"position": position, "line": line.number, "found": letters.text[:300]}
                    message = message.format("does not spell its .wrd line")
                    problems.add("malformed-row", message, severity=WARNING, **place)
            for rule, message in faults[:1]:
                problems.add(rule, message, position=position, line=line.number, found=line.text[:300])
            paths.append(row[1].strip() if row and not line.invalid else None)
            samples.append(int(row[2]) if row else np.nan)
            texts.append(text)
            cells.append(None if faults else [_label(kind, found, text or "") for kind in input.columns])
        columns = {"id": paths, "audio": paths, "transcript": texts, "cells": cells}
        columns |= _in_zips(pa.array(paths, pa.string()))
        stated = np.array(samples, float)
        columns |= {"stated_samples": stated, "declared_duration": stated / USUAL_RATE}
        return self.rows(len(records), columns | {"line": [record[0].number for record in records]})

    def file_of(self, input: Input, column: str) -> str:
        return _label_file(input.given, input.columns[0]) if column == "transcript" else input.given

    def lines_of(self, input: Input, rows: pa.Table, column: str) -> Array:
        return pc.subtract(rows["line"], int(column == "transcript"))

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        """The letters only spell the words."""
        skipped = [at for at, kind in enumerate(input.columns) if not at or kind == _LETTERS]
        return in_cells(rows["cells"], input.columns, skipped)

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


class SpeechToText(Delimited):
    """The table of fairseq's speech-to-text models, whose `tgt_text` is a translation beside `src_text`."""

    name = "fairseq-s2t"
    order = 152
    audio_names = ("audio",)
    text_names = ("src_text", "tgt_text")
    read_by_pandas = quoted_by_default = False

    def claims(self, header: Header) -> bool:
        return "n_frames" in header.columns and "tgt_text" in header.columns

    def roots(self) -> tuple[str, ...]:
        return ("", os.getcwd())

    def rows_of(self, table: TextTable, input: Input, problems: Problems) -> pa.Table:
        rows = super().rows_of(table, input, problems)
        rows = self.rows(len(rows), by_name(rows) | _in_zips(rows["audio"]))
        if pc.any(pc.match_substring_regex(rows["audio"], r"\.npy$|:\d+:\d+$")).as_py():
            raise UsageError(
                f"{input.given} names features or ranges of samples, which are not read. Give whole clips,"
                " or a table with start and end in seconds."
            )
        return rows

    def writer(self, destination: Destination) -> Writer:
        return _TableWriter(destination, destination.input.columns)


class _TableWriter(DelimitedWriter):
    starts_at_working_directory = True

    def audio_paths(self, rows: pa.Table) -> Array:
        return _with_bytes(super().audio_paths(rows), rows)

    def cells(self, rows: pa.Table) -> list[Array]:
        """`n_frames` counts samples, or else frames of 10 ms, which no conversion changes."""
        cells, at = super().cells(rows), self.input.columns.index("n_frames")
        counts_samples = parse_numbers(cells[at]) > 1000 * numbers(rows["duration"])
        is_stale = present(Edits.of(rows).audio) & counts_samples
        cells[at] = pc.if_else(is_stale, as_text(rows["samples"]), cells[at])
        return cells


def _filled(file: TextFile) -> Mask:
    """Returns which lines are not blank."""
    return np.concatenate([np.zeros(0, bool), *(~are_whitespace(block.texts) for block in file.blocks())])


def _in_step(labels: dict[str, TextFile], clips: int, problems: Problems) -> dict[str, TextFile]:
    """Returns the files with a line for each clip. Of another, nothing tells where it went wrong."""
    in_step = {}
    for kind, file in labels.items():
        filled = _filled(file)
        lines = len(np.trim_zeros(filled, "b"))
        if clips in (len(filled), lines):
            in_step[kind] = file
            continue
        message = (
            f"It has {count(lines, 'line')} for {count(clips, 'clip')}, so which line belongs to which clip"
            " is unknown, and none was used. Make it again."
        )
        problems.add("stale-metadata", message, file=file.shown, found=str(lines), expected=str(clips))
    return in_step


def _label(kind: str, labels: Mapping[str, _Line], words: str) -> str:
    if kind in labels:
        return labels[kind].text
    return words if kind == _WORDS else spelled(words)


def _faults(line: _Line, labels: Mapping[str, _Line]) -> Iterator[tuple[str, str]]:
    if line.invalid:
        yield "invalid-encoding", line.invalid
    if not _ROW.fullmatch(line.text):
        yield "malformed-row", "It is not a path, a tab and a number of samples."
    if not labels:
        yield "missing-transcript", "No .wrd or .ltr file has a line for each clip, so its text is unknown."
    for kind, label in labels.items():
        if label.invalid:
            yield "invalid-encoding", f"In the .{kind} file: {label.invalid}"


class _Writer(Writer):
    """fairseq opens the root from the working directory."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        staged, root = destination.staged, self.input.root
        self._paths = [staged, *(staged.with_suffix(f".{kind}") for kind in self.input.columns)]
        staged.parent.mkdir(parents=True, exist_ok=True)
        for path in self._paths:
            path.write_bytes(b"")
        is_relative = destination.options.outcome.output_paths == "relative" and not is_url(root)
        staged.write_text(f"{os.path.relpath(root) if is_relative else root}\n", "utf-8")

    def render(self, rows: pa.Table) -> list[bytes]:
        paths, root = flat(rows["audio"]), self.input.root.rstrip("/") + "/"
        names = pc.if_else(
            pc.starts_with(paths, root), pc.binary_replace_slice(paths, 0, len(root.encode()), ""), paths
        )
        edits = Edits.of(rows)
        is_measured = edits.is_restated | present(edits.audio)
        samples = pc.coalesce(only(is_measured, rows["measured_samples"]), rows["stated_samples"])
        letters = [None if each is None else spelled(each) for each in edits.text.to_pylist()]
        edited = {_WORDS: edits.text, _LETTERS: pa.array(letters, pa.string())}
        rendered = [as_lines("\t", _with_bytes(names, rows), as_text(samples))]
        for index, kind in enumerate(self.input.columns):
            old = pc.list_element(rows["cells"], index)
            rendered.append(as_lines("", pc.coalesce(edited.get(kind, old), old)))
        return rendered

    def append(self, rendered: list[bytes]) -> None:
        for path, data in zip(self._paths, rendered, strict=True):
            with path.open("ab") as file:
                file.write(data)

    def close(self) -> Written:
        """The dictionaries go along unchanged, as the order of their lines gives a model's outputs."""
        folder = os.path.dirname(self.input.path)
        for path in files_in(folder, (f"dict.{kind}.txt" for kind in self.input.columns)):
            shutil.copyfile(files.local_copy(path), self.destination.staged.with_name(os.path.basename(path)))
        return Written()
