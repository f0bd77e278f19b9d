"""What the check knows of copies of audio, beyond the hashes of the rows that it kept."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.near_duplicates.rules import ConfirmedPairs, confirmed_pairs
from corpuslint.engine.batch import Batch
from corpuslint.engine.workspace import Workspace
from corpuslint.exporting.groups import FREE
from corpuslint.exporting.history import History
from corpuslint.exporting.pool import pool_of, stems_of
from corpuslint.pipeline.repair import repaired
from corpuslint.schema.arrays import Keys, Mask, integers, mask, mask_at, taken

_RULES = ("leaked-audio", "duplicate-audio", "near-duplicate-audio")


class Copies(NamedTuple):
    altered: ConfirmedPairs | None
    dropped: History  # of rows without a part. A copy under another name shows that two speakers are one

    def audio_keys(self, identities: Keys) -> Keys:
        """Returns a key that exact and altered copies share."""
        altered = self.altered.groups(identities) if self.altered else np.zeros_like(identities)
        return np.where(altered != 0, altered, identities)


def copies_in(workspace: Workspace, findings: pa.Table, kept: Mask) -> Copies:
    found = findings["row"].filter(mask(pc.is_in(findings["rule"], pa.array(_RULES)))).drop_null()
    is_dropped, dropped = mask_at(len(kept), integers(found)) & ~kept, History.empty()
    for extent in workspace.evidence.extents:
        if len(rows := np.flatnonzero(is_dropped[extent.span])):
            whole = repaired(workspace, extent).batch
            batch, free = Batch(taken(whole.table, rows), whole.context), np.full(len(rows), FREE, np.int16)
            pool = pool_of(batch, extent.input, free, stems_of(batch))
            name, shared = np.zeros(len(rows), np.uint64), np.zeros(len(rows), np.int8)
            dropped = dropped.joined(
                History(pool.identity, name, pool.speaker, pool.recording, free, free, shared)
            )
    return Copies(confirmed_pairs(workspace.evidence.corpus_tables()), dropped)
