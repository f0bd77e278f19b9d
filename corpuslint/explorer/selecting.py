"""Which rows a view holds, and in what order. Each filter is a mask, so that changing one costs one query."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.explorer.deciding import Decided
from corpuslint.explorer.findings import Findings
from corpuslint.explorer.folding import folded
from corpuslint.explorer.search import Search
from corpuslint.explorer.tables import AMONG, Tables, bits
from corpuslint.explorer.view import COLUMN_OF, DECISIONS, UNSETTLED, WORST, Range, View
from corpuslint.schema.arrays import Mask, Positions, integers

FINDINGS = "findings"  # the rule and the severity are one filter, as they describe the same finding
_MASKS_KEPT = 24


class Selector:
    """It is given what is `decided` each time, since decisions change while the report does not."""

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
        """An edit is found by its words before it is applied."""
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
        """For each row, its place in DECISIONS."""
        places = np.zeros(self.tables.rows, np.intp)
        actions = pc.index_in(decided["decision"], pa.array(DECISIONS))
        places[integers(decided["row"])] = integers(actions)
        return places

    def _within(self, name: str, limits: Range) -> Mask:
        column = self.tables.quoted(name)
        condition = f"{column} >= ? AND {column} {'<' if limits.excludes_high else '<='} ?"
        return self._where(condition, limits.low, limits.high)

    def page(self, view: View, rows: Mask, decided: pa.Table, size: int) -> list[int]:
        """Rows that sort alike stay in the order of the input."""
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
