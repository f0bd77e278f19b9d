"""Where a run writes its report and its cache, and refusing to replace any file that it uses."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import is_shard
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import CACHE, CLEAN
from corpuslint.outputs.places import is_inside, may_use, record_inputs
from corpuslint.outputs.publish import OutputDir
from corpuslint.schema.arrays import Array
from corpuslint.settings.config import config_file
from corpuslint.settings.options import Options

_MOST_LINKS = 40  # as many as Linux follows
_DEEPEST = 100
_Follow = Callable[[str], tuple[str, ...]]


class Places(NamedTuple):
    output: OutputDir
    cache: Path | None
    notes: list[str]


def settle_places(
    options: Options, inputs: list[Input], chosen: Collection[str], kind: type[OutputDir]
) -> Places:
    """Chooses the output and cache dirs. `chosen` names the options that the user gave, not a config file."""
    running, config = options.running, config_file()
    # A config file could name another corpus as an input, to pass that one's report off as its own.
    stated = {
        given
        for name in ("train", "held_out")
        if name not in chosen
        for given in getattr(options.reading, name)
    }
    own = {
        input.path
        for input in inputs
        if is_inside(input.path, ".") or not any(input.given.startswith(given) for given in stated)
    }
    notes = [f"Settings were read from {config}."] if config else []
    output = kind(running.output)
    if "output" not in chosen:
        if not may_use(running.output, own):
            raise UsageError(
                f"The output dir {running.output} leads to {output.path}, which is outside the working"
                " directory and holds files that are not this input's report. Choose the place with --output."
            )
        record_inputs(running.output, own)
    if running.no_cache:
        return Places(output, None, notes)
    cache = running.cache_dir
    if cache and "cache_dir" not in chosen and not is_inside(os.path.realpath(cache), output.path):
        if may_use(cache, own):
            record_inputs(cache, own)
        else:
            notes.append(
                f"The cache dir {cache} was not used: it is outside the working directory and holds files"
                " that are not this input's. To use it, pass --cache-dir."
            )
            cache = None
    return Places(output, Path(cache) if cache else output.path / CACHE, notes)


def protect(output: OutputDir, evidence: Evidence, named: Iterable[str]) -> None:
    """Refuses a run that would replace a file it uses. `named` are the files that the options name."""
    copies = [input.name for input in evidence.inputs]
    replaced, follow, here = output.replaced_by(copies), _follower(), os.getcwd()

    def refuse_any(paths: Iterable[str], what: str) -> None:
        for path in paths:
            if not replaced.isdisjoint(follow(os.path.join(here, path))):
                raise UsageError(
                    f"Writing to {output.given} would replace {what.format(path)}. Choose another --output."
                )

    listings = (path for input in evidence.inputs for path in (input.path, *input.digests, *input.stamps))
    refuse_any((*named, *listings), "the input {}")
    output.refuse_foreign(copies)
    if not output.has_copies():
        return
    in_copies = (path for path in replaced if path.startswith(f"{output.path}/{output.copies_in}"))
    # Any clip may be a link to one of these. Otherwise its folder tells, which is far quicker.
    holds_audio = any(is_shard(path) or re.search(AUDIO_FILE, path) for path in in_copies)
    at_risk = (replaced | {path.rpartition("/")[0] for path in replaced}) - {str(output.path)}
    is_link = _link_finder()
    for paths in _files_of_rows(evidence):
        paths = pc.unique(paths.filter(pc.starts_with(paths, "/")))
        folders = pc.list_element(pc.split_pattern(paths, "/", max_splits=1, reverse=True), 0)
        near = [each for each in pc.unique(folders).to_pylist() if not at_risk.isdisjoint(follow(each))]
        is_near = pc.is_in(folders, pa.array(near, pa.string()))
        links = filter(is_link, paths.filter(pc.invert(is_near)).to_pylist()) if holds_audio else ()
        refuse_any([*paths.filter(is_near).to_pylist(), *links], "{}, which a row uses")
    if holds_audio:
        refuse_any(_mentioned(evidence), "{}, which a row uses")


def _files_of_rows(evidence: Evidence) -> Iterator[Array]:
    for extent in evidence.extents:
        yield evidence.rows.read(extent.number, ["audio"])["audio"]
        if (further := evidence.further.get(extent.number)) is not None:
            yield further["path"]


def _mentioned(evidence: Evidence) -> Iterator[str]:
    """Yields what looks like a path into a clean copy in a command, or in a column that is not opened."""
    for extent in evidence.extents:
        input, rows = evidence.inputs[extent.input], evidence.rows.read(extent.number, ["command", "cells"])
        for texts in (rows["command"], pc.list_flatten(rows["cells"])):
            texts = texts.filter(pc.match_substring(texts, f"/{CLEAN}/"))
            words = {word for text in texts.to_pylist() for word in re.split(r"""[\s"'|=,]""", text)}
            for path in (word for word in words if f"/{CLEAN}/" in word):
                yield from (os.path.join(start, path) for start in ("", input.root))


def _link_finder() -> Callable[[str], bool]:
    """Lists each folder once, which is far quicker than asking about each file."""

    @functools.cache
    def has_links(folder: str) -> bool:
        try:
            with os.scandir(folder or "/") as entries:
                return any(map(os.DirEntry.is_symlink, entries))
        except (OSError, ValueError):  # a file may be opened in a folder that cannot be listed
            return True

    return lambda path: has_links(path.rpartition("/")[0]) and os.path.islink(path)


def _follower() -> _Follow:
    """Returns a function that gives the real place of each link on the way to a path, and of its end."""

    def follow(path: str, links: int = 0) -> tuple[str, ...]:
        folder, name = os.path.split(path)
        if folder == path or "\0" in path or path.count("/") > _DEEPEST:
            return (path,)
        *passed, real_folder = of_folder(folder, links)
        here = os.path.normpath(os.path.join(real_folder, name))
        if links < _MOST_LINKS and os.path.islink(here):
            return (*passed, here, *follow(os.path.join(real_folder, os.readlink(here)), links + 1))
        return (*passed, here)

    of_folder = functools.lru_cache(maxsize=4096)(follow)
    return follow
