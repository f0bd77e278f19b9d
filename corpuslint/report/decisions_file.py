"""Which file the decisions about a report go to."""

import os
from pathlib import Path
from typing import NamedTuple

from corpuslint.errors import UsageError
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.places import is_inside
from corpuslint.schema.decisions import DECISIONS_FILE
from corpuslint.settings.config import decisions_read_in


class DecisionsFile(NamedTuple):
    path: Path
    caution: str = ""  # if running the check again would not read it


def decisions_file(folder: Path, evidence: Evidence, given: str | None) -> DecisionsFile:
    """The user's choice; else the file that the run used, if that is still there; else what a check would."""
    used = evidence.decisions.get("path", "")
    if given or os.path.isfile(used):
        return DecisionsFile(_usable(given or used, None if given else "."))
    folder = Path(os.path.realpath(folder))
    home = _directory_of_check(folder, evidence)
    # Nobody runs a check inside its output dir, but decisions that were recorded there must not vanish.
    is_in_output = is_inside(os.path.realpath("."), folder) and not os.path.exists(DECISIONS_FILE)
    start = home if is_in_output else Path()
    path = _usable(decisions_read_in(start), start)
    if os.path.samefile(start, home):
        return DecisionsFile(path)
    return DecisionsFile(path, f"A check in {home} reads these decisions only with --decisions {path}.")


def _directory_of_check(folder: Path, evidence: Evidence) -> Path:
    stated, output = evidence.working_directory, Path(evidence.settings["options"].get("output") or "/")
    has_moved = not stated or os.path.realpath(stated / output) != str(folder)
    if has_moved and not output.is_absolute() and folder.parts[-len(output.parts) :] == output.parts:
        return folder.parents[len(output.parts) - 1]
    return Path(stated) if os.path.isdir(stated) else folder.parent


def _usable(name: str, home: Path | str | None) -> Path:
    """Without a `home`, the user has named it."""
    path = Path(os.path.realpath(name))
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"Decisions cannot be recorded in {name}. Name a file in a folder that exists.")
    # A report or a config file may be a stranger's. A file with anything else in it is refused on reading.
    if home is not None and not is_inside(path, home) and not (path.exists() and path.stat().st_size):
        raise UsageError(f"{path} is outside the working directory. To record there, pass it as --decisions.")
    return path
