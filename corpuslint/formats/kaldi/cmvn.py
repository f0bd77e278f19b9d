"""What makes a speaker's CMVN statistics unusable. The rules report it, and the writer acts on it."""

from typing import NamedTuple

import pyarrow as pa

from corpuslint.schema.arrays import Mask, Numbers, numbers, present


class CmvnFaults(NamedTuple):
    unreadable: Mask
    misshapen: Mask
    non_finite: Mask


def cmvn_faults(rows: pa.Table, feature_columns: Numbers | float) -> CmvnFaults:
    """Statistics are two rows of sums, with a last column for the count."""
    wrong_width = abs(numbers(rows["cmvn_columns"]) - feature_columns - 1) > 0
    wrong_height = abs(numbers(rows["cmvn_rows"]) - 2) > 0
    return CmvnFaults(
        present(rows["cmvn_fault"]), wrong_width | wrong_height, numbers(rows["cmvn_non_finite"]) > 0
    )
