"""The second stage: measuring each row's audio, and whatever its format attaches to it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.execute.answers import Answers
from corpuslint.execute.measuring import Measurer
from corpuslint.execute.tasks import REQUESTS
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.samples import LENGTH_IN_SECONDS, SAMPLE_COLUMNS, SPAN_IN_SECONDS, in_seconds
from corpuslint.model.arrays import Array, by_name, conform, mask, numbers, only, present, taken, with_columns
from corpuslint.model.locations import AUDIO_JOB, UNOPENED, location_names
from corpuslint.model.surveys import BY_DEPTH, DECODING, HEADERS, Survey
from corpuslint.probes import all_probes
from corpuslint.stages.urls import NOT_ALLOWED, are_urls
from corpuslint.store.evidence import Evidence, Extent

NOTHING_OPENED = {"decoded": 0, "cached": 0}


def audio_survey(depth: str) -> Survey:
    survey = BY_DEPTH[depth]
    probes = (name for name, probe in all_probes().items() if depth == "listen" or not probe.listens)
    return survey._replace(probes=tuple(probes)) if survey == DECODING else survey


def settle_spans(evidence: Evidence, measurer: Measurer) -> None:
    """Turns those that count samples into seconds."""
    if any(input.has_spans and _counts_samples(input) for input in evidence.inputs):
        _settle_times(evidence, measurer.answer(HEADERS, _recordings_with_spans(evidence)), SPAN_IN_SECONDS)


def measure(
    evidence: Evidence, measurer: Measurer, depth: str, claims: Iterable[Mapping[str, Array]] | None = None
) -> dict[str, int]:
    """Returns how many audio files were decoded, and how many came from the cache.

    `claims` has the columns of a `Claim` for each batch. Whoever makes them has settled the spans.
    """
    if depth not in BY_DEPTH:
        return NOTHING_OPENED
    attached = {
        each.name: each for input in evidence.inputs for each in all_formats()[input.format].attached(input)
    }
    for name, attachment in attached.items():
        answers = measurer.answer(attachment.survey, _requests(evidence, attachment.request))
        for extent in evidence.extents:
            evidence.attached[name].write_columns(extent.number, extent.rows, answers.of_rows(extent.span))
    if claims is None:
        settle_spans(evidence, measurer)
    requests = _requests(evidence, AUDIO_JOB)
    answers = measurer.answer(
        audio_survey(depth), map(with_columns, requests, claims) if claims else requests
    )
    _settle_times(evidence, answers, LENGTH_IN_SECONDS)
    for extent in evidence.extents:
        columns = answers.of_rows(extent.span)
        rows = evidence.rows.read(extent.number, ["byte_count", "member"])
        whole = only(~present(rows["member"]), columns["file_size"])
        columns["file_size"] = pc.coalesce(rows["byte_count"], whole)
        evidence.measured.write_columns(extent.number, extent.rows, columns)
    return {"decoded": answers.opened if BY_DEPTH[depth] == DECODING else 0, "cached": answers.cached}


def _counts_samples(input: Input) -> bool:
    return all_formats()[input.format].columns == SAMPLE_COLUMNS


def _recordings_with_spans(evidence: Evidence) -> Iterator[pa.Table]:
    whole = _requests(evidence, location_names("audio"))
    for extent, requests in zip(evidence.extents, whole, strict=True):
        has_span = present(evidence.rows.read(extent.number, ["start_sample"])["start_sample"])
        yield taken(requests, pa.array(np.arange(extent.rows), mask=~has_span))


def _settle_times(evidence: Evidence, answers: Answers, names: dict[str, str]) -> None:
    for extent in evidence.extents:
        if _counts_samples(evidence.inputs[extent.input]):
            rows, rates = (
                evidence.rows.read(extent.number),
                numbers(answers.of_rows(extent.span)["sample_rate"]),
            )
            evidence.rows.write_columns(
                extent.number, extent.rows, by_name(rows) | in_seconds(rows, rates, names)
            )


def _requests(evidence: Evidence, columns: Mapping[str, str]) -> Iterator[pa.Table]:
    return (audio_requests(evidence, extent, columns) for extent in evidence.extents)


def audio_requests(evidence: Evidence, extent: Extent, columns: Mapping[str, str] = AUDIO_JOB) -> pa.Table:
    rows = evidence.rows.read(extent.number, list(columns.values()))
    return _without_barred_urls(
        conform(REQUESTS, extent.rows, {field: rows[name] for field, name in columns.items()})
    )


def _without_barred_urls(requests: pa.Table) -> pa.Table:
    """A URL that may be opened has been given a storage."""
    barred = are_urls(requests["path"]) & mask(
        pc.equal(pc.fill_null(requests["storage"], UNOPENED), UNOPENED)
    )
    if not barred.any():
        return requests
    changes = {
        "path": only(~barred, requests["path"]),
        "storage": pc.if_else(barred, UNOPENED, requests["storage"]),
        "address": pc.if_else(barred, pc.fill_null(requests["address"], NOT_ALLOWED), requests["address"]),
    }
    return with_columns(requests, changes)
