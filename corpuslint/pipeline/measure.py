"""Measuring each row's audio, and whatever its format attaches to it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.step import Step
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.reading import LENGTH_IN_SECONDS, SAMPLE_COLUMNS, SPAN_IN_SECONDS, Input, in_seconds
from corpuslint.formats.registry import all_formats
from corpuslint.measure.measurer import Batches, Measurer
from corpuslint.measure.requests import Pending, audio_requests
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import (
    Array,
    by_name,
    numbers,
    only,
    present,
    taken,
    with_columns,
)
from corpuslint.schema.jobs import BY_DEPTH, DECODING, HEADERS, JobKind
from corpuslint.schema.locations import location_names

NOTHING_OPENED = {"decoded": 0, "cached": 0}


def audio_job_kind(depth: str) -> JobKind:
    kind = BY_DEPTH[depth]
    probes = (name for name, probe in all_probes().items() if depth == "listen" or not probe.listens)
    return kind._replace(probes=tuple(probes)) if kind == DECODING else kind


def _settle_spans(evidence: Evidence, measurer: Measurer) -> None:
    """Turns the spans that count samples into seconds."""
    if any(input.has_spans and _counts_samples(input) for input in evidence.inputs):
        requests = _pending(evidence, _recordings_with_spans)
        measurer.answer_each(HEADERS, requests, partial(_settle_times, evidence, SPAN_IN_SECONDS))


def measure(workspace: Workspace, measurer: Measurer, steps: list[Step]) -> dict[str, int]:
    """Returns how many audio files were decoded, and how many came from the cache."""
    evidence, depth = workspace.evidence, workspace.contexts[0].options.reading.depth
    if depth not in BY_DEPTH:
        return NOTHING_OPENED
    attached = {
        each.name: each for input in evidence.inputs for each in all_formats()[input.format].attached(input)
    }
    for name, attachment in attached.items():
        requests = _pending(evidence, partial(audio_requests, columns=attachment.request))
        measurer.answer_each(attachment.kind, requests, evidence.attached[name].write_answers)
    _settle_spans(evidence, measurer)
    pending = _pending(evidence, audio_requests)
    batches: Batches = pending
    if given := [references for step in steps if (references := step.references(workspace))]:
        if len(given) > 1:
            raise TypeError("Two analyses give references, and a view has only one.")
        batches = map(with_columns, (batch.make() for batch in pending), given[0])
    opened, cached = measurer.answer_each(audio_job_kind(depth), batches, partial(_store, evidence))
    return {"decoded": opened if BY_DEPTH[depth] == DECODING else 0, "cached": cached}


def _store(evidence: Evidence, number: int, answers: dict[str, Array]) -> None:
    _settle_times(evidence, LENGTH_IN_SECONDS, number, answers)
    rows = evidence.rows.read(number, ["byte_count", "member"])
    size, stamp = (only(~present(rows["member"]), answers[name]) for name in ("file_size", "file_stamp"))
    stored = {"file_size": pc.coalesce(rows["byte_count"], size), "file_stamp": stamp}
    evidence.measured.write_answers(number, answers | stored)


def _counts_samples(input: Input) -> bool:
    return all_formats()[input.format].columns == SAMPLE_COLUMNS


def _recordings_with_spans(evidence: Evidence, extent: Extent) -> pa.Table:
    has_span = present(evidence.rows.read(extent.number, ["start_sample"])["start_sample"])
    whole = audio_requests(evidence, extent, location_names("audio"))
    return taken(whole, pa.array(np.arange(extent.rows), mask=~has_span))


def _settle_times(evidence: Evidence, names: dict[str, str], number: int, answers: dict[str, Array]) -> None:
    if _counts_samples(evidence.inputs[evidence.extents[number].input]):
        rows = evidence.rows.read(number)
        seconds = in_seconds(rows, numbers(answers["sample_rate"]), names)
        evidence.rows.write_columns(number, len(rows), by_name(rows) | seconds)


def _pending(evidence: Evidence, make: Callable[[Evidence, Extent], pa.Table]) -> list[Pending]:
    only_rows = Evidence(evidence.folder)  # small enough to send with each batch
    return [Pending(extent.rows, partial(make, only_rows, extent)) for extent in evidence.extents]
