"""The clean copy of a folder: the kept clips, linked where they can be, each with its text."""

import os
from pathlib import Path

import pyarrow as pa

from corpuslint.formats.json_records import Record
from corpuslint.formats.room import require_room
from corpuslint.formats.routes import routes_in
from corpuslint.formats.tar.changes import audio_name, with_audio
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
        route = audio_name(route, self.destination.reads_flac)
        path = self.destination.staged / route
        if route.lower().endswith(".wav"):
            files.link_or_copy(wav, path)
        else:
            path.unlink(missing_ok=True)  # never write through a link
            path.write_bytes(with_audio(wav, True, route, b"")[1])
        return route

    def close(self) -> Written:
        for route in self.input.dialect["others"]:
            self._link(route)
        for name in self.input.dialect.get("above", ()):
            files.link_or_copy(os.path.join(self.input.folder, name), self.destination.top / name)
        return Written()
