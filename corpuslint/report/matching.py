"""Matching the rows, inputs and findings of two reports. Only 64-bit keys of them are held in memory."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from corpuslint.errors import UsageError
from corpuslint.formats.registry import all_formats
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.outputs.reports import read_summary
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Keys, Mask, Positions, flat, integers, mask, mask_at, nulls, present
from corpuslint.schema.decisions import UNAPPLIED_DECISION
from corpuslint.schema.findings import ERROR
from corpuslint.schema.keys import ROW_KEY_COLUMNS, keys, mix, paired, row_keys


def _groups(file: pq.ParquetFile, *columns: str) -> Iterator[pa.Table]:
    yield file.schema_arrow.empty_table().select(columns)  # so that there is always one
    yield from (file.read_row_group(group, columns) for group in range(file.num_row_groups))


def column_of(file: pq.ParquetFile, convert: Callable[..., NDArray[Any]], *columns: str) -> NDArray[Any]:
    """Gives `convert` these columns a part at a time, and joins what it makes of them."""
    return np.concatenate([convert(*group.columns) for group in _groups(file, *columns)])


class Side:
    """A side is one of the two reports."""

    def __init__(self, folder: Path, summary: dict[str, Any], files: ReportFiles) -> None:
        self._folder, self._summary, self.files = folder, summary, files
        self.counts = {name: each["total"]["utterances"] for name, each in summary["by_input"].items()}
        self.input_of = np.repeat(np.arange(len(self.counts)), list(self.counts.values()))  # by row
        # These are by finding.
        self.rows = column_of(files.findings, lambda rows: integers(rows, -1), "row")
        self.is_fixed: Mask = column_of(files.findings, mask, "fixed")
        self.is_error: Mask = column_of(files.findings, lambda each: mask(pc.equal(each, ERROR)), "severity")

    @functools.cached_property
    def rules(self) -> pa.DictionaryArray:
        parts = [flat(group["rule"]).dictionary_encode() for group in _groups(self.files.findings, "rule")]
        return pa.chunked_array(parts).combine_chunks()

    def by_rule(self, among: Mask | Positions) -> dict[str, int]:
        """Counts these findings, with the rules in the order in which they first occur."""
        counts = pc.value_counts(self.rules.take(np.arange(len(self.rows))[among]))
        return dict(zip(*(each.to_pylist() for each in counts.flatten()), strict=True))

    def errors_first(self, among: Mask) -> Positions:
        return np.concatenate([np.flatnonzero(among & own) for own in (self.is_error, ~self.is_error)])

    def keys_as_read(self) -> NDArray[np.uint64] | None:
        """Returns None if the evidence is gone or belongs to a later run."""
        with contextlib.suppress(UsageError, OSError):
            if read_summary(self._folder) == self._summary:
                evidence = Evidence.load(self._folder / EVIDENCE)
                return self._keys(
                    evidence.rows.read(each.number, ROW_KEY_COLUMNS) for each in evidence.extents
                )
        return None

    def keys_as_reported(self) -> NDArray[np.uint64]:
        groups = _groups(self.files.utterances, "id", "start", "end")
        return self._keys(each.append_column("channel", nulls(len(each), pa.int64())) for each in groups)

    def _keys(self, batches: Iterator[pa.Table]) -> NDArray[np.uint64]:
        """Returns each row's key, above that of its beginning, and above that of its text as read."""
        formats = (all_formats().get(each["format"]) for each in self._summary["by_input"].values())
        is_unique = np.array([bool(each and each.unique_ids) for each in formats])[self.input_of]
        found, start = np.empty((3, len(is_unique)), np.uint64), 0
        for rows in batches:
            span = slice(start, start := start + len(rows))
            found[:2, span] = row_keys(rows, is_unique[span])
        texts = "original_transcript", "transcript"
        found[2] = column_of(self.files.utterances, lambda *each: keys(pc.coalesce(*each)), *texts)
        return found

    def finding_keys(self, rows: Positions, inputs: dict[str, str]) -> Keys:
        """Keys each finding by its rule and its row, or else by its input and the file inside that."""

        def place(finding: dict[str, Any]) -> str:
            if finding["rule"] == UNAPPLIED_DECISION:
                return str(finding["message"])
            manifest = finding["manifest"]
            return f"{inputs[manifest]}/{os.path.relpath(finding['file'], manifest)}" if manifest else ""

        found = mix(keys(self.rules.dictionary)[self.rules.indices], self.is_fixed.astype(np.uint64), rows)
        if len(rowless := np.flatnonzero(self.rows < 0)):
            groups = _groups(self.files.findings, "row", "rule", "manifest", "file", "message")
            places = (list(map(place, each.filter(~present(each["row"])).to_pylist())) for each in groups)
            found[rowless] = mix(
                found[rowless], np.concatenate([keys(pa.array(each, pa.string())) for each in places])
            )
        return found


