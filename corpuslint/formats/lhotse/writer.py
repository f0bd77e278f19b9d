"""Writing Lhotse's manifests. In a clean copy, a record stays as it was read unless it must change."""

import json
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.commands import Opaque, interpret, mapped_commands, with_source
from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.json_records import Record
from corpuslint.formats.lhotse.manifests import RECORDINGS, ManifestDialect, found_at, stem_of, twin_stem
from corpuslint.formats.lhotse.reader import paired_recordings, records_of
from corpuslint.formats.lhotse.record_edits import USED, edit_pair, edited_cut, file_recording
from corpuslint.formats.lhotse.records import PIPE, SAME_SECONDS, samples_in
from corpuslint.formats.reading import SLACK_SECONDS
from corpuslint.formats.writers.base import Destination, FileWriter, Writer, Written, as_lines
from corpuslint.formats.writers.carrying import carried_records
from corpuslint.formats.writers.edits import Edits
from corpuslint.formats.writers.exporter import Exporter, UniqueIds
from corpuslint.schema.arrays import Array, Mask, flat, mask, numbers, only, present, replace_at, with_columns
from corpuslint.schema.urls import SCHEME, is_url
from corpuslint.schema.wording import count
from corpuslint.storage.files import name_of

_SOURCE, _STORAGE = '"source": "', '"storage_path": "'
_FEATURES = '"features":'
_NEEDS_ESCAPE = r'["\\\x00-\x1f]'
# A layout other than Lhotse's own, a URL, or features whose path has an escape.
_UNUSUAL = r'"(source|storage_path)"(:"|\s|:\s\s)|"type": "url"|"storage_path": "[^"]*\\'


def dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def are_stale(rows: pa.Table) -> Mask:
    """Returns rows whose recording, or whose end, is not what was measured. Lhotse counts on these values."""
    rate, seconds = numbers(rows["sample_rate"]), numbers(rows["recording_duration"])
    declared = np.fmin(numbers(rows["declared_recording_duration"]), numbers(rows["declared_duration"]))
    differs = (
        Edits.of(rows).is_restated
        | (rate != numbers(rows["declared_rate"]))
        | (abs(declared - seconds) > SLACK_SECONDS)
        | (abs(numbers(rows["declared_samples"]) / rate - seconds) > SLACK_SECONDS)
        | (numbers(rows["end"]) > np.fmin(declared, seconds) + SAME_SECONDS)
        | ((numbers(rows["channels"]) > 1) & ~present(rows["channel"]))
    )
    return differs & present(rows["declared_samples"]) & ~np.isnan(seconds)


def edited_rows(rows: pa.Table, also: Mask) -> tuple[np.ndarray, list[Record]]:
    """Returns the positions of the rows whose records must be parsed, and what the edits need of each."""
    stale, edits = are_stale(rows), Edits.of(rows)
    is_fixed = present(edits.text) | present(edits.audio)
    at = np.flatnonzero(also | stale | is_fixed | mask(rows["is_doubted"]))
    return at, rows.append_column("is_stale", pa.array(stale)).select(USED).take(at).to_pylist()


def features_note(lost: int) -> tuple[str, ...]:
    note = f"its copy has no features for {count(lost, 'cut')} whose audio changed. Compute them again."
    return (note,) if lost else ()


def _slots(value: Any) -> Iterator[tuple[Record, str]]:
    """Yields every place in a record that names a file: sources, features, and the like in custom fields."""
    if isinstance(value, dict):
        if isinstance(value.get("source"), str) and value.get("type") in ("file", "url", "command"):
            if not value["source"].startswith(PIPE):
                yield value, "source"
        elif isinstance(value.get("storage_path"), str) and "storage_type" in value:
            yield value, "storage_path"
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, dict | list):
            yield from _slots(each)


