"""Finding the clips that are near duplicates of each other, during a check or from its evidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.analyses.near_duplicates import FINGERPRINT, LOW_RATE, MOST_COMPARED, Comparison, Reduced
from corpuslint.analyses.near_duplicates.compare import are_duplicates, compare, rivals
from corpuslint.analyses.near_duplicates.search import Candidates, Fingerprints, candidates
from corpuslint.engine.batch import Batch
from corpuslint.engine.step import Step
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.reading import HELD_OUT
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.requests import audio_requests
from corpuslint.measure.results import PLACE, Lookup, column_groups, unpacked
from corpuslint.outputs.evidence import Evidence
from corpuslint.schema.arrays import (
    Array,
    Keys,
    Mask,
    Numbers,
    Positions,
    by_name,
    flat,
    from_tuples,
    integers,
    numbers,
    present,
    schema_of,
    taken,
)
from corpuslint.schema.columns import columns_of
from corpuslint.schema.jobs import DECODING, JobKind
from corpuslint.schema.keys import groups, mix, split_into_runs

_SECONDS_HELD = 6 * 3600  # of reduced audio: 170 MB
_PAIRS_IN_TASK = 128
REDUCING = JobKind("reduce", "comparing", f"{__package__}.jobs:Reducer", Reduced, cached=False)
# No child does this work, but it is cached and versioned as theirs is.
_COMPARING = JobKind(
    "compare", REDUCING.activity, "corpuslint.analyses.near_duplicates.compare:compare", Comparison
)


class Clips(NamedTuple):
    """One row stands for all with the same samples."""

    rows: Positions
    hashes: Keys
    seconds: Numbers


class Found(NamedTuple):
    pairs: pa.Table  # with the columns of `DuplicatePair`
    lost: int  # suspects whose audio could not be opened


class NearDuplicates(Step):
    @classmethod
    def wants(cls, batch: Batch) -> Mask:
        return batch.has("fingerprint") & batch.has("audio_hash")

    def run(self, workspace: Workspace) -> None:
        evidence, clips = workspace.evidence, self._distinct_clips(workspace)
        pairs, lost = _confirmed(workspace, self.measurer, clips, _stored_fingerprints(evidence, clips.rows))
        if lost:
            evidence.inputs[0].notes.append(
                f"Not checked: {lost:,} suspected copies, whose audio could not be opened a second time."
            )
        evidence.analysed[self.name()].write_columns(0, len(pairs), by_name(pairs))

    def _distinct_clips(self, workspace: Workspace) -> Clips:
        """Held-out ones come first, so that others meet them."""
        count = workspace.evidence.row_count
        hashes, seconds, held_out = np.zeros(count, np.uint64), np.zeros(count), np.zeros(count, bool)
        for extent, batch, wanted in self.batches(workspace):
            hashes[extent.span] = integers(batch["audio_hash"]) * wanted
            seconds[extent.span] = batch.number("source_end") - batch.number("source_start")
            held_out[extent.span] = batch.with_role(HELD_OUT)
        rows = np.argsort(~held_out, kind="stable")
        rows = rows[hashes[rows] != 0]
        rows = rows[groups(hashes[rows])[0]]
        return Clips(rows, hashes[rows], seconds[rows])


def search_afterwards(workspace: Workspace, measurer: Measurer, clips: Clips) -> Found:
    """Fingerprints clips that a check has only decoded. Their rows must ascend, and need no command."""
    kind = DECODING._replace(activity="fingerprinting", probes=(NearDuplicates.name(),))
    answers = measurer.answer(kind, _requests(workspace.evidence, clips.rows)).table
    has_print, unread = present(answers["fingerprint"]), int(present(answers["fault"]).sum())
    clips, prints = Clips._make(each[has_print] for each in clips), answers["fingerprint"].filter(has_print)
    pairs, lost = _confirmed(workspace, measurer, clips, _unpacked(prints))
    return Found(pairs, lost + unread)


def _by_batch(evidence: Evidence, rows: Positions) -> Iterator[tuple[int, Positions, Positions]]:
    """Yields each batch with some of these rows: its number, their places in `rows`, and those in it."""
    order = np.argsort(rows)
    ascending = rows[order]
    for extent in evidence.extents:
        if len(places := order[extent.part_of(ascending)]):
            yield extent.number, places, rows[places] - extent.first_row


def _unpacked(values: Array) -> Fingerprints:
    return np.frombuffer(flat(values).buffers()[2] or b"", FINGERPRINT, len(values))


def _stored_fingerprints(evidence: Evidence, rows: Positions) -> Fingerprints:
    prints = np.empty(len(rows), FINGERPRINT)
    for number, places, inside in _by_batch(evidence, rows):
        prints[places] = _unpacked(
            evidence.measured.read(number, ["fingerprint"])["fingerprint"].take(inside)
        )
    return prints


def _confirmed(workspace: Workspace, measurer: Measurer, clips: Clips, prints: Fingerprints) -> Found:
    pairs = candidates(prints)
    del prints
    compared = _compared(workspace, measurer, clips, pairs)
    if len((further := rivals(pairs, compared)).first):
        pairs = Candidates(*map(np.concatenate, zip(pairs, further, strict=True)))
        compared = pa.concat_tables([compared, _compared(workspace, measurer, clips, further)])
    kept = are_duplicates(pairs, compared)
    columns = {
        "first": clips.hashes[pairs.first[kept]],
        "second": clips.hashes[pairs.second[kept]],
        "delay": numbers(compared["delay"])[kept],
    }
    return Found(pa.table(columns), compared["shared"].null_count)


def _compared(workspace: Workspace, measurer: Measurer, clips: Clips, pairs: Candidates) -> pa.Table:
    """Compares each pair. The cache knows clips by their samples, so it outlives a move."""
    known = column_groups(_COMPARING, measurer.cache_folder)[None]
    keys = mix(clips.hashes[pairs.first], clips.hashes[pairs.second], pairs.delay)
    parts: list[pa.Table] = []

    def keep(table: pa.Table, sources: Positions, places: Positions) -> None:
        parts.append(table.take(sources).append_column(PLACE, pa.array(places)))

    is_known = known.look_up(keys, Lookup(np.ones(len(keys), bool)), keep)
    for new in _rounds(clips, pairs, np.flatnonzero(~is_known)):
        found = _compare_round(workspace, measurer, clips, Candidates(*(each[new] for each in pairs)))
        known.add(
            by_name(found) | {"unit": keys[new], "key": keys[new], "cacheable": present(found["shared"])}
        )
        keep(found, np.arange(len(new)), new)
    known.close()
    return pa.table(unpacked(parts, known.schema, len(keys)))


def _rounds(clips: Clips, pairs: Candidates, wanted: Positions) -> list[Positions]:
    """Splits the pairs into rounds that fit in memory. A first clip is held once for all its partners."""
    first, second = pairs.first[wanted], pairs.second[wanted]
    held = np.fmin(clips.seconds, MOST_COMPARED / LOW_RATE)
    rounds = np.cumsum(held[second] + held[first] * (np.diff(first, prepend=-1) != 0)) // _SECONDS_HELD
    return split_into_runs(wanted, rounds)


def _compare_round(workspace: Workspace, measurer: Measurer, clips: Clips, pairs: Candidates) -> pa.Table:
    rows, places = np.unique(clips.rows[np.stack([pairs.first, pairs.second], axis=1)], return_inverse=True)
    places = places.reshape(-1, 2)
    answers = measurer.answer(REDUCING, _requests(workspace.evidence, rows))
    sounds = [
        np.frombuffer(each.as_buffer(), "<i2") if each.is_valid else None for each in answers.table["sound"]
    ]

    def compare_one(pair: int) -> tuple[float | None, ...]:
        first, second = (sounds[place] for place in places[pair])
        if first is None or second is None:
            return (None,) * len(Comparison._fields)
        return compare(first, second, pairs.delay.item(pair) / 1000)

    found: list[tuple[float | None, ...]] = []
    parts = np.split(np.arange(len(places)), range(_PAIRS_IN_TASK, len(places), _PAIRS_IN_TASK))
    measurer.runner.here().map_and_merge(
        lambda part: list(map(compare_one, part)), parts, found.extend, workspace.scratch
    )
    return from_tuples(schema_of(columns_of(Comparison)), found)


def _requests(evidence: Evidence, rows: Positions) -> Iterator[pa.Table]:
    """Yields the requests for these rows, which must ascend."""
    for number, _, inside in _by_batch(evidence, rows):
        yield taken(audio_requests(evidence, evidence.extents[number]), inside)
