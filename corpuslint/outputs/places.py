"""Where a run may write when no flag chose the place.

A downloaded corpus may bring a config file, or a link called corpuslint-out, that points anywhere.
"""

import json
import os
from collections.abc import Collection
from pathlib import Path

from corpuslint.errors import UsageError
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE

_INPUTS_FILE = ".corpuslint-inputs.json"  # so that a cache, or a run that did not finish, is known again


def is_inside(path: str | Path, folder: str | Path) -> bool:
    """Tells whether a path, with no link in it resolved, lies inside a folder."""
    return Path(path).is_relative_to(os.path.realpath(folder))


def may_use(place: str, inputs: Collection[str]) -> bool:
    """Tells whether a dir is in the working directory, is new, or was written for one of `inputs`."""
    folder = Path(os.path.realpath(place))
    if is_inside(folder, ".") or not folder.is_dir() or not any(folder.iterdir()):
        return True
    return any(path in inputs for path in _owners(folder))


def record_inputs(place: str, inputs: Collection[str]) -> None:
    folder = Path(os.path.realpath(place))
    if not is_inside(folder, ".") and not folder.is_file():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _INPUTS_FILE).unlink(missing_ok=True)
        (folder / _INPUTS_FILE).write_text(json.dumps(sorted(inputs)), "utf-8")


def _owners(folder: Path) -> list[str]:
    try:
        return [input.path for input in Evidence.load(folder / EVIDENCE).inputs]
    except UsageError:
        try:
            return list(map(str, json.loads((folder / _INPUTS_FILE).read_bytes())))
        except (OSError, ValueError, TypeError):
            return []
