"""The options of a run: those of the config file, then the caller's own."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError
from corpuslint.schema.decisions import DECISIONS_FILE
from corpuslint.settings.options import TYPES, Options
from corpuslint.settings.values import checked
from corpuslint.text.documents import read_toml

# Corpora are downloaded from strangers, and may bring a config file with them.
_NEVER_FROM_A_FILE = ("run_commands", "allow_remote", "scheduler", "asr", "link")
_PLACES = {"output", "cache-dir", "cache_dir", "decisions", "baseline"}

# `segment` takes only these from the file. Its other keys name the inputs, output and limits of `check`.
_SHARED_KEYS = (
    "audio_root", "map_path", "encoding", "audio_column", "text_column", "workers", "timeout", "cache_dir",
    "no_cache", "no_progress", "format",
)  # fmt: skip
SEGMENT_FLAGS = (*_SHARED_KEYS, "train", "held_out", "run_commands", "allow_remote", "scheduler")
SEGMENT_DEFAULTS = {"output": "corpuslint-segments", "max_duration": 20.0, "min_duration": 1.0}


def resolve_options(given: Mapping[str, Any], as_flags: bool = False) -> Options:
    """Merges the config file with the given options. `as_flags` spells them as flags in an error."""
    where, config = _find_config()
    for key in config:
        if key.replace("-", "_") in _NEVER_FROM_A_FILE:
            raise UsageError(f"{where}: '{key}' cannot be set in a file. Pass it on the command line.")
    options = _options_in(config, where).changed(given, "" if as_flags else "Options")
    if not options.reviewing.decisions and os.path.lexists(DECISIONS_FILE):
        options = options.replaced(decisions=DECISIONS_FILE)
    return _deep_enough_for_asr(options, given)


def segment_options(given: Mapping[str, Any], as_flags: bool = False) -> Options:
    """Settles the options of `segment`, which reads its inputs as a check of headers for no trainer does."""
    where, in_file = "" if as_flags else "Options", resolve_options({}).flat()
    stated = {name: value for name, value in given.items() if value is not None}
    checked(stated, {name: TYPES[name] for name in (*SEGMENT_DEFAULTS, *SEGMENT_FLAGS)}, where)
    defaults = SEGMENT_DEFAULTS | {name: in_file[name] for name in _SHARED_KEYS}
    return Options().replaced(depth="header", profile="generic", **defaults).changed(stated, where)


def _options_in(config: dict[str, Any], where: str) -> Options:
    for key in config.keys() & _PLACES:  # no shell has seen them
        config[key] = os.path.expanduser(config[key]) if isinstance(config[key], str) else config[key]
    return Options().changed(config, where)


def decisions_read_in(folder: Path) -> str:
    """Returns the file of decisions that a check in this folder reads, once it exists."""
    where, config = _find_config(folder)
    return str(folder / (_options_in(config, where).reviewing.decisions or DECISIONS_FILE))


def _deep_enough_for_asr(options: Options, given: Mapping[str, Any]) -> Options:
    """Makes --asr imply --depth listen, which like any flag overrides the file."""
    reading = options.reading
    if not reading.asr:
        if given.get("asr_rows") == "all":
            raise UsageError("--asr-rows chooses what the model of --asr hears. Name a model too.")
        return options
    if given.get("depth") is None:
        return options.replaced(depth="listen")
    if not reading.decodes:
        raise UsageError(f"--asr hears the audio, so it cannot go with --depth {reading.depth}.")
    if reading.asr_rows == "flagged" and not reading.listens:
        raise UsageError("--asr hears the rows that --depth listen flags. Pass that, or --asr-rows all.")
    return options


def config_file() -> str | None:
    """Returns the file that settings are read from, if there is one that has any."""
    where, config = _find_config()
    return where if config else None


def as_written(name: str, value: Any) -> str:
    """Says how an error about this value of an option begins."""
    where, config = _find_config()
    return f"{where}: '{name}'" if config.get(name) == value else f"--{name}"


def _find_config(folder: Path = Path()) -> tuple[str, dict[str, Any]]:
    if (path := folder / "corpuslint.toml").is_file():
        return str(path), read_toml(path)
    if (path := folder / "pyproject.toml").is_file():
        tools = read_toml(path).get("tool")
        config = tools.get("corpuslint", {}) if isinstance(tools, dict) else {}
        if not isinstance(config, dict):
            raise UsageError(f"{path}: 'tool.corpuslint' must be a table.")
        return str(path), config
    return "", {}
