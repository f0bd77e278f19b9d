"""The options of a run: the config file, then the caller's own."""

import codecs
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError
from corpuslint.settings.builtin import read_toml
from corpuslint.settings.values import Check, Expected, checked, flag, list_of, number, one_of, table_of, text

# Corpora are downloaded from strangers, and may bring a config file with them.
_NEVER_FROM_A_FILE = ("run_commands", "scheduler")


def _names(value: Any) -> tuple[str, ...]:
    lists = () if value == "" else list_of(text)(value)
    return tuple(name.strip() for each in lists for name in each.split(",") if name.strip())


def _profile(value: Any) -> str | dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else text(value)


def _encoding(value: Any) -> str:
    try:
        b"a".decode(text(value), "replace")
    except (LookupError, UnicodeError):
        raise Expected("the name of a text encoding, such as cp1251") from None
    return codecs.lookup(value).name


def _mappings(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{old}={new}" for old, new in value.items()]
    pairs = list_of(text)(value)
    if not all(pair.find("=") > 0 for pair in pairs):
        raise Expected("OLD=NEW")
    return pairs


def _replacements(value: Any) -> dict[str, str]:
    pairs = table_of(lambda new: new if new == "" else text(new))(value)
    if any(old in new for old in pairs for new in pairs.values()):
        raise Expected("a table in which no replacement holds text that is itself replaced")
    return pairs


def _option(check: Check, default: Any = None) -> Any:
    if default == {}:
        return field(default_factory=dict, metadata={"check": check})
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True)
class Options:
    output: str = _option(text, "corpuslint-out")
    profile: str | dict[str, Any] | None = _option(_profile)
    alphabet: str | None = _option(text)
    bytes: bool = _option(flag, False)
    tokenizer: str | None = _option(text)
    lang: str | None = _option(text)
    sample_rate: int | None = _option(number(1000, 768_000, whole=True))
    min_duration: float | None = _option(number(0))
    max_duration: float | None = _option(number(0, above=True))
    speed: float = _option(number(0.1, 10), 1.0)
    threshold: dict[str, float] = _option(table_of(number(0)), {})
    replacements: dict[str, str] = _option(_replacements, {})
    audio_root: str | None = _option(text)
    map_path: tuple[str, ...] = _option(_mappings, ())
    output_paths: str = _option(one_of("keep", "relative", "absolute"), "keep")
    to: str | None = _option(one_of("deepspeech", "kaldi", "nemo"))
    encoding: str | None = _option(_encoding)
    audio_column: str | None = _option(text)
    text_column: str | None = _option(text)
    select: tuple[str, ...] = _option(_names, ())
    ignore: tuple[str, ...] = _option(_names, ())
    drop: tuple[str, ...] = _option(_names, ())
    train: tuple[str, ...] = _option(list_of(text), ())
    held_out: tuple[str, ...] = _option(list_of(text), ())
    fix: bool = _option(flag, False)
    unsafe_fixes: bool = _option(flag, False)
    depth: str = _option(one_of("manifest", "header", "decode"), "decode")
    run_commands: bool = _option(flag, False)
    no_text: bool = _option(flag, False)
    no_wav: bool = _option(flag, False)
    no_feats: bool = _option(flag, False)
    workers: int | None = _option(number(1, 4096, whole=True))
    scheduler: str | None = _option(text)
    timeout: float = _option(number(0, above=True), 60.0)
    cache_dir: str | None = _option(text)
    no_cache: bool = _option(flag, False)
    no_html: bool = _option(flag, False)
    fail_on: str = _option(one_of("error", "warning", "never"), "error")
    fail_on_unchecked: bool = _option(flag, False)
    max_dropped: float | None = _option(number(0, 100))
    format: str = _option(one_of("text", "json"), "text")
    no_progress: bool = _option(flag, False)

    def __post_init__(self) -> None:
        if self.unsafe_fixes:
            object.__setattr__(self, "fix", True)
        if self.tokenizer and (self.bytes or self.alphabet):
            raise UsageError("--tokenizer sets the labels, so it cannot go with --alphabet or --bytes.")
        if self.max_duration is not None and (self.min_duration or 0) > self.max_duration:
            raise UsageError("--min-duration is above --max-duration.")
        if self.fix and self.depth != "decode" and self.to:
            raise UsageError("--fix with --to converts audio, so it needs --depth decode.")

    def require_folders(self) -> None:
        for name, folder in (("--audio-root", self.audio_root), ("--lang", self.lang)):
            if folder and not os.path.isdir(folder):
                raise UsageError(f"{name}: {folder} is not a folder.")


_CHECKS = {option.name: option.metadata["check"] for option in dataclasses.fields(Options)}
_LABEL_OPTIONS = {"alphabet": None, "bytes": False, "tokenizer": None}


def changed(options: Options, given: Mapping[str, Any], where: str = "Options") -> Options:
    """None leaves an option as it is. A new choice of labels replaces the old one."""
    values = checked({key: value for key, value in given.items() if value is not None}, _CHECKS, where)
    if any(values.get(name) for name in _LABEL_OPTIONS):
        values = _LABEL_OPTIONS | values
    if values.get("fix") is False:
        values.setdefault("unsafe_fixes", False)
    values["threshold"] = options.threshold | values.get("threshold", {})
    return dataclasses.replace(options, **values)


def resolve_options(given: Mapping[str, Any], as_flags: bool = False) -> Options:
    """`as_flags` names an option in an error as the command line spells it."""
    where, config = _find_config()
    for key in config:
        if key.replace("-", "_") in _NEVER_FROM_A_FILE:
            raise UsageError(f"{where}: '{key}' cannot be set in a file. Pass it on the command line.")
    return changed(changed(Options(), config, where), given, "" if as_flags else "Options")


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
