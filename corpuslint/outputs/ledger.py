"""Which files of an output dir earlier runs wrote. Only those are ever replaced or removed."""

import json
import os
from pathlib import Path

from corpuslint.formats.plan import splits_folder
from corpuslint.formats.registry import all_formats
from corpuslint.outputs.names import EVIDENCE, SUMMARY, TOP_FILES, our_places

LEDGER = f"{EVIDENCE}/outputs.json"


def files_under(folder: Path) -> list[str]:
    """Symbolic links count as files, and are not followed."""
    found, pending = [], [""] if folder.is_dir() else []
    for prefix in pending:
        with os.scandir(folder / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
                else:
                    found.append(prefix + entry.name)
    return sorted(found)


def folders_of(names: set[str] | list[str]) -> list[str]:
    """All the folders on the way to these files, each before those inside it."""
    found: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in found:
            found.add(name)
    return sorted(found)


def written_earlier(folder: Path) -> set[str]:
    try:
        return set(our_places(folder, json.loads((folder / LEDGER).read_bytes())))
    except (OSError, ValueError, TypeError, RecursionError):
        pass
    # The evidence may have been deleted to save space.
    if (copies := _copies_in_summary(folder)) is None:
        return set()
    copies = our_places(folder, copies)
    inner = [
        f"{name}/{file}"
        for name in [*copies, *map(splits_folder, copies), EVIDENCE]
        if not (folder / name).is_symlink()
        for file in files_under(folder / name)
    ]
    links = {link for format in all_formats().values() for link in format.links}
    beside = [f"{name.rpartition('/')[0]}/{link}" for name in copies for link in links]
    beside = [name for name in beside if (folder / name).is_symlink()]
    return set(our_places(folder, [*TOP_FILES, *copies, *inner, *beside]))


def _copies_in_summary(folder: Path) -> list[str] | None:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return (
            [each["clean"] for each in summary["by_input"].values()]
            if summary["corpuslint_version"]
            else None
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
