"""The clean copy of a folder: the kept clips, linked where they can be, each with its text."""

import io
import os
from fnmatch import fnmatch
from pathlib import Path

import pyarrow as pa
import soundfile

from corpuslint.formats.folders.tree import routes_in, stem_of
from corpuslint.formats.json_records import Record
from corpuslint.formats.room import require_room
from corpuslint.formats.writing import Destination, Writer, Written
from corpuslint.sources import files

_USED = ["id", "cells", "audio", "original_audio", "transcript", "original_transcript"]


class FolderWriter(Writer):
    """It writes only to routes that a listing of the input gave, never to a name out of a file."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        destination.staged.mkdir(parents=True, exist_ok=True)
        if not files.can_link(self.input.path, destination.staged):
            paths = (os.path.join(self.input.path, route) for route in routes_in(self.input.path))
            require_room(sum(map(files.size_of, filter(files.is_file, paths))), destination.staged)

    def write_text(self, path: Path, row: Record) -> None:
        raise NotImplementedError

    def render(self, rows: pa.Table) -> pa.Table:
        return rows.select(_USED)

    def append(self, rendered: pa.Table) -> None:
        for row in rendered.to_pylist():
            audio, text, _, *companions = row["cells"]
            (self.destination.staged / text).parent.mkdir(parents=True, exist_ok=True)
            if row["original_audio"] is None:
                self._link(audio)
            else:
                placed = self._place_converted(row["audio"], audio)
                text = placed + text.removeprefix(audio) if text.startswith(audio) else text  # a.mp3.txt
            self.write_text(self.destination.staged / text, row)
            for route in companions:
                self._link(route)

    def _link(self, route: str) -> None:
        if files.is_file(source := os.path.join(self.input.path, route)):
            files.link_or_copy(source, os.path.join(self.destination.staged, route))

    def _place_converted(self, wav: str, route: str) -> str:
        """A FLAC file stays one where the trainer reads that, since loaders look for it by its name."""
        reads_flac = any(fnmatch("flac/pcm_s16", each) for each in self.destination.audio_formats)
        if route.lower().endswith(".flac") and reads_flac:
            soundfile.write(flac := io.BytesIO(), *soundfile.read(wav, dtype="int16"), format="FLAC")
            (path := self.destination.staged / route).unlink(missing_ok=True)  # never write through a link
            path.write_bytes(flac.getvalue())
            return route
        route = route if route.lower().endswith(".wav") else f"{stem_of(route)}.wav"
        files.link_or_copy(wav, self.destination.staged / route)
        return route

    def close(self) -> Written:
        for route in self.input.dialect["others"]:
            self._link(route)
        for name in self.input.dialect.get("above", ()):
            files.link_or_copy(os.path.join(self.input.folder, name), self.destination.top / name)
        return Written()
