"""Between measuring and repairing: giving each batch the decisions about its rows."""

import os
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.decisions.finding import Finder
from corpuslint.decisions.settling import settle
from corpuslint.decisions.sheet import Sheet, read_sheet
from corpuslint.decisions.subjects import Subjects
from corpuslint.outputs.evidence import UNAPPLIED, Evidence
from corpuslint.schema.arrays import by_name, from_tuples, integers, taken
from corpuslint.settings.options import Options
from corpuslint.storage.files import file_digest


class Decisions(NamedTuple):
    """A file of decisions, as it was when the run began."""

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
    settled = settle(decisions.sheet.entries, Finder(Subjects(evidence, is_provisional)), rules)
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
        "elsewhere": settled.elsewhere,
    }