class PathMover(Writer):
    """Lhotse opens every path from the working directory, so relative ones become absolute."""

    starts_at_working_directory = True

    def _moved(self, written: list[str]) -> list[str]:
        self.will_look_for_files()
        found = pa.array(found_at(written, self.input, self.destination.options.reading), pa.string())
        paths = self.styled(found, np.zeros(len(written), bool), self.working_directory).to_pylist()
        return [old and new for old, new in zip(written, paths, strict=True)]

    def move_paths(self, records: list[Record]) -> None:
        options, slots, written = self.destination.options.reading, [], []
        for holder, key in _slots(records):
            try:
                is_command = key == "source" and holder["type"] == "command"
                path = interpret(holder[key].strip() + " |").source if is_command else holder[key]
            except Opaque:
                holder[key] = mapped_commands(pa.array([holder[key]]), options)[0].as_py()
                continue
            slots.append((holder, key, is_command))
            written.append(path)
        for (holder, key, is_command), old, path in zip(slots, written, self._moved(written), strict=True):
            if path != old:
                holder[key] = with_source(holder[key].strip() + " |", path)[:-2] if is_command else path
                if key == "source" and not is_command:
                    holder["type"] = "url" if is_url(path) else "file"

    def with_own_paths(self, lines: Array, rows: pa.Table) -> tuple[pa.Array, Mask]:
        """Moves the path of a record with one plain file, without parsing it. The mask has the other rows."""
        lines, paths = flat(lines), pc.fill_null(self.audio_paths(rows), "")
        is_plain = present(rows["audio"]) & ~present(rows["command"]) & ~present(rows["storage"])
        is_plain &= mask(pc.equal(pc.count_substring(lines, _SOURCE), 1))
        is_plain &= ~mask(pc.match_substring_regex(lines, _UNUSUAL))
        is_plain &= ~mask(pc.match_substring_regex(paths, f"{_NEEDS_ESCAPE}|{SCHEME}"))
        moved = _with_values(lines.filter(is_plain), _SOURCE, lambda _: paths.filter(is_plain))
        moved = _with_values(moved, _STORAGE, self._moved_features)
        return pc.replace_with_mask(lines, pa.array(is_plain), moved), ~is_plain

    def _moved_features(self, written: pa.Array) -> pa.Array:
        distinct = pc.dictionary_encode(written)
        escaped = [dumped(path)[1:-1] for path in self._moved(distinct.dictionary.to_pylist())]
        return pa.array(escaped, pa.string()).take(distinct.indices)


def _with_values(lines: pa.Array, key: str, change: Callable[[pa.Array], Array]) -> pa.Array:
    """`change` gets the text from each `key` to the next quote, and returns what takes its place."""
    pieces = pc.split_pattern(lines, key)
    if len(pieces.values) == len(lines):
        return lines
    follows_key = ~np.isin(np.arange(len(pieces.values)), pieces.offsets.to_numpy())
    halves = pc.split_pattern(pieces.values.filter(follows_key), '"', max_splits=1)
    changed = pc.binary_join_element_wise(change(pc.list_element(halves, 0)), pc.list_element(halves, 1), '"')
    values = pc.replace_with_mask(pieces.values, pa.array(follows_key), flat(changed))
    return pc.binary_join(pa.ListArray.from_arrays(pieces.offsets, values), key)


class _ManifestFile(FileWriter):
    """JSON Lines, or one array if the input was."""

    def __init__(self, destination: Destination, is_array: bool) -> None:
        super().__init__(destination, b"[" if is_array else b"")
        self._is_array, self._separator = is_array, b"\n"

    def content(self, lines: Array) -> bytes:
        if self._is_array:
            return as_lines("", lines, pa.repeat(",", len(lines)))[:-2]
        return as_lines("", lines)

    def append(self, rendered: bytes) -> None:
        super().append(self.packed(self._separator) + rendered if self._is_array else rendered)
        self._separator = b",\n"

    def close(self) -> Written:
        if self._is_array:
            super().append(self.packed(b"\n]\n"))
        return Written()


class CutsWriter(PathMover):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._file = _ManifestFile(destination, self.input.dialect_as(ManifestDialect).is_array)
        self._lost_features = 0

    def render(self, rows: pa.Table) -> tuple[bytes, int]:
        lines, names_more = self.with_own_paths(records_of(rows), rows)
        at, edited = edited_rows(rows, names_more)
        old = records_of(rows).take(at).to_pylist()
        cuts = list(map(edited_cut, map(json.loads, old), edited))
        self.move_paths(cuts)
        new = list(map(dumped, cuts))
        lost = sum(_FEATURES in was and _FEATURES not in line for was, line in zip(old, new, strict=True))
        return self._file.render(replace_at(lines, at, new)), lost

    def append(self, rendered: tuple[bytes, int]) -> None:
        self._file.append(rendered[0])
        self._lost_features += rendered[1]

    def close(self) -> Written:
        self._file.close()
        return Written(notes=features_note(self._lost_features))


class _Pairs(NamedTuple):
    supervisions: bytes
    recordings: pa.Array  # one for each supervision
    names: list[str]  # their ids


