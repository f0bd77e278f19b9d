"""Which files of an output dir earlier runs wrote. Only those are ever replaced or removed."""

import functools
import json
import os
from pathlib import Path

from corpuslint.formats.registry import all_formats
from corpuslint.store.reports import FINDINGS_FILE, PAGE_FILE, REJECTED_FILE, SUMMARY, UTTERANCES_FILE

LEDGER = "evidence/outputs.json"
TOP_FILES = (SUMMARY, UTTERANCES_FILE, FINDINGS_FILE, REJECTED_FILE, PAGE_FILE)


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
    """A ledger may come from a stranger, so it can name only our own places, and none behind a link."""

    @functools.cache
    def is_real(inner: str) -> bool:
        return os.path.realpath(folder / inner) == str(folder / inner)

    def is_our_place(name: object) -> bool:
        return (
            isinstance(name, str)
            and (name in TOP_FILES or name.startswith(("clean/", "evidence/")))
            and "\0" not in name
            and not {"", ".", ".."} & set(name.split("/"))
            and is_real(name.rpartition("/")[0])
        )

    try:
        return set(filter(is_our_place, json.loads((folder / LEDGER).read_bytes())))
    except (OSError, ValueError, TypeError, RecursionError):
        pass
    # The evidence may have been deleted to save space.
    if (copies := _copies_in_summary(folder)) is None:
        return set()
    copies = list(filter(is_our_place, copies))
    inner = [
        f"{name}/{file}"
        for name in [*copies, "evidence"]
        if is_real(name)
        for file in files_under(folder / name)
    ]
    links = {link for format in all_formats().values() for link in format.links}
    beside = [f"{name.rpartition('/')[0]}/{link}" for name in copies for link in links]
    beside = [name for name in beside if (folder / name).is_symlink()]
    return set(filter(is_our_place, [*TOP_FILES, *copies, *inner, *beside]))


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
