"""What decisions do to a batch and to its findings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.schema.arrays import Array, Mask, flat, integers, is_blank, mask, mask_at, only, with_columns
from corpuslint.schema.decisions import EVERY_WARNING

# The severity of a draft that a decision has settled. It counts for nothing, and no report shows it.
ACCEPTED = "accepted"


def with_edits(batch: Batch) -> Batch:
    if is_blank(batch["edited_transcript"]):
        return batch
    as_read = batch["transcript"]
    texts = pc.coalesce(batch["edited_transcript"], as_read)
    is_edited = mask(pc.not_equal(texts, as_read))
    return batch.changed({"transcript": texts, "original_transcript": only(is_edited, as_read)})


def accepting(batch: Batch, name: str) -> Mask:
    """Marks the rows on which a decision accepts this rule's warnings."""
    return naming(batch["accepts"], [EVERY_WARNING, name, batch.policy.rules[name].family])


def can_stand_in(batch: Batch, name: str, other: str) -> bool:
    """Tells whether the other rule runs, and drops its rows if this one would."""
    policy = batch.policy
    return policy.runs(other) and (policy.drops(other) or not policy.drops(name))


def standing_in(batch: Batch, name: str, *others: str) -> Mask:
    """Marks the rows on which a finding of these others can replace one of this rule.

    A warning cannot stand in for an error, and nor can a finding that a decision has accepted.
    """
    found = batch.failed if batch.policy.drops(name) else batch.reported
    return np.any([found(other) & ~accepting(batch, other) for other in others], axis=0)


def naming(accepts: Array, names: list[str]) -> Mask:
    """Marks the lists that hold any of the names."""
    if is_blank(lists := flat(accepts)):
        return np.zeros(len(accepts), bool)
    is_named = mask(pc.is_in(lists.flatten(), pa.array(names)))
    return mask_at(len(accepts), integers(pc.list_parent_indices(lists))[is_named])


def with_acceptance(batch: Batch, drafts: pa.Table) -> pa.Table:
    if is_blank(batch["accepts"]) or not len(drafts):
        return drafts
    accepted, positions = np.zeros(len(drafts), bool), integers(drafts["position"], -1)
    for name in pc.unique(drafts["rule"]).to_pylist():
        accepted |= mask(pc.equal(drafts["rule"], name)) & np.append(accepting(batch, name), False)[positions]
    accepted &= mask(drafts["acceptable"])
    return with_columns(drafts, {"severity": pc.if_else(accepted, ACCEPTED, drafts["severity"])})
