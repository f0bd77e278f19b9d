"""Running the row rules on each batch, then the corpus rules on the keys of all.

It opens no audio.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.corpus import BatchKeys, Corpus, Matches, corpus_keys
from corpuslint.engine.findings import (
    from_reader,
    hits_of,
    joined_drafts,
    kept_despite,
    note_errors,
    run_row_rules,
)
from corpuslint.engine.lengths import as_measured
from corpuslint.engine.review import accepting, naming, with_acceptance
from corpuslint.engine.workspace import Workspace
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.schemas import DRAFTS
from corpuslint.pipeline.repair import as_if_repaired, stored_fixes, stored_repair
from corpuslint.schema.arrays import Mask, mask, nulls, present, taken, value_counts
from corpuslint.schema.findings import WARNING

FIX_LEVELS = ("fix", "unsafe_fixes")
_MAX_UNKNOWN_WORDS = 200_000


class Words(NamedTuple):
    """This counts all words, those that the lexicon lacks, and how often it lacks each."""

    counts: Counter[str]
    unknown: Counter[str]


class _JudgedBatch(NamedTuple):
    extent: Extent
    standing: Mask
    keys: BatchKeys | None
    about_files: pa.Table  # of the row rules; several batches may have found the same
    savable: dict[str, Mask]
    unchecked: Counter[tuple[str, str]]
    words: Words
    accepting: dict[str, Mask]  # by corpus rule: the rows that it does not drop, despite --drop
    known_duplicates: dict[str, Mask]


class Judgement:
    """This is what judging leaves in memory. The drafts of findings about rows are in the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.corpus = Corpus(workspace.contexts, workspace.evidence.corpus_tables())
        self.matches: list[tuple[str, Matches]] = []
        self.about_files: defaultdict[int, list[pa.Table]] = defaultdict(list)  # by input
        # Rows with errors that each level of fixing would lift.
        self.savable = {level: np.zeros(workspace.evidence.row_count, bool) for level in FIX_LEVELS}
        self.unchecked: Counter[tuple[str, str]] = Counter()
        self.words = Words(Counter(), Counter())
        self.accepting: defaultdict[str, Mask] = defaultdict(partial(np.zeros_like, self.corpus.standing))
        self.unapplied = workspace.evidence.unapplied.get(0)
        self.lines_for_elsewhere: int = workspace.evidence.decisions.get("elsewhere", 0)

    def merge(self, judged: _JudgedBatch) -> None:
        if judged.keys:
            self.corpus.fill(judged.extent.span, judged.standing, judged.keys)
        if len(judged.about_files):
            self.about_files[judged.extent.input].append(judged.about_files)
        for level, rows in judged.savable.items():
            self.savable[level][judged.extent.span] = rows
        for name, rows in judged.accepting.items():
            self.accepting[name][judged.extent.span] = rows
        for name, rows in judged.known_duplicates.items():
            self.corpus.known_duplicates[name][judged.extent.span] = rows
        self.unchecked.update(judged.unchecked)
        self.words.counts.update(judged.words.counts)
        self.words.unknown.update(judged.words.unknown)
        if len(self.words.unknown) > _MAX_UNKNOWN_WORDS:
            commonest = Counter(dict(self.words.unknown.most_common(_MAX_UNKNOWN_WORDS // 2)))
            self.words = self.words._replace(unknown=commonest)


def judge(workspace: Workspace, characters: dict[int, dict[str, int]]) -> Judgement:
    judgement = Judgement(workspace)
    workspace.each_batch(_judge_batch, judgement.merge, lambda extent: characters[extent.number])
    _run_corpus_rules(judgement)
    return judgement


def stored_drafts(workspace: Workspace, extent: Extent) -> pa.Table:
    return workspace.spool("drafts", DRAFTS).read(extent.number)


def _judge_batch(workspace: Workspace, extent: Extent, characters: dict[str, int]) -> _JudgedBatch:
    batch = stored_repair(workspace, extent, characters)
    problems = workspace.evidence.problems.get(extent.number)
    of_reader = joined_drafts([] if problems is None else list(from_reader(problems, batch.context)))
    of_reader = with_acceptance(batch, of_reader)
    note_errors(batch, of_reader)
    of_rules = run_row_rules(batch)
    about_rows, about_files = (
        [each for each in of_rules if present(each["position"])[0] == side] for side in (True, False)
    )
    drafts = joined_drafts([of_reader, stored_fixes(workspace, extent), *about_rows])
    workspace.spool("drafts", DRAFTS, compressed=True).write(extent.number, drafts)
    return _JudgedBatch(
        extent,
        kept_despite(drafts, extent.rows),
        corpus_keys(batch) if extent.rows else None,
        joined_drafts(about_files),
        _savable(workspace, extent, batch),
        needs.unchecked(batch) if extent.rows else Counter(),
        _words(batch),
        _accepting(batch),
        _known_duplicates(batch),
    )


def _accepting(batch: Batch) -> dict[str, Mask]:
    policy = batch.policy
    names = [name for name, rule in policy.rules.items() if rule.corpus_scope and policy.drops(name)]
    return {
        name: accepting(batch, name)
        for name in names
        if policy.own_severity(name) == WARNING and batch.has("accepts").any()
    }


def _known_duplicates(batch: Batch) -> dict[str, Mask]:
    """Marks the rows kept as duplicates. Under --drop, a typed keep may be meant for the one that stays."""
    if not batch.has("accepts").any():
        return {}
    policy, typed = batch.policy, mask(batch["keeps_blindly"])
    names = [name for name, rule in policy.rules.items() if rule.needs_partner]
    found = {name: naming(batch["accepts"], [name]) | (typed & (not policy.drops(name))) for name in names}
    return {name: rows for name, rows in found.items() if rows.any()}


def _words(batch: Batch) -> Words:
    if batch.context.lexicon is None:
        return Words(Counter(), Counter())
    words, _, total = batch.unknown_words
    return Words(Counter(all=total, unknown=len(words)), Counter(value_counts(words)))


def _savable(workspace: Workspace, extent: Extent, batch: Batch) -> dict[str, Mask]:
    """Judges the failed rows again, as each level of fixing would leave them."""
    rules = batch.policy.rules
    fixable = {name for name, rule in rules.items() if rule.fixes or rule.lifted_by_fixes}
    pending = batch.failed(*fixable) & ~batch.failed(*rules.keys() - fixable) & batch.has("cells")
    saved, savable = batch.none(), {}
    for level in FIX_LEVELS:
        if pending.any() and not getattr(batch.options.fixing, level):
            rows = np.flatnonzero(pending)
            fixing = replace(batch.context, options=batch.options.replaced(depth="decode", **{level: True}))
            trial = as_if_repaired(as_measured(taken(workspace.evidence.table(extent), rows), fixing))
            saved[rows] = kept_despite(joined_drafts(run_row_rules(trial.for_verdicts())), len(rows))
            pending &= ~saved
        savable[level] = saved.copy()
    return savable


def _run_corpus_rules(judgement: Judgement) -> None:
    corpus = judgement.corpus
    for name, rule in corpus.contexts[0].policy.rules.items():
        runs = np.array([context.policy.runs(name) for context in corpus.contexts])
        if not rule.corpus_scope or not runs.any():
            continue
        for found in hits_of(rule, corpus):
            severities = pa.array([each.policy.severity(name, found.severity) for each in corpus.contexts])
            counted = runs[corpus.input[found.rows]]
            rows, others = (each[counted].astype(np.int32) for each in (found.rows, found.others))
            judgement.matches.append((name, found.narrowed(counted)._replace(rows=rows, others=others)))
            corpus.found.setdefault(name, np.zeros_like(corpus.standing))[rows] = True
            if found.only_warns:
                continue
            rows = rows[~judgement.accepting[name][rows]] if name in judgement.accepting else rows
            drafts = {
                "position": rows,
                "severity": severities.take(corpus.input[rows]),
                "fixed": nulls(len(rows), pa.bool_()),
            }
            corpus.standing &= kept_despite(pa.table(drafts), len(corpus.standing))
    for name, reason, count in corpus.unchecked:
        judgement.unchecked[name, reason] += count
    corpus.forget_keys()
