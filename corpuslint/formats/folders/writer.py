"""The clean copy of a folder: the kept clips, each with its text, and the lists that lie beside them."""

import functools
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.folders.reader import FolderCells, OtherFiles, folders_above, is_audio, stem_of
from corpuslint.formats.json_records import Record
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import with_role
from corpuslint.formats.textfile import MAX_RECORD_BYTES
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.edits import EDITS, Edit, Edits, converted_bytes, converted_name
from corpuslint.schema.arrays import flat, only, present
from corpuslint.storage import files

_SEPARATOR = re.compile(r'[\t,;|"\r\n\ufeff]')
# A bare number may be a speaker, and a bare word an entry of a lexicon.
_ID = re.compile(r"(?=.*\d)(?=.*\D)[\w./-]+")


class _Index:
    """Clips by the ends of their paths, since thousands of speakers may each have a 1.wav."""

    def __init__(self, clips: Iterable[str], with_extensions: bool) -> None:
        self._clips = list(clips)
        self._whole: dict[str, int] = {}
        self._ends: dict[tuple[str, str], int] = {}  # a bare name stands under each folder above it
        for position, clip in enumerate(self._clips):
            own = clip if with_extensions else stem_of(clip)
            *ends, name = _ends_of(own)
            self._whole.setdefault(own, position)
            for key in [*(("", end) for end in ends), *((folder, name) for folder in folders_above(own))]:
                self._ends.setdefault(key, position)

    def find(self, path: str, folder: str) -> str | None:
        """Lists start their paths at any folder, so it is enough that one path ends as the other does."""
        if "/" in path:
            found = [self._ends.get(("", path)), *map(self._whole.get, _ends_of(path))]
        else:
            found = [self._ends.get((folder, path))]
        positions = [each for each in found if each is not None]
        return self._clips[min(positions)] if positions else None


def _ends_of(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[start:]) for start in range(len(names))]


class _FileLists:
    """Lists that lie beside the clips and name one on each line, such as LibriTTS's trans.tsv."""

    def __init__(self, folder: str, kept: dict[str, str]) -> None:
        """`kept` has the new route of each kept clip by its old one."""
        self._folder, self._kept = folder, kept
        self._index = functools.cache(functools.partial(_Index, kept))  # most folders have no list

    def filtered(self, route: str) -> bytes | None:
        """Returns the lines of the kept clips. None if the file is no list of them."""
        with files.open_file(os.path.join(self._folder, route), in_order=True) as file:
            lines = iter(lambda: file.readline(MAX_RECORD_BYTES), b"")
            kept = self._lines((each.decode(errors="surrogateescape") for each in lines), route)
        return None if kept is None else "".join(kept).encode(errors="surrogateescape")

    def _lines(self, lines: Iterable[str], route: str) -> list[str] | None:
        kept: list[str] = []
        has_begun = names_ours = False
        for line in lines:
            names, bare = _clips_in(line), line.strip("\ufeff \t\r\n")
            is_document = route.lower().endswith(".json") and bare[:1] + bare[-1:] != "{}"
            if len(names) > 1 or (bare and (is_document or (has_begun and not names))):
                return None
            has_begun |= bool(bare)
            if not names:  # the header, or a blank line
                kept.append(line)
                continue
            name = names.pop()
            for each in (name, name.split()[-1]):  # an id and a space may come before the path
                if clip := self._clip_called(each, os.path.dirname(route)):
                    kept.append(line.replace(each, self._renamed(each, clip)))
                    names_ours = True
                    break
        return kept if names_ours else None

    def _clip_called(self, name: str, folder: str) -> str | None:
        path = re.sub(r"^(\.*/)+", "", re.sub(r"\\/|\\+", "/", name))
        return self._index(bool(is_audio(name))).find(path, folder)

    def _renamed(self, name: str, clip: str) -> str:
        if os.path.isabs(name) or not is_audio(name):  # an absolute path still leads to the input's clip
            return name
        return name.removesuffix(os.path.basename(clip)) + os.path.basename(self._kept[clip])


def _clips_in(line: str) -> set[str]:
    cells = [cell.strip() for cell in _SEPARATOR.split(line) if cell.strip()]
    words = cells[0].split() if cells else []
    found = set(filter(is_audio, cells)) or set(filter(is_audio, words[:2]))
    return found or set(filter(_ID.fullmatch, words[:1]))


