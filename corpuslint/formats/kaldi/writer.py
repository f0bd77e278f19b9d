"""Writing a data dir that Kaldi's validator accepts."""

import os
import re
import shlex
import shutil
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.audio.effects import refusal
from corpuslint.formats.commands import extension, split_offset, with_source
from corpuslint.formats.kaldi.datadir import CARRIED
from corpuslint.formats.kaldi.entries import (
    ARCHIVES,
    SegmentsDialect,
    cmvn_faults,
    last_end,
    overshoots,
    segment_field,
    table_values,
)
from corpuslint.formats.kaldi.tables import RECORDING, SPEAKER, first_descent, keyed_by, split_first
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, Writer, Written, as_lines, seconds_as_text
from corpuslint.formats.writers.carrying import carried_texts
from corpuslint.formats.writers.edits import Edits
from corpuslint.formats.writers.exporter import Exporter
from corpuslint.schema.arrays import (
    Array,
    as_text,
    fill,
    flat,
    holds_any,
    integers,
    map_where,
    mask,
    numbers,
    only,
    present,
    replace_at,
)
from corpuslint.schema.effects import Opens
from corpuslint.schema.keys import keys
from corpuslint.schema.rows import batch_rows

_FEATURE_TABLES = ("feats.scp", "cmvn.scp", "vad.scp", "utt2num_frames")
_MAKERS = {"feats.scp": "steps/make_mfcc.sh", "cmvn.scp": "steps/compute_cmvn_stats.sh"}
_NO_LINE_LIMIT = 1 << 30


def _as_wav_entry(paths: Array) -> pa.Array:
    """A file name that Kaldi would take for a command or an offset is read through `cat`."""
    if mask(pc.starts_with(paths, "/")).all() and not holds_any(paths, "|: \t\r\n"):
        return flat(paths)
    odd = mask(pc.match_substring_regex(paths, r"\||:\d+$|^[\s~-]|\s$"))
    return map_where(paths, odd, _unambiguous)


def _unambiguous(path: str) -> str:
    path = path if path.startswith("/") else f"./{path}"
    return f"cat {shlex.quote(path)} |" if re.search(r"\||:\d+$|\s$", path) else path


def _channel_command(
    value: str,
    channel: int,
    container: str | None,
    codec: str | None,
    quirks: int | None,
    soundfile_share: float | None,
) -> str:
    """Makes a wav.scp value give one channel. What sox cannot read goes through another program first."""
    is_command, in_archive = value.endswith("|"), split_offset(value)[0] != value
    before, source = (f"{value} ", "-") if is_command else ("", shlex.quote(value))
    may_be_joined = container in ("flac", "ogg") and 0 < (soundfile_share or 0) < 1

    def reads(program: str) -> bool:
        step = Opens(program, "wav" if is_command else extension(value))
        return container is None or not refusal(step, container, codec, quirks or 0, may_be_joined)

    remix = f"-t wav - remix {channel + 1} |"
    if reads("sox") and not in_archive:
        return f"{before}sox {'-t wav -' if is_command else source} {remix}"
    reader = (
        f"wav-copy {source} -" if in_archive or reads("wav-copy") else f"ffmpeg -v error -i {source} -f wav -"
    )
    return f"{before}{reader} | sox -t wav - {remix}"


def _known_ends(rows: pa.Table) -> np.ndarray:
    latest = last_end(numbers(rows["start"]), numbers(rows["recording_duration"]))
    known = np.fmin(numbers(rows["end"]), latest)
    return np.where(np.isfinite(known), known, numbers(rows["declared_recording_duration"]))


class _Why(Enum):
    """Why a table is left out. Where several reasons hold, the first is given."""

    AUDIO_CHANGED = "--fix changed the audio"
    UNUSABLE = "some of its entries are unusable"
    INCOMPLETE = "it lacks a valid line for some of what is kept"
    STALE = "it no longer matches the features"


class _Lines(NamedTuple):
    """One batch's part of one table."""

    first_id: str
    last_id: str
    is_sorted: bool
    first_line: bytes  # the batch before may have written it already, for the same recording or speaker
    other_lines: bytes


class _Rendered(NamedTuple):
    rows: int
    open_ends: int
    tables: dict[str, _Lines]
    left_out: set[tuple[str, _Why]]


