"""From evidence and settings to verdicts. Opens no audio, and holds only keys for the whole corpus."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch, Context
from corpuslint.engine.corpus import Corpus, Matches, keys_of
from corpuslint.engine.findings import DRAFTS, drafted, from_reader, hits_of, note_errors, run_row_rules
from corpuslint.engine.pace import fit_pace
from corpuslint.engine.rule import Hits
from corpuslint.engine.utterances import utterance_columns
from corpuslint.execute.runners import in_threads
from corpuslint.fixes import FIXABLE, as_measured, repaired
from corpuslint.model.arrays import Mask, conform, fill, groups, integers, present, value_counts
from corpuslint.model.schema import ERROR, FINDINGS, WARNING
from corpuslint.rules.kaldi import unknown_words
from corpuslint.store.evidence import Evidence, Piece
from corpuslint.store.spool import Spool

_FIX_LEVELS: dict[str, dict[str, Any]] = {
    "fix": {"fix": True},
    "unsafe_fixes": {"fix": True, "unsafe_fixes": True},
}
_MAX_UNKNOWN_WORDS = 200_000


class Judged(NamedTuple):
    piece: Piece
    batch: Batch
    utterances: pa.Table
    findings: pa.Table
    savable: dict[str, Mask]  # dropped rows that each level of fixing would keep


def prepare(evidence: Evidence, piece: Piece, context: Context) -> tuple[Batch, list[pa.Table]]:
    converted = evidence.converted.read(piece.number) if evidence.converted.has(piece.number) else None
    return repaired(as_measured(evidence.table(piece), context), context, converted)


class Judge:
    """Three passes: what is usual, the row rules, then the corpus rules. `verdicts` puts them together."""

    def __init__(self, evidence: Evidence, contexts: list[Context], scratch: Path, workers: int) -> None:
        self._evidence, self._contexts, self._workers = evidence, contexts, workers
        self._prepared, self._drafts = (
            Spool(scratch, "prepared"),
            Spool(scratch, "drafts", DRAFTS, compressed=True),
        )
        self._fixes = Spool(scratch, "fixes", DRAFTS, compressed=True)
        self.corpus = Corpus(contexts)
        self.unchecked: Counter[tuple[str, str]] = Counter()
        self.unknown_words: Counter[str] = Counter()
        self.word_counts: Counter[str] = Counter()
        self._savable = {level: np.zeros(evidence.row_count, bool) for level in _FIX_LEVELS}
        self._matches: list[tuple[str, Matches]] = []

    def run(self) -> None:
        self._learn_norms()
        for unchecked, words in in_threads(self._apply_row_rules, self._evidence.pieces, self._workers):
            self.unchecked += unchecked
            self._count_words(*words)
        self._apply_corpus_rules()

    def _learn_norms(self) -> None:
        paces: list[list[np.ndarray]] = [[np.empty((2, 0), np.float32)] for _ in self._contexts]
        pieces = self._evidence.pieces
        for piece, batch in zip(pieces, in_threads(self._prepare, pieces, self._workers), strict=True):
            norms = batch.context.norms
            norms.characters.update(batch.census.counts)
            norms.sample_rates.update(value_counts(batch["sample_rate"]))
            norms.channels.update(value_counts(batch["channels"]))
            norms.feature_columns.update(
                {
                    columns: count
                    for columns, count in value_counts(batch["feature_columns"]).items()
                    if columns
                }
            )
            pairs = np.array([batch.number("characters"), batch.number("length_seconds")], np.float32)
            paces[piece.source].append(pairs[:, (pairs > 0).all(axis=0)])
        for context, pace in zip(self._contexts, paces, strict=True):
            context.norms.pace = fit_pace(*np.concatenate(pace, axis=1))

    def _prepare(self, piece: Piece) -> Batch:
        batch, fixes = prepare(self._evidence, piece, self._contexts[piece.source])
        self._prepared.write(piece.number, batch.table)
        if fixes:
            self._fixes.write(piece.number, pa.concat_tables(fixes))
        _ = batch.census.counts  # counted here, in a thread
        return batch

    def _batch(self, piece: Piece) -> Batch:
        return Batch(self._prepared.read(piece.number), self._contexts[piece.source])

    def _apply_row_rules(self, piece: Piece) -> tuple[Counter[tuple[str, str]], tuple[dict[str, int], int]]:
        batch = self._batch(piece)
        drafts = list(from_reader(self._evidence.faults_of(piece), batch.context))
        note_errors(batch, pa.concat_tables(drafts))
        drafts += [self._fixes.read(piece.number)] if self._fixes.has(piece.number) else []
        drafts += [drafted(batch, name, found) for name, found in run_row_rules(batch)]
        self._drafts.write(piece.number, pa.concat_tables(drafts))
        if not piece.rows:
            return Counter(), ({}, 0)
        self.corpus.fill(piece.first_row, ~batch.failed(*batch.errors), keys_of(batch))
        self._foresee_fixes(piece, batch)
        words: tuple[dict[str, int], int] = ({}, 0)
        if batch.context.words is not None:
            unknown, _, total = unknown_words(batch)
            words = (value_counts(unknown), total)
        return _unchecked(batch), words

    def _count_words(self, unknown: dict[str, int], total: int) -> None:
        self.word_counts.update(all=total, unknown=sum(unknown.values()))
        self.unknown_words.update(unknown)
        if len(self.unknown_words) > _MAX_UNKNOWN_WORDS:
            self.unknown_words = Counter(dict(self.unknown_words.most_common(_MAX_UNKNOWN_WORDS // 2)))

    def _foresee_fixes(self, piece: Piece, batch: Batch) -> None:
        """Judge the dropped rows again as each level of fixing would leave them."""
        context = batch.context
        pending = batch.failed(*FIXABLE) & ~batch.failed(*batch.errors.keys() - set(FIXABLE))
        saved = batch.none()
        for level, changes in _FIX_LEVELS.items():
            if pending.any() and not getattr(context.options.fixing, level):
                rows = np.flatnonzero(pending)
                fixing = dataclasses.replace(
                    context, options=context.options.replaced(depth="decode", **changes)
                )
                trial, _ = repaired(
                    as_measured(self._evidence.table(piece).take(rows), fixing), fixing, None, foresee=True
                )
                for _ in run_row_rules(trial):
                    pass
                saved[rows] = ~trial.failed(*trial.errors)
                pending &= ~saved
            self._savable[level][piece.first_row : piece.first_row + piece.rows] = saved

    def _apply_corpus_rules(self) -> None:
        corpus = self.corpus
        for name, rule in self._contexts[0].policy.rules.items():
            runs = np.array([context.policy.runs(name) for context in self._contexts])
            if not rule.corpus_scope or not runs.any():
                continue
            drops = np.array([context.policy.drops(name) for context in self._contexts])
            for found in hits_of(rule, corpus):
                counted = runs[corpus.source[found.rows]]
                rows = found.rows[counted].astype(np.int32)
                self._matches.append(
                    (name, Matches(rows, found.others[counted].astype(np.int32), found.message))
                )
                dropped = rows[drops[corpus.source[rows]]]
                corpus.kept[dropped] = False
                for savable in self._savable.values():
                    savable[dropped] = False
        for name, reason, rows_unchecked in corpus.unchecked:
            self.unchecked[name, reason] += rows_unchecked
        corpus.forget_keys()

    def label_findings(self) -> pa.Table:
        """Faults of the alphabet file, once however many inputs use it."""
        records = {}
        for context in self._contexts:
            for fault in context.labels.faults if context.policy.runs("faulty-alphabet") else ():
                severity = context.policy.severity("faulty-alphabet", ERROR if fault.fatal else WARNING)
                place = {"file": context.options.trainer.alphabet, "line": fault.line}
                records[fault] = {
                    "rule": "faulty-alphabet",
                    "severity": severity,
                    "message": fault.message,
                    "fixed": False,
                } | place
        return pa.Table.from_pylist(list(records.values()), FINDINGS)

    def verdicts(self) -> Iterator[Judged]:
        return in_threads(self._verdict, self._evidence.pieces, self._workers)

    def _verdict(self, piece: Piece) -> Judged:
        batch = self._batch(piece)
        rows = slice(piece.first_row, piece.first_row + piece.rows)
        drafts = pa.concat_tables([self._drafts.read(piece.number), *self._corpus_drafts(batch, rows)])
        drafts = drafts.take(np.argsort(integers(drafts["position"], -1), kind="stable"))
        positions = drafts["position"]
        columns = dict(zip(drafts.column_names, drafts.columns, strict=True))
        columns |= {
            "row": batch["row"].take(positions),
            "id": batch["id"].take(positions),
            "manifest": batch.context.source.given,
        }
        utterances = utterance_columns(
            batch, kept=self.corpus.kept[rows], rules=_rule_lists(drafts, piece.rows)
        )
        savable = {level: saved[rows] for level, saved in self._savable.items()}
        return Judged(piece, batch, utterances, conform(FINDINGS, len(drafts), columns), savable)

    def _corpus_drafts(self, batch: Batch, rows: slice) -> Iterator[pa.Table]:
        files = pa.array(
            [
                f"{each.source.given}/text" if each.source.format == "kaldi" else each.source.given
                for each in self._contexts
            ]
        )
        for name, found in self._matches:
            ours = slice(*np.searchsorted(found.rows, [rows.start, rows.stop]))
            if len(others := found.others[ours]):
                place = fill(
                    "{file}:{line}",
                    file=files.take(self.corpus.source[others]),
                    line=self.corpus["line"][others],
                )
                yield drafted(
                    batch, name, Hits(found.rows[ours] - rows.start, fill(found.message, other=place), place)
                )


def _unchecked(batch: Batch) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    lacks: dict[object, list[tuple[str, Mask]]] = {}
    for name, rule in batch.context.policy.rules.items():
        counted = batch.none()
        for need in rule.needs if batch.context.policy.runs(name) else ():
            if need not in lacks:
                lacks[need] = [(reason, rows) for reason, rows in need(batch) if rows.any()]
            for reason, rows in lacks[need]:
                counts[name, reason] += int((rows & ~counted).sum())
                counted |= rows
    return counts


def _rule_lists(drafts: pa.Table, length: int) -> pa.ListArray:
    """For each row, the names of its findings, each once. The drafts are sorted by position."""
    about_rows = drafts.select(["position", "rule"]).filter(present(drafts["position"])).combine_chunks()
    positions = integers(about_rows["position"])
    codes = integers(pc.index_in(about_rows["rule"], pc.unique(about_rows["rule"])))
    first = groups(positions << 16 | codes)[0]
    offsets = np.searchsorted(positions[first], np.arange(length + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, about_rows["rule"].take(first).combine_chunks())
