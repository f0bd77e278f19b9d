"""The copies of audio that the hashes of the kept rows do not show: altered ones, and dropped ones."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.near_duplicates.rules import ConfirmedPairs, confirmed_pairs
from corpuslint.analyses.near_duplicates.step import Clips, search_afterwards
from corpuslint.engine.batch import Batch
from corpuslint.engine.workspace import Workspace
from corpuslint.exporting.groups import FREE
from corpuslint.exporting.history import History
from corpuslint.exporting.pool import Pool, pool_of, stems_of
from corpuslint.measure.measurer import Measurer
from corpuslint.pipeline.repair import repaired
from corpuslint.schema.arrays import Keys, Mask, integers, mask, mask_at, taken
from corpuslint.schema.keys import count_distinct, firsts, groups, positions_in
from corpuslint.schema.locations import COMMAND
from corpuslint.schema.wording import count

_RULES = ("leaked-audio", "duplicate-audio", "near-duplicate-audio")
_MOST_ROWS_SEARCHED = 50_000  # beyond that, a second decoding would take many times the export


class Duplicates(NamedTuple):
    altered: ConfirmedPairs | None
    dropped: History  # of rows without a part. A copy under another name shows that two speakers are one
    doubts: tuple[str, ...] = ()  # sentences about the clips that were not searched

    def audio_keys(self, identities: Keys) -> Keys:
        """Returns a key that exact and altered copies share."""
        altered = self.altered.groups(identities) if self.altered else np.zeros_like(identities)
        return np.where(altered != 0, altered, identities)


def duplicates_in(workspace: Workspace, findings: pa.Table, kept: Mask) -> Duplicates:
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
    return Duplicates(confirmed_pairs(workspace.evidence.corpus_tables()), dropped)


def with_altered(duplicates: Duplicates, workspace: Workspace, measurer: Measurer, pool: Pool) -> Duplicates:
    """Looks for the altered copies among the kept rows, unless the check did so or decoded nothing."""
    if duplicates.altered is not None or not pool.sound.any():
        return duplicates
    wanted, doubts = pool.sound != 0, []
    if len(wanted) > _MOST_ROWS_SEARCHED:  # a copy nearly always has the text of its original
        repeated = pool.text[(pool.text != 0) & (pool.sound != pool.sound[firsts(pool.text)])]
        wanted &= positions_in(repeated, pool.text) >= 0
        doubts.append(
            "In a corpus of this size, altered copies are sought only among clips that share a text. A check"
            " at --depth listen finds the others too."
        )
    is_barred = wanted & _need_a_shell(workspace)[pool.row]
    lost, rows = count_distinct(pool.sound[is_barred]), np.flatnonzero(wanted & ~is_barred)
    if len(rows):
        rows = rows[groups(pool.sound[rows])[0]]
        clips = Clips(pool.row[rows], pool.sound[rows], (pool.end - pool.start)[rows])
        found = search_afterwards(workspace, measurer, clips)
        measurer.runner.children.release_idle()  # the split needs their memory
        duplicates, lost = duplicates._replace(altered=ConfirmedPairs(found.pairs)), lost + found.lost
    if lost:
        doubts.append(
            f"Not searched for altered copies: {count(lost, 'clip')}, whose audio comes from a command or"
            " could not be opened again. A check at --depth listen searches as it decodes."
        )
    return duplicates._replace(doubts=tuple(doubts))


def _need_a_shell(workspace: Workspace) -> Mask:
    """A stored report is no consent to run a command."""
    evidence = workspace.evidence
    storages = (evidence.rows.read(each.number, ["storage"])["storage"] for each in evidence.extents)
    return np.concatenate([mask(pc.equal(each, COMMAND)) for each in storages])
