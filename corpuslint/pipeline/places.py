"""Settling where a run writes its report and its cache, before it writes anything."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from corpuslint.errors import UsageError
from corpuslint.formats.reading import Input
from corpuslint.outputs.names import CACHE
from corpuslint.outputs.places import claim, is_inside, may_use
from corpuslint.outputs.publish import OutputDir
from corpuslint.settings.config import config_file
from corpuslint.settings.options import Options


class Places(NamedTuple):
    output: OutputDir
    cache: Path | None
    notes: list[str]


def settle_places(options: Options, inputs: list[Input], chosen: Collection[str]) -> Places:
    """`chosen` names the options that the user gave, rather than a config file or a default."""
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
    output = OutputDir(running.output)
    if "output" not in chosen:
        if not may_use(running.output, own):
            raise UsageError(
                f"The output dir {running.output} leads to {output.path}, which is outside the working"
                " directory and holds files that are not this input's report. Choose the place with --output."
            )
        claim(running.output, own)
    if running.no_cache:
        return Places(output, None, notes)
    cache = running.cache_dir
    if cache and "cache_dir" not in chosen and not is_inside(os.path.realpath(cache), output.path):
        if may_use(cache, own):
            claim(cache, own)
        else:
            notes.append(
                f"The cache dir {cache} was not used: it is outside the working directory and holds files"
                " that are not this input's. To use it, pass --cache-dir."
            )
            cache = None
    return Places(output, Path(cache) if cache else output.path / CACHE, notes)
