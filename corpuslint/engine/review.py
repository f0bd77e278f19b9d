"""What decisions do to a batch and to its findings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.schema.arrays import Array, Mask, flat, integers, is_blank, mask, only, with_columns
from corpuslint.schema.decisions import EVERY_WARNING
from corpuslint.schema.listening import Unheard

# The severity of a draft that a decision has settled. It counts for nothing, and no report shows it.
ACCEPTED = "accepted"


def with_edits(batch: Batch) -> Batch:
    """What listening made of another text says nothing about this one."""
    edits, listened_to = batch["edited_transcript"], batch["listened_edit"]
    if is_blank(edits) and is_blank(listened_to):
        return batch
    as_read = batch["transcript"]
    texts = pc.coalesce(edits, as_read)
    columns = {"transcript": texts, "original_transcript": only(mask(pc.not_equal(texts, as_read)), as_read)}
    outdated = mask(pc.not_equal(texts, pc.coalesce(listened_to, as_read)))
    if batch.options.reading.listens and outdated.any():
        columns |= {
            name: only(~outdated, batch[name]) for name in ("mismatch", "word_frames", "unheard", "shift")
        }
        columns["unlearnt"] = pc.if_else(outdated, Unheard.EDITED.value, batch["unlearnt"])
    return batch.changed(columns)


def accepting(batch: Batch, name: str) -> Mask:
    """The rows on which a decision accepts this rule's warnings."""
    return naming(batch["accepts"], [EVERY_WARNING, name, batch.policy.rules[name].family])


def naming(accepts: Array, names: list[str]) -> Mask:
    """Which of these lists hold any of the names."""
    rows, lists = np.zeros(len(accepts), bool), flat(accepts)
    if not is_blank(lists):
        is_named = mask(pc.is_in(lists.flatten(), pa.array(names)))
        rows[integers(pc.list_parent_indices(lists))[is_named]] = True
    return rows


def with_acceptance(batch: Batch, drafts: pa.Table) -> pa.Table:
    if is_blank(batch["accepts"]) or not len(drafts):
        return drafts
    accepted, positions = np.zeros(len(drafts), bool), integers(drafts["position"], -1)
    for name in pc.unique(drafts["rule"]).to_pylist():
        accepted |= mask(pc.equal(drafts["rule"], name)) & np.append(accepting(batch, name), False)[positions]
    accepted &= mask(drafts["acceptable"])
    return with_columns(drafts, {"severity": pc.if_else(accepted, ACCEPTED, drafts["severity"])})
