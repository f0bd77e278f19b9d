"""What changed between two reports."""

import os
from dataclasses import dataclass

import pandas as pd

from corpuslint.report.views.words import amount

_ROW_KEY = ["input_key", "id_key", "occurrence"]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Findings are `new`, `resolved` or `unchanged`; utterances are newly `dropped` or `recovered`.

    Rows are matched by input and id, so edits and reordering between the runs do no harm.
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

    def _headline(self) -> str:
        dropped = amount({"utterances": len(self.dropped), "hours": self.hours_dropped})
        recovered = amount({"utterances": len(self.recovered), "hours": self.hours_recovered})
        return f"Newly dropped: {dropped}. Recovered: {recovered}."

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.by_rule}"

    def _repr_html_(self) -> str:
        return f"<p>{self._headline()}</p>{self.by_rule.to_html()}"


def _input_keys(manifests: pd.Series) -> pd.Series:
    """The file's name where that is unique, so that two copies of a corpus can be compared."""
    names = {given: os.path.basename(given.rstrip("/")) for given in manifests.dropna().unique()}
    return (manifests.map(names) if len(set(names.values())) == len(names) else manifests).fillna("")


def _keyed(utterances: pd.DataFrame, findings: pd.DataFrame) -> tuple[pd.MultiIndex, pd.MultiIndex]:
    rows = pd.DataFrame(
        {"input_key": _input_keys(utterances["manifest"]), "id_key": utterances["id"].fillna("")}
    )
    rows["occurrence"] = rows.groupby(["input_key", "id_key"]).cumcount()
    keys = rows.reindex(findings["row"].fillna(-1).astype(int)).reset_index(drop=True)
    keys["input_key"] = keys["input_key"].fillna(_input_keys(findings["file"]))
    keys = keys.fillna({"id_key": "", "occurrence": -1}).assign(
        rule=findings["rule"], fixed=findings["fixed"]
    )
    keys["nth"] = keys.groupby([*_ROW_KEY, "rule", "fixed"]).cumcount()
    return pd.MultiIndex.from_frame(rows), pd.MultiIndex.from_frame(keys)


def compare(
    old_rows: pd.DataFrame, old_findings: pd.DataFrame, new_rows: pd.DataFrame, new_findings: pd.DataFrame
) -> Comparison:
    (old_row_keys, old_keys), (new_row_keys, new_keys) = (
        _keyed(old_rows, old_findings),
        _keyed(new_rows, new_findings),
    )
    was_kept, is_kept = old_rows["kept"].to_numpy(bool), new_rows["kept"].to_numpy(bool)
    seen_before, open_before, open_now = (
        new_keys.isin(old_keys),
        ~old_findings["fixed"],
        ~new_findings["fixed"],
    )
    return Comparison(
        new=new_findings[open_now & ~seen_before],
        resolved=old_findings[open_before & ~old_keys.isin(new_keys)],
        unchanged=new_findings[open_now & seen_before],
        dropped=new_rows[~is_kept & new_row_keys.isin(old_row_keys[was_kept])],
        recovered=new_rows[is_kept & new_row_keys.isin(old_row_keys[~was_kept])],
    )
