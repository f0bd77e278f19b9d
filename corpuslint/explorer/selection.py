"""What a URL asks to see, and which rows that is. Each filter is a mask, so a change costs one query."""

import functools
import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from werkzeug.datastructures import MultiDict

from corpuslint.errors import UsageError
from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.search import Search, folded, terms_of
from corpuslint.explorer.tables import AMONG, Tables, bits
from corpuslint.report.files import badness
from corpuslint.schema.arrays import Mask, Positions, integers, mask_at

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

FINDINGS = "findings"  # the rule and the severity are one filter, as they describe the same finding
_MASKS_KEPT = 24

_ORDERS_KEPT = 4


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


class Findings:
    def __init__(self, tables: Tables, rules: list[str]) -> None:
        self._tables, self.rules = tables, rules
        found = tables.table(
            "SELECT row::INTEGER AS row,"
            " (coalesce(list_position(?::VARCHAR[], rule), 0) - 1)::SMALLINT AS rule,"
            " (CASE WHEN fixed THEN 2 WHEN severity = 'error' THEN 0 ELSE 1 END)::TINYINT AS grade"
            " FROM findings WHERE row IS NOT NULL",
            rules,
        )
        self._rows, self._rules, self._grades = (column.to_numpy() for column in found.columns)
        self.worst_first = functools.lru_cache(_ORDERS_KEPT)(self._worst_first)

    def _of_rules(self, rules: tuple[str, ...]) -> Mask:
        chosen = np.full(len(self._rows), not rules)
        for number, rule in enumerate(self.rules):
            if rule in rules:
                chosen |= self._rules == number
        return chosen

    def rows_with(self, rules: tuple[str, ...], grades: tuple[str, ...]) -> Mask:
        """Marks the rows with a finding of any of the rules and any of the grades. No names means all."""
        chosen = self._of_rules(rules)
        for number, grade in enumerate(GRADES):
            if grades and grade not in grades:
                chosen &= self._grades != number
        rows = mask_at(self._tables.rows, self._rows[chosen])
        return rows | ~self.rows_with((), ()) if NO_FINDINGS in grades and not rules else rows

    def grades_of(self, rows: list[int]) -> dict[int, dict[str, str]]:
        """Returns each row's rules with the worst grade of each, the worst first."""
        at = np.flatnonzero(np.isin(self._rows, np.array(rows, np.int32), kind="table"))
        grades: dict[int, dict[str, str]] = {row: {} for row in rows}
        for each in at[np.argsort(self._grades[at], kind="stable")]:
            grades[self._rows[each]].setdefault(self.rules[self._rules[each]], GRADES[self._grades[each]])
        return grades

    def _worst_first(self, rules: tuple[str, ...]) -> Positions:
        """Orders all rows by their worst grade, then by how many findings they have and how bad each is."""
        chosen, count = self._of_rules(rules), self._tables.rows
        weights = np.ones(len(self._rows))
        for number, rule in enumerate(self.rules):
            if not rules or rule in rules:
                at = np.flatnonzero(self._rules == number)
                levels, ranks = np.unique(
                    badness(rule, self._rows[at], self._tables.numbers), return_inverse=True
                )
                weights[at] += ranks / max(len(levels), 1)  # from 0 to under 1
        grades = np.full(count, len(GRADES), np.int8)
        np.minimum.at(grades, self._rows[chosen], self._grades[chosen])
        chosen &= self._grades == grades[self._rows]
        return np.lexsort((-np.bincount(self._rows[chosen], weights[chosen], count), grades)).astype(np.int32)


