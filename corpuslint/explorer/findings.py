"""The findings of all rows as small arrays: which rows have which, and which rows are worst."""

import functools

import numpy as np

from corpuslint.explorer.tables import Tables
from corpuslint.explorer.view import GRADES, NO_FINDINGS
from corpuslint.report.files import badness
from corpuslint.schema.arrays import Mask, Positions

_ORDERS_KEPT = 4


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
        """The rows with one finding that has any of the rules and any of the grades. No names means all."""
        chosen = self._of_rules(rules)
        for number, grade in enumerate(GRADES):
            if grades and grade not in grades:
                chosen &= self._grades != number
        rows = np.zeros(self._tables.rows, bool)
        rows[self._rows[chosen]] = True
        return rows | ~self.rows_with((), ()) if NO_FINDINGS in grades and not rules else rows

    def grades_of(self, rows: list[int]) -> dict[int, dict[str, str]]:
        """For each row, its rules with the worst grade of each, the worst first."""
        at = np.flatnonzero(np.isin(self._rows, np.array(rows, np.int32), kind="table"))
        grades: dict[int, dict[str, str]] = {row: {} for row in rows}
        for each in at[np.argsort(self._grades[at], kind="stable")]:
            grades[self._rows[each]].setdefault(self.rules[self._rules[each]], GRADES[self._grades[each]])
        return grades

    def _worst_first(self, rules: tuple[str, ...]) -> Positions:
        """All rows: by their worst grade, then by how many findings they have and how bad each is."""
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
