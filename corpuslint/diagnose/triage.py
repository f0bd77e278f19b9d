"""Finding known failures in a log, however it was wrapped or coloured, and the rows that caused them."""

import itertools
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.outputs.reports import read_summary
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Positions, mask
from corpuslint.settings.builtin import DATA
from corpuslint.text.documents import read_toml

_CHUNK_BYTES, _OVERLAP_BYTES = 1 << 22, 1 << 15
_WHITESPACE = b" \t\r\n\x0b\x0c\0"  # NUL too, which makes the ASCII of a UTF-16 log readable
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_MAX_FAILURES_OF_A_KIND, _MAX_NAMES = 20, 2000

_PLACE = ["row", "manifest", "line", "id"]
_LONGEST_ROWS = 10


def squeezed(text: str) -> str:
    return re.sub(r"[ \t\r\n]+", "", text)


def _compiled(pattern: str) -> list[re.Pattern[bytes]]:
    """Compiles each top-level alternative apart, since those that start with a literal search far faster."""
    squeezed_pattern = squeezed(pattern)
    alternatives = [squeezed_pattern] if "(" in pattern else squeezed_pattern.split("|")
    return [re.compile(each.encode(), re.DOTALL) for each in alternatives]


@dataclass
class Failure:
    signature: dict[str, Any]
    figures: dict[str, int]
    position: int
    names: dict[str, None] = field(default_factory=dict)  # paths or ids, without whitespace, in order


class _Scanner:
    def __init__(self) -> None:
        self._signatures = read_toml(DATA / "diagnose" / "crashes.toml")["signature"]
        self._patterns = [_compiled(signature["pattern"]) for signature in self._signatures]
        landmarks = {
            each[key] for each in self._signatures for key in ("after", "unless_after") if key in each
        }
        self._unseen = {landmark: _compiled(landmark)[0] for landmark in landmarks}
        self._seen_at: dict[str, int] = {}
        self.failures: list[dict[tuple[int, ...], Failure]] = [{} for _ in self._signatures]

    def scan(self, text: bytes, base: int, end: int) -> None:
        """Takes the matches that start before `end`; the rest of the text comes again."""
        for landmark, pattern in list(self._unseen.items()):
            if match := pattern.search(text):
                self._seen_at[landmark] = base + match.start()
                del self._unseen[landmark]
        for signature, patterns, failures in zip(
            self._signatures, self._patterns, self.failures, strict=True
        ):
            for match in (match for pattern in patterns for match in pattern.finditer(text)):
                if match.start() < end and self._is_in_place(signature, base + match.start()):
                    _record(failures, signature, match, base)

    def _is_in_place(self, signature: dict[str, Any], position: int) -> bool:
        def has_passed(key: str) -> bool:
            return self._seen_at.get(signature.get(key, ""), position) < position

        return ("after" not in signature or has_passed("after")) and not has_passed("unless_after")


def _record(
    failures: dict[tuple[int, ...], Failure], signature: dict[str, Any], match: re.Match[bytes], base: int
) -> None:
    groups = match.groupdict()
    name = groups.pop("name", None)
    figures = {key: int(value) for key, value in groups.items()}
    key = tuple(figures.values())
    if key in failures or len(failures) < _MAX_FAILURES_OF_A_KIND:
        failure = failures.setdefault(key, Failure(signature, figures, base + match.start()))
        if name and len(failure.names) < _MAX_NAMES:
            failure.names |= dict.fromkeys(
                re.split(r"(?<=\.\w{3}),|(?<=\.\w{4}),", name.decode(errors="replace"))
            )


def find_failures(log: IO[bytes]) -> list[Failure]:
    """Returns the known failures in a log, in its order."""
    scanner, text, base = _Scanner(), b"", 0
    while chunk := log.read(_CHUNK_BYTES):
        text += chunk.translate(None, _WHITESPACE)
        text = _COLOUR.sub(b"", text) if b"\x1b" in text else text
        if (done := len(text) - _OVERLAP_BYTES) > 0:
            scanner.scan(text, base, done)
            text, base = text[done:], base + done
    scanner.scan(text, base, len(text))
    return sorted(
        (failure for failures in scanner.failures for failure in failures.values()),
        key=lambda failure: failure.position,
    )


class Diagnosis(NamedTuple):
    verdict: str
    cause: str
    advice: str
    rows: list[dict[str, Any]]
    names_rows: bool  # whether a report could show rows for it


def triage(log: IO[bytes], report: str | None) -> list[Diagnosis]:
    files = ReportFiles(Path(report)) if report and read_summary(Path(report)) else None
    diagnoses = []
    for failure in find_failures(log):
        signature, names = failure.signature, list(failure.names)
        cause = signature["cause"].format(**failure.figures)
        if names:
            cause += f" The log names {names[0]}" + (
                f" and {len(names) - 1:,} more." if len(names) > 1 else "."
            )
        rows = _guilty_rows(failure, files) if files and "rows" in signature else []
        diagnoses.append(
            Diagnosis(signature["verdict"], cause, signature["advice"], rows, "rows" in signature)
        )
    return diagnoses


def _guilty_rows(failure: Failure, files: ReportFiles) -> list[dict[str, Any]]:
    choice = failure.signature["rows"]
    if isinstance(choice, list):
        return _rows_of_rules(choice, files)
    if choice == "named":
        rows = _named(list(failure.names), files)
        if not failure.names:
            return _rows_of_rules(failure.signature["fallback"], files)
    elif choice == "longest":
        seconds = files.numbers("duration")
        rows = np.argsort(-seconds, kind="stable")[: min(_LONGEST_ROWS, int((seconds > 0).sum()))]
    else:
        figures = failure.figures if choice == "figures" else {"frames": 0}
        rows = np.flatnonzero(
            np.logical_and.reduce([files.numbers(name) == value for name, value in figures.items()])
        )
    return files.utterances_at(rows).select(_PLACE).to_pylist()


def _rows_of_rules(rules: list[str], files: ReportFiles) -> list[dict[str, Any]]:
    places = (
        place
        for rule in rules
        for table in files.findings_of(rule)
        for place in table.select(_PLACE).to_pylist()
    )
    distinct = list({tuple(place.values()): place for place in places}.values())
    rows = np.unique([place["row"] for place in distinct if place["row"] is not None]).astype(np.intp)
    of_files = [place for place in distinct if place["row"] is None]
    return of_files + files.utterances_at(rows).select(_PLACE).to_pylist()


def _common_start(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))


def _named(names: list[str], files: ReportFiles) -> Positions:
    """Finds the rows that share most of each path's end, since it may be relative or from a container."""
    columns = files.utterances.read(["id", "audio", "original_audio"])
    wanted = pa.array([os.path.basename(name) for name in names], pa.string())
    candidates: defaultdict[str, list[tuple[int, list[str]]]] = defaultdict(list)
    for column in columns.columns:
        rows = np.flatnonzero(mask(pc.is_in(pc.replace_substring_regex(column, r"^.*/|\s", ""), wanted)))
        for row, path in zip(rows.tolist(), column.take(rows).to_pylist(), strict=True):
            parts = squeezed(path).split("/")[::-1]
            candidates[parts[0]].append((row, parts))
    found: set[int] = set()
    for name in names:
        parts = name.split("/")[::-1]
        shared = [(_common_start(parts, others), row) for row, others in candidates[parts[0]]]
        found |= {row for count, row in shared if count == max(shared)[0]}
    return np.array(sorted(found), np.intp)
