"""Where listening placed each word of some rows, and how well it fits there."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.probe import word_times
from corpuslint.analyses.second_opinion.differences import Span, words_of
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.outputs.spool import Spool
from corpuslint.schema.arrays import Numbers

COLUMNS = ["row", "transcript", "original_transcript", "mismatch", "asr_mismatch"]  # of the utterances
_MEASURED = ["word_frames", "word_scores", "stretch_start", "stretch_end", "stretch_text"]
_NOT_JUDGED = np.array(np.nan, "<f2").tobytes()

Utterance = dict[str, Any]


class Alignment(NamedTuple):
    """An alignment has NaN for what listening did not find out."""

    words: list[Span]
    figures: Numbers  # each word's start, end and mismatch. One that is not spoken ends where it starts
    unwritten: tuple[float, float] | None  # the times of the worst stretch, if it is speech without text


def alignments(folder: Path, utterances: list[Utterance]) -> Iterator[Alignment]:
    measured = _stored(folder, utterances, "mismatch", lambda evidence: evidence.measured, _MEASURED)
    for each in utterances:
        text = each["transcript"] or ""
        words = pronunciation_of(text).words
        figures, unwritten = np.full((len(words), 3), np.nan), None
        if own := measured.get(each["row"]):
            times = word_times(own["word_frames"])
            now, then = _counterparts(text, len(words), each["original_transcript"], len(times))
            figures[now, :2] = times[then]
            if own["word_scores"]:  # earlier releases have none
                figures[now, 2] = np.frombuffer(own["word_scores"], "<f2")[then]
            if own["stretch_text"] == "":
                unwritten = own["stretch_start"], own["stretch_end"]
        yield Alignment(words, figures, unwritten)


def _stored(
    folder: Path,
    utterances: list[Utterance],
    score: str,
    spool: Callable[[Evidence], Spool],
    columns: list[str],
) -> dict[int, dict[str, Any]]:
    """Reads the evidence of the rows that have this score. An edit voids only the score."""
    rows = np.unique(np.array([each["row"] for each in utterances if each[score] is not None], np.intp))
    if not len(rows):
        return {}
    evidence, records = Evidence.load(folder / EVIDENCE), []
    for extent in evidence.extents:
        if len(own := rows[extent.part_of(rows)] - extent.first_row):
            records += spool(evidence).read(extent.number, columns).take(own).to_pylist()
    return dict(zip(rows.tolist(), records, strict=True))


def _counterparts(text: str, count: int, as_read: str | None, aligned: int) -> tuple[Any, Any]:
    """Indexes the words of a text that were aligned, and the same words in the text that was.

    That is the text as it was read, if `rejudge` has fixed it since.
    """
    from rapidfuzz.distance import Levenshtein

    if as_read is None or len(before := words_of(as_read)[1]) != aligned:
        return (slice(None),) * 2 if count == aligned else (slice(0),) * 2
    pairs = [
        pair
        for step in Levenshtein.opcodes(words_of(text)[1], before)
        if step.tag == "equal" or (step.tag == "replace" and count == aligned)
        for pair in zip(
            range(step.src_start, step.src_end), range(step.dest_start, step.dest_end), strict=True
        )
        # With as many words as before, either text may have been aligned. Those that moved are in doubt.
        if count != aligned or pair[0] == pair[1]
    ]
    return [now for now, _ in pairs], [then for _, then in pairs]


def word_table(folder: Path, utterances: pa.Table, with_asr: bool) -> pa.Table:
    records, words, figures = utterances.to_pylist(), [], [np.empty((0, 3))]
    for each, alignment in zip(records, alignments(folder, records), strict=True):
        words.append([each["transcript"][start:end] for start, end in alignment.words])
        figures.append(alignment.figures)
    lists = pa.array(words, pa.large_list(pa.large_string()))
    start, end, mismatch = np.concatenate(figures).T
    rows = utterances["row"].take(pc.list_parent_indices(lists))
    columns = {
        "row": rows,
        "word": lists.flatten(),
        "start": start,
        "end": end,
        "mismatch": mismatch.round(2),
    }
    if with_asr:
        name = "asr_word_scores"
        scored = _stored(
            folder, records, "asr_mismatch", lambda each: each.analysed["second_opinion"], [name]
        )
        packed = (
            scored[each["row"]][name] if each["row"] in scored else _NOT_JUDGED * len(own)
            for each, own in zip(records, words, strict=True)
        )
        columns["asr_mismatch"] = np.frombuffer(b"".join(packed), "<f2").astype(float).round(2)
    return pa.table(columns)
