"""From all that the rules found about a batch to its rows of the two tables."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.decisions.rules import refused_keeps, unapplied_drafts, unapplied_in
from corpuslint.engine.batch import Batch, utterance_columns
from corpuslint.engine.corpus import Matches
from corpuslint.engine.findings import drafted, joined_drafts, kept_despite
from corpuslint.engine.hits import Hits
from corpuslint.engine.review import ACCEPTED, with_acceptance
from corpuslint.engine.workspace import Workspace
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.schemas import DRAFTS, FINDINGS, PRIVATE
from corpuslint.pipeline.judge import Judgement, stored_drafts
from corpuslint.pipeline.repair import stored_repair
from corpuslint.schema.arrays import Mask, by_name, conform, fill, integers, mask, only, present, taken
from corpuslint.schema.decisions import KEEP
from corpuslint.schema.findings import WARNING
from corpuslint.schema.keys import groups, keys_of


class Decided(NamedTuple):
    extent: Extent
    batch: Batch
    kept: Mask
    utterances: pa.Table
    findings: pa.Table
    private: pa.Table  # more about each finding, for the evidence
    accepted: pa.Table  # the findings that decisions have settled
    refused_keeps: int
    savable: dict[str, Mask]  # dropped rows that each level of fixing would keep


class _Clashes(NamedTuple):
    """This is what one corpus rule has found in one batch, and where each row's other row is."""

    rule: str
    found: Matches
    inputs: NDArray[np.int32]
    lines: NDArray[np.int32]
    files: pa.Array  # null where the input is one file


class Share(NamedTuple):
    """This is all that one batch needs of the judgement."""

    clashes: list[_Clashes]
    about_files: list[pa.Table]
    unapplied: pa.Table | None
    savable: dict[str, Mask]


def share_of(judgement: Judgement, extents: list[Extent], extent: Extent) -> Share:
    corpus, span, clashes = judgement.corpus, extent.span, []
    for name, found in judgement.matches:
        ours = found.narrowed(
            slice(*np.searchsorted(found.rows, np.array([span.start, span.stop], np.int32)))
        )
        if len(others := ours.others):
            clashes.append(
                _Clashes(name, ours, corpus.input[others], corpus["line"][others], corpus.files_of(others))
            )
    starts_input = extent.number == 0 or extents[extent.number - 1].input != extent.input
    return Share(
        clashes,
        judgement.about_files.get(extent.input, []) if starts_input else [],
        unapplied_in(judgement.unapplied, span),
        {level: rows[span] for level, rows in judgement.savable.items()},
    )


def decide(workspace: Workspace, extent: Extent, share: Share) -> Decided:
    batch = stored_repair(workspace, extent)
    clashes = [_clash_drafts(workspace, batch, extent, each) for each in share.clashes]
    of_corpus = with_acceptance(batch, joined_drafts(clashes))
    drafts = [stored_drafts(workspace, extent), of_corpus]
    if share.about_files:
        drafts.append(_each_once(joined_drafts(share.about_files)))
    drafts += unapplied_drafts(batch, extent.span, share.unapplied)
    refusals, in_vain = refused_keeps(batch, joined_drafts(drafts))
    ordered = joined_drafts([*drafts, *refusals])
    order = np.argsort(integers(ordered["position"], -1), kind="stable")
    is_accepted = mask(pc.equal(ordered["severity"], ACCEPTED))[order]
    ordered, accepted = taken(ordered, order[~is_accepted]), taken(ordered, order[is_accepted])

    kept = kept_despite(ordered, extent.rows)
    decision = only(~(in_vain & batch.equals("decision", KEEP)), batch["decision"])
    utterances = utterance_columns(
        batch, kept=kept, rules=_rule_lists(ordered, extent.rows), decision=decision
    )
    no_fix_helps = ~kept_despite(of_corpus, extent.rows)
    return Decided(
        extent,
        batch,
        kept,
        utterances,
        _findings(batch, ordered),
        conform(PRIVATE, len(ordered), by_name(ordered)),
        _findings(batch, accepted, severity=WARNING),
        int(in_vain.sum()),
        {level: rows & ~no_fix_helps for level, rows in share.savable.items()},
    )


def _findings(batch: Batch, drafts: pa.Table, **values: str) -> pa.Table:
    whose = {name: batch[name].take(drafts["position"]) for name in ("row", "id")}
    return conform(FINDINGS, len(drafts), by_name(drafts) | whose | {"manifest": batch.input.given} | values)


def _each_once(drafts: pa.Table) -> pa.Table:
    place = ["file", "line", "rule", "message"]
    first, _ = groups(keys_of(len(drafts), drafts.select(place).columns))
    return drafts.take(first).sort_by([(name, "ascending") for name in place])


def _clash_drafts(workspace: Workspace, batch: Batch, extent: Extent, clashes: _Clashes) -> pa.Table:
    found = clashes.found
    files = pa.array([each.format.file_of(each.input, "transcript") for each in workspace.contexts])
    place = fill(
        "{file}:{line}", file=pc.coalesce(clashes.files, files.take(clashes.inputs)), line=clashes.lines
    )
    values = found.values or {}
    message, seconds = fill(found.message, other=place, **values), values.get("at")
    drafts = drafted(
        batch,
        clashes.rule,
        Hits(
            found.rows - extent.first_row,
            message,
            place,
            severity=found.severity,
            partners=found.others,
            seconds=seconds,
        ),
    )
    if found.only_warns:
        return conform(DRAFTS, len(drafts), by_name(drafts) | {"severity": WARNING, "acceptable": True})
    return drafts


def _rule_lists(drafts: pa.Table, length: int) -> pa.ListArray:
    """Returns the names of each row's findings, each once. The drafts are sorted by position."""
    about_rows = drafts.select(["position", "rule"]).filter(present(drafts["position"])).combine_chunks()
    positions = integers(about_rows["position"])
    codes = integers(pc.index_in(about_rows["rule"], pc.unique(about_rows["rule"])))
    first = groups(positions << 16 | codes)[0]
    offsets = np.searchsorted(positions[first], np.arange(length + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, about_rows["rule"].take(first).combine_chunks())
