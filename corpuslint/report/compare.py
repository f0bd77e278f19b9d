"""What changed between two reports."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from corpuslint.report.matching import Side, matched_inputs, matched_rows
from corpuslint.report.views.words import amount
from corpuslint.schema.arrays import Positions
from corpuslint.schema.decisions import UNAPPLIED_DECISION


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Findings are `new`, `resolved` or `unchanged`; utterances are newly `dropped` or `recovered`.

    Rows are matched by their id and span, so editing, reordering and renaming manifests do no harm.
    """

    new: pd.DataFrame
    resolved: pd.DataFrame
    unchanged: pd.DataFrame
    dropped: pd.DataFrame
    recovered: pd.DataFrame

    @property
    def hours_dropped(self) -> float:
        return float(self.dropped["duration"].sum()) / 3600

    @property
    def hours_recovered(self) -> float:
        return float(self.recovered["duration"].sum()) / 3600

    @property
    def by_rule(self) -> pd.DataFrame:
        counts = {
            name: getattr(self, name)["rule"].value_counts() for name in ("new", "resolved", "unchanged")
        }
        return pd.DataFrame(counts).fillna(0).astype(int).sort_index()

    def __repr__(self) -> str:
        return f"{headline(self)}\n{self.by_rule}"

    def _repr_html_(self) -> str:
        return f"<p>{headline(self)}</p>{self.by_rule.to_html()}"


def headline(comparison: Comparison) -> str:
    dropped = amount({"utterances": len(comparison.dropped), "hours": comparison.hours_dropped})
    recovered = amount({"utterances": len(comparison.recovered), "hours": comparison.hours_recovered})
    return f"Newly dropped: {dropped}. Recovered: {recovered}."


def compare(old: Side, new: Side) -> Comparison:
    later_row = matched_rows(old, new)
    earlier_row = np.full(len(new.utterances), -1)
    earlier_row[later_row[later_row >= 0]] = np.flatnonzero(later_row >= 0)
    earlier = earlier_findings(old, new, later_row)

    is_kept, is_matched = new.utterances["kept"].to_numpy(bool), earlier_row >= 0
    was_kept = np.append(old.utterances["kept"].to_numpy(bool), False)[earlier_row]
    seen_before, is_open = earlier >= 0, ~new.findings["fixed"]
    return Comparison(
        new=new.findings[is_open & ~seen_before],
        resolved=old.findings[~old.findings["fixed"] & ~np.isin(np.arange(len(old.findings)), earlier)],
        unchanged=new.findings[is_open & seen_before],
        dropped=new.utterances[is_matched & was_kept & ~is_kept],
        recovered=new.utterances[is_matched & ~was_kept & is_kept],
    )


def earlier_findings(old: Side, new: Side, later_row: Positions) -> Positions:
    """For each new finding, the place of the same one in the old report, or -1."""
    inputs = matched_inputs(old, new, later_row)
    # An unmatched row of the old report gets a number that no row of the new one has.
    as_later = np.where(later_row >= 0, later_row, len(new.utterances) + np.arange(len(later_row)))
    before = _finding_keys(
        old.findings, as_later, {name: inputs.get(name, f"\0{name}") for name in old.inputs}
    )
    after = _finding_keys(new.findings, np.arange(len(new.utterances)), {name: name for name in new.inputs})
    earlier = _numbered(before).get_indexer(_numbered(after))

    # Of two copies the later one has the finding, so it passes to the other when they change places.
    partners = new.partners()
    passed = np.flatnonzero((earlier < 0) & (partners >= 0) & after["row"].isin(later_row))
    if len(passed):
        left = np.setdiff1d(np.arange(len(before)), earlier)
        swapped = after.iloc[passed].assign(row=partners[passed])
        earlier[passed] = np.append(left, -1)[_numbered(before.iloc[left]).get_indexer(_numbered(swapped))]
    return np.asarray(earlier)


def _finding_keys(findings: pd.DataFrame, rows: Positions, inputs: dict[str, str]) -> pd.DataFrame:
    """A finding is known by its rule and its row, or else by its input and the file inside that."""
    row = np.append(rows, -1)[findings["row"].fillna(-1).to_numpy(int)]
    about_files = findings.loc[(row < 0) & findings["manifest"].notna(), ["manifest", "file"]]
    place = pd.Series("", findings.index, object)
    place[about_files.index] = [
        f"{inputs[manifest]}/{os.path.relpath(file, manifest)}"
        for manifest, file in about_files.itertuples(index=False)
    ]
    place = place.mask((row < 0) & (findings["rule"] == UNAPPLIED_DECISION), findings["message"])
    return pd.DataFrame({"row": row, "place": place, "rule": findings["rule"], "fixed": findings["fixed"]})


def _numbered(keys: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(keys.assign(nth=keys.groupby(list(keys)).cumcount()))
