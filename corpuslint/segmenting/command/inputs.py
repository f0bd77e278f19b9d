"""The inputs of `segment`: those of `check`, and recordings or plain texts that are named themselves."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy

from corpuslint.errors import UsageError
from corpuslint.formats.discovery import find_inputs
from corpuslint.formats.fields import timed_form
from corpuslint.formats.folders.sidecar import TEXT_ENDING, partners_in
from corpuslint.formats.paths import routes_in
from corpuslint.formats.reading import Input
from corpuslint.formats.roles import plain_split, role_of
from corpuslint.formats.timed.format import form_of_folder
from corpuslint.formats.timed.reader import stem_of
from corpuslint.formats.timed.recordings import Recordings, is_recording, name_of, preference, shorter_names
from corpuslint.settings.options import Reading
from corpuslint.storage import files


def find_recordings(paths: Sequence[str], options: Reading) -> list[Input]:
    if not (paths or options.train or options.held_out):
        raise UsageError("Name at least one recording, folder or manifest.")
    inputs = list(_with_partners(find_inputs(paths, options)))
    for input in inputs:
        input.is_to_be_cut = True
    return [part for input in inputs for part in _each_recording_once(input, options.text_column)]


def _names(path: str) -> set[str]:
    """Returns what the recording may be called that this file is, or whose text it holds."""
    if timed_form(path):
        return set(map(name_of, shorter_names(stem_of(path))))
    return {name_of(TEXT_ENDING.sub("", path))} if is_recording(path) or TEXT_ENDING.search(path) else set()


def _with_partners(inputs: list[Input]) -> Iterator[Input]:
    """Joins the recordings and texts that are named in one folder, and adds the partners that they lack."""
    singles = [each for each in inputs if not each.files and _names(each.path) and files.is_file(each.path)]
    by_folder = defaultdict[tuple[str, str | None], list[Input]](list)
    for input in singles:
        by_folder[os.path.dirname(input.path), None if input.roles_by_split else input.role].append(input)
    subtitled = {name for each in singles if timed_form(each.path) for name in _names(each.path)}
    joined: dict[str, Input | None] = {}
    for (folder, role), named in by_folder.items():
        names = [os.path.basename(each.path) for each in named]
        routes = _routes_of(names, files.listing(folder), subtitled)
        taken = set(routes)
        own = [each for each, name in zip(named, names, strict=True) if name in taken or is_recording(name)]
        joined |= dict.fromkeys(each.path for each in own)
        if not routes:
            continue
        given = os.path.dirname(own[0].given)
        if not (_plain_pairs(routes) or any(map(timed_form, routes))):
            stem = os.path.splitext(name := next(filter(is_recording, routes)))[0]
            raise UsageError(
                f"{os.path.join(given, name)} has no text beside it. Add {stem}.txt or {stem}.srt."
            )
        split = plain_split(os.path.basename(given))  # a talk may be called anything
        joined[own[0].path] = Input(
            given or ".", folder, role=role or role_of(split or ""), named=split, routes=routes
        )
    return filter(None, (joined.get(each.path, each) for each in inputs))


def _routes_of(named: list[str], listed: list[str], subtitled: set[str]) -> list[str]:
    """Leaves out a .txt file that can only be a manifest, and subtitles that find their own recording."""
    beside = sorted({*listed, *named})
    recordings = {name_of(each) for each in named if is_recording(each)}
    plain = {name for each in named if TEXT_ENDING.search(each) for name in _names(each)}
    texts = {each for each in named if TEXT_ENDING.search(each) or timed_form(each)}
    texts = {each for each in texts if not timed_form(each) or _names(each) & (recordings | plain)}
    untold = recordings.difference(*map(_names, texts))
    wanted = (recordings - (untold & subtitled)) | plain
    untold -= subtitled
    texts |= {each for each in beside if not is_recording(each) and _names(each) & untold}
    audio = [each for each in beside if is_recording(each) and name_of(each) in wanted]
    return sorted({*audio, *texts}) if audio else []


def _plain_pairs(routes: list[str]) -> list[tuple[str, str]]:
    return [(audio, text) for _, audio, text in partners_in(routes) if audio and text]


def _each_recording_once(input: Input, wanted: str | None) -> list[Input]:
    """`check` reads a folder's plain texts or its timed ones. Here those of the other kind count as well."""
    if not (input.routes or (input.folder == input.path and not input.files)):
        return [input]
    routes = input.routes or routes_in(input.path)
    pairs = _plain_pairs(routes)
    best: dict[str, str | None] = {
        text: audio for audio, text in sorted(pairs, key=lambda pair: -preference(pair[0]))
    }
    if copies := {audio for audio, text in pairs if best[text] != audio}:
        input.notes.append(f"{input.given}: of a recording in several forms, one is read, not {min(copies)}.")
        input.routes = routes = [route for route in routes if route not in copies]
    if not (best and (timed := list(filter(timed_form, routes)))):
        return [input]
    recordings = Recordings(routes, set(map(os.path.dirname, timed)))
    of_timed = {text: recordings.of_text(stem_of(text), os.path.dirname(text))[0] for text in timed}
    usual, other = (of_timed, best) if form_of_folder(input.path, routes, wanted) else (best, of_timed)
    taken = {None, *usual.values()}
    if not (
        others := {route for text, audio in other.items() if audio not in taken for route in (text, audio)}
    ):
        return [input]
    parts = [route for route in routes if route not in others], [route for route in routes if route in others]
    return [dataclasses.replace(deepcopy(input), routes=part) for part in parts]
