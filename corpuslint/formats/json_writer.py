"""Writing JSON Lines back, with the keys and the order that they had."""

import functools
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import (
    RATE_NAMES,
)
from corpuslint.formats.json_records import (
    JsonDialect,
    Record,
    first_key,
)
from corpuslint.formats.json_values import Values, as_dumped, as_objects, as_strings, by_keys
from corpuslint.formats.spans import CHANNEL, are_extracted
from corpuslint.formats.writers.base import FileWriter, as_lines
from corpuslint.schema.arrays import (
    Array,
    Mask,
    flat,
    mask,
    mask_at,
    only,
    present,
    replace_at,
)


class JsonWriter(FileWriter):
    """A line is written as it was read unless something in it must change."""

    _USED: tuple[str, ...] = ("cells", "transcript", "original_transcript", "redeclared", "declared_duration",
             "declared_rate", "duration", "start", "speaker", "split", "audio", "channel",
             "original_audio")  # fmt: skip

    @functools.cached_property
    def dialect(self) -> JsonDialect:
        return self.input.dialect_as(JsonDialect)

    def content(self, rows: pa.Table, files: dict[str, Array] | None = None) -> bytes:
        """`files` are new values for the keys that name files, the audio's first."""
        used = rows.select(self._USED).append_column(
            "path", next(iter(files.values())) if files else self.audio_paths(rows)
        )
        if files and len(files) > 1:
            used = used.append_column("files", pa.StructArray.from_arrays(list(files.values()), list(files)))
        lines = (
            pa.nulls(len(used), pa.string()) if "files" in used.column_names else self.ordinary_lines(used)
        )
        rest = np.flatnonzero(~present(lines))
        return as_lines("", replace_at(lines, rest, list(map(self.line, used.take(rest).to_pylist()))))

    def ordinary_lines(self, rows: pa.Table) -> pa.Array:
        """What `line` gives for the rows that are ordinary, and much sooner. Null for the others."""
        written, lines = flat(pc.list_element(rows["cells"], 0)), pa.nulls(len(rows), pa.string())
        for at, values in by_keys(written):
            own = rows if len(at) == len(rows) else rows.take(at)
            rewritten = self._rewritten(written.take(at), values, own)
            lines = pc.replace_with_mask(lines, mask_at(len(rows), at), rewritten)
        return lines

    def _rewritten(self, lines: pa.Array, values: Values, rows: pa.Table) -> pa.Array:
        record = dict.fromkeys(values)
        audio, text = str(first_key(record, self.dialect.audio)), self.text_key(record)
        ordinary = self.are_ordinary(values, audio, rows)
        if audio == text or text not in values or not ordinary.any():
            return pa.nulls(len(lines), pa.string())
        is_edited, paths = present(rows["original_transcript"]), as_strings(rows["path"])
        ordinary &= ~is_edited | mask(pc.not_equal(rows["transcript"], rows["original_transcript"]))
        added = self.additions(values, rows)
        changes = ordinary & (is_edited | bool(added) | mask(pc.not_equal(paths, as_dumped(values[audio]))))
        if changes.any():
            kept = {key: only(changes & ~(is_edited & (key == text)), each) for key, each in values.items()}
            new = {key: paths if key == audio else as_dumped(each) for key, each in kept.items()}
            new[text] = pc.coalesce(new[text], as_strings(rows["transcript"]))
            lines = pc.if_else(changes, as_objects(new | added), lines)
        return only(ordinary, lines)

    def are_ordinary(self, values: Values, audio: str, rows: pa.Table) -> Mask:
        """The rows in which `changes` has only the path, the text and the `additions`."""
        is_changed = mask(rows["redeclared"]) | are_extracted(rows)
        return mask(pc.starts_with(values[audio], '"')) & present(rows["path"]) & ~is_changed

    def additions(self, values: Values, rows: pa.Table) -> dict[str, pa.Array]:
        return {}

    def line(self, row: Record) -> str:
        record = json.loads(row["cells"][0])
        changes = self.changes(record, row)
        if all(record.get(key) == value for key, value in changes.items()):
            return row["cells"][0]
        return json.dumps(record | changes, ensure_ascii=False)

    def changes(self, record: Record, row: Record) -> Record:
        audio = str(first_key(record, self.dialect.audio))
        is_nested = isinstance(record[audio], dict)
        changes = {audio: record[audio] | {"path": row["path"]} if is_nested else row["path"]}
        changes |= {key: name for key, name in row.get("files", {}).items() if name}
        if row["original_transcript"] is not None:
            changes[self.text_key(record)] = row["transcript"]
        if row["channel"] is not None and row["original_audio"] is not None:
            changes[CHANNEL] = "0" if isinstance(record[CHANNEL], str) else 0
        if row["redeclared"]:
            for key, column in (
                ("duration", "declared_duration"),
                (first_key(record, RATE_NAMES), "declared_rate"),
            ):
                if key and key in record and row[column] is not None:
                    changes[key] = row[column]
        return changes

    def text_key(self, record: Record) -> str:
        names = self.dialect.text
        return str(first_key(record, names) or names[0])
