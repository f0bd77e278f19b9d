"""Writing a data dir that Kaldi's validator accepts."""

import itertools
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Source, Writer, Written, holds_any, write_lines
from corpuslint.formats.kaldi.commands import split_offset, with_source
from corpuslint.formats.kaldi.datadir import CARRIED
from corpuslint.formats.kaldi.entries import segment_field
from corpuslint.formats.kaldi.tables import RECORDING, SPEAKER, first_descent, keyed_by, split_first
from corpuslint.formats.textfile import TextFile
from corpuslint.model.arrays import (
    Array,
    as_text,
    fill,
    flat,
    integers,
    keys,
    map_where,
    mask,
    nullable,
    numbers,
    only,
    present,
    replace_at,
)
from corpuslint.model.schema import BATCH_ROWS

_FEATURE_TABLES = ("feats.scp", "cmvn.scp", "vad.scp", "utt2num_frames")
_MAKERS = {"feats.scp": "steps/make_mfcc.sh", "cmvn.scp": "steps/compute_cmvn_stats.sh"}
_NO_LINE_LIMIT = 1 << 30


def _seconds(values: np.ndarray) -> pa.Array:
    return as_text(nullable(np.round(values, 6), pa.float64()))


def _as_wav_entry(paths: Array) -> pa.Array:
    """A file name that Kaldi would take for a command or an offset is read through `cat`."""
    if mask(pc.starts_with(paths, "/")).all() and not holds_any(paths, "|: \t\r\n"):
        return flat(paths)
    odd = mask(pc.match_substring_regex(paths, r"\||:\d+$|^[\s~-]|\s$"))
    return map_where(paths, odd, _unambiguous)


def _unambiguous(path: str) -> str:
    path = path if path.startswith("/") else f"./{path}"
    return f"cat {shlex.quote(path)} |" if re.search(r"\||:\d+$|\s$", path) else path


def _channel_command(value: str, channel: int) -> str:
    remix = f"-t wav - remix {channel + 1} |"
    if value.endswith("|"):
        return f"{value} sox -t wav - {remix}"
    if split_offset(value)[0] != value:
        return f"wav-copy {shlex.quote(value)} - | sox -t wav - {remix}"
    return f"sox {shlex.quote(value)} {remix}"


