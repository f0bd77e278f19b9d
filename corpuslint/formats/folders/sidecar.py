"""Clips that each have a text file of the same name beside them, as the Montreal Forced Aligner reads."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from corpuslint.formats.base import Candidate
from corpuslint.formats.fields import VIDEO_EXTENSIONS, timed_form
from corpuslint.formats.folders.reader import (
    Entry,
    FolderFormat,
    OtherFiles,
    Tree,
    is_audio,
    legible,
    stem_of,
)
from corpuslint.formats.folders.writer import FolderWriter
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.paths import routes_in
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.roles import split_folders
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.urls import is_url, run_threads
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.text.encodings import is_utf8, wide_encoding

# In order of preference. The last two are those of LibriTTS.
_TEXT_ENDINGS = (".lab", ".txt", ".normalized.txt", ".original.txt")
TEXT_ENDING = re.compile(r"(?i)\.(lab|(normalized\.|original\.)?txt)$")
_NO_TRANSCRIPT = re.compile(
    r"(?i)(readme|licen[cs]e|copying|copyright|notice|changelog|citation|authors|notes|requirements|speaker"
    r"|metadata|alphabet|lexicon|dictionary|vocab)(s|[-_. ][a-z_. -]*)?"
)
_NO_SPEAKER = ("", "wav", "wavs", "audio", "audios", "clips", "data", "flac", "mp3", "recordings")
_REQUESTS_AT_ONCE, _TEXTS_AT_ONCE, _TEXTS_SAMPLED = 16, 1024, 16
_MAX_BYTES = 16 << 20  # a hundred hours of speech, at three bytes a letter


def partners_in(routes: list[str]) -> list[tuple[str, str | None, str | None]]:
    """Returns each stem with its audio and its text, either of which may be absent."""
    clips = list(filter(is_audio, routes))
    stems = {route: stem_of(route) for route in clips}
    # Clips that differ only in their extension are told apart if their texts are, as a.wav.txt is.
    shared = {stem for stem, count in Counter(stems.values()).items() if count > 1}
    named = {TEXT_ENDING.sub("", route) for route in routes if not is_audio(route)} if shared else set()
    stems |= {route: route for route in named if stems.get(route) in shared}
    choices: dict[str, tuple[int, str]] = {}
    for route in routes:
        if route not in stems and (ending := TEXT_ENDING.search(route)):
            stem, choice = route[: ending.start()], (_TEXT_ENDINGS.index(ending[0].lower()), route)
            stem = stems.get(stem, stem)  # a.wav.txt is a.wav's too
            choices[stem] = min(choices[stem], choice) if stem in choices else choice
    texts = {stem: route for stem, (_, route) in choices.items()}
    if lone := texts.keys() - stems.values():  # a video is the clip only of a text that has no other
        videos = (route for route in routes if route.lower().endswith(VIDEO_EXTENSIONS))
        stems |= {route: stem_of(route) for route in videos if stem_of(route) in lone}
    found: list[tuple[str, str | None, str | None]] = [
        (stem, route, texts.get(stem)) for route, stem in stems.items()
    ]
    lone -= set(stems.values())
    found += [
        (stem, None, texts[stem]) for stem in lone if not _NO_TRANSCRIPT.fullmatch(os.path.basename(stem))
    ]
    return sorted(found, key=lambda each: each[0].replace("/", "\0"))  # part by part


class Sidecar(FolderFormat):
    name = "sidecar"
    order = 99
    pairs_files = True
    folder_hint = "a folder of clips beside .txt or .lab files"

    def inputs_in(self, folder: str) -> list[str]:
        routes = routes_in(folder)
        has_pairs = (any(map(all, partners_in(each))) for each in (routes[:_TEXTS_AT_ONCE], routes))
        return [folder] if any(has_pairs) else []

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        routes, partners = candidate.routes, candidate.of_routes(partners_in)
        pairs = list(filter(all, partners))
        sample = [Entry(*each) for each in pairs[:: len(pairs) // _TEXTS_SAMPLED + 1]]
        if not pairs or not self.claims(_with_texts(sample, input, options)):
            return None
        used = {route for _, *pair in partners for route in pair}
        others = [each for each in routes if each not in used]
        tree = Tree(input.path, others, {each[0] for each in partners})
        input.note_dialect(OtherFiles(tree.others()))
        if timed := next(filter(timed_form, others), None):
            input.notes.append(
                f"{input.given}: read the plain texts, not those such as {legible(timed)}. --text-column"
                f" {timed_form(timed)} reads those."
            )
        return self.batches(input, _with_texts(list(_entries(partners, tree)), input, options))

    def claims(self, sample: Iterable[Entry]) -> bool:
        return True

    def writer(self, destination: Destination) -> Writer:
        return FolderWriter(destination)


def _entries(partners: list[tuple[str, str | None, str | None]], tree: Tree) -> Iterator[Entry]:
    names = Counter(stem.rpartition("/")[2] for stem in {stem for stem, _, _ in partners})
    depth, splits = split_folders([stem for stem, audio, _ in partners if audio])

    @functools.cache
    def speaker_and_split(folder: str) -> tuple[str | None, str | None]:
        folders = folder.split("/")
        split = splits[folders.pop(depth)] if folders[depth:] and folders[depth] in splits else None
        return next((each for each in reversed(folders) if each.lower() not in _NO_SPEAKER), None), split

    for stem, audio, text in partners:
        folder, _, name = stem.rpartition("/")
        id, (speaker, split) = name if names[name] == 1 else stem, speaker_and_split(folder)
        if audio and text:
            yield Entry(id, audio, text, 1, None, "", stem, speaker, split, tree.companions(stem))
            continue
        if audio:
            problem = (
                f"There is no {name}.txt or {name}.lab beside it. Add its transcript.",
                "missing-transcript",
            )
        else:
            problem = "No audio file has its name. Add the clip, or move this file away.", "missing-audio"
        yield Entry(id, audio, text or audio or "", speaker=speaker, split=split, problem=Malformed(*problem))


def _with_texts(entries: list[Entry], input: Input, options: Reading) -> Iterator[Entry]:
    read = functools.partial(_with_text, os.path.join(input.path, ""), input.is_to_be_cut, options.encoding)
    with run_threads(_REQUESTS_AT_ONCE) as pool:  # behind a URL, each text is a request to wait for
        for start in range(0, len(entries), _TEXTS_AT_ONCE):
            yield from (pool.map if is_url(input.path) else map)(
                read, entries[start : start + _TEXTS_AT_ONCE]
            )


def _with_text(folder: str, is_to_be_cut: bool, encoding: str | None, entry: Entry) -> Entry:
    if entry.problem and (entry.audio or not is_to_be_cut):  # `segment` lists the words that it loses
        return entry
    try:
        text = _text_in(folder + entry.file, encoding)
    except Malformed as problem:
        return entry._replace(problem=entry.problem or problem)
    lines = filter(str.strip, text.replace("\r", "\n").split("\n"))
    return entry._replace(transcript=" ".join(lines), written=text)


def _text_in(path: str, encoding: str | None) -> str:
    if not (stamp := files.stamp_if_file(path)):
        raise Malformed("It is not a regular file, or is a link to nothing.", "missing-transcript")
    if (size := stamp[0]) > _MAX_BYTES:
        raise Malformed(f"It is over {_MAX_BYTES >> 20} MiB, the limit for a recording's text.")
    try:
        data = files.read_range(path, 0, size) if size else b""
    except PermissionError:
        if is_url(path):
            raise
        raise Malformed("Permission to read it is denied.") from None
    if found := wide_encoding(data):
        encoding = found
    elif is_utf8(data) or not encoding:  # one sentence is too short to tell a legacy encoding by
        encoding = "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        message = f"It is not {encoding.upper()}. Save it as UTF-8, or name its encoding with --encoding."
        raise Malformed(message, "invalid-encoding") from None
