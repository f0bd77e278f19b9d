"""The LibriSpeech tree: SPLIT/SPEAKER/CHAPTER/, where the clips lie beside one file of their texts."""

import os
import re
from collections.abc import Iterator

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.folders.reader import (
    Entry,
    FolderFormat,
    OtherFiles,
    Tree,
    folders_above,
    is_audio,
    legible,
    stem_of,
)
from corpuslint.formats.folders.writer import FolderWriter, Kept
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.paths import routes_in
from corpuslint.formats.reading import Found, Input, Parsed, Problems
from corpuslint.formats.roles import split_name
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_LINE = re.compile(r"\s*(\S+)\s?(.*)", re.DOTALL)


def _is_texts(route: str) -> bool:
    return route.lower().endswith(".trans.txt")


class LibriSpeech(FolderFormat):
    name = "librispeech"
    order = 97
    folder_hint = "a LibriSpeech tree"

    def inputs_in(self, folder: str) -> list[Found]:
        """Each split is an input, with the role that its name gives."""
        splits = {"/".join(route.split("/")[:-3]) for route in routes_in(folder) if _is_texts(route)}
        if any(above in splits for each in splits for above in folders_above(each)):
            splits = {""}  # no row may be in two inputs
        paths = [os.path.join(folder, each) if each else folder for each in sorted(splits)]
        names = (files.name_of(files.resolved_folder(path)) for path in paths)
        return [
            Found(path, split=name if split_name(name) else None)
            for path, name in zip(paths, names, strict=True)
        ]

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        routes = candidate.routes
        return self._read(input, routes, options) if any(map(_is_texts, routes)) else None

    def _read(self, input: Input, routes: list[str], options: Reading) -> Iterator[Parsed]:
        problems = Problems(input.given)
        yield from self.batches(input, _entries(input, routes, options, problems))
        yield Parsed(problems=problems.take())

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


def _entries(input: Input, routes: list[str], options: Reading, problems: Problems) -> Iterator[Entry]:
    clips: dict[str, str] = {}
    for route in filter(is_audio, routes):
        if route.lower().endswith(".flac") or stem_of(route) not in clips:
            clips[stem_of(route)] = route
    tree = Tree(input.path, (each for each in routes if not _is_texts(each)), set(clips))
    is_split = input.folder not in ("", input.path)
    above = Tree(input.folder, _names_in(input.folder), {""}).others() if is_split else []
    input.note_dialect(OtherFiles(tree.others(), above))
    unsaid = dict(clips)
    for route in filter(_is_texts, routes):
        for number, line, invalid in _lines(input, route, options, problems):
            name, text = _LINE.fullmatch(line).groups()  # type: ignore[union-attr]
            stem = f"{route.rpartition('/')[0]}/{name}".removeprefix("/")
            unsaid.pop(stem, None)
            speaker = name.partition("-")[0] if "-" in name else None
            entry = Entry(name, clips.get(stem), route, number, text, "", name, speaker)
            if invalid:
                yield entry._replace(transcript=None, problem=Malformed(invalid, "invalid-encoding"))
            elif stem not in clips or "/" in name:
                message = (
                    f"There is no {name[:200]}.flac beside this file. Fetch it again, or remove the line."
                )
                yield entry._replace(audio=None, problem=Malformed(message, "missing-audio"))
            else:
                yield entry._replace(companions=tree.companions(stem))
    for stem, route in unsaid.items():
        problem = Malformed("No .trans.txt file beside it has a line for it. Add one.", "missing-transcript")
        yield Entry(os.path.basename(stem), route, route, problem=problem)


def _names_in(folder: str) -> list[str]:
    return [name for name in files.listing(folder) if name[0] != "." and files.is_file(f"{folder}/{name}")]


def _lines(
    input: Input, route: str, options: Reading, problems: Problems
) -> Iterator[tuple[int, str, str | None]]:
    """Yields the lines that are not blank, each with its number and with why it is not UTF-8."""
    path, shown = os.path.join(input.path, route), os.path.join(input.given, legible(route))
    try:
        file = TextFile(path, shown, options.encoding)
        blocks = list(file.blocks())
    except UsageError as error:  # one chapter of thousands must not stop the run
        problems.add("damaged-shard", str(error), file=shown)
        return
    if file.is_legacy:
        problems.add(
            "invalid-encoding", file.legacy_message(), file=shown, found=file.encoding, expected="utf-8"
        )
    for block in blocks:
        for number, line in enumerate(block.texts.to_pylist(), block.first):
            if line.strip():
                yield number, line, block.invalid.get(number)


class _Writer(FolderWriter):
    used = ("id", "transcript")
    shares_text_files = True

    def text_of(self, kept: Kept) -> str:
        return f"{kept.row['id']} {kept.row['transcript']}\n"
