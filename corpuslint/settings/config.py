"""The options of a run: those of the config file, then the caller's own."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError
from corpuslint.settings.options import Options
from corpuslint.text.documents import read_toml

# Corpora are downloaded from strangers, and may bring a config file with them.
_NEVER_FROM_A_FILE = ("run_commands", "allow_remote", "scheduler")
_PLACES = {"output", "cache-dir", "cache_dir"}


def resolve_options(given: Mapping[str, Any], as_flags: bool = False) -> Options:
    """`as_flags` names an option in an error as the command line spells it."""
    where, config = _find_config()
    for key in config:
        if key.replace("-", "_") in _NEVER_FROM_A_FILE:
            raise UsageError(f"{where}: '{key}' cannot be set in a file. Pass it on the command line.")
    for key in config.keys() & _PLACES:  # no shell has seen them
        config[key] = os.path.expanduser(config[key]) if isinstance(config[key], str) else config[key]
    return Options().changed(config, where).changed(given, "" if as_flags else "Options")


def config_file() -> str | None:
    """The file that settings are read from, if there is one that has any."""
    where, config = _find_config()
    return where if config else None


def as_written(name: str, value: Any) -> str:
    """How an error about this value of an option begins."""
    where, config = _find_config()
    return f"{where}: '{name}'" if config.get(name) == value else f"--{name}"


def _find_config() -> tuple[str, dict[str, Any]]:
    if Path("corpuslint.toml").is_file():
        return "corpuslint.toml", read_toml(Path("corpuslint.toml"))
    if Path("pyproject.toml").is_file():
        tools = read_toml(Path("pyproject.toml")).get("tool")
        config = tools.get("corpuslint", {}) if isinstance(tools, dict) else {}
        if not isinstance(config, dict):
            raise UsageError("pyproject.toml: 'tool.corpuslint' must be a table.")
        return "pyproject.toml", config
    return "", {}
