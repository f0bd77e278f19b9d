"""The recipe dir behind a data dir: where its paths start, and how it makes features."""

import math
import os
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.paths import choose_root, is_relative
from corpuslint.formats.reading import Input
from corpuslint.settings.options import Reading

_CONFIGS = ("mfcc.conf", "fbank.conf")
_OPTION = re.compile(r"^\s*--([\w-]+)(?:=([^\s#]*))?", re.MULTILINE)


def _config_in(folder: str) -> str | None:
    return next(
        (path for name in _CONFIGS if os.path.isfile(path := os.path.join(folder, "conf", name))), None
    )


def choose_recipe_dir(input: Input, paths: pa.Array, options: Reading) -> None:
    ancestors = [str(folder) for folder in Path(input.path).parents]
    candidates = [*filter(None, [options.audio_root]), os.getcwd(), *ancestors, input.path]
    if is_relative(paths).any():
        input.root = choose_root(paths, candidates)
        input.notes.append(f"{input.given}: relative paths start at {input.root}.")
    else:
        input.root = os.path.realpath(
            next(filter(_config_in, candidates[: len(candidates) - len(ancestors) + 2]), candidates[0])
        )


def read_feature_settings(input: Input) -> None:
    """Sets `input.recipe`: changes to the Kaldi profile, and where they came from."""
    path = _config_in(input.path) or _config_in(input.root)
    input.recipe = {"file": path, "changes": {}}
    if path is None:
        return
    found = {
        name.replace("_", "-"): value
        for name, value in _OPTION.findall(Path(path).read_text("utf-8-sig", "replace"))
    }

    def number(name: str, least: float) -> float:
        try:
            value = float(found[name])
        except ValueError:
            value = math.nan
        if not least <= value <= 768_000:
            raise UsageError(f"{path}: --{name} must be a number of at least {least:g}, not '{found[name]}'.")
        return value

    def is_on(name: str) -> bool:
        return found.get(name, "false").lower() in ("", "true", "t", "1")

    audio: dict[str, Any] = {}
    frames: dict[str, Any] = {}
    if "sample-frequency" in found:
        audio["sample_rate"] = round(number("sample-frequency", 1000))
    if is_on("allow-downsample") or is_on("allow-upsample"):
        audio["resample"] = (
            "down" if not is_on("allow-upsample") else "always" if is_on("allow-downsample") else "up"
        )
    if "snip-edges" in found:
        frames["edges"] = "snip" if is_on("snip-edges") else "round"
    for name, key in (("frame-length", "window_ms"), ("frame-shift", "hop_ms")):
        if name in found:
            frames[key] = number(name, 1)
    input.recipe["changes"] = {"audio": audio, "frames": frames}
