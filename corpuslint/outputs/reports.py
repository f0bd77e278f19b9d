"""Reading a finished output dir."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError
from corpuslint.outputs.names import SEGMENTS_FILE, SUMMARY
from corpuslint.outputs.swap import finish_swap, is_swapping, locked
from corpuslint.version import FORMAT_VERSION


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    text = json.dumps(summary, indent=2, ensure_ascii=False, default=str)
    (folder / SUMMARY).write_text(text, "utf-8", "backslashreplace")


def read_summary(folder: Path) -> dict[str, Any]:
    if is_swapping(folder):  # a run that is alive has the lock, and finishes while it is waited for
        with contextlib.suppress(UsageError, OSError), locked(folder):
            finish_swap(Path(os.path.realpath(folder)))
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        if summary.get("command") == "segment":
            raise UsageError(f"{folder} holds segments, and no report. Check its {SEGMENTS_FILE} to get one.")
        if summary.get("command") == "export":
            raise UsageError(
                f"{folder} holds an exported dataset, and no report. Check its parts to get one."
            )
        version = int(summary["format_version"])
    except OSError:
        raise UsageError(f"{folder} holds no finished report: it has no readable summary.json.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{folder / SUMMARY} is damaged, or is not corpuslint's.") from None
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{folder} has format version {version}, and this corpuslint reads up to {FORMAT_VERSION}."
            " Upgrade it."
        )
    return _upgraded(summary)


def _upgraded(summary: dict[str, Any]) -> dict[str, Any]:
    """Adds the file that an example's message starts with, which the first release did not state."""
    for entry in summary.get("by_rule", {}).values():
        start = entry["example"]["message"].partition(": ")[0]
        entry["example"].setdefault("found", start if os.path.isabs(start) else None)
    return summary


def summary_stamp(folder: Path) -> tuple[int, int] | None:
    """Returns a stamp that changes when a run publishes a report in this folder."""
    try:
        status = (folder / SUMMARY).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