class PairWriter(PathMover):
    """The recordings that kept supervisions use go into a second file, in the order of their first use."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        dialect, original = self.input.dialect_as(ManifestDialect), self.input.files[0]
        # Named after the supervisions, since several of those may share one file of recordings.
        extension = name_of(original).removeprefix(stem_of(original))
        beside = destination.staged.with_name(twin_stem(destination.staged.name, RECORDINGS) + extension)
        self._recordings_name = beside.name
        self._supervisions = _ManifestFile(destination, dialect.is_array)
        self._recordings = _ManifestFile(
            destination._replace(staged=beside), bool(dialect.recordings_are_array)
        )
        self._written: set[str] = set()

    def render(self, rows: pa.Table) -> _Pairs:
        recordings, names_more = self.with_own_paths(paired_recordings(rows), rows)
        supervisions = records_of(rows)
        names_more |= mask(pc.match_substring_regex(supervisions, '"storage_path"|"sources"'))
        at, edited = edited_rows(rows, names_more)
        records = list(map(json.loads, supervisions.take(at).to_pylist()))
        used = list(
            map(edit_pair, records, map(json.loads, paired_recordings(rows).take(at).to_pylist()), edited)
        )
        self.move_paths([*records, *used])
        names = replace_at(rows["recording_id"], at, [str(each["id"]) for each in used])
        return _Pairs(
            self._supervisions.render(replace_at(supervisions, at, list(map(dumped, records)))),
            replace_at(recordings, at, list(map(dumped, used))),
            names.to_pylist(),
        )

    def append(self, rendered: _Pairs) -> None:
        self._supervisions.append(rendered.supervisions)
        first_uses = []
        for at, name in enumerate(rendered.names):
            if name not in self._written:
                self._written.add(name)
                first_uses.append(at)
        if first_uses:
            self._recordings.append(self._recordings.render(rendered.recordings.take(first_uses)))

    def close(self) -> Written:
        self._recordings.close()
        self._supervisions.close()
        if self._recordings_name == name_of(self.input.files[0]):
            return Written()
        return Written(notes=(f"the recordings of its copy are in {self._recordings_name}.",))


class CutsExporter(Exporter):
    """Makes a cut with one supervision of each row. The ids are only known in `append`."""

    used = (
        "transcript",
        "speaker",
        "split",
        "start",
        "sample_rate",
        "samples",
        "recording_samples",
        "channels",
    )
    starts_at_working_directory = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._file, self._recording_ids = FileWriter(destination), UniqueIds()
        self._recordings: dict[str, str] = {}  # the id of each path
        self._unmeasured = 0

    def render(self, rows: pa.Table) -> pa.Table:
        is_path = mask(pc.match_substring_regex(rows["id"], AUDIO_FILE))
        names = pc.coalesce(rows["explicit_id"], only(~is_path, rows["id"]))
        return with_columns(self.narrowed(rows), {"path": self.audio_paths(rows), "name": names})

    def append(self, rendered: pa.Table) -> None:
        measured = rendered.filter(present(rendered["samples"]))
        self._unmeasured += len(rendered) - len(measured)
        rows = measured.select([*self.used, "path", "name"]).to_pylist()
        lines = "".join(dumped(cut) + "\n" for cut in map(self._cut, rows, carried_records(measured)))
        self._file.append(self._file.packed(lines.encode()))

    def _cut(self, row: Record, others: Record) -> Record:
        path, rate, start = row["path"], row["sample_rate"], max(row["start"] or 0.0, 0.0)
        stem, channels = os.path.splitext(name_of(path))[0], list(range(row["channels"]))
        if path not in self._recordings:
            self._recordings[path] = self._recording_ids.take(stem)
        # Of a damaged recording, only the part up to this span is known to be sound.
        samples = row["recording_samples"] or samples_in(start, rate) + row["samples"]
        recording = file_recording(self._recordings[path], path, rate, samples, channels)
        recording["sources"][0]["type"] = "url" if is_url(path) else "file"
        name, channel = self.ids.take(row["name"] or stem), channels if channels[1:] else 0
        span = {"duration": row["samples"] / rate, "channel": channel}
        supervision = {"id": name, "recording_id": recording["id"], "start": 0.0, **span}
        supervision["text"] = row["transcript"] or ""
        supervision |= {"speaker": row["speaker"]} if row["speaker"] else {}
        supervision |= {
            key: others.pop(key) for key in ("language", "gender") if isinstance(others.get(key), str)
        }
        cut = {"id": name, "start": start, **span, "supervisions": [supervision], "recording": recording}
        if custom := ({"split": row["split"]} if row["split"] else {}) | others:
            cut["custom"] = custom
        return cut | {"type": "MultiCut" if channels[1:] else "MonoCut"}

    def close(self) -> Written:
        if not self._unmeasured:
            return Written()
        note = (
            f"the copy lacks {count(self._unmeasured, 'row')}, as Lhotse needs the rate and length of each."
            " --depth header measures them."
        )
        return Written(False, (note,))
