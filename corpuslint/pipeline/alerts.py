"""The alerts of a summary: the likely causes of mass failures, and held-out sets that have changed."""

import itertools
import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from corpuslint.engine.context import Context
from corpuslint.engine.norms import commonest
from corpuslint.formats.paths import spread
from corpuslint.formats.reading import Input
from corpuslint.pipeline.tally import InputTally
from corpuslint.schema.urls import is_url
from corpuslint.schema.wording import count

_NEARLY_ALL = 0.8
_MAX_FOLDERS = 3000
_MAX_ENTRIES = 500  # a folder with more is full of clips, not of further folders
_PROBES = 4


def _mass_failures(context: Context, tally: InputTally) -> Iterator[tuple[str, str]]:
    """Yields each rule that drops nearly every row of an input, with the likely cause."""
    total = tally.rows.total.utterances
    for name, dropped in tally.dropped_by.items():
        if name == "missing-audio" and 2 * dropped > total and tally.missing_paths:
            flag = _suggest_flag(
                context.input, spread(tally.missing_paths), 2 * tally.missing_relative > dropped
            )
            yield (
                name,
                (
                    f"The files are elsewhere. Pass {flag}"
                    if flag
                    else "The root is probably wrong: pass --audio-root DIR or --map-path OLD=NEW."
                ),
            )
        elif dropped >= _NEARLY_ALL * total and total > 1:
            yield name, _cause(name, context, tally)


def _cause(name: str, context: Context, tally: InputTally) -> str:
    if name == "wrong-sample-rate":
        rate = commonest(tally.sample_rates) or 0
        return (
            f"{'--fix' if rate > context.profile.audio.sample_rate else '--unsafe-fixes'} converts the audio."
            f" Only if your model is made for this corpus's rate, pass --sample-rate {rate}."
        )
    if name == "out-of-alphabet" and any(fault.fatal for fault in context.labels.faults):
        return "The alphabet file has a fault that hides a label: see faulty-alphabet."
    return context.policy.rules[name].if_nearly_all


def alerts(contexts: list[Context], tallies: list[InputTally]) -> list[str]:
    """Says each alert once, however many inputs fail alike."""
    grouped: dict[tuple[str, str], list[int]] = {}
    for index, (context, tally) in enumerate(zip(contexts, tallies, strict=True)):
        for failure in _mass_failures(context, tally):
            grouped.setdefault(failure, []).append(index)
    lines = []
    for (name, cause), inputs in grouped.items():
        dropped = sum(tallies[i].dropped_by[name] for i in inputs)
        total = sum(tallies[i].rows.total.utterances for i in inputs)
        names = (
            ", ".join(contexts[i].input.given for i in inputs)
            if len(inputs) <= 3
            else f"{len(inputs)} inputs"
        )
        lines.append(
            f"{name} drops {'all' if dropped == total else f'{dropped:,} of the'} {total:,} rows of {names}."
            f" {cause}"
        )
    for context, tally in zip(contexts, tallies, strict=True):
        lines += _about_held_out(context.input, tally.held_out)
    return lines


def _about_held_out(input: Input, rows: Counter[str]) -> Iterator[str]:
    if rows["dropped"] or rows["edited"]:
        subject = f"Part of {input.given}" if input.roles_by_split else input.given
        yield (
            f"{subject} is held out, and its clean copy has {count(rows['dropped'], 'row')} dropped and"
            f" {rows['edited']:,} edited. Scores on it do not compare with those on the original."
        )


def _suggest_flag(input: Input, missing: list[str], relative: bool) -> str | None:
    """Suggests a flag that finds a sample of missing paths. `relative` is how the manifest had them."""
    if is_url(input.path) or is_url(input.root):
        return None
    if relative:
        missing = [os.path.relpath(path, input.root) for path in missing if "\0" not in path]
    if not missing:
        return None
    for folder in itertools.islice(_nearby_folders(input), _MAX_FOLDERS):
        for old in _prefixes(folder, missing[:: max(len(missing) // _PROBES, 1)]):
            rest = [path.removeprefix(old).lstrip("/") for path in missing]
            if 2 * sum(os.path.isfile(os.path.join(folder, path)) for path in rest) > len(rest):
                return (
                    f"--map-path {shlex.quote(f'{old}={folder}')}"
                    if old
                    else f"--audio-root {shlex.quote(folder)}"
                )
    return None


def _prefixes(folder: str, probes: list[str]) -> Iterator[str]:
    """Yields what would have to be cut from a path for the rest of it to be in this folder."""
    for path in probes:
        parts = PurePosixPath(path).parts
        for cut in range(path.startswith("/"), min(len(parts), 32)):
            if os.path.isfile(os.path.join(folder, *parts[cut:])):
                yield str(PurePosixPath(*parts[:cut])) if cut else ""


def _nearby_folders(input: Input) -> Iterator[str]:
    """Searches outwards from the manifest and the working directory, breadth first."""
    home = PurePosixPath(input.path if os.path.isdir(input.path) else os.path.dirname(input.path))
    starts = [(str(home), 3), (os.getcwd(), 2), *zip(map(str, home.parents), (2, 1, 0), strict=False)]
    seen: dict[str, int] = {}
    for start, reach in starts:
        queue = [(start, reach)]
        for folder, depth in queue:
            if folder not in seen:
                yield folder
            if seen.get(folder, -1) < depth and folder != "/":
                seen[folder] = depth
                queue += [(child, depth - 1) for child in _subfolders(folder)] if depth else []


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            listed = itertools.islice(entries, _MAX_ENTRIES)
            return sorted(
                entry.path
                for entry in listed
                if entry.is_dir() and entry.name[0] != "." and entry.name.isprintable()
            )
    except OSError:
        return []
