"""The fifth stage: from all that the rules found about a batch to its rows of the two tables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import drafted, joined_drafts
from corpuslint.engine.hits import Hits
from corpuslint.engine.review import ACCEPTED, with_acceptance
from corpuslint.engine.utterances import utterance_columns
from corpuslint.engine.verdict import kept_despite
from corpuslint.model.arrays import (
    Mask,
    by_name,
    conform,
    fill,
    groups,
    integers,
    keys_of,
    mask,
    only,
    present,
    taken,
)
from corpuslint.model.decisions import KEEP
from corpuslint.model.findings import WARNING
from corpuslint.stages.judge import Judgement, stored_drafts
from corpuslint.stages.repair import stored_repair
from corpuslint.stages.unapplied import refused_keeps, unapplied_drafts
from corpuslint.stages.workspace import Workspace
from corpuslint.store.evidence import Extent
from corpuslint.store.schemas import FINDINGS, PRIVATE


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


def decide(workspace: Workspace, extent: Extent, judgement: Judgement) -> Decided:
    batch = stored_repair(workspace, extent)
    of_corpus = with_acceptance(batch, joined_drafts(list(_corpus_drafts(batch, extent.span, judgement))))
    drafts = [stored_drafts(workspace, extent), of_corpus]
    if extent.number == 0 or workspace.evidence.extents[extent.number - 1].input != extent.input:
        drafts.append(_each_once(joined_drafts(judgement.about_files.get(extent.input, []))))
    drafts += unapplied_drafts(batch, extent.span, judgement.unapplied)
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
        {level: rows[extent.span] & ~no_fix_helps for level, rows in judgement.savable.items()},
    )


def _findings(batch: Batch, drafts: pa.Table, **values: str) -> pa.Table:
    whose = {name: batch[name].take(drafts["position"]) for name in ("row", "id")}
    return conform(FINDINGS, len(drafts), by_name(drafts) | whose | {"manifest": batch.input.given} | values)


def _each_once(drafts: pa.Table) -> pa.Table:
    place = ["file", "line", "rule", "message"]
    first, _ = groups(keys_of(len(drafts), drafts.select(place).columns))
    return drafts.take(first).sort_by([(name, "ascending") for name in place])


def _corpus_drafts(batch: Batch, rows: slice, judgement: Judgement) -> Iterator[pa.Table]:
    corpus = judgement.corpus
    for name, found in judgement.matches:
        ours = slice(*np.searchsorted(found.rows, [rows.start, rows.stop]))
        if len(others := found.others[ours]):
            files = pa.array([each.format.file_of(each.input, "transcript") for each in corpus.contexts])
            file = pc.coalesce(corpus.files_of(others), files.take(corpus.input[others]))
            place = fill("{file}:{line}", file=file, line=corpus["line"][others])
            values = {field: column[ours] for field, column in (found.values or {}).items()}
            message = fill(found.message, other=place, **values)
            yield drafted(batch, name, Hits(found.rows[ours] - rows.start, message, place, partners=others))


def _rule_lists(drafts: pa.Table, length: int) -> pa.ListArray:
    """For each row, the names of its findings, each once. The drafts are sorted by position."""
    about_rows = drafts.select(["position", "rule"]).filter(present(drafts["position"])).combine_chunks()
    positions = integers(about_rows["position"])
    codes = integers(pc.index_in(about_rows["rule"], pc.unique(about_rows["rule"])))
    first = groups(positions << 16 | codes)[0]
    offsets = np.searchsorted(positions[first], np.arange(length + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, about_rows["rule"].take(first).combine_chunks())