class _Names:
    """Names converted clips. None takes the place or the text of another file, in any letter case."""

    def __init__(self, kept: list[FolderCells], others: list[str]) -> None:
        routes = (route for each in kept for route in (each.audio, each.file, *each.companions))
        self._taken = set(map(str.casefold, (*routes, *others)))
        self._stems = Counter(stem_of(route).casefold() for route in {each.audio for each in kept})
        self._given: dict[str, tuple[str, str]] = {}

    def of(self, audio: str, text: str, reads_flac: bool) -> tuple[str, str]:
        """Returns the new routes of a clip and its text. Loaders look for a FLAC file by that name."""
        if audio not in self._given:
            wished = converted_name(audio, reads_flac)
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


class Kept(NamedTuple):
    row: Record
    cells: FolderCells
    edit: Edit


class FolderWriter(Writer):
    """It writes only to routes that a listing of the input gave, never to a name out of a file."""

    used: tuple[str, ...] = ()  # the columns that `text_of` and `rewritten` read
    shares_text_files = False  # so each row adds to its file

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kept: list[pa.Table] = []
        self._files = self.input.dialect_as(OtherFiles)

    def text_of(self, kept: Kept) -> str:
        return kept.cells.written if kept.edit.text is None else kept.edit.text + "\n"

    def rewritten(self, companion: str, row: Record) -> bytes | None:
        """Returns what the copy of that file holds, if converting the audio has made its content untrue."""
        return None

    def render(self, rows: pa.Table) -> pa.Table:
        return rows.select([*self.used, "cells", "split", EDITS])

    def append(self, rendered: pa.Table) -> None:
        self._kept.append(rendered)

    def close(self) -> Written:
        staged, input = self.destination.staged, self.input
        folder = os.path.join(input.path, "")
        is_converted = any(present(Edits.of(rows).audio).any() for rows in self._kept)
        names = _Names([each.cells for each in self._rows()] if is_converted else [], self._files.others)
        sources: dict[str, str | bytes] = {}  # by route
        clips: dict[str, str] = {}
        texts = defaultdict[str, list[str]](list)
        for kept in self._rows():
            cells, wav = kept.cells, kept.edit.audio
            audio, text = names.of(cells.audio, cells.file, self.destination.reads_flac) if wav else cells[:2]
            clips[cells.audio] = audio
            texts[text].append(self.text_of(kept))
            if wav and not audio.lower().endswith(".wav"):
                (staged / audio).parent.mkdir(parents=True, exist_ok=True)
                (staged / audio).write_bytes(converted_bytes(wav, audio))
            else:
                sources[audio] = wav or folder + audio
            for route in cells.companions:
                sources[route] = (wav and self.rewritten(route, kept.row)) or folder + route
        for route, parts in texts.items():
            sources[route] = ("".join(parts) if self.shares_text_files else parts[-1]).encode()
        lists = _FileLists(input.path, clips)
        for route in self._files.others:
            sources[route] = (files.is_file(folder + route) and lists.filtered(route)) or folder + route
        above = {
            str(self.destination.top / name): os.path.join(input.folder, name) for name in self._files.above
        }
        top = f"{staged}/"
        self.destination.place(
            {top + route: each for route, each in sources.items()} | above, skips_absent=True
        )
        training = self._folder_for_training()
        return Written(for_training=training, has_splits_apart=bool(training))

    def _rows(self) -> Iterator[Kept]:
        for rows in self._kept:
            # Most rows are unchanged, and making their edits into Python objects would be most of the work.
            edits = only(Edits.of(rows).changed(), flat(rows[EDITS])).to_pylist()
            for row, edit in zip(rows.drop_columns([EDITS, "split"]).to_pylist(), edits, strict=True):
                yield Kept(row, FolderCells.of(row["cells"]), Edit(**edit) if edit else Edit())

    def _folder_for_training(self) -> str:
        """Returns the folder of the training split, if the other splits lie outside it."""
        if not (self.input.roles_by_split and self._kept):
            return ""
        kept = pa.concat_tables(self._kept)
        routes = pc.list_element(kept["cells"], FolderCells._fields.index("audio"))
        if not (trains := with_role(self.input, kept["split"], TRAIN)).any():
            return ""

        def is_apart(folder: str) -> bool:
            return bool(folder) and not pc.any(pc.starts_with(routes.filter(~trains), f"{folder}/")).as_py()

        folder = os.path.commonpath(list(set(map(os.path.dirname, routes.filter(trains).to_pylist()))))
        # The split's own folder, so that its speakers stay folders even if there is only one.
        while is_apart(above := os.path.dirname(folder)):
            folder = above
        return f"{self.input.name}/{folder}" if is_apart(folder) else ""
