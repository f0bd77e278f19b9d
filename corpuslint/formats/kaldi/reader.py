"""Reading a data dir into batches of utterances, with the recipe dir in which its paths start."""

import math
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Format
from corpuslint.formats.commands import mapped_commands, shell_locations
from corpuslint.formats.kaldi.datadir import DataDir
from corpuslint.formats.kaldi.entries import (
    ARCHIVES,
    SegmentsDialect,
    archive_entries,
    segment_entries,
    wav_entries,
)
from corpuslint.formats.kaldi.tables import is_not_one_word
from corpuslint.formats.paths import choose_root, is_relative, mapped, resolved
from corpuslint.formats.reading import Input, Parsed, Problems, Recipe
from corpuslint.schema.arrays import Mask, fill, integers, lists_of, mask, only, parse_numbers, present
from corpuslint.schema.findings import ERROR
from corpuslint.schema.rows import batch_rows
from corpuslint.settings.options import Reading

_ROOT_SAMPLES = 200
_CONFIGS = ("mfcc.conf", "fbank.conf")
_OPTION = re.compile(r"^\s*--([\w-]+)(?:=([^\s#]*))?", re.MULTILINE)


def _config_in(folder: str) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, "conf", name) for name in _CONFIGS)), None)


def _choose_recipe_dir(input: Input, paths: pa.Array, options: Reading) -> None:
    ancestors = [str(folder) for folder in Path(input.path).parents]
    candidates = [*filter(None, [options.audio_root]), os.getcwd(), *ancestors, input.path]
    if is_relative(paths).any():
        input.root = choose_root(paths, candidates)
        input.notes.append(f"{input.given}: relative paths start at {input.root}.")
    else:
        nearest = candidates[: len(candidates) - len(ancestors) + 2]
        input.root = os.path.realpath(next(filter(_config_in, nearest), candidates[0]))


def _recipe_of(input: Input) -> Recipe:
    if (path := _config_in(input.path) or _config_in(input.root)) is None:
        return Recipe()
    text = Path(path).read_text("utf-8-sig", "replace")
    found = {name.replace("_", "-"): value for name, value in _OPTION.findall(text)}

    def number(name: str, least: float) -> float:
        try:
            value = float(found[name])
        except ValueError:
            value = math.nan
        if not least <= value <= 768_000:
            raise UsageError(f"{path}: --{name} must be a number of at least {least:g}, not '{found[name]}'.")
        return value

    def is_on(name: str) -> bool:
        return found.get(name, "false").lower() in ("", "true", "t", "1")

    audio: dict[str, Any] = {}
    frames: dict[str, Any] = {}
    if "sample-frequency" in found:
        audio["sample_rate"] = round(number("sample-frequency", 1000))
    if ways := [way for way in ("down", "up") if is_on(f"allow-{way}sample")]:
        audio["resample"] = "always" if len(ways) == 2 else ways[0]
    if "snip-edges" in found:
        frames["edges"] = "snip" if is_on("snip-edges") else "round"
    for name, key in (("frame-length", "window_ms"), ("frame-shift", "hop_ms")):
        if name in found:
            frames[key] = number(name, 1)
    return Recipe(path, {"audio": audio, "frames": frames})


def read_data_dir(format: Format, input: Input, options: Reading) -> Iterator[Parsed]:
    problems = Problems(input.given)
    data = DataDir(input, options, problems)
    input.columns = list(data.positions)
    input.has_spans = "segments" in data.tables
    if input.has_spans:
        input.note_dialect(SegmentsDialect(_channel_mark(data)))
    _choose_recipe_dir(input, mapped(_sampled_paths(data), options, backslashes=False), options)
    input.recipe = _recipe_of(input)
    if data.conflict and options.to not in (None, "kaldi"):  # the copy has no such order to keep
        message, line = data.conflict
        problems.add("speaker-order", message, file=data.tables["utt2spk"].file, line=line)
        data.conflict = None
    whole_file = problems.take()
    for start in range(0, len(data.ids), batch_rows()):
        yield _Utterances(data, input, options, start).parsed(format)
    for start in range(0, len(whole_file), batch_rows()):
        yield Parsed(problems=whole_file.slice(start, batch_rows()))


def _channel_mark(data: DataDir) -> str:
    """Returns what goes between a recording's id and its channel, such that no id has it already."""
    mark = "-ch"
    while mask(pc.match_substring_regex(data.recordings, rf"{mark}\d+$")).any():
        mark += "_"
    return mark


