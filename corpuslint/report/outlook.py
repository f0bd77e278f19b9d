"""The findings that a report's rows will have once the decisions are applied, and which are unsettled."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.decisions.applying import Settled
from corpuslint.engine.context import Context
from corpuslint.engine.review import naming
from corpuslint.engine.rule import Rule
from corpuslint.errors import CorpuslintError
from corpuslint.outputs.evidence import Evidence
from corpuslint.report.files import ReportFiles
from corpuslint.report.whatif import Trial, stored_setup, tried
from corpuslint.schema.arrays import Mask, Positions, by_name, conform, integers, mask, mask_at, present
from corpuslint.schema.decisions import DROP, DROPPED_BY_REVIEW, EVERY_WARNING, UNAPPLIED_DECISION

_FORESEEN = pa.schema(
    {
        "row": pa.int64(),
        "rule": pa.string(),
        "acceptable": pa.bool_(),
        "message": pa.string(),
        "is_settled": pa.bool_(),
        "partner": pa.int64(),
    }
)


class Foreseen(NamedTuple):
    row: int
    rule: str
    acceptable: bool  # by a keep, as an error is not
    message: str | None  # if an edit has made it another than the report's
    is_settled: bool
    partner: int | None


class _Effects(NamedTuple):
    """This is what the decisions do to the stored findings, beside settling them."""

    edits: dict[int, str | None]  # the texts that differ from those which the report was made with
    ended: Positions  # the findings that drops end


class Outlook:
    """An edit is judged at once by the rules that need only its row. It is trusted to mend the others."""

    def __init__(self, folder: Path, evidence: Evidence, rules: Mapping[str, Rule], custom: Iterable[Any]):
        self._files, self._evidence, self._rules, self._custom = ReportFiles(folder), evidence, rules, custom
        self._trials: dict[tuple[int, str | None], Trial | None] = {}
        self._last: tuple[Settled, _Effects] | None = None

    @functools.cached_property
    def _stored(self) -> pa.Table:
        """Returns all findings that a person may have to settle, with those that are settled already."""
        table = self._files.findings.read(["row", "rule", "severity", "fixed"])
        private = self._files.marks.read(["acceptable", "partner"])
        open_ones = _foreseen(table, mask(private["acceptable"]), private["partner"]).filter(
            ~mask(table["fixed"])
        )
        table = pa.concat_tables([open_ones, _foreseen(self._files.accepted.read(["row", "rule"]), True)])
        of_review = mask(pc.is_in(table["rule"], pa.array([DROPPED_BY_REVIEW, UNAPPLIED_DECISION])))
        return table.filter(present(table["row"]) & ~of_review).combine_chunks()

    @functools.cached_property
    def _rows(self) -> Positions:
        return integers(self._stored["row"])

    @functools.cached_property
    def _partners(self) -> Positions:
        return integers(self._stored["partner"], -1)

    @functools.cached_property
    def _applied_edits(self) -> dict[int, str]:
        edits: dict[int, str] = {}
        for extent in self._evidence.extents:
            if (table := self._evidence.reviewed.get(extent.number)) is not None:
                edits |= _edits(table["edited_transcript"], np.arange(extent.first_row, extent.span.stop))
        return edits

    @functools.cached_property
    def _contexts(self) -> list[Context]:
        return stored_setup(self._evidence, {}, self._custom).contexts(self._evidence)

    def prepare(self) -> None:
        """Does now what would slow the first decision down."""
        _ = self._rows, self._partners, self._applied_edits

    def _effects(self, settled: Settled) -> _Effects:
        if self._last is None or self._last[0] is not settled:
            self._last = settled, _Effects(self._waiting_edits(settled), self._ended_by_drops(settled))
        return self._last[1]

    def _waiting_edits(self, settled: Settled) -> dict[int, str | None]:
        now, applied = _edits(settled.rows["edited_transcript"], settled.rows["row"]), self._applied_edits
        return {row: now.get(row) for row in now.keys() | applied.keys() if now.get(row) != applied.get(row)}

    def _trials_of(self, edits: dict[int, str | None]) -> dict[int, Trial]:
        if new := {row: text for row, text in edits.items() if (row, text) not in self._trials}:
            try:
                found = dict(tried(self._evidence, self._contexts, new))
            except CorpuslintError:  # such as a tokenizer that has moved. The findings then stay as they are
                found = {}
            self._trials |= {(row, text): found.get(row) for row, text in new.items()}
        return {row: trial for row, text in edits.items() if (trial := self._trials[row, text])}

    def _after(self, row: int, stored: list[dict[str, Any]], trial: Trial) -> list[dict[str, Any]]:
        def compares(rule: object) -> bool:
            return rule in self._rules and self._rules[str(rule)].compares_text

        def stays(rule: str) -> bool:
            if not compares(rule):
                return rule not in trial.before
            return not (trial.has_new_words if self._rules[rule].corpus_scope else trial.is_new_text)

        unseen = trial.before - {each["rule"] for each in stored}  # reported only when the row is alone
        new = [each for each in trial.after if not compares(each["rule"]) and each["rule"] not in unseen]
        return [each for each in stored if stays(each["rule"])] + [each | {"row": row} for each in new]

    def _ended_by_drops(self, settled: Settled) -> Positions:
        """Finds the stored findings that drops end. A dropped row's first duplicate takes its place."""
        dropped = integers(settled.rows["row"])[mask(pc.equal(settled.rows["decision"], DROP))]
        if not len(dropped):
            return dropped
        is_dropped = mask_at(self._evidence.row_count + 1, dropped)  # the last stands for no partner
        at = np.flatnonzero(is_dropped[self._partners])
        at = at[~is_dropped[self._rows[at]]]
        names = pa.array([name for name, rule in self._rules.items() if rule.needs_partner], pa.string())
        rules = integers(pc.index_in(self._stored["rule"].take(at), names), -1)
        first = np.unique(self._partners[at] * (len(names) + 1) + rules, return_index=True)[1]
        return at[first[rules[first] >= 0]]

    def _findings(self, settled: Settled, among: Mask) -> pa.Table:
        """Returns the findings that some rows will have."""
        edits, ended = self._effects(settled)
        trials = self._trials_of({row: text for row, text in edits.items() if among[row]})
        table = self._stored.take(np.setdiff1d(np.flatnonzero(among[self._rows]), ended, assume_unique=True))
        is_tried = np.isin(integers(table["row"]), list(trials))
        stored: dict[int, list[dict[str, Any]]] = {row: [] for row in trials}
        for each in table.filter(is_tried).to_pylist():
            stored[each["row"]].append(each)
        after = [each for row, trial in trials.items() for each in self._after(row, stored[row], trial)]
        table = pa.concat_tables([table.filter(~is_tried), pa.Table.from_pylist(after, _FORESEEN)])

        own = settled.rows.select(["decision", "accepts"]).take(
            pc.index_in(table["row"], settled.rows["row"])
        )
        is_accepted = np.zeros(len(table), bool)
        for name in pc.unique(table["rule"]).to_pylist():
            names = [EVERY_WARNING, name, self._rules[name].family if name in self._rules else name]
            is_accepted |= mask(pc.equal(table["rule"], name)) & naming(own["accepts"], names)
        is_settled = (is_accepted & mask(table["acceptable"])) | mask(pc.equal(own["decision"], DROP))
        return conform(_FORESEEN, len(table), by_name(table) | {"is_settled": is_settled})

    def of_rows(self, settled: Settled, rows: Iterable[int]) -> dict[int, list[Foreseen]]:
        found: dict[int, list[Foreseen]] = {row: [] for row in rows}
        among = mask_at(self._evidence.row_count, np.fromiter(found, np.intp))
        for each in self._findings(settled, among).to_pylist():
            found[each["row"]].append(Foreseen(**each))
        return found

    def unsettled(self, settled: Settled) -> Mask:
        """Marks the rows that still need a person: for a finding, or for a line that has no effect."""
        count, (edits, ended) = self._evidence.row_count, self._effects(settled)
        is_dropped = mask(pc.equal(settled.rows["decision"], DROP))
        decided, partners = integers(settled.rows["row"]), self._rows[ended]
        touched = mask_at(count, decided, np.fromiter(edits, np.intp), partners)
        table = self._findings(settled, touched & ~mask_at(count, decided[is_dropped]))
        in_vain = np.array([each.row for each in settled.unapplied if each.row is not None], np.intp)
        still_open = integers(table["row"])[~mask(table["is_settled"])]
        return (mask_at(count, self._rows) & ~touched) | mask_at(count, still_open, in_vain)


def _foreseen(findings: pa.Table, acceptable: Mask | bool, partners: Any = None) -> pa.Table:
    columns = {"row": findings["row"], "rule": findings["rule"], "acceptable": acceptable}
    return conform(_FORESEEN, len(findings), columns | {"partner": partners})


def _edits(texts: pa.ChunkedArray, rows: Any) -> dict[int, str]:
    has_text = present(texts)
    return dict(zip(np.asarray(rows)[has_text].tolist(), texts.filter(has_text).to_pylist(), strict=True))
