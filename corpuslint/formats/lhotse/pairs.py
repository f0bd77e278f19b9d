"""Supervisions, each with its recording from another file."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.lhotse.hearing import heard_in, require_own_audio
from corpuslint.formats.lhotse.manifests import Manifest
from corpuslint.formats.lhotse.records import Recording, Supervision, decoded
from corpuslint.formats.lhotse.rows import Utterance, parsed, said_in
from corpuslint.formats.reading import Parsed, Problems
from corpuslint.schema.arrays import fill, flat, lists_of, only, present, with_columns
from corpuslint.schema.findings import WARNING


class _Recordings:
    """Holds each as its line of JSON, which is far smaller than the objects made of it."""

    def __init__(self, manifest: Manifest, problems: Problems) -> None:
        self._shown = shown = manifest.file.shown
        self._places: dict[str, int] = {}
        self._lines: list[int] = []
        texts, names = [], []
        for records in manifest.batches():
            texts.append(records.texts.cast(pa.large_string()))
            for line, text in zip(records.lines, records.texts.to_pylist(), strict=True):
                name = None
                try:
                    if line in records.invalid:
                        raise Malformed(records.invalid[line], "invalid-encoding")
                    name = str(decoded(Recording, text, shown, line).id)
                    if (first := self._places.setdefault(name, len(self._lines))) < len(self._lines):
                        message = f"The id {name} is already used at line {self._lines[first]}, which counts."
                        raise Malformed(message, "duplicate-id")
                except Malformed as problem:
                    problems.add(problem.rule, problem.message, line=line, found=text[:300])
                self._lines.append(line)
                names.append(name)
        manifest.report(problems)
        self._texts = flat(pa.chunked_array(texts, pa.large_string()))
        self._names = pa.array(names, pa.string())
        self._is_used = np.zeros(len(self._lines), bool)
        self._at = functools.lru_cache(maxsize=16)(self._decoded)
        self._asked: list[int] = []  # the recording of each utterance that was made

    def _decoded(self, place: int) -> Recording:
        return decoded(Recording, self._texts[place].as_py(), self._shown, self._lines[place])

    def utterance_of(self, supervision: Supervision) -> Utterance:
        if (place := self._places.get(str(supervision.recording_id))) is None:
            message = f"Its recording {supervision.recording_id} is not in {self._shown}. Add it there."
            raise Malformed(message, "missing-audio")
        self._is_used[place] = True
        recording = self._at(place)
        require_own_audio(recording)
        heard = heard_in(recording, supervision.channel, supervision.start, supervision.duration)
        self._asked.append(place)
        return Utterance(said_in(supervision), supervision.duration, heard, recording, [])

    def joined(self, rows: pa.Table) -> pa.Table:
        """The recording becomes the second cell of each row."""
        is_sound = present(rows["cells"])
        places = np.zeros(len(rows), np.intp)
        places[is_sound], self._asked = self._asked, []
        known = pa.array(places, mask=~is_sound)
        cells = lists_of([pc.list_element(rows["cells"], 0), self._texts.take(known).cast(pa.string())])
        return with_columns(rows, {"cells": only(is_sound, cells), "recording_id": self._names.take(known)})

    def report_unused(self, problems: Problems) -> None:
        unused = {
            name: self._lines[place] for name, place in self._places.items() if not self._is_used[place]
        }
        names = pa.array(list(unused), pa.string())
        message = fill(
            "The recording {name} has no supervision, and is left out of the clean copy.", name=names
        )
        problems.add_many(
            "unlisted-audio", len(unused), message, severity=WARNING, line=list(unused.values()), found=names
        )


def read_pair(
    format: Format, supervisions: Manifest, recordings: Manifest, is_shared: bool
) -> Iterator[Parsed]:
    """`is_shared` says that other supervisions use these recordings too."""
    shown = supervisions.file.shown
    problems, about_recordings = Problems(shown), Problems(recordings.file.shown)
    known = _Recordings(recordings, about_recordings)
    for records in supervisions.batches():
        batch = parsed(format, records, Supervision, known.utterance_of, shown)
        yield batch._replace(rows=known.joined(batch.rows))
    supervisions.report(problems)
    if not is_shared:
        known.report_unused(about_recordings)
    yield Parsed(problems=pa.concat_tables([about_recordings.take(), problems.take()]))
