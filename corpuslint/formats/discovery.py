"""From the paths that a user names to inputs, each with a role and a name for its clean copy."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from corpuslint.errors import UsageError
from corpuslint.formats.base import Format
from corpuslint.formats.paths import route_in, routes_in
from corpuslint.formats.patterns import has_braces, has_wildcards, matching, without_braces
from corpuslint.formats.reading import HELD_OUT, TRAIN, Found, Input
from corpuslint.formats.registry import all_formats, is_shard
from corpuslint.formats.roles import name_splits
from corpuslint.formats.series import gaps_in, in_series, pattern_of
from corpuslint.schema.urls import hidden, is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files


def find_inputs(paths: Sequence[str], options: Reading) -> list[Input]:
    files.forget()
    inputs: dict[str, Input] = {}
    for named, role in ((paths, None), (options.train, TRAIN), (options.held_out, HELD_OUT)):
        for found, folder in _expanded([hidden(path).removeprefix("file://") for path in named]):
            input = _input(found, folder)
            input = inputs.setdefault(input.path, input)
            if role and input.role not in (None, role):
                raise UsageError(f"{found.path} is given as both --train and --held-out.")
            input.role = role or input.role
    if not inputs:
        raise UsageError("Name at least one manifest or corpus folder.")
    name_splits(inputs.values())
    return list(inputs.values())


def _input(found: Found, folder: str) -> Input:
    input = Input(found.path, _located(found.path, folder), split=found.split)
    for record in found.dialects:
        input.note_dialect(record)
    input.folder = folder and files.resolved_folder(folder)
    input.notes = list(found.notes)
    input.files = [_located(path, folder) for path in found.files]
    input.missing = sorted({*found.missing, *(gaps_in(found.files) if folder else ())})
    return input


def _located(given: str, within: str) -> str:
    """A linked manifest's relative paths start beside the link, so only its folder is resolved."""
    folder, name = os.path.split(given.rstrip("/") or "/")
    if is_url(given):
        path = given.rstrip("/")
    elif name in (".", "..") or route_in(within, given) == []:
        path = os.path.realpath(given)
    else:
        path = os.path.join(os.path.realpath(folder), name)
    try:
        path.encode()
    except UnicodeError:
        raise UsageError(f"The path {path!r} is not valid UTF-8. Rename it.") from None
    return path


def _expanded(named: list[str]) -> Iterator[tuple[Found, str]]:
    """Yields the inputs that paths stand for, each with any folder whose layout its copy keeps."""
    typed: dict[str, str] = {}  # for each path, what the user wrote
    absent: set[str] = set()
    for given in named:
        there, lacking = _matches(given)
        typed |= dict.fromkeys([*there, *lacking], given)
        absent.update(lacking)
    shards = in_series(path for path in typed if is_shard(path) and (path in absent or files.is_file(path)))
    by_first = {series[0]: series for series in shards}
    with_series = {os.path.dirname(series[0]) for series in shards if len(series) > 1}
    in_a_series, matches = {path for series in shards for path in series}, Counter(typed.values())
    joined = _joined([path for path in typed if path not in in_a_series])
    for path, given in typed.items():
        if path in joined:
            yield from ((found, "") for found in joined[path])
        elif series := by_first.get(path):
            there = [each for each in series if each not in absent]
            if not there:
                raise UsageError(f"There is no file called {pattern_of(series)}.")
            is_all = matches[given] == len(series) and all(typed[each] == given for each in series)
            name = given if is_all and os.path.dirname(given) == os.path.dirname(path) else pattern_of(series)
            is_alone = name == path and os.path.dirname(path) not in with_series
            folder = "" if is_alone else os.path.dirname(path) or "."
            yield Found(name, there, missing=sorted(absent.intersection(series))), folder
        elif path not in in_a_series:
            yield from _found_at(path)


def _joined(named: list[str]) -> dict[str, list[Found]]:
    """Maps each file that is only a part of an input to the inputs that it is the first named part of."""
    joined: dict[str, list[Found]] = {}
    is_named = set(named).__contains__
    for found in (found for format in all_formats().values() for found in format.inputs_of(named)):
        for path in found.files:
            joined.setdefault(path, [])
        joined[next(filter(is_named, found.files), found.files[0])].append(found)
    return joined


def _matches(given: str) -> tuple[list[str], list[str]]:
    """Returns the paths that a pattern stands for, and those that it names and that are absent."""
    if not (has_braces(given) or has_wildcards(given)) or (not is_url(given) and os.path.exists(given)):
        there, lacking = [given] if files.exists(given) else [], []
    else:
        names = without_braces(given)
        if is_url(given) and not given.startswith("http") and not has_wildcards(os.path.dirname(names[0])):
            files.listing(os.path.dirname(names[0]))  # one request answers for them all
        there = [path for name in names for path in (matching(name) if has_wildcards(name) else [name])]
        lacking = [path for path in there if not files.exists(path)]
    if len(lacking) == len(there):
        raise UsageError(f"There is no file or folder called {given}.")
    return there, lacking


def _found_at(given: str) -> Iterator[tuple[Found, str]]:
    if not files.exists(given):
        raise UsageError(f"There is no file or folder called {given}.")
    if not files.is_folder(given):
        yield Found(given), ""
        return
    if is_url(given):
        files.listing(given)  # one request answers what all the formats ask
    formats = all_formats().values()
    for format in sorted(formats, key=lambda each: (each.searches_deep, each.copies_keep_folder)):
        if found := format.inputs_in(given):
            folder = given if format.copies_keep_folder else ""
            first, *others = (each if isinstance(each, Found) else Found(each) for each in found)
            notes = _about_other_shards(given, format) if format.searches_deep else ()
            yield from ((each, folder) for each in (first._replace(notes=notes), *others))
            return
    *hints, last = (each.folder_hint for each in formats if each.folder_hint)
    raise UsageError(f"{given} is not {', '.join(hints)} or {last}. Name the manifests in it.")


def _about_other_shards(folder: str, format: Format) -> list[str]:
    shards = filter(is_shard, routes_in(folder))
    others = [route for route in shards if not route.lower().endswith(format.shard_suffixes)]
    if not others:
        return []
    more = f" and {len(others) - 1:,} more such files" if len(others) > 1 else ""
    return [f"{folder} was read as {format.name}, so {os.path.join(folder, others[0])}{more} went unchecked."]