def _lines(ids: pa.Array, values: pa.Array) -> _Lines:
    fresh = np.concatenate(([False], mask(pc.not_equal(ids[1:], ids[:-1]))))
    others = (ids[1:], values[1:]) if fresh[1:].all() else (ids.filter(fresh), values.filter(fresh))
    first = as_lines(" ", ids[:1], values[:1])
    return _Lines(ids[0].as_py(), ids[-1].as_py(), first_descent(ids) is None, first, as_lines(" ", *others))


class KaldiWriter(Writer):
    """Appends each batch to every table. Sorting, and leaving out what is incomplete, wait for the end."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._target = destination.staged
        self._last_ids: dict[str, str] = {}
        self._unsorted: set[str] = set()
        self._left_out: set[tuple[str, _Why]] = set()
        self._rows = self._open_ends = 0
        self._target.mkdir(parents=True)
        if not destination.is_export and {"segments", "wav.scp"} <= set(self.input.columns):
            self.cannot_express = ()

    def audio_paths(self, rows: pa.Table) -> Array:
        relative = mask(rows["relative"]) & ~present(Edits.of(rows).audio)
        return self.styled(rows["audio"], relative, self.input.root)

    def render(self, rows: pa.Table) -> _Rendered:
        edits = Edits.of(rows)
        ids, recordings, values = self.tables(rows)
        left_out = {(name, _Why.INCOMPLETE) for name, column in values.items() if column.null_count}
        # A segment whose end was clipped keeps its features: Kaldi clipped it alike.
        if (present(edits.audio) | edits.is_recut).any():
            left_out |= {(name, _Why.AUDIO_CHANGED) for name in _FEATURE_TABLES if name in values}
        if "cmvn.scp" in values and np.any(cmvn_faults(rows, numbers(rows["feature_columns"]))):
            left_out.add(("cmvn.scp", _Why.UNUSABLE))
        keyed = {RECORDING: recordings, SPEAKER: values["utt2spk"]}
        tables = {
            name: _lines(flat(keyed.get(str(keyed_by(name)), ids)), flat(column))
            for name, column in values.items()
            if not column.null_count
        }
        has_segments = "segments" in values and not self.destination.is_export
        open_ends = int(np.isnan(_known_ends(rows)).sum()) if has_segments else 0
        return _Rendered(len(rows), open_ends, tables, left_out)

    def append(self, rendered: _Rendered) -> None:
        self._rows += rendered.rows
        self._open_ends += rendered.open_ends
        self._left_out |= rendered.left_out
        for name, lines in rendered.tables.items():
            self._append(name, lines)

    def tables(self, rows: pa.Table) -> tuple[Array, Array, dict[str, Array]]:
        """Returns each row's utterance id, its recording id, and its value in every table."""
        values = {name: table_values(self.input, rows, name) for name in self.input.columns}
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
        self._move_archives(rows, values)
        return rows["id"], recordings, values

    def _wav_entries(self, rows: pa.Table) -> pa.Array:
        is_command, paths = present(rows["command"]), flat(self.audio_paths(rows))
        files = _as_wav_entry(only(~is_command, paths))
        if not is_command.any():
            return files
        pairs = zip(rows["command"].to_pylist(), paths.to_pylist(), strict=True)
        commands = [with_source(command, path) if command and path else command for command, path in pairs]
        return pc.coalesce(pa.array(commands, pa.string()), files)

    def _settle_segments(self, rows: pa.Table, values: dict[str, Array]) -> Array:
        fields = pc.ascii_split_whitespace(values["segments"])
        recordings, start, end = (segment_field(fields, index) for index in range(3))
        edits = Edits.of(rows)
        start = pc.coalesce(seconds_as_text(numbers(edits.start)), start)
        measured_end = ~present(rows["end"]) | edits.is_restated
        if self.destination.options.fixing.fix:  # even by less than the rounding that gets no finding
            measured_end |= overshoots(numbers(rows["end"]), numbers(rows["recording_duration"]))
        if measured_end.any():
            known = _known_ends(rows)
            end = pc.if_else(measured_end & ~np.isnan(known), seconds_as_text(known), end)
        recordings = self._settle_channels(rows, values, recordings)
        values["segments"] = pc.binary_join_element_wise(recordings, start, end, " ")
        return recordings

    def _settle_channels(self, rows: pa.Table, values: dict[str, Array], recordings: Array) -> Array:
        """Gives each channel that a segment names a recording of its own, and returns the new ids."""
        channel = integers(rows["channel"], -1)
        at = np.flatnonzero((channel >= 0) & (integers(rows["channels"]) != 1))
        sources = rows.select(["channel", "container", "codec", "quirks", "soundfile_share"]).take(at)
        pairs = zip(values["wav.scp"].take(at).to_pylist(), sources.to_pylist(), strict=True)
        commands = [_channel_command(value, **source) for value, source in pairs]
        values["wav.scp"] = replace_at(values["wav.scp"], at, commands)
        # Converted channels are mono files already, but each still needs an id of its own.
        if not len(at := np.union1d(at, np.flatnonzero(present(Edits.of(rows).channel)))):
            return recordings
        if (stated := values.get("reco2file_and_channel")) is not None:
            files, _ = split_first(pc.fill_null(stated.take(at), "?"))
            named = [
                f"{file} {'AB'[n]}" if n < 2 and file != "?" else None
                for file, n in zip(files.to_pylist(), channel[at], strict=True)
            ]
            values["reco2file_and_channel"] = replace_at(stated, at, named)
        mark = self.input.dialect_as(SegmentsDialect).channel_mark
        ids = fill("{id}{mark}{n}", id=recordings.take(at), mark=mark, n=channel[at])
        return replace_at(recordings, at, ids.to_pylist())

    def _settle_derived(self, rows: pa.Table, values: dict[str, Array]) -> None:
        """A measured value replaces one that is absent, invalid or wrong."""
        edits, span = Edits.of(rows), numbers(rows["end"]) - numbers(rows["start"])
        duration = np.where(present(rows["duration"]) & ~edits.is_recut, numbers(rows["duration"]), span)
        for name, declared, measured, tolerance in (
            ("utt2dur", "declared_duration", duration, 0.03),
            ("reco2dur", "declared_recording_duration", numbers(rows["recording_duration"]), 0.03),
            ("utt2num_frames", "declared_frames", numbers(rows["feature_rows"]), 0),
        ):
            if name in values:
                agrees = np.abs(numbers(rows[declared]) - measured) <= tolerance
                stale = (measured > 0) & (edits.is_restated | ~agrees)
                if name == "reco2dur" and "segments" in values:  # no segment may end after it
                    stale |= overshoots(measured, numbers(rows[declared]) + 1e-9)
                if stale.any():
                    values[name] = pc.if_else(stale, seconds_as_text(measured), values[name])

    def _move_archives(self, rows: pa.Table, values: dict[str, Array]) -> None:
        options, root = self.destination.options, self.input.root
        if not options.reading.map_path and options.outcome.output_paths == "keep":
            return
        for name, attachment in ARCHIVES.items():
            if name in values:
                paths = rows[attachment.request["path"]]
                paths = self.styled(paths, mask(pc.starts_with(paths, root + "/")), root)
                moved = pc.replace_substring_regex(
                    values[name], r"^.*?((?::\d+)?(?:\[[^\[\]]*\])?)$", r"\1", max_replacements=1
                )
                values[name] = pc.coalesce(pc.binary_join_element_wise(flat(paths), moved, ""), values[name])

    def _append(self, name: str, lines: _Lines) -> None:
        previous = self._last_ids.get(name, "")
        if not lines.is_sorted or lines.first_id < previous:
            self._unsorted.add(name)
        self._last_ids[name] = lines.last_id
        with (self._target / name).open("ab") as file:
            file.writelines([lines.first_line if lines.first_id != previous else b"", lines.other_lines])

    def close(self) -> Written:
        if not self._rows:
            shutil.rmtree(self._target)
            return Written(usable=False, notes=("no utterance is left, so no clean dir is written.",))
        lost_features = self._rows < self.input.rows or any(name == "feats.scp" for name, _ in self._left_out)
        if "cmvn.scp" in self._last_ids and lost_features:
            self._left_out.add(("cmvn.scp", _Why.STALE))
        left_out: dict[str, _Why] = {}
        for name, why in sorted(self._left_out, key=lambda pair: (list(_Why).index(pair[1]), pair[0])):
            left_out.setdefault(name, why)
            (self._target / name).unlink(missing_ok=True)
        for name in self._unsorted - left_out.keys():
            self._sort(name)
        self._write_spk2utt()
        self._carry_settings()
        gappy = [each.source for each in self.destination.carried if left_out.pop(f"utt2{each.name}", None)]
        notes = [self._note(name, why.value) for name, why in left_out.items()]
        if gappy:
            notes.append(f"the copy lacks {', '.join(gappy)}, as a Kaldi table needs a value in every row.")
        if self._open_ends:
            notes.append(
                f"{self._open_ends:,} segments still end at -1, as their recordings were not measured."
                " Kaldi's tools take that; its validator does not."
            )
        return Written(notes=tuple(notes))

    def _note(self, name: str, why: str) -> str:
        shown = os.path.join(self.destination.final_folder, self._target.name)
        remedy = f" Run {_MAKERS[name]} {shlex.quote(shown)}" if name in _MAKERS else ""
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
        for start in range(0, len(order), batch_rows()):
            at = order.slice(start, batch_rows())
            self._append(name, _lines(ids.take(at), values.take(at)))

    def _write_spk2utt(self) -> None:
        utterances, speakers = self._read_back("utt2spk")
        assert first_descent(speakers) is None, "the reader rejects every row of a dir with this conflict"
        starts = np.flatnonzero(np.concatenate(([True], mask(pc.not_equal(speakers[1:], speakers[:-1])))))
        grouped = pa.ListArray.from_arrays(np.append(starts, len(speakers)).astype(np.int32), utterances)
        lines = as_lines(" ", speakers.take(starts), pc.binary_join(grouped, " "))
        (self._target / "spk2utt").write_bytes(lines)

    def _carry_settings(self) -> None:
        if self.destination.is_export and not self.destination.is_merged:
            return
        for name in () if self.destination.is_export else CARRIED:
            original = Path(self.input.path, name)
            for file in sorted(original.rglob("*")) if original.is_dir() else [original]:
                self._copy(file, self._target / file.relative_to(self.input.path))
        # The recipe's own settings go along, so that the copy is judged alike wherever it lies.
        if self.input.recipe and (config := self.input.recipe.file):
            self._copy(Path(config), self._target / "conf" / Path(config).name)
        elif self.destination.is_merged and (rate := self.destination.options.trainer.sample_rate):
            (self._target / "conf").mkdir()
            (self._target / "conf/mfcc.conf").write_text(f"--sample-frequency={rate}\n")

    @staticmethod
    def _copy(file: Path, target: Path) -> None:
        if file.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


