"""From a user's mask or query to one boolean for each row."""

from typing import Any

import numpy as np
import pandas as pd

from corpuslint.errors import UsageError
from corpuslint.model.arrays import Mask

_CALLER_LEVEL = 2  # so that @name in a query finds the variables of whoever called the report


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