def matched_rows(old: Side, new: Side) -> Positions:
    """Finds for each old row the new row with its key, or -1. The input, then the text, break ties."""
    before, after = old.keys_as_read(), new.keys_as_read()
    if before is None or after is None:
        before, after = old.keys_as_reported(), new.keys_as_reported()
    key, beginning, text, input = range(4)
    by_content = _in_rounds([*before], [*after], [key, text], [key], [beginning])
    names, places = _matched_inputs(old, new, by_content), {name: at for at, name in enumerate(new.counts)}
    as_later = np.array([places[names[name]] if name in names else -1 for name in old.counts])
    by_key = [key, input, text], [key, input], [key, text], [key]
    # A row whose declared duration was corrected ends elsewhere, and is still the same row.
    rounds = *by_key, [beginning, input], [beginning]
    return _in_rounds([*before, as_later[old.input_of]], [*after, new.input_of], *rounds)


def _in_rounds(before: list[NDArray[Any]], after: list[NDArray[Any]], *rounds: list[int]) -> Positions:
    """Pairs, round by round and in order, the rows left over that agree in that round's columns."""
    later = np.full(len(before[0]), -1)
    for columns in rounds:
        old, new = np.flatnonzero(later < 0), np.flatnonzero(~mask_at(len(after[0]), later[later >= 0]))
        found = paired(
            mix(*(after[each][new] for each in columns)), mix(*(before[each][old] for each in columns))
        )
        later[old] = np.append(new, -1)[found]
    return later


def _matched_inputs(old: Side, new: Side, later_row: Positions) -> dict[str, str]:
    """Maps old inputs to new ones: by name, by the file's name, by shared rows, or as both are empty."""
    inputs = {name: name for name in old.counts if name in new.counts}
    matched, old_names, new_names = np.flatnonzero(later_row >= 0), list(old.counts), list(new.counts)
    pairs = old.input_of[matched] * len(new_names) + new.input_of[later_row[matched]]
    shared = Counter[tuple[str, str]]()
    for pair, rows in zip(*np.unique(pairs, return_counts=True), strict=True):
        shared[old_names[pair // len(new_names)], new_names[pair % len(new_names)]] = rows

    def likeness(pair: tuple[str, str]) -> tuple[bool, int, bool]:
        one, other = (os.path.basename(name.rstrip("/")) for name in pair)
        return one == other, shared[pair], not old.counts[pair[0]] + new.counts[pair[1]]

    candidates = [
        (one, other) for one in old_names if one not in inputs for other in new_names if other not in inputs
    ]
    taken = set(inputs)
    for one, other in sorted(candidates, key=likeness, reverse=True):
        if one not in inputs and other not in taken and any(likeness((one, other))):
            inputs[one] = other
            taken.add(other)
    return inputs


def earlier_findings(old: Side, new: Side, later_row: Positions) -> Positions:
    """Finds for each new finding the place of the same one in the old report, or -1."""
    inputs, row_count = _matched_inputs(old, new, later_row), len(new.input_of)
    # An unmatched row of the old report gets a number that no row of the new one has.
    as_later = np.append(np.where(later_row >= 0, later_row, row_count + np.arange(len(later_row))), -1)
    before = old.finding_keys(
        as_later[old.rows], {name: inputs.get(name, f"\0{name}") for name in old.counts}
    )
    own_names = {name: name for name in new.counts}
    earlier = paired(before, new.finding_keys(new.rows, own_names))

    # Of two duplicates the later one has the finding, so it passes to the other when they change places.
    partners = column_of(new.files.marks, lambda each: integers(each, -1), "partner")
    is_known = mask_at(row_count + 1, later_row[later_row >= 0])[new.rows]
    if len(passed := np.flatnonzero((earlier < 0) & (partners >= 0) & is_known)):
        left = np.flatnonzero(~mask_at(len(before), earlier[earlier >= 0]))
        earlier[passed] = np.append(left, -1)[
            paired(before[left], new.finding_keys(partners, own_names)[passed])
        ]
    return earlier