class KaldiWriter(Writer):
    """Appends each batch to every table. Sorting, and leaving out what is incomplete, wait for the end."""

    def __init__(self, source: Source, target: Path, final_folder: str) -> None:
        self._source, self._target = source, target
        self._shown = os.path.join(final_folder, target.name)
        self._last_ids: dict[str, str] = {}
        self._unsorted: set[str] = set()
        self._left_out: dict[str, str] = {}
        self._rows = self._open_ends = 0
        target.mkdir(parents=True)

    def add(self, rows: pa.Table) -> None:
        if not len(rows):
            return
        self._rows += len(rows)
        ids, recordings, values = self.tables(rows)
        for name, column in values.items():
            if name in self._left_out:
                continue
            if column.null_count:
                self._left_out[name] = "it lacks a valid line for some of what is kept"
                continue
            kind = keyed_by(name)
            self._append(
                name,
                flat({RECORDING: recordings, SPEAKER: values["utt2spk"]}.get(str(kind), ids)),
                flat(column),
            )

    def tables(self, rows: pa.Table) -> tuple[Array, Array, dict[str, Array]]:
        """Each row's utterance id, its recording id, and its value in every table."""
        values = {
            name: flat(pc.list_element(rows["cells"], index))
            for index, name in enumerate(self._source.columns)
        }
        recordings = rows["id"]
        if "text" in values:
            values["text"] = pc.coalesce(rows["transcript"], values["text"])
        if "wav.scp" in values:
            values["wav.scp"] = self._wav_entries(rows)
            if "segments" in values:
                recordings = self._settle_segments(rows, values)
        else:
            values.pop("segments", None)
        self._settle_derived(rows, values)
        self._settle_features(rows, values)
        return rows["id"], recordings, values

    def _wav_entries(self, rows: pa.Table) -> pa.Array:
        at = np.flatnonzero(present(rows["command"]))
        pairs = zip(rows["command"].take(at).to_pylist(), rows["path"].take(at).to_pylist(), strict=True)
        commands = [with_source(command, path) if path else command for command, path in pairs]
        return replace_at(_as_wav_entry(only(~present(rows["command"]), rows["path"])), at, commands)

    def _settle_segments(self, rows: pa.Table, values: dict[str, Array]) -> Array:
        fields = pc.ascii_split_whitespace(values["segments"])
        recordings, start, end = (segment_field(fields, index) for index in range(3))
        measured_end = ~present(rows["end"]) | mask(rows["redeclared"])
        if measured_end.any():
            known = np.fmin(numbers(rows["end"]), numbers(rows["recording_duration"]))
            known = np.where(np.isfinite(known), known, numbers(rows["declared_recording_duration"]))
            end = pc.if_else(measured_end & ~np.isnan(known), _seconds(known), end)
            self._open_ends += int((np.isnan(known) & ~present(rows["end"])).sum())
        channel = integers(rows["channel"], -1)
        at = np.flatnonzero((channel >= 0) & (integers(rows["channels"]) != 1))
        if len(at):
            pairs = zip(values["wav.scp"].take(at).to_pylist(), channel[at].tolist(), strict=True)
            values["wav.scp"] = replace_at(
                values["wav.scp"], at, list(itertools.starmap(_channel_command, pairs))
            )
        # Converted channels are mono files already, but each still needs an id of its own.
        at = np.union1d(at, np.flatnonzero((channel >= 0) & present(rows["original_audio"])))
        if len(at):
            recordings = replace_at(
                recordings,
                at,
                fill(
                    "{id}{mark}{n}",
                    id=recordings.take(at),
                    mark=self._source.dialect["channel_mark"],
                    n=channel[at],
                ).to_pylist(),
            )
            if "reco2file_and_channel" in values:
                files = split_first(pc.fill_null(values["reco2file_and_channel"].take(at), "?"))[
                    0
                ].to_pylist()
                named = [
                    f"{file} {'AB'[n]}" if n < 2 and file != "?" else None
                    for file, n in zip(files, channel[at], strict=True)
                ]
                values["reco2file_and_channel"] = replace_at(values["reco2file_and_channel"], at, named)
        values["segments"] = pc.binary_join_element_wise(recordings, start, end, " ")
        return recordings

    def _settle_derived(self, rows: pa.Table, values: dict[str, Array]) -> None:
        """A measured value replaces one that is absent, invalid or wrong."""
        span = numbers(rows["end"]) - numbers(rows["start"])
        duration = np.where(present(rows["duration"]), numbers(rows["duration"]), span)
        for name, declared, measured, tolerance in (
            ("utt2dur", "declared_duration", duration, 0.03),
            ("reco2dur", "declared_recording_duration", numbers(rows["recording_duration"]), 0.03),
            ("utt2num_frames", "declared_frames", numbers(rows["feature_rows"]), 0),
        ):
            if name in values:
                stale = (measured > 0) & (
                    mask(rows["redeclared"]) | ~(np.abs(numbers(rows[declared]) - measured) <= tolerance)
                )
                values[name] = (
                    pc.if_else(stale, _seconds(measured), values[name]) if stale.any() else values[name]
                )

    def _settle_features(self, rows: pa.Table, values: dict[str, Array]) -> None:
        for name, column in (("feats.scp", "features"), ("cmvn.scp", "cmvn")):
            if name in values and f"{column}_path" in rows.column_names:
                moved = pc.replace_substring_regex(
                    values[name], r"^.*?((?::\d+)?(?:\[[^\[\]]*\])?)$", r"\1", max_replacements=1
                )
                values[name] = pc.coalesce(
                    pc.binary_join_element_wise(flat(rows[f"{column}_path"]), moved, ""), values[name]
                )
        # A segment whose end was clipped keeps its features: Kaldi clipped it alike.
        if present(rows["original_audio"]).any():
            self._left_out |= {name: "--fix changed the audio" for name in _FEATURE_TABLES if name in values}
        elif "cmvn.scp" in values and mask(rows["cmvn_faulty"]).any():
            self._left_out["cmvn.scp"] = "some of its entries are unusable"

    def _append(self, name: str, ids: pa.Array, values: pa.Array) -> None:
        previous = pa.concat_arrays([pa.array([self._last_ids.get(name, "")]), ids[:-1]])
        if mask(pc.less(ids, previous)).any():
            self._unsorted.add(name)
        fresh = mask(pc.not_equal(ids, previous))
        self._last_ids[name] = ids[-1].as_py()
        if not fresh.all():
            ids, values = ids.filter(fresh), values.filter(fresh)
        with (self._target / name).open("ab") as file:
            write_lines(file, " ", ids, values)

    def close(self) -> Written:
        if not self._rows:
            shutil.rmtree(self._target)
            return Written(usable=False, notes=("no utterance is left, so no clean dir is written.",))
        if "cmvn.scp" in self._last_ids and (self._rows < self._source.rows or "feats.scp" in self._left_out):
            self._left_out.setdefault("cmvn.scp", "it no longer matches the features")
        for name in self._left_out:
            (self._target / name).unlink(missing_ok=True)
        for name in self._unsorted - self._left_out.keys():
            self._sort(name)
        self._write_spk2utt()
        self._carry_settings()
        notes = [self._note(name, why) for name, why in self._left_out.items()]
        if self._open_ends:
            notes.append(
                f"{self._open_ends:,} segments still end at -1, as their recordings were not measured."
                " Kaldi's tools take that; its validator does not."
            )
        return Written(notes=tuple(notes))

    def _note(self, name: str, why: str) -> str:
        remedy = f" Run {_MAKERS[name]} {shlex.quote(self._shown)}" if name in _MAKERS else ""
        return f"the clean dir has no {name}: {why}.{remedy}"

    def _read_back(self, name: str) -> tuple[pa.Array, pa.Array]:
        file = TextFile(str(self._target / name), name, max_line=_NO_LINE_LIMIT)
        pairs = [split_first(block.texts) for block in file.blocks()]
        return pa.concat_arrays([ids for ids, _ in pairs]), pa.concat_arrays([values for _, values in pairs])

    def _sort(self, name: str) -> None:
        ids, values = self._read_back(name)
        order = pc.sort_indices(ids)
        (self._target / name).unlink()
        del self._last_ids[name]
        for start in range(0, len(order), BATCH_ROWS):
            at = order.slice(start, BATCH_ROWS)
            self._append(name, ids.take(at), values.take(at))

    def _write_spk2utt(self) -> None:
        utterances, speakers = self._read_back("utt2spk")
        assert first_descent(speakers) is None, "the reader rejects every row of a dir with this conflict"
        starts = np.flatnonzero(np.concatenate(([True], mask(pc.not_equal(speakers[1:], speakers[:-1])))))
        grouped = pa.ListArray.from_arrays(np.append(starts, len(speakers)).astype(np.int32), utterances)
        with (self._target / "spk2utt").open("wb") as file:
            write_lines(file, " ", speakers.take(starts), pc.binary_join(grouped, " "))

    def _carry_settings(self) -> None:
        if self._source.format != "kaldi":
            return
        for name in CARRIED:
            original = Path(self._source.path, name)
            for file in sorted(original.rglob("*")) if original.is_dir() else [original]:
                self._copy(file, self._target / file.relative_to(self._source.path))
        # The recipe's own settings go along, so that the copy is judged alike wherever it lies.
        if config := self._source.recipe.get("file"):
            self._copy(Path(config), self._target / "conf" / Path(config).name)

    @staticmethod
    def _copy(file: Path, target: Path) -> None:
        if file.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


