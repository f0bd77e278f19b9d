"""What a URL asks to see: the filters, the order and the page."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from werkzeug.datastructures import MultiDict

from corpuslint.errors import UsageError
from corpuslint.explorer.search import terms_of

WORST, UNDECIDED, UNSETTLED, NO_FINDINGS = "worst", "undecided", "unsettled", "none"
DECISIONS = (UNDECIDED, "keep", "drop", "edit")  # each row has one of these
GRADES = ("error", "warning", "fixed")
FIXED_CHOICES = {
    "severity": (*GRADES, NO_FINDINGS),
    "verdict": ("kept", "dropped"),
    "decision": (UNSETTLED, *DECISIONS),
}
COLUMN_OF = {"input": "manifest", "split": "split", "speaker": "speaker"}
_RANGE = re.compile(r"(.*?)\.\.(<?)(.*)")


class Range(NamedTuple):
    low: float
    high: float
    excludes_high: bool  # as the bar of a histogram does


@dataclass(frozen=True)
class View:
    """A row must meet every filter, and any one value of each."""

    choices: dict[str, tuple[str, ...]]
    ranges: dict[str, Range | None]  # None shows a histogram, and filters nothing
    terms: tuple[str, ...]
    sort: str
    descending: bool
    offset: int


def view_of(query: "MultiDict[str, str]", measures: list[str]) -> View:
    choices = {name: tuple(query.getlist(name)) for name in ("rule", *FIXED_CHOICES, *COLUMN_OF)}
    for name, known in FIXED_CHOICES.items():
        if unknown := [each for each in choices[name] if each not in known]:
            raise UsageError(f"The {name} is one of {', '.join(known)}, not {unknown[0]!r}.")
    sort, offset = query.get("sort", WORST), query.get("from", "0")
    if not re.fullmatch(r"[0-9]{1,10}", offset):
        raise UsageError(f"A page starts from a number of rows, not from {offset!r}.")
    return View(
        choices,
        {name: _range(name, query[name]) for name in measures if name in query},
        terms_of(query.get("q", "")),
        sort.removeprefix("-"),
        sort.startswith("-"),
        int(offset),
    )


def _range(name: str, text: str) -> Range | None:
    if text == "..":
        return None
    try:
        if parts := _RANGE.fullmatch(text):
            low, high = float(parts[1] or -math.inf), float(parts[3] or math.inf)
            if not math.isnan(low) and not math.isnan(high):
                return Range(low, high, bool(parts[2]))
    except ValueError:
        pass
    raise UsageError(f"A range of {name} is written like 1.5..3, ..3 or 1.5..<3, not {text!r}.")
