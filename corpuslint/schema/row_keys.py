"""The row key, which identifies an utterance from one run to the next."""

import numpy as np
import pyarrow as pa

from corpuslint.schema.arrays import Keys, integers, numbers
from corpuslint.schema.keys import keys, mix

ROW_KEY_COLUMNS = ["id", "start", "end", "channel"]


def row_keys(rows: pa.Table, ids_are_unique: bool, with_end: bool = True) -> Keys:
    """From the id, with the span and channel unless the format's ids tell rows apart by themselves.

    `rows` are as read, so a fix changes no key. Neither does a row's position or its input's name.
    """
    if ids_are_unique:
        return keys(rows["id"])
    # In microseconds, so that 0.1 + 0.2 ends where 0.3 does.
    start, end = (np.rint(np.nan_to_num(numbers(rows[name])) * 1e6) + 0.0 for name in ("start", "end"))
    return mix(keys(rows["id"]), start, end * with_end + 0.0, integers(rows["channel"], -1))
