"""Where the problems gather."""

import pandas as pd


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
