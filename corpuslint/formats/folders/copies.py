"""The clean copy of a folder: the kept clips, each with its text."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.folders.filelists import FileLists
from corpuslint.formats.folders.tree import stem_of
from corpuslint.formats.json_records import Record
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import with_role
from corpuslint.formats.tar.changes import audio_name
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.clips import as_flac
from corpuslint.formats.writers.edits import EDITS, Edit, Edits
from corpuslint.schema.arrays import present
from corpuslint.storage import files


class _Names:
    """Those of converted clips. None takes the place or the text of another file, in any letter case."""

    def __init__(self, routes: list[str], clips: list[str]) -> None:
        self._taken = set(map(str.casefold, routes))
        self._stems = Counter(stem_of(route).casefold() for route in set(clips))
        self._given: dict[str, tuple[str, str]] = {}

    def of(self, audio: str, text: str, reads_flac: bool) -> tuple[str, str]:
        """The new routes of a clip and its text. Loaders look for a FLAC file by that name."""
        if audio not in self._given:
            wished = audio_name(audio, reads_flac)
            choices = [(audio, text)] if wished == audio else self._choices(audio, text, wished)
            self._given[audio] = names = next(
                pair
                for pair in choices
                if all(name in (audio, text) or name.casefold() not in self._taken for name in pair)
            )
            self._taken.update(map(str.casefold, names))
        return self._given[audio]

    def _choices(self, audio: str, text: str, wished: str) -> Iterator[tuple[str, str]]:
        is_named_in_full = text.startswith(audio)  # a.mp3.txt
        ending = text.removeprefix(audio if is_named_in_full else stem_of(audio))
        if self._stems[stem_of(audio).casefold()] == 1:
            yield wished, wished + ending if is_named_in_full else text
        for stem in itertools.chain([audio], (f"{audio}-{number}" for number in itertools.count(2))):
            if not self._stems[stem.casefold()]:
                yield f"{stem}.wav", stem + ending


class FolderWriter(Writer):
    """It writes only to routes that a listing of the input gave, never to a name out of a file."""

    used: tuple[str, ...] = ("id", "cells", "transcript", EDITS)

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kept: list[pa.Table] = []

    def write_text(self, path: Path, row: Record) -> None:
        raise NotImplementedError

    def rewritten(self, companion: str, row: Record) -> bytes | None:
        """What the copy of that file holds, if a fix has made its content untrue."""
        return None

    def render(self, rows: pa.Table) -> pa.Table:
        return rows.select([*self.used, "split"])

    def append(self, rendered: pa.Table) -> None:
        self._kept.append(rendered)

    def close(self) -> Written:
        staged, input = self.destination.staged, self.input
        sources = {f"{staged}/{route}": os.path.join(input.path, route) for route in input.dialect["others"]}
        for name in input.dialect.get("above", ()):
            sources[str(self.destination.top / name)] = os.path.join(input.folder, name)
        flacs: dict[Path, str] = {}
        clips: dict[str, str] = {}
        contents: dict[str, bytes | None] = {}
        for row, audio, text in self._rows():
            clips[row["cells"][0]] = audio
            if (wav := Edit.of(row).audio) is None:
                sources[f"{staged}/{audio}"] = os.path.join(input.path, audio)
            elif audio.lower().endswith(".wav"):
                sources[f"{staged}/{audio}"] = wav
            else:
                flacs[staged / audio] = wav
            sources |= {f"{staged}/{route}": os.path.join(input.path, route) for route in row["cells"][3:]}
            if wav:
                contents |= {route: self.rewritten(route, row) for route in row["cells"][3:]}
            # Before anything is linked, so that no text is written through a link.
            (staged / text).parent.mkdir(parents=True, exist_ok=True)
            self.write_text(staged / text, row)
        for path, wav in flacs.items():
            path.write_bytes(as_flac(wav))
        for route, content in (contents | self._lists(clips)).items():
            if content is not None:
                (staged / route).parent.mkdir(parents=True, exist_ok=True)
                (staged / route).write_bytes(content)
                del sources[f"{staged}/{route}"]
        self.destination.place({to: path for to, path in sources.items() if files.is_file(path)})
        folder = self._folder_for_training()
        return Written(for_training=folder, has_splits_apart=bool(folder))

    def _lists(self, clips: dict[str, str]) -> dict[str, bytes | None]:
        folder, others = self.input.path, self.input.dialect["others"]
        if not (routes := [route for route in others if files.is_file(os.path.join(folder, route))]):
            return {}
        lists = FileLists(folder, clips)
        return {route: lists.filtered(route) for route in routes}

    def _rows(self) -> Iterator[tuple[Record, str, str]]:
        """Each with the routes that its clip and its text get."""
        names = self._names() if any(present(Edits.of(rows).audio).any() for rows in self._kept) else None
        for row in (row for rows in self._kept for row in rows.to_pylist()):
            audio, text = row["cells"][:2]
            if names and Edit.of(row).audio:
                audio, text = names.of(audio, text, self.destination.reads_flac)
            yield row, audio, text

    def _names(self) -> _Names:
        cells = [each for rows in self._kept for each in rows["cells"].to_pylist()]
        routes = [route for audio, text, _, *companions in cells for route in (audio, text, *companions)]
        return _Names([*routes, *self.input.dialect["others"]], [each[0] for each in cells])

    def _folder_for_training(self) -> str:
        """That of the training split, if the others lie outside it."""
        if not (self.input.roles_by_split and self._kept):
            return ""
        kept = pa.concat_tables(self._kept)
        routes, trains = pc.list_element(kept["cells"], 0), with_role(self.input, kept["split"], TRAIN)
        if not trains.any():
            return ""
        folder = os.path.commonpath(list(set(map(os.path.dirname, routes.filter(trains).to_pylist()))))
        # The split's own folder, so that its speakers stay folders even if there is only one.
        while (above := os.path.dirname(folder)) and self._is_for_training(above, routes.filter(~trains)):
            folder = above
        return f"{self.input.name}/{folder}" if self._is_for_training(folder, routes.filter(~trains)) else ""

    @staticmethod
    def _is_for_training(folder: str, others: pa.Array) -> bool:
        return bool(folder) and not pc.any(pc.starts_with(others, f"{folder}/")).as_py()
