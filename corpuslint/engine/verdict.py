"""Whether a row is kept. Nothing else decides that."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Mask, integers, mask, present
from corpuslint.schema.findings import ERROR


def open_errors(findings: pa.Table) -> Mask:
    return mask(pc.equal(findings["severity"], ERROR)) & ~mask(findings["fixed"])


def kept_despite(drafts: pa.Table, rows: int) -> Mask:
    """A row is kept unless it has an error that is not fixed."""
    kept = np.ones(rows, bool)
    kept[integers(drafts["position"])[open_errors(drafts) & present(drafts["position"])]] = False
    return kept
