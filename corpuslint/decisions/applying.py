"""Giving each batch the decisions about its rows: what all the lines about one row add up to."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.decisions.file import Decision, Entry, Rewritten, Sheet, read_sheet
from corpuslint.decisions.matching import Finder, Found
from corpuslint.decisions.rows import Subjects
from corpuslint.errors import did_you_mean
from corpuslint.outputs.evidence import UNAPPLIED, Evidence
from corpuslint.schema.arrays import Positions, by_name, from_tuples, integers, schema_of, taken, with_columns
from corpuslint.schema.columns import columns_of
from corpuslint.schema.decisions import DROP, EDIT, EVERY_WARNING, KEEP, Reviewed, Unapplied
from corpuslint.settings.options import Options
from corpuslint.storage.files import file_digest

_SETTLED = schema_of(columns_of(Reviewed)).insert(0, pa.field("row", pa.int64()))

Line = tuple[int, Decision]


class Settled(NamedTuple):
    rows: pa.Table  # `row`, ascending, and the columns of `Reviewed`
    unapplied: list[Unapplied]
    links: Positions  # each row above each line that is about it, applied or not, in the order of both

    def lines_about(self, row: int) -> list[int]:
        return self.links[1, slice(*np.searchsorted(self.links[0], (row, row + 1)))].tolist()

    def rows_in(self, lines: Any) -> Positions:
        return self.links[0, np.isin(self.links[1], lines)]


def _in_order(links: Positions) -> Positions:
    return links[:, np.lexsort(links[::-1])]


def settle(entries: Sequence[Entry], finder: Finder, rules: Collection[str]) -> Settled:
    """Works out what the decisions do to each row. `rules` are the names that a `keep` may accept."""
    decided = [(entry.line, entry.decision) for entry in entries if entry.decision]
    unapplied, lines_of, links = [], defaultdict(list), []
    found = finder.find([decision for _, decision in decided])
    for (line, decision), (rows, problem) in zip(decided, found, strict=True):
        if problem := problem or _unknown_rule(decision, rules):
            unapplied.append(Unapplied(line, rows[0] if rows else None, problem))
        for row in rows:
            links.append((row, line))
            if not problem:
                lines_of[row].append((line, decision))
    records = []
    for row, lines in sorted(lines_of.items()):
        overruled = dict(_overruled(lines)) if len(lines) > 1 else {}
        unapplied += [Unapplied(line, row, message) for line, message in overruled.items()]
        records.append((row, *_combined([each for each in lines if each[0] not in overruled])))
    unapplied.sort(key=lambda each: each.line)
    return Settled(
        from_tuples(_SETTLED, records), unapplied, _in_order(np.array(links, np.intp).reshape(-1, 2).T)
    )


def settle_again(earlier: Settled, new: Rewritten, finder: Finder, rules: Collection[str]) -> Settled:
    """Gives what `settle` would for a rewritten sheet, and hands it only the lines near the change."""
    entries = new.sheet.entries
    moved = np.zeros(max(earlier.links[1].max(initial=0), *new.moves, 0) + 1, np.intp)  # 0 for a lost line
    moved[list(new.moves)] = list(new.moves.values())
    # A line without effect is always looked at again, since its message may name another line.
    stayed = {*new.moves.values()} - {new.moves.get(each.line) for each in earlier.unapplied}
    due = [entry for entry in entries if entry.line not in stayed]
    found = finder.find([entry.decision for entry in due if entry.decision])
    rows, lines = earlier.links[0], moved[earlier.links[1]]
    is_near = np.isin(rows, [*rows[lines == 0], *(row for each in found for row in each.rows)])
    while ((wider := np.isin(rows, rows[np.isin(lines, lines[is_near])])) != is_near).any():
        is_near = wider  # a line that was typed may be about several rows
    near = sorted({*lines[is_near].tolist(), *(entry.line for entry in due)} - {0})
    part = settle(list(map(new.sheet.entry_at, near)), finder, rules)
    others = earlier.rows.filter(~np.isin(integers(earlier.rows["row"]), rows[is_near]))
    others = with_columns(others, {"decision_line": moved[integers(others["decision_line"])]})
    links = np.concatenate([np.stack([rows, lines])[:, ~is_near], part.links], axis=1)
    return Settled(pa.concat_tables([others, part.rows]).sort_by("row"), part.unapplied, _in_order(links))


def _unknown_rule(decision: Decision, rules: Collection[str]) -> str:
    for name in decision.rules if decision.action == KEEP else ():
        if name not in rules:
            return f"There is no rule called '{name[:80]}'.{did_you_mean(name[:80], rules)}"
    return ""


def _overruled(lines: list[Line]) -> Iterator[tuple[int, str]]:
    """Yields the lines that a later one contradicts. Accepting one rule's warnings contradicts nothing."""
    last: dict[str, Line] = {}
    for line, decision in reversed(lines):
        if decision.action == KEEP and decision.rules:
            continue
        rivals = [
            (later, other)
            for later, other in last.values()
            if (other.action == DROP) != (decision.action == DROP)
            or (other.action == decision.action and other.transcript != decision.transcript)
        ]
        for later, other in rivals[:1]:
            yield (
                line,
                f"Line {later} decides otherwise about this row ({other.action}). Delete one of the two.",
            )
        if not rivals:
            last.setdefault(decision.action, (line, decision))