class Selector:
    """A selector is given what is `decided` each time, since decisions change while the report does not."""

    def __init__(self, tables: Tables, findings: Findings, search: Search) -> None:
        self.tables, self.findings = tables, findings
        self._where = functools.lru_cache(_MASKS_KEPT)(functools.partial(tables.mask, "utterances"))
        self._with_terms = functools.lru_cache(_MASKS_KEPT // 4)(search.rows_with)

    def filters(self, view: View, decided: Decided) -> dict[str, Mask]:
        masks = {name: self._within(name, limits) for name, limits in view.ranges.items() if limits}
        for name, values in view.choices.items():
            if values and name not in ("rule", "severity"):
                masks[name] = self.rows_of(name, values, decided)
        if view.choices["rule"] or view.choices["severity"]:
            masks[FINDINGS] = self.findings.rows_with(view.choices["rule"], view.choices["severity"])
        if view.terms:
            masks["q"] = self._with_terms(view.terms) | self._edited_to(view.terms, decided.rows)
        return masks

    def _edited_to(self, terms: tuple[str, ...], decided: pa.Table) -> Mask:
        """Marks the rows whose edit has these words, even before it is applied."""
        rows, edits = np.zeros(self.tables.rows, bool), decided.filter(decided["transcript"].is_valid())
        for row, text in zip(
            edits["row"].to_pylist(), map(folded, edits["transcript"].to_pylist()), strict=True
        ):
            rows[row] = all(term in text for term in terms)
        return rows

    def meeting(self, filters: dict[str, Mask], but: str | None = None) -> Mask:
        others = (rows for name, rows in filters.items() if name != but)
        return functools.reduce(np.logical_and, others, np.ones(self.tables.rows, bool))

    def rows_of(self, name: str, values: tuple[str, ...], decided: Decided) -> Mask:
        if name == "decision":
            rows = np.array([each in values for each in DECISIONS])[self._decisions(decided.rows)]
            return rows | self._unsettled(decided) if UNSETTLED in values else rows
        if name == "verdict":
            kept = self._where("kept")
            return (kept & ("kept" in values)) | (~kept & ("dropped" in values))
        places = ", ".join("?" * len(values))
        return self._where(f"{self.tables.quoted(COLUMN_OF[name])} IN ({places})", *values)

    def _unsettled(self, decided: Decided) -> Mask:
        if decided.unsettled is None:
            return self.findings.rows_with((), ("error", "warning"))
        return decided.unsettled

    def _decisions(self, decided: pa.Table) -> Positions:
        """Returns for each row, its place in DECISIONS."""
        places = np.zeros(self.tables.rows, np.intp)
        actions = pc.index_in(decided["decision"], pa.array(DECISIONS))
        places[integers(decided["row"])] = integers(actions)
        return places

    def _within(self, name: str, limits: Range) -> Mask:
        column = self.tables.quoted(name)
        condition = f"{column} >= ? AND {column} {'<' if limits.excludes_high else '<='} ?"
        return self._where(condition, limits.low, limits.high)

    def page(self, view: View, rows: Mask, decided: pa.Table, size: int) -> list[int]:
        """Returns one page of the view. Rows that sort alike stay in the order of the input."""
        if view.sort == WORST:
            order = self.findings.worst_first(view.choices["rule"])[:: -1 if view.descending else 1]
        elif view.sort == "decision":
            order = np.argsort(self._decisions(decided) * (-1 if view.descending else 1), kind="stable")
        else:
            key = f"{self.tables.quoted(view.sort)} {'DESC' if view.descending else 'ASC'} NULLS LAST"
            among, values = ("true", ()) if rows.all() else (AMONG, (bits(rows),))
            statement = f"SELECT row FROM utterances WHERE {among} ORDER BY {key}, row LIMIT ? OFFSET ?"
            return self.tables.table(statement, *values, size, view.offset)["row"].to_pylist()
        return order[rows[order]][view.offset : view.offset + size].tolist()

    def fetch(self, rows: list[int], columns: list[str]) -> list[dict[str, Any]]:
        names = ", ".join(map(self.tables.quoted, dict.fromkeys(["row", *columns])))
        statement = f"SELECT {names} FROM utterances WHERE row IN (SELECT unnest(?::BIGINT[]))"
        found = {each["row"]: each for each in self.tables.records(statement, rows)}
        return [found[row] for row in rows if row in found]
