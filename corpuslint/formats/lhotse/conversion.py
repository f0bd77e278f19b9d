"""--to lhotse: a cut with one supervision for each row of any other format."""

import os
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.json_records import Record
from corpuslint.formats.lhotse.copies import dumped
from corpuslint.formats.lhotse.edits import file_recording
from corpuslint.formats.lhotse.records import samples_in
from corpuslint.formats.writers.base import Destination, FileWriter, Writer, Written
from corpuslint.formats.writers.carrying import OTHERS, carried_records
from corpuslint.schema.arrays import mask, only, present
from corpuslint.schema.urls import is_url
from corpuslint.schema.wording import count
from corpuslint.storage.files import name_of

_USED = ["transcript", "speaker", "split", "start", "sample_rate", "samples", "recording_samples", "channels"]


class _Names:
    """Hands out each name once, with a number after it from the second time on."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def unique(self, wish: str) -> str:
        name = wish
        while name in self._uses:
            self._uses[wish] += 1
            name = f"{wish}-{self._uses[wish]}"
        self._uses[name] += 1
        return name


class ConvertingWriter(Writer):
    """The ids depend on the rows before, so the lines are only made in `append`."""

    starts_at_working_directory = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._file = FileWriter(destination)
        self._cut_names, self._recording_names = _Names(), _Names()
        self._recordings: dict[str, str] = {}  # the id of each path
        self._unmeasured = 0

    def render(self, rows: pa.Table) -> pa.Table:
        paths = self.styled(rows["audio"], np.zeros(len(rows), bool), self.working_directory)
        is_path = mask(pc.match_substring_regex(rows["id"], AUDIO_FILE))
        names = pc.coalesce(rows["explicit_id"], only(~is_path, rows["id"]))
        used = rows.select([*_USED, *[OTHERS] * bool(self.destination.carried)])
        return used.append_column("path", paths).append_column("name", names)

    def append(self, rendered: pa.Table) -> None:
        measured = rendered.filter(present(rendered["samples"]))
        self._unmeasured += len(rendered) - len(measured)
        rows = zip(
            measured.select([*_USED, "path", "name"]).to_pylist(), carried_records(measured), strict=True
        )
        lines = "".join(dumped(self._cut(row, others)) + "\n" for row, others in rows)
        self._file.append(self._file.packed(lines.encode()))

    def _cut(self, row: Record, others: Record) -> Record:
        path, rate, start = row["path"], row["sample_rate"], max(row["start"] or 0.0, 0.0)
        stem, channels = os.path.splitext(name_of(path))[0], list(range(row["channels"]))
        if path not in self._recordings:
            self._recordings[path] = self._recording_names.unique(stem)
        # Of a damaged recording, only the part up to this span is known to be sound.
        samples = row["recording_samples"] or samples_in(start, rate) + row["samples"]
        recording = file_recording(self._recordings[path], path, rate, samples, channels)
        recording["sources"][0]["type"] = "url" if is_url(path) else "file"
        name, channel = self._cut_names.unique(row["name"] or stem), channels if channels[1:] else 0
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
