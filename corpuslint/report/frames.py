"""A report's pandas frames: choosing rows by mask, query or id, and grouping their problems."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from corpuslint.errors import UsageError
from corpuslint.outputs.schemas import FINDINGS, UTTERANCES
from corpuslint.schema.arrays import Mask

_ONLY_OF_FINDINGS = set(FINDINGS.names) - set(UTTERANCES.names)
_CALLER_LEVEL = 2  # so that @name in a query finds the variables of whoever called the report


def problems_by(utterances: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    groups = groups.fillna("(unknown)")
    hours, dropped = utterances["duration"] / 3600, ~utterances["kept"]
    columns = {"utterances": 1, "dropped": dropped, "hours": hours, "hours_dropped": hours.where(dropped, 0)}
    totals = pd.DataFrame(columns).groupby(groups).sum()
    rules = utterances["rules"].explode().dropna()
    counts = pd.crosstab(groups.loc[rules.index].to_numpy(), rules.to_numpy()).reindex(
        totals.index, fill_value=0
    )
    order = pd.DataFrame({"dropped": totals["dropped"], "findings": counts.sum(axis=1)}).sort_values(
        ["dropped", "findings"], ascending=False
    )
    return totals.join(counts).loc[order.index]


def chosen_rows(utterances: pd.DataFrame, where: Any) -> Mask:
    if isinstance(where, str):
        try:
            where = utterances.eval(where, level=_CALLER_LEVEL)
        except Exception as error:  # pandas raises whatever the expression does
            raise UsageError(f"The query {where!r} fails: {error}") from None
    if isinstance(where, pd.Series) and where.index.is_unique and where.index.isin(utterances.index).all():
        where = (
            where.astype("boolean")
            if where.dtype == object and where.dropna().isin([True, False]).all()
            else where
        )
        if pd.api.types.is_bool_dtype(where):
            return where.reindex(utterances.index, fill_value=False).fillna(False).to_numpy(bool)
    chosen = np.asarray(where)
    if chosen.dtype != bool or chosen.shape != (len(utterances),):
        raise UsageError(f"The mask must have one boolean for each of the {len(utterances)} utterances.")
    return chosen


def is_one_row(rows: Any) -> bool:
    return isinstance(rows, str) or not isinstance(rows, Iterable)


def named_rows(utterances: pd.DataFrame, rows: Any) -> list[int]:
    """Resolves a row number or an id, several of them, a mask, or a frame with the column `row`."""
    if isinstance(rows, pd.DataFrame):
        if "row" not in rows:
            raise UsageError("The frame needs the column row, as utterances, findings and worst have it.")
        return [int(row) for row in rows["row"].dropna()]
    names = [rows] if is_one_row(rows) else list(rows)
    if pd.api.types.infer_dtype(names) == "boolean":
        # The index of a mask over the findings would pass for some of the rows.
        if len(names) != len(utterances) or getattr(rows, "name", None) in _ONLY_OF_FINDINGS:
            raise UsageError(
                f"The mask must have one boolean for each of the {len(utterances)} utterances. To choose"
                " among the findings, pass report.findings[mask]."
            )
        return [int(row) for row in np.flatnonzero(chosen_rows(utterances, rows))]
    ids = utterances["id"][utterances["id"].isin([name for name in names if isinstance(name, str)])]
    rows_of = ids.groupby(ids).groups
    return [_row_called(name, rows_of) for name in names]


def _row_called(name: Any, rows_of: Any) -> int:
    if isinstance(name, Real) and float(name).is_integer():  # `row` is a float where some findings lack one
        return int(float(name))
    if not isinstance(name, str) or name not in rows_of:
        raise UsageError(f"No row has the number or id {name!r}.")
    if len(rows := rows_of[name]) > 1:
        raise UsageError(
            f"{len(rows):,} rows have the id {name!r}, such as {rows[0]} and {rows[1]}. Give a number."
        )
    return int(rows[0])