class KaldiExporter(Exporter, KaldiWriter):
    """Makes up ids whose order agrees with their speakers': the dash sorts before all else in them.

    Each holds its row's id in an export, or else its number in the report, so they are unique across inputs.
    """

    def audio_paths(self, rows: pa.Table) -> Array:
        # Its recipe dir is unknown, so only the working directory can stand in.
        return self.styled(rows["audio"], np.zeros(len(rows), bool), self.working_directory)

    def tables(self, rows: pa.Table) -> tuple[Array, Array, dict[str, Array]]:
        def plain(text: Array) -> Array:
            return pc.replace_substring_regex(text, r"[\x00-\-/\x7f\p{Z}\p{C}]", "_")

        stems = plain(pc.replace_substring_regex(rows["audio"], r"^.*/|\.[^./]*$", ""))
        own = fill("{stem}_{row}", stem=stems, row=pc.ascii_lpad(as_text(rows["row"]), 8, "0"))
        own = plain(rows["explicit_id"]) if self.destination.is_merged else own
        speakers = pc.coalesce(plain(rows["speaker"]), own)
        ids = pc.coalesce(pc.binary_join_element_wise(plain(rows["speaker"]), own, "-"), own)
        values = {
            "utt2spk": speakers,
            "text": pc.replace_substring_regex(pc.fill_null(rows["transcript"], ""), r"[\r\n]", " "),
            "wav.scp": _as_wav_entry(self.audio_paths(rows)),
            "utt2dur": seconds_as_text(numbers(rows["duration"])),
        }
        for name, column in carried_texts(rows).items():
            text = pc.utf8_trim_whitespace(pc.replace_substring_regex(column, r"[\p{Cc}\p{Zl}\p{Zp}]+", " "))
            values[f"utt2{name}"] = only(mask(pc.not_equal(text, "")), text)
        if not any(input.has_spans for input in self.destination.sources):
            return ids, ids, values
        digits = pc.utf8_slice_codeunits(as_text(keys(rows["audio"])), -10)
        recordings = fill("{stem}_{digits}", stem=stems, digits=digits)
        start = np.nan_to_num(numbers(rows["start"]))
        end = np.where(present(rows["duration"]), start + numbers(rows["duration"]), numbers(rows["end"]))
        recording = numbers(rows["recording_duration"])
        end = np.where(overshoots(end, recording), last_end(start, recording), end)
        values["segments"] = pc.binary_join_element_wise(
            recordings, seconds_as_text(start), pc.fill_null(seconds_as_text(end), "-1"), " "
        )
        return ids, recordings, values