def _sampled_paths(data: DataDir) -> pa.Array:
    def sample(name: str) -> pa.Array:
        values = data.tables[name].values if name in data.tables else pa.array([], pa.string())
        return values.take(np.arange(0, len(values), max(len(values) // _ROOT_SAMPLES, 1)))

    audio = wav_entries(sample("wav.scp"), lambda *_: None)["audio"]
    return pa.concat_arrays([audio, archive_entries(sample("feats.scp"))[0]])


class _Utterances:
    """Builds one batch of rows from a data dir."""

    def __init__(self, data: DataDir, input: Input, options: Reading, start: int) -> None:
        self._data, self._input, self._options = data, input, options
        self._ids = data.ids.slice(start, batch_rows())
        self._span = (start, len(self._ids))
        self._problems = Problems(input.given)
        self._rejected = np.zeros(len(self._ids), bool)

    def _values(self, name: str) -> pa.Array:
        return self._data.values(name, *self._span)

    def _lines(self, name: str) -> pa.Array:
        return self._data.lines(name, *self._span)

    def _complain(self, table: str, rule: str, rows: Mask, message: Any, severity: str = ERROR) -> None:
        """Adds a finding at each of these rows' lines in the table."""
        if len(at := np.flatnonzero(rows)):
            self._problems.add_many(
                rule,
                len(at),
                message if isinstance(message, str) else message.take(at),
                position=at,
                severity=severity,
                file=self._data.tables[table].file,
                line=self._lines(table).take(at),
                found=pc.utf8_slice_codeunits(self._values(table).take(at), 0, 300),
            )
            self._rejected[at] |= severity == ERROR

    def parsed(self, format: Format) -> Parsed:
        data = self._data
        self._check_lines()
        fields = self._audio() | self._features()
        self._check_presence()
        if data.conflict:
            at = np.flatnonzero(~self._rejected)
            message, line = data.conflict
            self._problems.add_many(
                "speaker-order", len(at), message, position=at, file=data.tables["utt2spk"].file, line=line
            )
            self._rejected[at] = True
        names = self._input.columns
        # The transcript has a column of its own, so its cell is null.
        cells = [self._values("" if name == "text" and name in data.essential else name) for name in names]
        fields |= {
            "line": self._lines("text"),
            "id": self._ids,
            "speaker": self._values("utt2spk"),
            "language": self._languages(),
            "transcript": self._values("text") if "text" in data.essential else None,
            "declared_duration": parse_numbers(self._values("utt2dur")),
            "declared_recording_duration": parse_numbers(self._values("reco2dur")),
            "declared_frames": parse_numbers(self._values("utt2num_frames")),
            "cells": only(~self._rejected, lists_of(cells)),
            "cell_lines": lists_of([self._lines(name) for name in names]),
        }
        return Parsed(format.rows(len(self._ids), fields), self._problems.take())

    def _languages(self) -> pa.Array | None:
        name = next((each for each in ("utt2lang", "spk2lang") if each in self._data.positions), None)
        return None if name is None else self._values(name)

    def _check_lines(self) -> None:
        for name in self._data.essential:
            if invalid := self._data.tables[name].invalid:
                reasons = pa.array(map(invalid.get, integers(self._lines(name)).tolist()), pa.string())
                self._complain(name, "invalid-encoding", present(reasons) & ~self._rejected, reasons)
        if "utt2spk" in self._data.tables:
            message = "The line must have two fields: the utterance and its speaker."
            self._complain("utt2spk", "invalid-table", is_not_one_word(self._values("utt2spk")), message)
            control = mask(pc.match_substring_regex(self._ids, r"[\x00-\x1f\x7f]"))
            message = "The id holds a control character, which aborts Kaldi's job. Rename it."
            self._complain("utt2spk", "invalid-table", control, message)

    def _check_presence(self) -> None:
        """Gives an utterance one finding, however many tables lack it, where it does appear."""
        data = self._data
        has = {name: present(self._lines(name)) for name in data.essential}
        if "segments" in has and "wav.scp" in has:
            unknown = has["segments"] & ~has.pop("wav.scp") & ~self._rejected
            recordings = data.recordings.slice(*self._span)
            if unknown.any():
                message = fill("Its recording {id} is not in wav.scp. Add it there.", id=recordings)
                self._complain("segments", "unmatched-id", unknown, message)
        lacks = {name: ~rows for name, rows in has.items()}
        lacks |= dict.fromkeys(data.absent, np.ones(len(self._ids), bool))
        unmatched = np.logical_or.reduce(list(lacks.values())) & ~self._rejected
        if not unmatched.any():
            return
        tables = pc.binary_join_element_wise(
            *(pc.if_else(rows, f"{name}, ", "") for name, rows in lacks.items()), ""
        )
        message = fill(
            "{id} has no line in {tables}. Add it, or train on the clean dir.",
            id=self._ids,
            tables=pc.ascii_rtrim(tables, ", "),
        )
        for name, rows in has.items():
            self._complain(name, "unmatched-id", unmatched & rows, message)
            unmatched &= ~rows

    def _audio(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        values = self._values("wav.scp")
        if "segments" in self._data.tables:
            fields, broken = segment_entries(self._values("segments"), partial(self._complain, "segments"))
            values = only(~broken, values)
        if "wav.scp" not in self._data.tables:
            return fields
        if invalid := self._data.tables["wav.scp"].invalid:
            values = only(~np.isin(integers(self._lines("wav.scp")), list(invalid)), values)
        fields |= wav_entries(values, partial(self._complain, "wav.scp"))
        opaque = mapped_commands(only(~present(fields["audio"]), fields["command"]), self._options)
        fields["command"] = pc.coalesce(opaque, fields["command"])
        fields |= self._to_run(opaque)
        fields["audio"], fields["relative"] = self._resolved(fields["audio"])
        return fields

    def _features(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for table, attachment in ARCHIVES.items():
            if table in self._data.positions:
                values, names = self._values(table), attachment.request
                paths, fields[names["byte_offset"]], ranges = archive_entries(values)
                fields[names["path"]] = self._resolved(paths)[0]
                fields |= {names["part"]: ranges} if "part" in names else {}
                fields |= self._to_run(only(~present(paths), values), f"{attachment.name}_")
        return fields

    def _resolved(self, paths: pa.Array) -> tuple[pa.Array, Mask]:
        return resolved(mapped(paths, self._options, backslashes=False), self._input.root)

    def _to_run(self, commands: pa.Array, prefix: str = "") -> dict[str, pa.Array]:
        """This is the only place where a manifest's text can become something to execute."""
        return shell_locations(commands, self._input.root, prefix) if self._options.run_commands else {}