def _combined(lines: list[Line]) -> tuple[str, int, str | None, str | None, list[str], bool, bool]:
    line, chief = max(lines, key=lambda each: ((KEEP, EDIT, DROP).index(each[1].action), each[0]))
    accepts = {name for _, each in lines for name in each.accepts()}
    accepts = {EVERY_WARNING} if chief.action == DROP else accepts
    keeps = [each for _, each in lines if each.action == KEEP and not each.rules]
    note = chief.note or next((each.note for _, each in reversed(lines) if each.note), None)
    is_typed = any(not each.seen for each in keeps)
    return chief.action, line, note, chief.transcript or None, sorted(accepts), bool(keeps), is_typed


class Decisions(NamedTuple):
    """This is a file of decisions, as it was when the run began."""

    path: str
    digest: str
    sheet: Sheet

    @classmethod
    def named_in(cls, options: Options) -> "Decisions | None":
        path = options.reviewing.decisions
        return cls.read(path, options.reading.encoding) if path else None

    @classmethod
    def read(cls, path: str, encoding: str | None) -> "Decisions":
        # In this order, a decision that is recorded meanwhile makes the report look outdated, not current.
        digest = file_digest(path) if os.path.isfile(path) else ""
        return cls(path, digest, read_sheet(path, encoding))


def review(
    evidence: Evidence, decisions: Decisions, rules: Collection[str], is_provisional: bool = False
) -> None:
    """Replaces whatever decisions the evidence had. A provisional match, before measuring, may guess."""
    entries, finder = decisions.sheet.entries, Finder(Subjects(evidence, is_provisional))
    settled = settle(entries, finder, rules)
    rows = integers(settled.rows["row"])
    for extent in evidence.extents:
        evidence.reviewed.path(extent.number).unlink(missing_ok=True)
        if len(rows[part := extent.part_of(rows)]):
            index = np.full(extent.rows, -1)
            index[rows[part] - extent.first_row] = np.arange(part.start, part.stop)
            own = taken(settled.rows, pa.array(index, mask=index < 0))
            evidence.reviewed.write_columns(extent.number, extent.rows, by_name(own))
    evidence.unapplied.write(0, from_tuples(UNAPPLIED, settled.unapplied))
    evidence.decisions = {
        "path": os.path.abspath(decisions.path),
        "digest": decisions.digest,
        "elsewhere": finder.find([entry.decision for entry in entries if entry.decision]).count(Found()),
    }