class ConvertingWriter(KaldiWriter):
    """Makes up ids whose order agrees with their speakers': the dash sorts before all else in them."""

    def tables(self, rows: pa.Table) -> tuple[Array, Array, dict[str, Array]]:
        def plain(text: Array) -> Array:
            return pc.replace_substring_regex(text, r"[\x00-\-/\x7f\p{Z}\p{C}]", "_")

        stems = plain(pc.replace_substring_regex(rows["audio"], r"^.*/|\.[^./]*$", ""))
        own = fill("{stem}_{row}", stem=stems, row=pc.ascii_lpad(as_text(rows["row"]), 8, "0"))
        speakers = pc.coalesce(plain(rows["speaker"]), own)
        ids = pc.coalesce(pc.binary_join_element_wise(plain(rows["speaker"]), own, "-"), own)
        values = {
            "utt2spk": speakers,
            "text": pc.replace_substring_regex(pc.fill_null(rows["transcript"], ""), r"[\r\n]", " "),
            "wav.scp": _as_wav_entry(rows["path"]),
            "utt2dur": _seconds(numbers(rows["duration"])),
        }
        if not self._source.has_spans:
            return ids, ids, values
        recordings = fill(
            "{stem}_{key}", stem=stems, key=pc.utf8_slice_codeunits(as_text(keys(rows["audio"])), -10)
        )
        start = np.nan_to_num(numbers(rows["start"]))
        end = np.where(present(rows["duration"]), start + numbers(rows["duration"]), numbers(rows["end"]))
        values["segments"] = pc.binary_join_element_wise(
            recordings, _seconds(start), pc.fill_null(_seconds(end), "-1"), " "
        )
        return ids, recordings, values
